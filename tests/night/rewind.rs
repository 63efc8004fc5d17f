//! `drystone rewind`, on random trees that a program changes unseen.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{BINARY, World, run};

/// Few enough that changes meet. One is ignored, and one is named like build output.
const NAMES: &[&str] = &["a", "b c", "dist", "é\n", "x.log"];

#[derive(Clone, Debug)]
enum Change {
    Write(PathBuf, Vec<u8>),
    Link(PathBuf, PathBuf),
    Folder(PathBuf),
    Chmod(PathBuf, u32),
    Move(PathBuf, PathBuf),
    Remove(PathBuf),
    Git(&'static str),
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let path = || prop::collection::vec(prop::sample::select(NAMES), 1..4).prop_map(PathBuf::from_iter);
    let git = prop::sample::select(&["add -A", "commit -qam work", "stash -qu", "reset -q --hard", "clean -qfd"][..]);
    let change = prop_oneof![
        4 => (path(), prop::collection::vec(any::<u8>(), 0..3)).prop_map(|(path, bytes)| Change::Write(path, bytes)),
        1 => (path(), path()).prop_map(|(path, target)| Change::Link(path, target)),
        1 => path().prop_map(Change::Folder),
        1 => (path(), 0..0o100u32).prop_map(|(path, mode)| Change::Chmod(path, 0o700 | mode)),
        2 => (path(), path()).prop_map(|(from, to)| Change::Move(from, to)),
        2 => path().prop_map(Change::Remove),
        2 => git.prop_map(Change::Git),
    ];
    prop::collection::vec(change, 1..12)
}

/// A change that makes no sense for the tree as it is, such as moving what is not there, changes less or nothing.
fn apply(world: &World, change: &Change) {
    let at = |path: &PathBuf| world.project.join(path);
    let remove = |path: &PathBuf| fs::remove_file(at(path)).or_else(|_| fs::remove_dir_all(at(path)));
    let make_way = |path: &PathBuf| {
        for above in
            Vec::from_iter(at(path).ancestors().skip(1)).into_iter().rev().filter(|it| it.is_symlink() || it.is_file())
        {
            let _ = fs::remove_file(above);
        }
        fs::create_dir_all(at(path).parent().unwrap())
    };
    let _ = match change {
        Change::Write(path, bytes) => make_way(path).and_then(|()| fs::write(at(path), bytes)),
        Change::Link(path, target) => {
            make_way(path).and_then(|()| remove(path).or(Ok(()))).and_then(|()| symlink(target, at(path)))
        }
        Change::Folder(path) => make_way(path).and_then(|()| fs::create_dir(at(path))),
        Change::Chmod(path, mode) => fs::set_permissions(at(path), Permissions::from_mode(*mode)),
        Change::Move(from, to) => make_way(to).and_then(|()| fs::rename(at(from), at(to))),
        Change::Remove(path) => remove(path),
        Change::Git(args) => world.command("git").args(args.split(' ')).output().map(drop),
    };
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_rewind_gives_back_every_byte_mode_and_link_and_can_be_undone(
        is_repository in prop::bool::weighted(0.8),
        committed in changes(),
        uncommitted in changes(),
        calls in prop::collection::vec(changes(), 1..4),
    ) {
        let world = World::committed();
        committed.iter().for_each(|change| apply(&world, change));
        world.sh("git add -A; git commit -q --allow-empty -m tree");
        if !is_repository {
            world.sh("rm -rf .git");
        }
        uncommitted.iter().for_each(|change| apply(&world, change));

        let mut trees = vec![world.tree()];
        for call in &calls {
            world.around(&world.shell_call("./program"), || call.iter().for_each(|change| apply(&world, change)));
            trees.push(world.tree());
        }
        // A folder that is both ignored and named like build output is left out on purpose.
        let is_regenerable = |path: &PathBuf| path.iter().skip_while(|name| *name != "x.log").any(|name| name == "dist");
        prop_assume!(!trees.iter().flat_map(|tree| tree.keys()).any(is_regenerable));

        world.drystone(&["rewind", "start", "--yes"]).succeeds();
        prop_assert_eq!(&world.tree(), &trees[0]);
        if trees.last() != trees.first() {
            world.drystone(&["undo", "last"]).succeeds();
            prop_assert_eq!(Some(&world.tree()), trees.last());
        }
    }
}

#[test]
fn it_shows_and_asks_first_and_goes_back_to_any_call() {
    let world = World::committed();
    world.edit("src/app.py", "first");
    let between = world.tree();
    world.play_unseen(
        "echo second > src/app.py; mkdir -p new/node_modules; echo new | tee new/node_modules/x > new/file",
    );
    let id = world.listed()[0]["id"].as_str().unwrap().to_owned();

    let declined = run(world.command(BINARY).args(["rewind", &id]), "n\n");
    assert!(declined.stdout.contains("remove new/file\n  restore src/app.py\n"), "{declined:?}");
    declined.fails_with("nothing was changed");
    assert_eq!(world.read("src/app.py"), "second\n");

    world.at_terminal(&format!("rewind {id}"), "y\n").succeeds();
    assert_eq!(world.read("new/node_modules/x"), "new\n", "what no checkpoint has is never removed");
    world.sh("rm -r new");
    assert_eq!(world.tree(), between);
}

#[test]
fn what_the_user_has_allowed_since_is_kept() {
    let world = World::committed();
    world.edit("src/app.py", "night");
    world.write(".drystone.local.toml", "unattended = true\n");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("src/app.py"), "one\ntwo\n");
    assert_eq!(world.read(".drystone.local.toml"), "unattended = true\n");
}

