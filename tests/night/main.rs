//! A night unattended: checkpoints, `undo`, `rewind`, fewer questions, `allow` and `report`.
//!
//! The commands that are played really run, on scratch files in a throwaway home. Those that are only judged never do.
#![cfg(target_os = "linux")]

mod allow;
mod budget;
#[path = "../common/mod.rs"]
mod common;
mod databases;
mod in_git;
mod killed;
mod outcome;
mod places;
mod questions;
mod report;
mod rewind;
mod sessions_apart;
mod store;
mod survival;
mod undo;
mod upkeep;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use common::{BINARY, Run, World, run};
use serde_json::{Value, json};

const STATE: &str = "../.local/state/drystone";

impl World {
    /// One with everything committed but the ignored `.env`.
    fn committed() -> World {
        let world = World::new();
        world.write(".gitignore", ".env\n*.log\n/data\nnode_modules\n");
        world.write("src/app.py", "one\ntwo\n");
        world.sh("git checkout -qb main; git add -A; git commit -qm start");
        world
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        run(self.command("sh").args(["-ec", script]), "").succeeds().stdout
    }

    /// Claude Code's event for a new call of the session `night`.
    fn call(&self, tool: &str, input: Value) -> Value {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let mut event = self.event(tool, input);
        event["session_id"] = json!("night");
        event["tool_use_id"] = json!(format!("call-{}", CALLS.fetch_add(1, Ordering::Relaxed)));
        event
    }

    fn shell_call(&self, command: &str) -> Value {
        self.call("Bash", json!({"command": command}))
    }

    /// The hook's verdict on a command, which is not run.
    #[track_caller]
    fn judge(&self, command: &str) -> &'static str {
        self.hook(self.shell_call(command)).verdict()
    }

    /// Tells the hook that the call of this event has run.
    #[track_caller]
    fn report_end(&self, event: &Value) -> Run {
        let mut after = event.clone();
        after["hook_event_name"] = json!("PostToolUse");
        self.hook(after).succeeds()
    }

    /// Shows the hook a call, lets `work` happen as if the user had said yes to any question, and returns the verdict.
    #[track_caller]
    fn around(&self, event: &Value, work: impl FnOnce()) -> &'static str {
        let verdict = self.hook(event).verdict();
        assert_ne!(verdict, "deny", "{event}");
        work();
        self.report_end(event);
        verdict
    }

    #[track_caller]
    fn play(&self, command: &str) -> &'static str {
        self.around(&self.shell_call(command), || drop(self.sh(command)))
    }

    /// The same for a program whose insides the hook cannot see.
    #[track_caller]
    fn play_unseen(&self, script: &str) {
        assert_eq!(self.around(&self.shell_call("make tidy"), || drop(self.sh(script))), "allow");
    }

    #[track_caller]
    fn edit(&self, name: &str, text: &str) -> &'static str {
        let event = self.call("Write", json!({"file_path": self.path(name), "content": text}));
        self.around(&event, || self.write(name, text))
    }

    #[track_caller]
    fn listed(&self) -> Vec<Value> {
        self.drystone(&["undo", "--json"]).succeeds().json()["snapshots"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn summary(&self) -> Value {
        self.drystone(&["report", "--json"]).succeeds().json()
    }

    /// The project's folder among the checkpoints.
    fn store(&self) -> PathBuf {
        fs::read_dir(self.path(STATE).join("history")).unwrap().next().unwrap().unwrap().path()
    }

    /// What the project's store takes on the disk.
    fn stored_bytes(&self) -> u64 {
        survey(&self.store()).values().map(|(_, _, content)| content.len() as u64).sum()
    }

    fn set_budget(&self, size: &str) {
        self.write("../.config/drystone/policy.toml", &format!("undo.budget = '{size}'"));
    }

    /// Plays a command as a call of another session.
    #[track_caller]
    fn play_in(&self, session: &str, command: &str) {
        let mut event = self.shell_call(command);
        event["session_id"] = json!(session);
        self.around(&event, || drop(self.sh(command)));
    }

    fn sparse(&self, name: &str, bytes: u64) {
        self.write(name, "");
        File::create(self.path(name)).unwrap().set_len(bytes).unwrap();
    }

    /// The mode and content of everything in the working tree.
    fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let outside_git = survey(&self.project).into_iter().filter(|(path, _)| !path.starts_with(self.path(".git")));
        outside_git.map(|(path, (mode, _, content))| (path, (mode, content))).collect()
    }
}

fn noise(bytes: u64) -> Vec<u8> {
    let mut content = Vec::new();
    std::io::Read::read_to_end(&mut std::io::Read::take(File::open("/dev/urandom").unwrap(), bytes), &mut content)
        .unwrap();
    content
}

/// A mode, a time and the content.
type Found = (u32, (i64, i64), Vec<u8>);

/// Everything at and below a path.
fn survey(path: &Path) -> BTreeMap<PathBuf, Found> {
    let found = fs::symlink_metadata(path).unwrap();
    let link = fs::read_link(path).map(|target| target.as_os_str().as_bytes().to_vec());
    let content = link.or_else(|_| fs::read(path)).unwrap_or_default();
    let mut all = BTreeMap::from([(path.to_owned(), (found.mode(), (found.mtime(), found.mtime_nsec()), content))]);
    if found.is_dir() {
        all.extend(fs::read_dir(path).unwrap().flat_map(|entry| survey(&entry.unwrap().path())));
    }
    all
}
