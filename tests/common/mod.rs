//! A throwaway home with one project in it, and the real binary run there with a clean environment.

// Each test file uses its own part of this.
#![allow(dead_code)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_drystone");

pub struct World {
    _root: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
}

/// A finished run. `code` is `None` after a signal.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// What Claude Code makes of this answer. Anything outside the hook's contract fails the test.
    #[track_caller]
    pub fn verdict(&self) -> &'static str {
        match (self.code, self.stdout.as_str()) {
            (Some(0), "") => "allow",
            (Some(0), _) if self.json().as_object().is_some_and(|fields| fields.keys().eq(["systemMessage"])) => {
                "allow"
            }
            // The call runs with a comment added, and is not approved.
            (Some(0), _)
                if self.json()["hookSpecificOutput"]["permissionDecision"].is_null()
                    && self.stdout.contains("updatedInput") =>
            {
                "allow"
            }
            (Some(0), _) if self.json()["hookSpecificOutput"]["permissionDecision"] == "ask" => "ask",
            (Some(2), "") if self.stderr.starts_with("drystone") && !self.stderr.contains("internal error") => "deny",
            _ => panic!("no valid answer: {self:?}"),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn succeeds(self) -> Run {
        assert_eq!(self.code, Some(0), "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails_with(self, cause: &str) {
        assert!(self.code == Some(2) && self.stderr.contains(cause), "expected {cause:?} from {self:?}");
    }
}

impl World {
    /// The project is a git repository with a secret in `.env`, and `restricted/decoy.txt`, which nothing hides yet.
    pub fn new() -> World {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("dev");
        let world = World { _root: root, project: home.join("project"), home };
        world.write("../.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n");
        world.write(".env", "API_KEY=CANARY\n");
        world.write("README.md", "demo\n");
        world.write("restricted/decoy.txt", "CANARY\n");
        world.git(&["init"]);
        // Not every git comes with the templates that have this file.
        world.write(".git/info/exclude", "# Patterns for this clone alone\n");
        world
    }

    /// A path given from the project.
    pub fn path(&self, name: &str) -> PathBuf {
        self.project.join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(&self.project).unwrap();
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut written = File::create(self.path(name)).unwrap();
        written.write_all(text.as_bytes()).unwrap();
        if text.starts_with("#!") {
            // A process that another test is starting has a copy of the descriptor for a moment, and until then the script
            // could not be run. The lock lasts as long as any copy.
            written.lock().unwrap();
            drop(written);
            File::open(self.path(name)).unwrap().lock_shared().unwrap();
        }
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Any program, set to run in the project.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.project).env_clear();
        command.env("HOME", &self.home).env("PATH", std::env::var_os("PATH").unwrap());
        if cfg!(windows) {
            command.env("USERPROFILE", &self.home).env("SystemRoot", std::env::var_os("SystemRoot").unwrap());
            // drystone's own folders are then where they are on Unix.
            command.env("APPDATA", self.home.join(".config")).env("LOCALAPPDATA", self.home.join(".local/state"));
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        run(self.command("git").args(args), "").succeeds().stdout
    }

    pub fn drystone(&self, args: &[&str]) -> Run {
        run(self.command(BINARY).args(args), "")
    }

    /// Runs drystone at a terminal. `rest` is shell text.
    #[cfg(unix)]
    pub fn at_terminal(&self, rest: &str, typed: &str) -> Run {
        at_terminal(self.command("sh").args(["-c", &format!("exec \"$0\" {rest}"), BINARY]), typed)
    }

    /// Gives the user a notifier that keeps what it gets, and then runs `afterwards`, which is shell text.
    pub fn receive_notices(&self, afterwards: &str) {
        let keep =
            r#"kept=$(mktemp ~/.notice.XXXXXX); printf '%s\n' "$2" > "$kept"; cat >> "$kept"; mv "$kept" ~/"$1""#;
        self.write("../notices/.keep", "");
        self.write("../receiver", &format!("#!/usr/bin/env bash\n{keep}\n{afterwards}\n"));
        run(self.command("chmod").args(["+x", "../receiver"]), "").succeeds();
        self.write("../.config/drystone/policy.toml", "notify.command = ['~/receiver', 'notices']\n");
    }

    /// Waits until it has had at least so many, and returns all, oldest first. Each has come with its message as the line.
    #[track_caller]
    pub fn notices(&self, least: usize) -> Vec<Value> {
        let kept = || {
            let files = fs::read_dir(self.home.join("notices")).unwrap().map(|file| file.unwrap().path());
            Vec::from_iter(files.filter(|file| !file.ends_with(".keep")))
        };
        let mut tries = 0..6000;
        while kept().len() < least {
            assert!(tries.next().is_some(), "{} notices came, not {least}", kept().len());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let mut notices = Vec::from_iter(kept().iter().map(|file| {
            let text = fs::read_to_string(file).unwrap();
            let (line, json) = text.split_once('\n').unwrap();
            let notice: Value = serde_json::from_str(json).unwrap();
            assert_eq!(notice["message"], line);
            notice
        }));
        notices.sort_by_key(|notice| notice["time"].as_u64());
        notices
    }

    pub fn hook(&self, event: impl ToString) -> Run {
        run(self.command(BINARY).arg("hook"), event.to_string())
    }

    /// Claude Code's event for a tool call.
    pub fn event(&self, tool: &str, input: Value) -> Value {
        json!({"hook_event_name": "PreToolUse", "cwd": self.project, "tool_name": tool, "tool_input": input})
    }

    pub fn bash(&self, command: &str) -> Value {
        self.event("Bash", json!({"command": command}))
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let mut child = command.spawn().unwrap();
    // The program may answer without reading it all.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs a command on a real pseudo-terminal, where `typed` and then the end of input are typed. All that it shows is in `stdout`.
#[cfg(unix)]
pub fn at_terminal(command: &mut Command, typed: &str) -> Run {
    use rustix::fs::{Mode, OFlags};
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    use std::io::Read;

    let mut screen = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    rustix::io::fcntl_setfd(&screen, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(ptsname(&screen, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
    screen.write_all(format!("{typed}\x04").as_bytes()).unwrap();
    let end = || terminal.try_clone().unwrap();
    let mut child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    drop(terminal);
    let mut shown = Vec::new();
    // On Linux, the end of a terminal's output comes as an error.
    let _ = screen.read_to_end(&mut shown);
    Run {
        code: child.wait().unwrap().code(),
        stdout: String::from_utf8_lossy(&shown).into_owned(),
        stderr: String::new(),
    }
}

/// A pipe whose reader has left, and so has any copy of it in a process that another test is just starting.
pub fn closed_pipe() -> io::PipeWriter {
    let (_, mut writer) = io::pipe().unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    writer
}
