//! The kernel wall, with real programs on scratch files. Each test is ignored, and says what it needs.

#![cfg(target_os = "linux")]

mod agreement;
mod asking;
mod boundary;
#[path = "../common/mod.rs"]
mod common;
mod containers;
mod files;
mod git;
mod jobs;
mod processes;
mod researcher;
mod toolchains;
mod tools;
mod unattended;

use common::{BINARY, Run, World};

const POLICY: &str = "[paths]\nhidden = ['restricted/']\nreadonly = ['migrations/']\n[build]\ncommands = ['make']\n";

/// A project under [`POLICY`] and `more`.
fn walled(more: &str) -> World {
    let world = World::new();
    world.write(".drystone.toml", &format!("{POLICY}{more}"));
    world.write("migrations/1.sql", "create table t (a);\n");
    world.write("../.ssh/id_ed25519", "CANARY\n");
    world.write("../Documents/thesis.md", "four years\n");
    world
}

impl World {
    fn bare(&self, script: &str) -> Run {
        common::run(self.command("bash").args(["-c", script]), "")
    }

    /// Runs a script inside the wall as an agent would, so that it is judged first.
    fn judged(&self, script: &str) -> Run {
        self.drystone(&["run", "--", "bash", "-c", script])
    }

    /// Runs a script where no analysis sees it, from a Makefile's shell, so that only the kernel stands in its way.
    fn unseen(&self, script: &str) -> Run {
        self.write("../scripts/Makefile", "all:\n\t@bash -s\n");
        let makefile = self.path("../scripts/Makefile");
        common::run(self.command(BINARY).args(["run", "--", "make", "-s", "-f"]).arg(makefile), script)
    }
}

/// A session of Claude Code after `init --sandbox`.
struct Session {
    world: World,
    prefix: String,
    variables: Vec<(&'static str, String)>,
}

impl Session {
    fn new(world: World) -> Session {
        world.drystone(&["init", "--sandbox"]).succeeds();
        let settings = world.read_json(".claude/settings.local.json");
        let prefix = settings["env"]["CLAUDE_CODE_SHELL_PREFIX"].as_str().unwrap().to_owned();
        Session { world, prefix, variables: Vec::new() }
    }

    fn send(&self, mut event: serde_json::Value) -> Run {
        event["session_id"] = "day".into();
        let mut hook = self.world.command(BINARY);
        hook.args(["hook", "--agent", "claude"]).env("CLAUDE_CODE_SHELL_PREFIX", &self.prefix);
        common::run(hook.envs(self.variables.clone()), event.to_string())
    }

    /// The hook's verdict, and what the command does unless that is a denial. Any question is answered with a yes.
    fn call(&self, command: &str) -> (&'static str, Run) {
        let mut event = self.world.bash(command);
        let answer = self.send(event.clone());
        if answer.verdict() == "deny" {
            return ("deny", answer);
        }
        let script = format!("eval {} < /dev/null && pwd -P >| /dev/null", shell_words::quote(command));
        let run = common::run(self.world.command(&self.prefix).arg(script).envs(self.variables.clone()), "");
        event["hook_event_name"] = "PostToolUse".into();
        self.send(event).succeeds();
        (answer.verdict(), run)
    }

    /// The output of a command that must run with no question.
    #[track_caller]
    fn output(&self, command: &str) -> String {
        let (verdict, run) = self.call(command);
        assert_eq!(verdict, "allow", "{command}: {run:?}");
        run.succeeds().stdout
    }

    /// The same script where the hook cannot see it.
    fn unseen(&self, script: &str) -> (&'static str, Run) {
        self.world.write("job.txt", script);
        self.world.write("Makefile", "all:\n\t@bash -e $(wildcard job.*)\n");
        self.call("make -s")
    }
}
