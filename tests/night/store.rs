//! The store: what it leaves out, and what it survives.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;

use super::{BINARY, World, noise, run};

#[test]
fn content_is_kept_once_and_private() {
    let world = World::committed();
    let content = noise(1 << 20);
    ["a", "b", "a.log"].iter().for_each(|name| fs::write(world.path(name), &content).unwrap());
    world.write("text", &"line\n".repeat(1 << 20));
    world.play("mkdir new");
    assert!(world.stored_bytes() < 3 << 19, "{}", world.stored_bytes());
    let mode = |path: &Path| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!((mode(&world.store()), mode(&world.store().join("store.sqlite"))), (0o700, 0o600));
}

#[test]
fn a_folder_is_left_out_only_on_a_tools_own_evidence() {
    let world = World::committed();
    world.write(".git/info/exclude", "out\nbuild\ndist\nvenv");
    let tools =
        ["node_modules/a.js", "target/CACHEDIR.TAG", "build/CMakeCache.txt", "venv/pyvenv.cfg", "venv/lib/a.py"];
    let mine =
        ["dist/a", "env/mine.py", "env/pyvenv.cfg", "lib/CMakeCache.txt", "lib/CMakeLists.txt", "out/results.csv"];
    tools.iter().chain(&mine).for_each(|name| world.write(name, "text"));
    world.play_unseen("rm -r node_modules target build venv dist env lib out");
    assert_eq!(world.listed()[0]["files"], json!(mine));
}

#[test]
fn large_data_is_left_out_with_a_word_and_asked_about_only_when_it_is_seen_to_go() {
    let world = World::committed();
    world.sparse("data/huge", 50 << 30);
    world.write("data/notes", "mine\n");
    let first = world.hook(world.shell_call("make")).succeeds();
    if world.summary()["left_out"] == json!([]) {
        eprintln!("skipped: this disk clones files, so none is too large");
        return;
    }
    assert!(first.json()["systemMessage"].as_str().unwrap().contains("not saved before calls: data/huge"));
    assert_eq!(world.hook(world.shell_call("make")).succeeds().stdout, "", "it is said once");
    assert!(world.hook(world.shell_call("rm -r data")).stdout.contains("undo.too-large"));
    assert_eq!(world.play("rm data/notes"), "allow");

    world.play_unseen("rm data/huge");
    assert!(world.summary()["warnings"].to_string().contains("data/huge"));
    world.drystone(&["undo", "last"]).fails_with("too large to save");
}

#[test]
fn what_is_seen_to_go_is_saved_though_it_lies_among_too_many_files() {
    let world = World::committed();
    world.sh("mkdir -p data/many; echo mine > data/notes; cd data/many; seq 50001 | xargs touch; echo seven > 7");
    world.play_unseen("rm data/notes");
    assert_eq!(world.summary()["left_out"], json!(["data/many"]));
    assert_eq!(world.play("rm data/many/7"), "allow");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("data/many/7") + &world.read("data/notes"), "seven\nmine\n");
}

#[test]
fn a_save_that_fails_stops_what_might_destroy_and_harms_no_checkpoint() {
    let world = World::committed();
    world.write("node_modules/a.js", "regenerable");
    world.edit("README.md", "spoilt");
    world.play_unseen("true");
    fs::write(world.path("large"), noise(1 << 20)).unwrap();
    let limited = |command: &str| {
        let mut hook = world.command("sh");
        run(hook.args(["-c", "ulimit -f 64; exec \"$0\" hook", BINARY]), world.shell_call(command).to_string())
    };
    for command in ["make", "rm large"] {
        let stopped = limited(command);
        assert!(stopped.verdict() == "ask" && stopped.stdout.contains("undo.failed"), "{stopped:?}");
    }
    for command in ["df -h", "du -sh .", "rm -r node_modules", "cargo clean", "npm cache clean --force"] {
        assert_eq!(limited(command).verdict(), "allow", "{command}");
    }
    assert!(world.summary()["warnings"].to_string().contains("not always saved"));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("README.md"), "demo\n");

    // Once there is room again, the file is saved with no further change.
    world.play_unseen("rm large");
    world.drystone(&["undo", "last"]).succeeds();
    assert!(world.path("large").exists());
}

