//! A [relay](super::relay) as a process of its own, so that it can outlive the command whose output it masks.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::relay::{self, Control, Opened, Relay, Setting};
use super::terminal::{Role, Terminal};
use crate::host::{Environment, Host};
use crate::model::call::CallId;
use crate::model::names::{OWNER_VARIABLE, POLICY_VARIABLE, RELAY_OPTION, SCRIPT_VARIABLE};
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};

/// Whose command it is. It is handed on in a variable, since `pkill -f` would find a project's name among the arguments.
pub struct Owner {
    pub project: WrittenPath,
    pub agent: String,
    /// It may be empty.
    pub session: String,
    pub policy: Option<WrittenPath>,
}

impl Owner {
    /// With the words that follow it in the variable.
    fn of_this_process() -> Result<(Owner, Vec<String>)> {
        let words = env::var_os(OWNER_VARIABLE).and_then(|value| shell_words::split(&text::clean(&value)).ok());
        let Some([project, agent, session, rest @ ..]) = words.as_deref() else { bail!("{OWNER_VARIABLE} is not set") };
        let (project, agent, session) = (WrittenPath::with_gaps(project), agent.clone(), session.clone());
        Ok((Owner { project, agent, session, policy: None }, rest.to_vec()))
    }

    fn variable(&self) -> OsString {
        text::to_os(&shell_words::join([self.project.as_str(), &self.agent, &self.session])).into_owned()
    }
}

/// The relays of one command.
pub struct Relays {
    binary: OsString,
    owner: Owner,
    /// Each `NAME=value` by which they find drystone's folders. With none, they go by this process's variables.
    folder_variables: Vec<String>,
    controls: Vec<Control>,
}

impl Relays {
    pub fn new(binary: &OsStr, owner: Owner) -> Relays {
        Relays { binary: binary.to_owned(), owner, folder_variables: Vec::new(), controls: Vec::new() }
    }

    /// For the session whose script has started this process. They use the same policy and state as its hook.
    pub fn of_session(binary: &OsStr) -> Result<Relays> {
        let (owner, folder_variables) = Owner::of_this_process()?;
        Ok(Relays { folder_variables, ..Relays::new(binary, owner) })
    }

    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// The machine as the session's hook sees it.
    pub fn host(&self) -> Host {
        let mut variables = Environment::current().variables;
        if !self.folder_variables.is_empty() {
            variables.retain(|name, _| !Environment::FOLDER_VARIABLES.contains(&name.as_str()));
            let named = self.folder_variables.iter().filter_map(|variable| variable.split_once('='));
            variables.extend(named.map(|(name, value)| (Text::with_gaps(name), Text::with_gaps(value))));
        }
        Host::new(Environment::of(variables), &self.owner.project)
    }

    /// What a command is to have in place of this process's terminal.
    pub fn before_own_terminal(&mut self, role: Role) -> Result<Terminal> {
        let outer = io::stdin().as_fd().try_clone_to_owned()?;
        let opened = relay::open(io::stdout().as_fd().try_clone_to_owned()?)?;
        let keyboard = opened.relay.source.try_clone()?;
        let inner = self.start(opened)?;
        Terminal::take_over(role, outer, inner, keyboard).context("cannot give the command a terminal")
    }

    /// What a command is to have in place of this process's output and errors.
    pub fn before_own_outputs(&mut self) -> Result<[OwnedFd; 2]> {
        self.before_own_outputs_unless(|_| false)
    }

    /// The same, except that it keeps an output which `is_kept`.
    pub fn before_own_outputs_unless(&mut self, is_kept: impl Fn(&OwnedFd) -> bool) -> Result<[OwnedFd; 2]> {
        let (output, errors) = (io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?);
        let go_to_one_place = relay::identity(output.as_fd()) == relay::identity(errors.as_fd());
        let mut masked = |end: OwnedFd| if is_kept(&end) { Ok(end) } else { self.start(relay::open(end)?) };
        let output = masked(output)?;
        let errors = if go_to_one_place { output.try_clone()? } else { masked(errors)? };
        Ok([output, errors])
    }

    #[cfg(target_os = "macos")]
    pub fn is_empty(&self) -> bool {
        self.controls.is_empty()
    }

    /// Waits until all that has been written so far has been passed on.
    pub fn settle(&self) {
        self.controls.iter().for_each(Control::settle);
    }

    /// Returns what the command is to write to.
    fn start(&mut self, opened: Opened) -> Result<OwnedFd> {
        let Opened { relay: Relay { source, destination, requests }, control, input } = opened;
        let mut relay = Command::new(&self.binary);
        relay.arg(RELAY_OPTION).env(OWNER_VARIABLE, self.owner.variable()).env_remove(SCRIPT_VARIABLE);
        if !self.folder_variables.is_empty() {
            for name in Environment::FOLDER_VARIABLES {
                relay.env_remove(name);
            }
            let variables = self.folder_variables.iter().filter_map(|variable| variable.split_once('='));
            relay.envs(variables.map(|(name, value)| (name, text::to_os(value))));
        }
        if let Some(file) = &self.owner.policy {
            relay.env(POLICY_VARIABLE, &*file.to_os());
        }
        // In a group of its own, it outlives the signal that ends the command, and passes on its last words.
        relay.stdin(source).stdout(destination).stderr(requests).process_group(0);
        relay.spawn().context("cannot start the process that masks the output")?;
        self.controls.push(control);
        Ok(input)
    }
}

/// The work of a process that [`Relays`] has started.
pub fn serve() -> Result<()> {
    let (Owner { project, agent, session, policy }, _) = Owner::of_this_process()?;
    let host = Host::current(&project);
    let id = CallId { session: (!session.is_empty()).then(|| Text::with_gaps(session)), call: None };
    let setting = Setting { environment: host.environment, project: host.project, policy, agent, id };
    let [source, destination, requests] = [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]
        .map(|open| open.try_clone_to_owned().map(File::from));
    Ok(Relay { source: source?, destination: destination?, requests: requests? }.run(setting)?)
}
