//! Starting the user's `notify.command`.
//!
//! Nothing judges it and no wall holds it. So it is never looked for in the project, and does not start there.

use std::env;
use std::io::{self, Write};
use std::process::{Command, Stdio};

use super::{Host, platform};
use crate::model::names::OWN_VARIABLES;
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
use crate::model::text::Text;

/// They lead a shell to a start-up file of drystone's, which would have it judged as the agent's.
const SHELL_VARIABLES: [&str; 3] = ["BASH_ENV", "SHELL", "ZDOTDIR"];

pub struct Notifier {
    /// A name on `PATH`, or a path from the root or from `~/`.
    pub program: WrittenPath,
    pub arguments: Vec<Text>,
}

impl Notifier {
    /// The program's file, if there is one that can be run.
    pub fn find(&self, host: &Host) -> Option<WrittenPath> {
        let name = self.program.as_str();
        if self.program.name() != name {
            return Some(host.locate(&self.program)).filter(|file| host.is_executable(file));
        }
        let file_names = [format!("{name}{}", env::consts::EXE_SUFFIX), name.to_owned()];
        let folders = search_path(host);
        let mut files = folders.iter().flat_map(|folder| file_names.iter().map(|name| folder.join(name)));
        files.find(|file| host.is_executable(file))
    }

    /// Starts it with `line` as its last argument, and does not wait. `input` must fit in a pipe, which holds 4 KiB at least.
    pub fn start(&self, host: &Host, line: &str, input: &[u8]) -> io::Result<()> {
        let program = self.find(host).ok_or(io::ErrorKind::NotFound)?;
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(input)?;
        drop(writer);

        let mut command = Command::new(&*program.to_os());
        command.args(self.arguments.iter().map(Text::to_os)).arg(line);
        command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
        let has_home = host.kind(&host.home).is_some();
        command.current_dir(if has_home { host.home.to_os().into_owned() } else { env::temp_dir() });
        let folders = search_path(host);
        command
            .env("PATH", env::join_paths(folders.iter().map(|it| it.to_os().into_owned())).map_err(io::Error::other)?);
        let is_redirected = |name: &&str| host.folder_var(name).is_some_and(|it| it.is_within(host.state_folder()));
        for name in SHELL_VARIABLES.into_iter().filter(is_redirected).chain(OWN_VARIABLES.iter().copied()) {
            command.env_remove(name);
        }
        platform::start_apart(command)
    }
}

/// The folders of `PATH`, less the project's and that of the shims.
fn search_path(host: &Host) -> Vec<WrittenPath> {
    let is_projects = |folder: &WrittenPath| host.has_project() && host.real(folder).is_within(&host.project);
    let mut folders = host.program_folders();
    folders.retain(|folder| !is_projects(folder) && *folder != host.stored(Stored::Shims));
    folders
}
