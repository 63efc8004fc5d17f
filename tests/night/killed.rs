//! The real binary is killed at each of its writes in turn. Unlike in the simulation, nothing is tidied on the way out.

use std::os::unix::process::ExitStatusExt;

use super::{BINARY, World};

/// The system calls by which SQLite writes a page, a note or a ticket is written, and the inbox is emptied.
const OF_A_SAVE: [&str; 3] = ["pwrite64", "write", REMOVALS];
/// Those by which SQLite commits, and the project changes. Not every processor has the ones with a question mark.
const OF_A_REWIND: [&str; 4] = ["ftruncate", "write", "?rename,?renameat,renameat2", REMOVALS];
const REMOVALS: &str = "?unlink,unlinkat";
const HARM: &str = "rm notes.md; mv src/app.py src/moved.py; echo changed > README.md; echo new > new.txt";

impl World {
    fn with_notes() -> World {
        let world = World::new();
        world.sh("rm -r .git; mkdir src; echo app > src/app.py; echo notes > notes.md; : > .drystone.toml");
        world
    }

    /// Runs drystone, and kills it as it makes one of `calls` for the `count`th time. Returns whether it got so far.
    fn is_killed(&self, calls: &str, count: usize, args: &[&str], input: &str) -> bool {
        self.write("../input", input);
        let mut strace = self.command("strace");
        strace.args(["-o", "/dev/null", "-e", &format!("inject={calls}:signal=KILL:when={count}"), BINARY]).args(args);
        let done = strace.stdin(std::fs::File::open(self.path("../input")).unwrap()).output().unwrap();
        assert!(done.status.success() || done.status.signal() == Some(libc::SIGKILL), "{done:?}");
        !done.status.success()
    }
}

/// `trial` says whether the process was killed.
fn at_each(kinds: &[&str], trial: impl Fn(&str, usize) -> bool) {
    for calls in kinds {
        let kills = (1..).take_while(|count| trial(calls, *count)).count();
        assert!(kills > 0, "{calls} is never called");
    }
}

#[test]
#[ignore = "needs strace"]
fn a_killed_save_spoils_neither_the_earlier_ones_nor_the_next() {
    at_each(&OF_A_SAVE, |calls, count| {
        let world = World::with_notes();
        world.play_unseen("echo agent > restricted/decoy.txt");
        world.edit("agent.txt", "agent\n");
        world.write("notes.md", "the user's later notes\n");
        let is_killed = world.is_killed(calls, count, &["hook"], &world.shell_call("make tidy").to_string());
        world.play_unseen(HARM);
        world.drystone(&["rewind", "start", "--yes"]).succeeds();

        let expected = World::with_notes();
        expected.write("notes.md", "the user's later notes\n");
        assert_eq!(files(&world), files(&expected), "killed at {calls} {count}");
        is_killed
    });
}

#[test]
#[ignore = "needs strace"]
fn a_killed_rewind_can_be_finished_or_taken_back() {
    for is_finished in [true, false] {
        at_each(&OF_A_REWIND, |calls, count| {
            let world = World::with_notes();
            let at_start = world.tree();
            world.play_unseen(HARM);
            let at_end = world.tree();
            let is_killed = world.is_killed(calls, count, &["rewind", "start", "--yes"], "");
            if is_finished {
                world.drystone(&["rewind", "start", "--yes"]).succeeds();
            } else if world.listed()[0]["cause"] == "rewind" {
                world.drystone(&["undo", "last"]).succeeds();
            }
            assert_eq!(world.tree(), if is_finished { at_start } else { at_end }, "killed at {calls} {count}");
            is_killed
        });
    }
}

/// The names and the contents.
fn files(world: &World) -> String {
    world.sh("grep -r '' . | sort")
}
