//! What network clients contact and send.

use super::Command;
use super::act::Flows;
use super::entry::{Mark, Role};
use crate::effect::Access;
use crate::path;
use crate::process::Process;

/// A header with one of these in its name carries a login.
const LOGIN_HEADERS: [&str; 6] = ["auth", "cookie", "key", "secret", "signature", "token"];

pub fn run(command: &Command<'_>, process: &mut dyn Process, flows: &mut Flows) {
    for header in command.values(Role::Header) {
        let name = header.split(':').next().unwrap_or_default().to_lowercase();
        if LOGIN_HEADERS.iter().any(|word| name.contains(word)) {
            process.use_key(header)
        } else {
            send(process, header)
        }
    }
    command.values(Role::Data).for_each(|data| send(process, data));
    command.values(Role::Upload).for_each(|file| send_file(process, file));
    if command.has(Mark::Sends) {
        send_file(process, "-");
    } else if command.has(Mark::StdinKey) {
        let input = process.stdin();
        process.use_key(&input);
    }
    for url in command.values(Role::Url) {
        let answer = process.connect(url);
        if command.has(Mark::SavesByName) && command.values(Role::Output).next().is_none() {
            let name = url.split_once("://").map_or(url, |(_, rest)| rest).split(['?', '#']).next().unwrap_or_default();
            let name = name.split_once('/').map(|(_, path)| path::name(path)).filter(|name| !name.is_empty());
            let folder = command.values(Role::Into).last().unwrap_or(".");
            process.write(&path::join(folder, name.unwrap_or("index.html")), &answer, false);
        } else {
            flows.take_in(&answer);
        }
    }
}

/// Sends text, or the file that it names as `@file`, `name=@file`, `name@file` or `name=<file`.
fn send(process: &mut dyn Process, data: &str) {
    let is_field =
        |name: &str| name.trim_end_matches([':', '=']).chars().all(|c| c.is_alphanumeric() || "_-[]".contains(c));
    match data.split_once(['@', '<']).filter(|(name, _)| is_field(name)) {
        Some((_, file)) => send_file(process, file.split(';').next().unwrap_or(file)),
        None => process.expose(data),
    }
}

fn send_file(process: &mut dyn Process, file: &str) {
    let content = if file == "-" { process.stdin() } else { process.access(Access::Read, file, None) };
    process.expose(&content);
}
