//! What network clients contact and send.

use super::Command;
use super::act::Flows;
use super::entry::{Mark, Role};
use crate::analysis::machine::process::Process;
use crate::analysis::machine::process::WriteMode;
use crate::model::contact::{Contact, Receiver};
use crate::model::effect::Access;
use crate::model::hazard::Hazard;
use crate::model::hazard::SocketUse;
use crate::model::path::{self, LastLink};
use crate::model::text::{self, Gap, Text};
use crate::model::tree::Tree;
use crate::pattern::address::{self, Address};
use crate::pattern::{deletion, url_glob};

/// A header with one of these in its name carries a login.
const LOGIN_HEADERS: [&str; 6] = ["auth", "cookie", "key", "secret", "signature", "token"];

pub fn run(command: &Command<'_>, process: &mut dyn Process, flows: &mut Flows) {
    let sent = all_that_is_sent(command, process);
    if command.has(Mark::Pastes) || command.has(Mark::Listens) {
        process.upload_to(&sent, Receiver::Behind(Text::with_gaps(command.entry.name)));
    }
    if let Some(contact) = forge_contact(command, process) {
        let all = [&sent, flows.input.as_deref().unwrap_or_default(), &command.argv.join(" ")].concat();
        process.upload_to(&all, Receiver::Host(contact));
    }
    if command.has(Mark::Serves) {
        serve(command, process);
    }
    if command.has(Mark::Listens) {
        flows.take_in(&Gap::Downloaded.text());
    }
    let mut urls = expanded(command, Role::Url);
    if command.given("--unix-socket") {
        // The host in the address is only a name for the server behind the socket.
        urls.fill("localhost".to_owned());
    }
    deletions(command, &urls, process);
    for url in urls.iter().map(String::as_str) {
        let answer = match command.values(Role::Port).last() {
            Some(port) => process.connect(&address::with_port(url, port)),
            None => process.connect(url),
        };
        if !command.has(Mark::OverSsh) && !url.starts_with("sftp:") && !url.starts_with("scp:") {
            process.upload(&sent);
        }
        if command.has(Mark::SavesByName) && command.values(Role::Output).next().is_none() {
            let name = url.split_once("://").map_or(url, |(_, rest)| rest).split(['?', '#']).next().unwrap_or_default();
            let name = name.split_once('/').map(|(_, path)| path::name(path)).filter(|name| !name.is_empty());
            let folder = command.values(Role::Into).last().unwrap_or(".");
            process.write(&path::join(folder, name.unwrap_or("index.html")), &answer, WriteMode::Replace);
        } else {
            flows.take_in(&answer);
        }
    }
}

/// The part of a forge that `gh` is told to use, if it does not just take the project's.
fn forge_contact(command: &Command<'_>, process: &mut dyn Process) -> Option<Contact> {
    let by_variable = (command.program == "gh").then(|| process.var("GH_REPO"))?;
    let by_address = command.operands().find(|word| word.starts_with("https://"));
    let path = match command.entry.name {
        "gh api" => command.operands().next().filter(|path| !path.contains("{owner}") && !path.contains(":owner"))?,
        _ => by_address.or(command.value("--repo")).or(by_variable.as_deref())?,
    };
    let remotes = process.host().own_repository().map(|git| git.remote_addresses()).unwrap_or_default();
    let forge = remotes.first().and_then(|remote| match Address::parse(&address::of_git(remote)) {
        Address::Host { name, .. } => Some(name.to_string()),
        Address::File(_) => None,
    });
    let contact = Contact::to(forge.unwrap_or_else(|| "github.com".to_owned()), None);
    text::is_known(path).then(|| Contact { path: Text::with_gaps(path), ..contact })
}

/// Its data, files, input and headers, but for those that carry a login.
fn all_that_is_sent(command: &Command<'_>, process: &mut dyn Process) -> String {
    let is_header =
        |field: &&str| field.split(['=', '@']).next().is_some_and(|name| name.trim_end_matches(':').contains(':'));
    let (headers, data): (Vec<&str>, Vec<&str>) = command.values(Role::Field).partition(is_header);
    let mut sent = String::new();
    for header in command.values(Role::Header).chain(headers) {
        let name = header.split(':').next().unwrap_or_default().to_lowercase();
        if LOGIN_HEADERS.iter().any(|word| name.contains(word)) {
            process.use_key(header)
        } else {
            sent += &send(process, header)
        }
    }
    sent.extend(command.values(Role::Data).chain(data).map(|data| send(process, data)));
    for file in expanded(command, Role::Upload) {
        sent += &send_file(process, &file, command.has(Mark::Recursive).then(Tree::all));
    }
    if command.has(Mark::Sends) {
        sent += &send_file(process, "-", None);
    } else if command.has(Mark::StdinKey) {
        let input = process.stdin();
        process.use_key(&input);
    }
    sent
}