#[test]
fn a_session_whose_save_has_failed_is_not_passed_over_for_another() {
    let world = World::committed();
    world.play_in("day", "echo kept > day");
    fs::write(world.path("large"), noise(1 << 20)).unwrap();
    let mut hook = world.command("sh");
    run(hook.args(["-c", "ulimit -f 64; exec \"$0\" hook", BINARY]), world.shell_call("make").to_string());
    world.drystone(&["rewind", "start", "--yes"]).fails_with("no checkpoint was taken in session night");
    assert!(world.path("day").exists());
}

#[test]
fn a_hook_that_is_killed_at_any_moment_leaves_the_store_whole() {
    let world = World::committed();
    world.write("notes", "mine");
    let start = world.tree();
    world.play("rm notes");
    for round in 0..20 {
        fs::write(world.path("large"), noise(200 << 10)).unwrap();
        let mut hook = world.command(BINARY).arg("hook").spawn().unwrap();
        hook.stdin.take().unwrap().write_all(world.shell_call("make").to_string().as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(1500 * round));
        hook.kill().and_then(|()| hook.wait()).unwrap();
    }
    world.drystone(&["rewind", "start", "--all", "--yes"]).succeeds();
    assert_eq!(world.tree(), start);
}

#[test]
#[ignore = "needs python3"]
fn a_write_that_leaves_no_trace_in_the_times_is_saved_before_a_delete() {
    let world = World::committed();
    world.write("mapped", "old!");
    // The first write through the map sets the times, and the second does not.
    let script = "import mmap, sys\nmapped = mmap.mmap((file := open('mapped', 'r+b')).fileno(), 0)\n\
        for line in sys.stdin:\n    mapped[:] = line[:4].encode()\n    print(flush=True)";
    let mut writer = world.command("python3").args(["-c", script]).spawn().unwrap();
    let mut write = |text: &str| {
        writeln!(writer.stdin.as_mut().unwrap(), "{text}").unwrap();
        std::io::Read::read_exact(writer.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    };
    write("once");
    std::thread::sleep(std::time::Duration::from_millis(50));
    world.play_unseen("true");
    write("more");
    world.play("rm -r mapped src");
    writer.wait_with_output().unwrap();
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("mapped"), "more");
}

#[test]
fn hooks_at_the_same_moment_lose_nothing() {
    let world = World::committed();
    let names = ["a", "b", "c", "d", "e", "f"];
    names.iter().for_each(|name| world.write(name, name));
    std::thread::scope(|scope| names.iter().for_each(|name| drop(scope.spawn(|| world.edit(name, "edited")))));
    let mut files = Vec::from_iter(world.listed().iter().map(|call| call["files"].to_string()));
    files.sort();
    assert_eq!(files, names.map(|name| json!([name]).to_string()));
}

#[test]
fn a_damaged_copy_is_reported_and_never_restored() {
    let world = World::committed();
    let content = noise(100);
    fs::write(world.path("notes"), &content).unwrap();
    world.play_unseen("rm notes src/app.py");
    let file = world.store().join("store.sqlite");
    let mut bytes = fs::read(&file).unwrap();
    while let Some(at) = bytes.windows(50).position(|piece| piece == &content[..50]) {
        bytes[at] ^= 1;
    }
    fs::write(file, bytes).unwrap();
    world.drystone(&["undo", "last"]).fails_with("its saved copy is damaged");
    assert_eq!((world.path("notes").exists(), world.path("src/app.py").exists()), (false, true));
}

