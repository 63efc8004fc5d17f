//! What a running program can do. The models of programs and of embedded code act through this, and the
//! machine stands behind it.

use crate::host::{Host, Made};
use crate::model::call::ShellLanguage;
use crate::model::contact::Receiver;
use crate::model::effect::{Access, Step};
use crate::model::hazard::{Excess, Hazard};
use crate::model::path::{LastLink, Located, RealPath, WrittenPath};
use crate::model::tree::Tree;

/// Where a nested command runs.
#[derive(Clone, Debug)]
pub struct Elsewhere {
    pub mounts: Vec<Mount>,
    /// The folder in which it starts, there.
    pub cwd: WrittenPath,
}

/// A local folder that a container sees.
#[derive(Clone, Debug)]
pub struct Mount {
    pub there: WrittenPath,
    pub here: RealPath,
}

/// What a write does to the content that a file had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    Replace,
    Append,
}

/// One simulated process. All text may hold gaps, and paths are relative to the process's own folder.
pub trait Process {
    fn host(&self) -> &Host;
    /// Whether the policy keeps the content of a file from the agent.
    fn is_sealed(&self, real: &RealPath) -> bool;
    /// Whether it runs on another machine or in a container, so that the host says nothing about it.
    fn is_remote(&self) -> bool;

    /// Whether an agent runs under this name.
    fn is_agent(&self, program: &str) -> bool;
    /// Uses up `units` of [`crate::model::limits::WORK`]. Once this returns false the call is refused as too large, so stop.
    fn spend(&mut self, units: usize) -> bool;
    fn hazard(&mut self, hazard: Hazard);
    /// What the call has done so far.
    fn steps(&self) -> &[Step];