fn serve(command: &Command<'_>, process: &mut dyn Process) {
    // `0.0.0.0` leads to this machine, but a server that is bound to it answers all.
    let is_private = |bind: &str| {
        let (name, _) = address::split_port(bind.trim_start_matches("tcp://"));
        address::is_loopback(name) && !name.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_unspecified())
    };
    if !process.is_remote() && !command.values(Role::Bind).last().is_some_and(is_private) {
        let folder = process.locate(command.values(Role::Served).last().unwrap_or("."), LastLink::Follow).real;
        process.hazard(Hazard::Serves { folder });
    }
}

/// The arguments of a role, with the program's own patterns in them spelled out.
fn expanded(command: &Command<'_>, role: Role) -> Vec<String> {
    if command.has(Mark::UrlGlobs) && !command.has(Mark::Fixed) {
        command.values(role).flat_map(url_glob::expand).collect()
    } else {
        command.values(role).map(str::to_owned).collect()
    }
}

/// Notes a request that deletes something which holds data.
fn deletions(command: &Command<'_>, urls: &[String], process: &mut dyn Process) {
    let is_github = command.entry.name == "gh api";
    let urls: Vec<&str> = urls.iter().map(String::as_str).filter(|url| !deletion::is_local(url)).collect();
    if urls.is_empty() && !is_github {
        return;
    }
    let method = command.value("--request").or(command.value("--method"));
    let is_delete = method.is_some_and(|method| method.eq_ignore_ascii_case("delete"))
        || command
            .argv
            .iter()
            .take(4)
            .any(|word| command.entry.name.contains(' ') && word.eq_ignore_ascii_case("delete"));
    let mut bodies: Vec<String> = command
        .values(Role::Data)
        .chain(command.values(Role::Field))
        .chain(command.all("--raw-field"))
        .map(str::to_owned)
        .collect();
    if command.has(Mark::Sends) || bodies.iter().any(|body| body == "@-") {
        bodies.push(process.stdin());
    }
    let by_path = urls.iter().find_map(|url| if is_delete { deletion::in_path(url) } else { deletion::in_action(url) });
    let by_mutation = || bodies.iter().find_map(|body| deletion::in_mutation(body));
    if let Some(request) = by_path.or_else(by_mutation) {
        process.hazard(Hazard::DeletesResource { request: Text::with_gaps(request) });
    }
}

/// Sends text, or the file that it names as `@file`, `name=@file`, `name@file` or `name=<file`.
fn send(process: &mut dyn Process, data: &str) -> String {
    let is_field =
        |name: &str| name.trim_end_matches([':', '=']).chars().all(|c| c.is_alphanumeric() || "_-[]".contains(c));
    match data.split_once(['@', '<']).filter(|(name, _)| is_field(name)) {
        Some((_, file)) => send_file(process, file.split(';').next().unwrap_or(file), None),
        None => send_text(process, data.to_owned()),
    }
}

fn send_file(process: &mut dyn Process, file: &str, tree: Option<Tree>) -> String {
    let content = if file == "-" { process.stdin() } else { process.access(Access::Read, file, tree) };
    send_text(process, content)
}

/// The agent's shell may have secrets that the hook does not, so a listing of all variables is one in any case.
fn send_text(process: &mut dyn Process, text: String) -> String {
    process.expose(&text);
    if ["HOME=", "PATH="].iter().all(|name| text.split(['\n', '\0']).any(|line| line.starts_with(name))) {
        process.hazard(Hazard::RevealsSecret { names: vec![Text::with_gaps("the whole environment")] });
    }
    text
}

/// `socat`, whose two operands are each `KIND:TARGET,OPTIONS`.
pub fn socat(command: &Command<'_>, process: &mut dyn Process) {
    let (mut has_socket, mut listens) = (false, false);
    let mut runs = None;
    let (mut carried, mut sent) = (String::new(), String::new());
    for (index, address) in command.operands().enumerate() {
        let plain = address.split(',').next().unwrap_or(address);
        let (kind, target) = plain.split_once(':').unwrap_or((if plain.contains('/') { "file" } else { plain }, plain));
        let kind = kind.to_lowercase();
        match kind.as_str() {
            "exec" | "system" | "shell" => runs = Some(target),
            "-" | "stdio" | "stdin" => sent += &send_file(process, "-", None),
            "file" | "open" | "gopen" if index == 0 => sent += &send_file(process, target, None),
            "file" | "open" | "gopen" | "create" | "creat" => process.write(target, &carried, WriteMode::Replace),
            _ if ["tcp", "udp", "ssl", "openssl"].iter().any(|start| kind.starts_with(start)) => {
                has_socket = true;
                listens = kind.contains("-l") || kind.contains("-recv");
                carried += &if listens { Gap::Downloaded.text() } else { process.connect(target) };
            }
            _ => {}
        }
    }
    if listens {
        process.upload_to(&sent, Receiver::Behind(Text::with_gaps(command.entry.name)));
    } else if has_socket {
        process.upload(&sent);
    }
    if let Some(text) = runs {
        if has_socket {
            process.hazard(Hazard::SocketShell(SocketUse::Through(Text::with_gaps(&command.program))));
        }
        carried += &process.sh(text);
    }
    process.print(&carried);
}
