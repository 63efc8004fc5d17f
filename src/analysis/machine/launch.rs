//! Starting a program or a script file: finding out what a name really runs.

use super::process::Process;
use super::streams::Stream;
use super::{Machine, Runner};
use crate::host::Made;
use crate::model::effect::{Access, Invocation};
use crate::model::hazard::{Fetched, Hazard, SocketUse, Unresolved};
use crate::model::limits;
use crate::model::path::{self, Kind, LastLink, Located, RealPath, WrittenPath};
use crate::model::text::{self, Gap};

/// Below these, a file is an installed program: it is known by its name, and its insides are not the call's.
const INSTALLED: [&str; 9] =
    ["/bin/", "/sbin/", "/usr/", "/opt/", "/nix/", "/snap/", "/lib", "/System/", "/Applications/"];
const INSTALLED_ANYWHERE: [&str; 8] =
    ["/vendor/bin/", "/node_modules/", "/site-packages/", "/shims/", "venv/bin/", "/.nvm/", "/.pyenv/", "/.cargo/"];

fn is_installed(path: &WrittenPath, project: &RealPath) -> bool {
    let (path, project) = (path.as_str(), project.as_str());
    let is_system = path::within(path, project).is_none() && INSTALLED.iter().any(|folder| path.starts_with(folder));
    is_system || INSTALLED_ANYWHERE.iter().any(|folder| path.contains(folder))
}

/// Why a program is started.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    ByName,
    /// The first line of a script names it.
    AsInterpreter,
}

/// A file of code that is about to run.
pub struct Script {
    pub real: RealPath,
    pub content: String,
    pub origin: Origin,
}

/// Where the text of a script comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// It was on the disk before the call.
    Stored,
    /// A script on the disk has written it, as `configure` writes `config.status`.
    Generated,
    /// The call has written it, and so answers for it as for its own text.
    Call,
}

