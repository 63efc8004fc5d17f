//! Programs in which one argument decides what another one means.

use super::entry::{Mark, Role};
use super::output;
use super::{Command, act};
use crate::analysis::machine::process::Process;
use crate::model::effect::Access;

/// The words of `parted` that change a disk. With no word at all, it takes them from its input.
const PARTED_CHANGES: [&str; 9] =
    ["mklabel", "mkpart", "mktable", "name", "rescue", "resizepart", "rm", "set", "toggle"];

pub fn parted(command: &Command<'_>, process: &mut dyn Process) {
    if command.operands().count() == 1 || command.operands().any(|word| PARTED_CHANGES.contains(&word)) {
        act::run(command, process);
    }
}

/// Of an `expect` script, only the commands that it starts are followed.
pub fn expect(command: &Command<'_>, process: &mut dyn Process) {
    let mut follow = |process: &mut dyn Process, script: &str| {
        let statements = script.split(['\n', ';']).map(str::trim);
        for started in statements.filter_map(|line| line.strip_prefix("spawn ").or_else(|| line.strip_prefix("exec ")))
        {
            let output = process.shell(started.trim_start_matches("-noecho "), &[]);
            process.print(&output);
        }
    };
    let input = process.stdin();
    command.all("-c").chain([input.as_str()]).for_each(|script| follow(process, script));
    command.operands().take(1).for_each(|file| process.script(file, &mut follow));
}

/// `ssh-keygen -f` names a key to make, unless another option asks about one that is there.
pub fn ssh_keygen(command: &Command<'_>, process: &mut dyn Process) {
    if let Some(file) = command.value("-f") {
        let only_uses = ["-l", "-F", "-s"].iter().any(|option| command.given(option));
        process.access(if only_uses { Access::Use } else { Access::Write }, file, None);
    }
    act::run(command, process);
}

/// What follows `--` is for rustfmt.
pub fn cargo_fmt(command: &Command<'_>, process: &mut dyn Process) {
    if !command.argv.iter().any(|word| word == "--check") {
        act::play(command, process, &mut act::Flows::default(), Role::Edit, ".");
    }
}

/// A secret's values are printed in any format but a table, a name, or a choice of its metadata.
pub fn kubectl_get(command: &Command<'_>, process: &mut dyn Process) {
    let mut kinds =
        command.operands().flat_map(|operand| operand.split(',')).filter_map(|kind| kind.split(['/', '.']).next());
    let is_secret = kinds.any(|kind| kind.to_lowercase().trim_end_matches('s') == "secret");
    let shows_values = match command.value("--template").or(command.value("-o")) {
        None | Some("name" | "wide") => false,
        Some(format) => !format.contains("metadata") || format.replace("metadata", "").contains("data"),
    };
    if is_secret && shows_values {
        let output = output::secret(command, process);
        process.print(&output);
    } else {
        act::run(command, process);
    }
}

/// Of AppleScript, only the shell text and the files that it spells out are followed.
pub fn osascript(command: &Command<'_>, process: &mut dyn Process) {
    let input = process.stdin();
    for script in command.all("-e").chain([input.as_str()]) {
        for opening in ["do shell script", "do script", "doShellScript(", "write text"] {
            for text in strings_after(script, opening) {
                let output = process.sh(&text);
                process.print(&output);
            }
        }
        for file in strings_after(script, "POSIX file") {
            act::mention(process, if script.contains("delete") { Access::Delete } else { Access::Mention }, &file);
        }
    }
    act::run(command, process);
}

/// The quoted text that follows each `opening`.
fn strings_after<'s>(script: &'s str, opening: &'s str) -> impl Iterator<Item = String> + 's {
    script.split(opening).skip(1).filter_map(|rest| {
        let rest = rest.trim_start_matches([' ', '(']);
        let quote = rest.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        Some(crate::pattern::glob::unescape(super::sed::until(&rest[1..], quote).0))
    })
}

/// The module `file` with `state=absent` is a recursive delete. Other arguments are taken for a command.
pub fn ansible(command: &Command<'_>, process: &mut dyn Process) {
    let settings = command.value("-a").and_then(|text| shell_words::split(text).ok()).unwrap_or_default();
    let setting = |name: &str| settings.iter().find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    let is_file_module = command.value("-m").is_some_and(|module| module.rsplit('.').next() == Some("file"));
    let deletes = is_file_module && setting("state") == Some("absent") && !command.has(Mark::Dry);
    match ["path", "dest", "name"].into_iter().find_map(setting) {
        Some(path) if deletes => {
            let removal = shell_words::join(["rm", "-rf", "--", path]);
            process.exec_and_print(&["ansible", "all", "-a", &removal].map(str::to_owned));
        }
        _ => act::run(command, process),
    }
}