#[test]
fn a_damaged_store_is_set_aside_with_a_word_and_stops_no_call() {
    let world = World::committed();
    world.play_unseen("rm README.md");
    fs::write(world.store().join("store.sqlite"), noise(50_000)).unwrap();
    let event = world.shell_call("make");
    assert!(world.hook(&event).json()["systemMessage"].as_str().unwrap().contains("damaged"));
    world.sh("rm src/app.py");
    world.report_end(&event);
    assert!(world.summary()["warnings"].to_string().contains("damaged"));
    world.drystone(&["undo", "last"]).succeeds();
    assert!(world.path("src/app.py").exists());
}

#[test]
fn a_damaged_note_is_never_passed_over() {
    let world = World::committed();
    world.play_unseen("true");
    world.edit("README.md", "edited");
    world.sh(&format!("truncate -s -1 '{}'", world.store().join("inbox").display()));
    assert!(world.summary()["warnings"].to_string().contains("damaged"));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("README.md"), "demo\n");
}

#[test]
fn an_edit_looks_at_no_other_file_and_leaves_the_database_shut() {
    let world = World::committed();
    world.play_unseen("true");
    let database = || fs::read(world.store().join("store.sqlite")).unwrap();
    let before = database();
    world.write("src/app.py", "typed by the user");
    world.edit("README.md", "edited");
    assert!(
        database() == before
            && !String::from_utf8_lossy(&fs::read(world.store().join("inbox")).unwrap()).contains("typed")
    );
    assert_eq!(world.listed()[0]["files"], json!(["README.md"]));
}

#[test]
fn in_a_large_tree_another_process_notes_the_changes_and_later_ones_are_the_users() {
    let world = World::committed();
    world.sh("mkdir many; cd many; seq 10001 | xargs touch");
    world.play_unseen("echo agent > README.md; rm many/7");
    std::thread::sleep(std::time::Duration::from_millis(30));
    world.write("src/app.py", "mine");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!([world.read("README.md"), world.read("many/7"), world.read("src/app.py")], ["demo\n", "", "mine"]);
}

#[test]
fn one_change_in_a_tree_that_several_threads_look_at_is_seen() {
    let world = World::new();
    (0..2000).for_each(|number| world.write(&format!("tree/{}/{number}", number % 50), "as it was"));
    world.play("echo first > tree/0/0");
    world.play_unseen("echo changed > tree/49/1999; rm tree/7/7");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!([world.read("tree/49/1999"), world.read("tree/7/7")], ["as it was"; 2]);
}

#[test]
fn a_variable_that_is_left_over_switches_no_checkpoint_off() {
    let world = World::committed();
    let (project, gone) = (world.path("."), world.path("../drystone-probe-gone"));
    for (name, value) in [("DRYSTONE_SANDBOX", Path::new("x")), ("DRYSTONE_PROBE", &gone), ("DRYSTONE_PROBE", &project)]
    {
        world.write("notes.txt", "the only copy");
        let event = world.shell_call("rm notes.txt");
        run(world.command(BINARY).arg("hook").env(name, value), event.to_string()).succeeds();
        world.sh("rm notes.txt");
        world.report_end(&event);
        world.drystone(&["undo", world.listed()[0]["id"].as_str().unwrap()]).succeeds();
        assert_eq!(world.read("notes.txt"), "the only copy", "{name}");
    }
}

#[test]
fn a_result_is_masked_while_another_process_holds_the_store() {
    let world = World::committed();
    world.write(".env", "DB_PASSWORD=Zq8xW3vTk29LmN4p\n");
    let mut event = world.shell_call("make");
    world.hook(&event).succeeds();
    let store = File::open(world.store()).unwrap();
    store.lock().unwrap();
    event["tool_response"] = json!({"stdout": "using Zq8xW3vTk29LmN4p", "stderr": ""});
    let answer = world.report_end(&event).stdout;
    assert!(answer.contains("DB_PASSWORD") && !answer.contains("Zq8xW3vTk29LmN4p"), "{answer}");
}