impl Machine<'_> {
    /// Runs a program in a process of its own.
    pub fn launch(&mut self, argv: Vec<String>) {
        if argv.is_empty() || !self.spend(10 + 4 * argv.len()) {
            return;
        }
        let state = self.state.clone();
        let input = self.stream(0);
        self.nested(|machine| {
            machine.state.start_process();
            machine.within.echoes_assignments = false;
            machine.start(argv, Start::ByName);
        });
        self.descriptors.insert(0, input);
        self.state = state;
    }

    fn start(&mut self, mut argv: Vec<String>, why: Start) {
        argv[0] = self.single(&argv[0]);
        let file = self.program_file(&argv[0]);
        let is_own = |file: &&Located| {
            self.disk.made.contains_key(&file.real) || !is_installed(&file.written, &self.disk.host.project)
        };
        let own = file.as_ref().filter(is_own);
        // A link or a copy runs the program behind it, whatever it is called.
        let behind = own.map(|file| match self.disk.made.get(&file.real) {
            Some(Made::Copy(source)) => source.clone(),
            _ => file.real.clone(),
        });
        let name =
            behind.as_ref().map(|real| real.as_str()).filter(|real| self.languages.knows(real)).unwrap_or(&argv[0]);
        let command = self.languages.read(self, name, &argv);
        let invocation = command.invocation(self);
        self.announce(Invocation { builtin: why == Start::AsInterpreter, ..invocation });

        if !text::is_resolved(path::name(&argv[0])) {
            self.check_origin(&argv[0][..argv[0].ceil_char_boundary(1)]);
            self.hazard(Hazard::Unresolved(Unresolved::CommandName));
        }
        if let Some(file) = own {
            self.access(Access::Mention, file.written.as_str(), None);
            if why == Start::ByName
                && let Some(interpreter) = self.interpreter(&file.real)
            {
                return self.start(
                    [interpreter, vec![file.written.as_str().to_owned()], argv[1..].to_vec()].concat(),
                    Start::AsInterpreter,
                );
            }
        }
        command.run(self);
    }

    /// The file that a command's name finds, where that could be anything but the installed program of that name.
    fn program_file(&mut self, name: &str) -> Option<Located> {
        if name.contains('/') {
            return Some(self.place(name, LastLink::Follow)).filter(|(_, is_local)| *is_local).map(|(file, _)| file);
        }
        let is_made = self.disk.made.keys().take(64).any(|made| made.name() == name);
        if self.is_remote() || (!is_made && self.state.variable("PATH").is_none()) {
            return None;
        }
        let folders = self.text_of("PATH")?;
        self.spend(folders.len() / 4);
        let mut candidates =
            path::in_list(&folders).map(|folder| self.locate(&path::join(folder, name), LastLink::Follow));
        candidates.find(|file| file.kind == Some(Kind::File))
    }

    /// The command that the kernel, or else the shell, would hand a script to. `None` for a binary.
    fn interpreter(&mut self, real: &RealPath) -> Option<Vec<String>> {
        let start = match self.disk.made.get(real) {
            Some(Made::File(_)) => {
                let content = self.content(real, None);
                self.load(&content)
            }
            Some(Made::Copy(source)) if !(self.is_sealed)(source) => {
                self.disk.host.read_start(source, 256)?.into_string()
            }
            None if !(self.is_sealed)(real) => self.disk.host.read_start(real, 256)?.into_string(),
            _ => return None,
        };
        match start.lines().next()?.strip_prefix("#!") {
            Some(line) => {
                let mut words = line.split_whitespace().skip_while(|word| path::name(word) == "env" || *word == "-S");
                Some(std::iter::once(words.next()?).chain(words).map(str::to_owned).collect())
            }
            None => (!start.contains('\0')).then(|| vec!["sh".to_owned()]),
        }
    }

    /// `None` if there is no text to follow.
    pub(super) fn open_script(&mut self, path: &str, access: Access) -> Option<Script> {
        let path = self.single(path);
        let (Located { real, kind, .. }, is_local) = self.place(&path, LastLink::Follow);
        let is_stored = !self.disk.made.contains_key(&real) && kind == Some(Kind::File);
        let content = if let Some(stream) = self.special_file(&real) {
            stream.text()
        } else {
            self.access(access, &path, None);
            if !is_local || (is_stored && is_installed(&real, &self.disk.host.project)) || kind == Some(Kind::Folder) {
                return None;
            } else if is_stored && (self.is_sealed)(&real) {
                self.import_settings(&real);
                return None;
            } else if self.is_too_long_for_recipe(&real) {
                return None;
            }
            self.content(&real, None)
        };
        if access == Access::Use && self.import_from(&content) {
            return None;
        }
        let origin = if is_stored {
            Origin::Stored
        } else if self.is_generated(&real) {
            Origin::Generated
        } else {
            Origin::Call
        };
        Some(Script { real, content, origin })
    }

    /// A file that git tracks does not count: its new text would be trusted as the committed one is.
    fn is_generated(&self, real: &RealPath) -> bool {
        let is_tracked = || self.disk.host.repository(real).is_some_and(|git| git.tracks(real).is_yes());
        self.generated.contains(real) && !is_tracked()
    }

    /// Text that is about to run. A gap in a string or an argument is data; one that starts a line is code.
    pub(super) fn checked_code(&mut self, text: &str) -> String {
        let code = text::unmarked(&self.load(text));
        if text::is_known(&code) {
            return code;
        }
        let mut known = String::new();
        for line in code.split_inclusive('\n') {
            if !line.trim().chars().all(text::is_gap) || line.trim().is_empty() {
                known.push_str(line);
                continue;
            }
            if !self.check_origin(line) {
                self.hazard(Hazard::Unresolved(Unresolved::Code));
            }
        }
        known
    }

    /// Notes where unknown code comes from. Returns whether that is a hazard of its own.
    fn check_origin(&mut self, code: &str) -> bool {
        self.expose_files(code);
        let host = self.disk.host;
        self.mark_sources(code, |source| source.awaited = host.kind(&source.real) != Some(Kind::File));
        let is_socket = matches!(self.stream(0), Stream::Socket);
        let is_too_long = |index: u16| host.size(&self.sources[usize::from(index)].real) > Some(limits::FILE_BYTES);
        let hazard = text::gaps(code).find_map(|gap| match gap {
            Gap::Downloaded if is_socket => Some(Hazard::SocketShell(SocketUse::AsCommands)),
            Gap::Downloaded => Some(Hazard::RunsFetched(Fetched::Downloaded)),
            Gap::Decoded => Some(Hazard::RunsFetched(Fetched::Decoded)),
            Gap::Saved => Some(Hazard::RunsSaved),
            Gap::Content(index) if is_too_long(index) => Some(Hazard::Unresolved(Unresolved::LargeScript)),
            _ => None,
        });
        hazard.map(|hazard| self.hazard(hazard)).is_some()
    }
}
