//! Snapshots and `drystone undo`. The hook only judges each command; the tests do the damage, in a throwaway home.

#![cfg(target_os = "linux")]

mod common;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use common::{BINARY, World, run};
use serde_json::{Value, json};

const STORE: &str = "../.local/state/drystone/snapshots";

impl World {
    fn judge(&self, command: &str) -> &'static str {
        self.hook(self.bash(command)).verdict()
    }

    fn edit(&self, name: &str) -> &'static str {
        self.hook(self.event("Write", json!({"file_path": self.path(name), "content": "new"}))).verdict()
    }

    fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "-m", "all"]);
    }

    fn snapshots(&self) -> Vec<Value> {
        self.drystone(&["undo", "--json"]).succeeds().json()["snapshots"].as_array().unwrap().clone()
    }

    fn packs(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path(STORE)).into_iter().flatten().map(|file| file.unwrap().path()).collect()
    }

    fn sparse(&self, name: &str, bytes: u64) {
        self.write(name, "");
        File::create(self.path(name)).unwrap().set_len(bytes).unwrap();
    }
}

/// The mode, time and content of everything at and below a path.
fn survey(path: &Path) -> BTreeMap<PathBuf, (u32, i64, i64, Vec<u8>)> {
    let found = fs::symlink_metadata(path).unwrap();
    let link = fs::read_link(path).map(|target| target.as_os_str().as_bytes().to_vec());
    let content = link.or_else(|_| fs::read(path)).unwrap_or_default();
    let mut all = BTreeMap::from([(path.to_owned(), (found.mode(), found.mtime(), found.mtime_nsec(), content))]);
    if found.is_dir() {
        all.extend(fs::read_dir(path).unwrap().flat_map(|entry| survey(&entry.unwrap().path())));
    }
    all
}

#[test]
fn odd_names_modes_times_links_and_empty_folders_come_back() {
    let world = World::new();
    let notes = world.path("notes");
    let odd = |name: &[u8]| notes.join(OsStr::from_bytes(name));
    for folder in [&b"empty"[..], b"\xfe/in\xfd/empty", b"\xfd"] {
        fs::create_dir_all(odd(folder)).unwrap();
    }
    let texts = ["-rf", "a b\n\x1b[2J", "%41", "é\u{40000}", "\"*\\"].map(str::as_bytes);
    for name in texts.into_iter().chain([&b"a\xff"[..], b"a\xfe", b"\xfe/in\xfd/x", b"\xfd/x"]) {
        fs::write(odd(name), name).unwrap();
    }
    symlink(OsStr::from_bytes(b"gone\xff"), odd(b"link")).unwrap();
    File::open(odd(b"-rf")).unwrap().set_modified(UNIX_EPOCH + Duration::new(1000, 7)).unwrap();
    fs::set_permissions(odd(b"-rf"), Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions(odd(b"empty"), Permissions::from_mode(0o500)).unwrap();
    let before = survey(&notes);

    assert_eq!(world.judge("rm -rf notes"), "allow");
    fs::remove_dir_all(&notes).unwrap();
    assert!(!world.drystone(&["undo", "last"]).succeeds().stdout.contains('\x1b'));
    assert_eq!(survey(&notes), before);
    let mode = |path: &Path| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!((mode(&world.path(STORE)), mode(&world.packs()[0])), (0o700, 0o600));
}

#[test]
fn odd_names_are_found_through_a_wildcard_and_through_git() {
    for command in ["rm -r notes/*", "git clean -fd notes"] {
        let world = World::new();
        world.write("notes/kept", "committed");
        world.commit();
        let names = [&b"a\xff"[..], b"line\nbreak", b"\"quoted\\", b"\xfe/inner", b"tab\t/inner"];
        let files = names.map(|name| world.path("notes").join(OsStr::from_bytes(name)));
        for (file, name) in files.iter().zip(names) {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, name)).unwrap();
        }
        world.judge(command);
        fs::remove_dir_all(world.path("notes")).unwrap();
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(files.map(|file| fs::read(file).unwrap_or_default()), names, "{command}");
    }
}

