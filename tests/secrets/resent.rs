//! Claude Code sends the lines around a change in a file that it watches. Their secrets must not go with them.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{PASSWORD, World};

/// A file of 60 lines, of which the first has the password.
fn world() -> World {
    let world = World::with_secrets();
    world.write("app.conf", &format!("key {PASSWORD}\n{}", String::from_iter((2..=60).map(|n| format!("line {n}\n")))));
    world.write("plain.conf", "retries = 1\n");
    world
}

impl World {
    fn in_session(&self, name: &str, more: Value) -> Value {
        let mut event = json!({"hook_event_name": name, "session_id": "day", "cwd": self.project});
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        event
    }

    fn used(&self, tool: &str, input: Value) {
        self.hook(
            self.in_session("PostToolUse", json!({"tool_name": tool, "tool_input": input, "tool_response": "done"})),
        )
        .succeeds();
    }

    fn edited(&self, name: &str) {
        self.used("Edit", json!({"file_path": self.path(name), "old_string": "a", "new_string": "b"}));
    }

    /// Changes a file as a later command would, and returns its time.
    fn change(&self, name: &str, old: &str, new: &str) -> SystemTime {
        let time = self.time_of(name) + Duration::from_secs(5);
        self.write(name, &self.read(name).replacen(old, new, 1));
        File::open(self.path(name)).unwrap().set_modified(time).unwrap();
        time
    }

    fn time_of(&self, name: &str) -> SystemTime {
        self.path(name).metadata().unwrap().modified().unwrap()
    }

    fn before_sending(&self) -> String {
        self.hook(self.in_session("PostToolBatch", json!({"tool_calls": []}))).succeeds().stdout
    }

    fn ends_turn(&self) -> bool {
        self.before_sending().contains(r#""continue":false"#)
    }
}

#[test]
fn a_command_that_prints_a_file_with_a_secret_is_kept_from_the_clients_notice() {
    let world = world();
    let answer = |command: &str| world.hook(world.bash(command)).succeeds();
    for command in ["cat app.conf", "echo a && grep -n key ./app.conf"] {
        let output = &answer(command).json()["hookSpecificOutput"];
        assert_eq!(output["updatedInput"]["command"], format!("{command} # -> masked by drystone"));
        assert_eq!(output.get("permissionDecision"), None, "drystone never approves");
        world.used("Bash", output["updatedInput"].clone());
    }
    for command in ["cat plain.conf", "cat app.conf | head", "wc -l app.conf"] {
        assert_eq!(answer(command).stdout, "", "{command}");
    }
    world.change("app.conf", "line 2", "changed");
    assert!(!world.ends_turn());
}

#[test]
fn a_change_beside_a_secret_ends_the_turn_and_stops_one_prompt() {
    let world = world();
    world.edited("app.conf");
    assert!(world.before_sending().contains("Use the Read tool"));
    assert_eq!(world.before_sending(), "", "the advice is given once");
    let time = world.change("app.conf", "line 9", "changed");
    let alarm = world.before_sending();
    assert!(
        alarm.contains(r#""continue":false"#) && alarm.contains("app.conf") && alarm.contains("DB_PASSWORD"),
        "{alarm}"
    );

    let prompt = || world.hook(world.in_session("UserPromptSubmit", json!({"prompt": "Go on"})));
    prompt().fails_with("you can now send it again");
    prompt().succeeds();
    assert_eq!(world.time_of("app.conf"), time, "a file's time is never set back");
}

#[test]
fn a_secret_that_gets_into_a_watched_file_ends_the_turn() {
    let world = world();
    world.used("Bash", json!({"command": "cat plain.conf"}));
    world.change("plain.conf", "1", PASSWORD);
    assert!(world.ends_turn());
}

#[test]
fn what_the_client_would_not_send_raises_no_alarm() {
    let world = world();
    world.edited("app.conf");
    world.change("app.conf", "line 40", "far from the secret");
    assert!(!world.ends_turn());

    world.edited("app.conf");
    world.used("Read", json!({"file_path": world.path("app.conf"), "limit": 1}));
    world.change("app.conf", "line 2", "after a Read");
    world.edited(".env");
    world.change(".env", "3000", "4000");
    assert!(!world.ends_turn());

    world.edited("app.conf");
    world.change("app.conf", "line 3", "between two runs of the client");
    world.hook(world.in_session("SessionStart", json!({"source": "resume"}))).succeeds();
    assert!(!world.ends_turn());
}

#[test]
fn a_value_that_the_model_has_written_itself_ends_no_turn() {
    let world = world();
    let content = format!("assert password == '{PASSWORD}'\nline 2\n");
    world.write("test_db.py", &content);
    world.used("Write", json!({"file_path": world.path("test_db.py"), "content": content}));
    world.edited("test_db.py");
    assert_eq!(world.before_sending(), "");
    world.change("test_db.py", "line 2", "changed");
    assert!(!world.ends_turn());

    world.used("Write", json!({"file_path": world.path("test_db.py"), "content": content}));
    world.change("test_db.py", "changed", &super::token());
    assert!(world.ends_turn());
}
