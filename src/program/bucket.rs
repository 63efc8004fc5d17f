//! Copies to and from object storage, where an operand is either a local path or an address such as `s3://bucket/key`.

use super::entry::Mark;
use super::{Command, act};
use crate::effect::Access;
use crate::host::Kind;
use crate::path;
use crate::process::Process;

pub fn run(command: &Command<'_>, process: &mut dyn Process) {
    let operands: Vec<&str> = command.operands().collect();
    let Some((target, sources)) = operands.split_last().filter(|_| !command.has(Mark::Dry)) else { return };
    for source in sources {
        let content = match *source {
            "-" => process.stdin(),
            _ if source.contains("://") => crate::text::Gap::Downloaded.text(),
            _ => act::reach(command, process, Access::Read, source),
        };
        if *target == "-" {
            process.print(&content);
        } else if target.contains("://") {
            process.expose(&content);
        } else if command.has(Mark::Recursive) {
            process.access(Access::Append, target, None);
        } else if process.locate(target, true).kind == Some(Kind::Folder) {
            process.write(&path::join(target, path::name(source)), &content, false);
        } else {
            process.write(target, &content, false);
        }
    }
}