#[test]
fn a_repository_that_is_deleted_whole_comes_back_with_its_history() {
    let world = World::new();
    world.commit();
    world.git(&["clone", ".", "copy"]);
    let before = survey(&world.path("copy"));
    assert_ne!(world.judge("rm -rf copy"), "deny");
    fs::remove_dir_all(world.path("copy")).unwrap();
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(survey(&world.path("copy")), before);
}

#[test]
fn a_command_under_run_is_saved_once_and_cannot_read_the_snapshot() {
    for run in [&["run", "--no-kernel", "--"][..], &["run", "--"]] {
        let world = World::new();
        world.drystone(&[run, &["sh", "-c", "rm README.md"]].concat()).succeeds();
        assert_eq!((world.path("README.md").exists(), world.packs().len()), (false, 1), "{run:?}");
        let pack = world.packs().remove(0);
        assert!(!world.drystone(&[run, &["cat", pack.to_str().unwrap()]].concat()).stdout.contains("demo"));
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.read("README.md"), "demo\n");
    }
}

#[test]
fn exactly_what_git_cannot_give_back_is_saved() {
    let world = World::new();
    for name in ["src/clean", "src/changed", "src/staged", "src/build/tracked", "src/unwatched"] {
        world.write(name, "old");
    }
    world.write(".gitignore", "*.log");
    world.commit();
    world.git(&["update-index", "--assume-unchanged", "src/unwatched"]);
    for name in "changed staged build/tracked unwatched new a.log build/a.o node_modules/a".split(' ') {
        world.write(&format!("src/{name}"), "new");
    }
    world.write("../notes", "mine");
    world.git(&["add", "src/staged"]);
    let history = survey(&world.path(".git"));
    for (command, expected) in [
        ("rm -r src", "src/a.log src/build/tracked src/changed src/new src/staged src/unwatched"),
        ("git reset --hard", "src/build/tracked src/changed src/staged"),
        ("git restore src/changed", "src/changed"),
        ("git clean -f", "src/new"),
        ("find src -name '*.log' -delete", "src/a.log"),
        ("sed -i s/a/b/ src/clean src/changed src/build/a.o", "src/changed"),
        ("mv src/clean src/new", "src/new"),
        ("mv src/new elsewhere && rm elsewhere", "src/new"),
        ("echo > ~/notes", world.home.join("notes").to_str().unwrap()),
        ("rm -r src/clean src/node_modules; mv src/new other; echo >> src/changed", ""),
        ("rm src/new; cat .env", ""),
    ] {
        world.judge(command);
        let files = world.snapshots().first().map_or(json!([]), |snapshot| snapshot["files"].clone());
        assert_eq!(files, json!(Vec::from_iter(expected.split_whitespace())), "{command}");
        world.packs().iter().for_each(|pack| fs::remove_file(pack).unwrap());
    }
    world.drystone(&["check", "rm src/new"]).succeeds();
    assert!(world.packs().is_empty());
    assert_eq!(survey(&world.path(".git")), history);
}

#[test]
fn an_edit_is_told_from_a_committed_file_without_git() {
    let world = World::new();
    world.commit();
    let edit = || {
        let event = world.event("Write", json!({"file_path": world.path("README.md"), "content": "new"}));
        run(world.command(BINARY).arg("hook").env("PATH", "/nonexistent"), event.to_string()).verdict()
    };
    assert_eq!((edit(), world.packs().len()), ("allow", 0));
    world.write("README.md", "DEMO\n");
    assert_eq!((edit(), world.packs().len()), ("allow", 1));
}

#[test]
fn a_restore_saves_what_it_replaces_and_follows_no_link() {
    let world = World::new();
    world.write("docs/plan", "first");
    world.write("other/plan", "bystander");
    world.edit("docs/plan");
    world.write("docs/plan", "second");
    for expected in ["first", "second"] {
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.read("docs/plan"), expected);
    }
    let oldest = world.snapshots().pop().unwrap();
    let undo = || world.drystone(&["undo", oldest["id"].as_str().unwrap()]);
    fs::remove_file(world.path("docs/plan")).unwrap();
    symlink("../other/plan", world.path("docs/plan")).unwrap();
    undo().succeeds();
    assert_eq!(world.read("docs/plan"), "first");
    fs::remove_dir_all(world.path("docs")).unwrap();
    symlink("other", world.path("docs")).unwrap();
    undo().fails_with("no longer a folder");
    assert_eq!(world.read("other/plan"), "bystander");
    world.drystone(&["undo", "nothing"]).fails_with("no snapshot");
}

