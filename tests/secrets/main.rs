//! No secret and no hidden line reaches the model. Every secret here is made up.
#![cfg(target_os = "linux")]

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod env_files;
mod hidden;
mod prompts;
mod resent;
mod results;
mod sources;
mod start_up;
mod telling;
mod terminal;

use common::{BINARY, Run, World, run};
use serde_json::{Value, json};

const PASSWORD: &str = "Zq8xW3vTk29LmN4p";
const HIDDEN_LINE: &str = "return guarded_formula(n) + 7;";

/// It is put together here, so that no file has one.
fn token() -> String {
    format!("ghp_{}", "Rb7YcD5eHs1J".repeat(3))
}

impl World {
    /// One with a password in the ignored `.env`, and a hidden source, with all else committed.
    fn with_secrets() -> World {
        let world = World::new();
        world.write(".gitignore", ".env\n.env.local\nbuild\n");
        world.write(".env", &format!("# Database\nPORT=3000\nDB_PASSWORD={PASSWORD}\nDEBUG=true\n"));
        world.write(".drystone.toml", "paths.hidden = ['restricted/']\n");
        world.write(
            "restricted/solver.c",
            &format!("#include <stdlib.h>\nint solve(int n) {{\n    {HIDDEN_LINE}\n}}\n"),
        );
        world.commit();
        world
    }

    fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "Work"]);
    }

    #[track_caller]
    fn judge(&self, command: &str) -> &'static str {
        self.hook(self.bash(command)).verdict()
    }

    /// Claude Code's event for a command that has printed `output`.
    fn result(&self, command: &str, output: &str) -> Value {
        let mut event = self.bash(command);
        event["hook_event_name"] = json!("PostToolUse");
        event["session_id"] = json!("day");
        event["tool_response"] = json!({"stdout": output, "stderr": "", "interrupted": false});
        event
    }

    /// What the model gets of a command's output.
    #[track_caller]
    fn seen_after(&self, command: &str, output: &str) -> String {
        seen(self.hook(self.result(command, output)), output)
    }

    #[track_caller]
    fn seen(&self, output: &str) -> String {
        self.seen_after("make", output)
    }
}

#[track_caller]
fn seen(answer: Run, output: &str) -> String {
    let answer = answer.succeeds();
    if answer.stdout.is_empty() {
        return output.to_owned();
    }
    answer.json()["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap().to_owned()
}