#[test]
fn the_start_is_that_of_the_latest_session() {
    let world = World::committed();
    world.drystone(&["rewind", "start", "--yes"]).fails_with("no session");
    world.edit("src/app.py", "yesterday");
    let mut event = world.shell_call("make");
    event["session_id"] = "today".into();
    world.around(&event, || drop(world.sh("echo today > src/app.py; git clone -q . copy; git -C copy gc -q")));
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!((world.read("src/app.py").as_str(), world.path("copy").exists()), ("yesterday", false));
}

#[test]
fn a_clone_in_which_the_user_has_committed_is_theirs_too() {
    let world = World::committed();
    world.play("git clone -q . copy");
    world.sh("git -C copy commit -q --allow-empty -m later");
    world.drystone(&["rewind", "--yes"]).fails_with("copy is left as it is");
    assert_eq!(world.sh("git -C copy status --porcelain; git -C copy log -1 --format=%s"), "later\n");
}

#[test]
fn a_folder_comes_back_where_a_link_to_itself_stands() {
    let world = World::committed();
    let before = world.tree();
    world.play_unseen("rm -r src; ln -s src src");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.tree(), before);
}

#[test]
fn the_plan_does_not_remove_a_folder_that_the_users_file_keeps() {
    let world = World::committed();
    world.play_unseen("mkdir made; echo agent > made/its");
    world.write("made/mine", "the user's");
    let said = world.drystone(&["rewind", "--yes"]).succeeds().stdout;
    let removed = Vec::from_iter(said.lines().filter_map(|line| line.trim().strip_prefix("remove")).map(str::trim));
    assert_eq!(removed, ["made/its"], "{said}");
}

#[test]
fn an_ignored_output_comes_back_older_than_every_source_that_has_changed() {
    let world = World::committed();
    world.sh("echo b > b.md; git add b.md; git commit -qm b; cat b.md src/app.py > out.log");
    world.edit("src/app.py", "agent\n");
    world.play_unseen("cat b.md src/app.py > out.log");
    world.sh("sleep 0.05; echo mine >> b.md");
    world.drystone(&["rewind", "start", "--yes"]).succeeds();
    world.sh("[ b.md -nt out.log ]; [ src/app.py -nt out.log ]");
    assert_eq!(world.read("b.md"), "b\nmine\n");
}