#[test]
fn too_much_to_save_is_asked_about() {
    let world = World::new();
    world.sparse("data/huge", 257 << 20);
    assert!(world.hook(world.bash("rm -r data")).stdout.contains("undo.too-large"));
    world.write(".drystone.toml", "[builtin]\n\"undo.too-large\" = \"allow\"\n");
    assert_eq!((world.judge("rm -r data"), world.packs().len()), ("allow", 0));
}

#[test]
fn a_disk_that_takes_no_more_asks_and_harms_no_snapshot() {
    let world = World::new();
    world.edit("README.md");
    world.sparse("large", 1 << 20);
    let mut limited = world.command("sh");
    let answer =
        run(limited.args(["-c", "ulimit -f 64; exec \"$0\" hook", BINARY]), world.bash("rm large").to_string());
    assert!(answer.verdict() == "ask" && answer.stdout.contains("undo.failed"), "{answer:?}");
    assert_eq!(world.packs().len(), 1);
    world.write("README.md", "spoilt");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("README.md"), "demo\n");
}

#[test]
fn a_hook_that_is_killed_half_way_leaves_no_half_snapshot() {
    let world = World::new();
    world.edit("README.md");
    world.sparse("large", 250 << 20);
    let unfinished = || world.packs().into_iter().find(|pack| pack.to_string_lossy().contains("/unfinished-"));
    // The hook may finish before the signal comes.
    let leftover = (0..20).find_map(|_| {
        let (mut hook, before) = (world.command(BINARY).arg("hook").spawn().unwrap(), world.snapshots());
        hook.stdin.take().unwrap().write_all(world.bash("rm large").to_string().as_bytes()).unwrap();
        while unfinished().is_none() && hook.try_wait().unwrap().is_none() {}
        hook.kill().and_then(|()| hook.wait()).unwrap();
        unfinished().inspect(|_| assert_eq!(world.snapshots(), before))
    });
    world.write("README.md", "spoilt");
    world.drystone(&["undo", world.snapshots().pop().unwrap()["id"].as_str().unwrap()]).succeeds();
    assert_eq!(world.read("README.md"), "demo\n");
    File::open(leftover.unwrap()).unwrap().set_modified(UNIX_EPOCH).unwrap();
    world.edit("README.md");
    assert_eq!(unfinished(), None);
}

#[test]
fn snapshots_are_bounded_and_edits_push_out_no_deletion() {
    let world = World::new();
    world.judge("rm README.md");
    let deletion = world.packs().remove(0);
    let time: u128 = deletion.file_name().unwrap().to_str().unwrap().split('-').next().unwrap().parse().unwrap();
    let (old, large) = ("1-loss-1-old".to_owned(), format!("{}-loss-{}-large", time - 1, 1 << 30));
    for name in (1..=250).map(|later| format!("{}-edit-1-x", time + later)).chain([old, large]) {
        world.write(&format!("{STORE}/{name}"), "");
    }
    world.edit("README.md");
    assert_eq!((world.packs().len(), deletion.exists()), (201, true));
}

#[test]
fn the_agent_can_neither_read_nor_restore_a_snapshot() {
    let world = World::new();
    assert_eq!(world.judge("API_TOKEN=hunter2hunter2 rm .env"), "ask");
    assert!(!world.drystone(&["undo"]).succeeds().stdout.contains("hunter2"));
    symlink(&world.packs()[0], world.path("restricted/link")).unwrap();
    for command in [
        "cat ~/.local/state/drystone/snapshots/*",
        "grep -r KEY ~/.local",
        "tar cf - ~/.local/state",
        "cat restricted/link",
        "grep -R KEY restricted",
        "rm -r ~/.local/state",
        "drystone undo last",
    ] {
        assert_eq!(world.judge(command), "deny", "{command}");
    }
    assert_eq!(world.judge("drystone undo --json"), "allow");
}