    fn cwd(&self) -> WrittenPath;
    fn chdir(&mut self, folder: &str);
    /// A variable of its environment. The value of a secret one is a gap.
    fn var(&mut self, name: &str) -> Option<String>;
    /// `template` with the values of its `$NAME` and `${NAME}` filled in, and `unset` for a variable that has none.
    fn substitute(&mut self, template: &str, unset: &str) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let piece = piece.strip_prefix('{').unwrap_or(piece);
            let (name, rest) =
                piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
            text += self.var(name).as_deref().unwrap_or(unset);
            text += rest.strip_prefix('}').unwrap_or(rest);
            if text.len() > crate::model::limits::TEXT_BYTES {
                self.hazard(Hazard::TooLarge(Excess::Value));
                return String::new();
            } else if !self.spend(1 + text.len() / 4096) {
                break;
            }
        }
        self.spend(text.len() / 64);
        text
    }
    fn set_var(&mut self, name: &str, value: Option<&str>);
    /// Its environment, as the `NAME=value` lines that `env` prints.
    fn environment(&mut self) -> String;
    fn clear_environment(&mut self);

    /// Where a path leads. This is no effect.
    fn locate(&self, path: &str, last_link: LastLink) -> Located;
    /// The names in a folder. This is no effect.
    fn names(&mut self, folder: &str) -> Vec<String>;
    /// The paths that a shell wildcard matches, `**` included. This is no effect.
    fn glob(&mut self, pattern: &str) -> Vec<String>;
    /// The same in any case, and with the names that start with a dot.
    fn glob_as_windows(&mut self, pattern: &str) -> Vec<String>;
    /// One value that stands for every path that `tree` reaches below `folder`. This is no effect.
    fn below(&mut self, folder: &str, tree: Tree) -> String;
    /// The tree behind a [`crate::model::text::Gap::Below`].
    fn tree(&self, index: u16) -> Tree;
    /// `text` with one path in place of a [`crate::model::text::Gap::Below`]. The command is run again for each of the others.
    fn single(&mut self, text: &str) -> String;

    /// Records an access, recursive if there is a `tree`. Returns the content, as a gap, if the access is a read.
    fn access(&mut self, access: Access, path: &str, tree: Option<Tree>) -> String;
    /// Records a write, and remembers the content for the rest of the call.
    fn write(&mut self, path: &str, content: &str, mode: WriteMode);
    /// Remembers a folder, link or copy for the rest of the call. This is no effect.
    fn make(&mut self, path: &str, made: Made);
    /// `text` with the content of files filled in, where they are small and not protected.
    fn load(&mut self, text: &str) -> String;
    /// The same for a text that is data and no code, so that it is known again if it is sent.
    fn load_data(&mut self, text: &str) -> String;
    /// Gaps for what is derived from the files that `text` has a gap for, or a line of if they were loaded as data.
    fn derived_from_files_in(&mut self, text: &str) -> String;
    /// Whether `text` is nothing but the content of files that have only `NAME=value` lines and comments.
    fn holds_settings(&self, text: &str) -> bool;
    /// `text` with the values of secret variables filled in, to search it. It must go nowhere else.
    fn unmasked(&self, text: &str) -> String;
    /// Records contact with a URL or `[user@]host[:port]`. Returns the answer, as a gap.
    fn connect(&mut self, address: &str) -> String;
    /// Records that the files whose content is in `content` go to the host that was last contacted.
    fn upload(&mut self, content: &str);
    fn upload_to(&mut self, content: &str, receiver: Receiver);

    fn stdin(&mut self) -> String;
    /// Replaces the input that nested commands inherit.
    fn set_stdin(&mut self, text: &str);
    fn print(&mut self, text: &str);
    /// Whether anything later in the call sees the output. If not, only the origins of what is printed matter.
    fn is_captured(&self) -> bool;
    /// Records that `text` goes where others can see it, other than through the output.
    fn expose(&mut self, text: &str);
    /// The same for the content of files only: a program that is handed a secret variable is just using it.
    fn expose_files(&mut self, text: &str);
    /// A gap for a secret that a program hands out, such as a login token.
    fn secret(&mut self, name: &str) -> String;
    /// `text` for a filter that changes it past what masking can find. Its secrets are no longer just a script's output.
    fn disguised(&mut self, text: &str) -> String;
    /// Records that `text` is encoded, so that all of it fits into one word.
    fn encode(&mut self, text: &str);
    /// Records that `text` is used as a key, which is not showing it.
    fn use_key(&mut self, text: &str);

    /// Checks code that is about to run for downloaded, decoded and unknown stretches, and returns it loaded.
    fn code(&mut self, text: &str) -> String;
    /// Runs `body` on the text of a script file, if that can be known.
    fn script(&mut self, path: &str, body: &mut dyn FnMut(&mut dyn Process, &str));
    /// Runs `body` as the recipes that the running program takes from `file`. All that it does goes to
    /// [`Step::recipes`], and leaves no trace on the rest of the call.
    fn recipes(&mut self, file: &str, body: &mut dyn FnMut(&mut dyn Process));
    /// Runs `body` with a folder and variables of its own, and with a share of the work that leaves enough for as many
    /// `later` parts. Only for use inside [`Process::recipes`], where running out of work refuses nothing.
    fn part(&mut self, later: usize, body: &mut dyn FnMut(&mut dyn Process));
    /// Runs shell text in a new shell. `args` starts at `$0`. Returns the output, which is not yet printed.
    fn shell(&mut self, text: &str, args: &[String]) -> String;
    /// Runs text in a new PowerShell, and prints the output. For the text of a file, `args` starts with its path.
    fn powershell(&mut self, text: &str, args: &[String]);
    /// The same as `sh -c`.
    fn sh(&mut self, text: &str) -> String {
        self.shell(text, &["sh".to_owned()])
    }
    /// Starts the shells that follow with the options of these long names.
    fn set_shell_options(&mut self, names: &[&str]);
    /// Has the shells that follow read their text as bash or as zsh.
    fn set_shell_language(&mut self, language: ShellLanguage);
    /// Runs a program. Returns the output, which is not yet printed.
    fn exec(&mut self, argv: &[String]) -> String;
    fn exec_and_print(&mut self, argv: &[String]) {
        let output = self.exec(argv);
        self.print(&output);
    }
    /// Moves this process, and so what it runs from now on, to another machine or into a container.
    fn travel(&mut self, place: Elsewhere);
}
