//! A project is not its path, and git is no copy.

use std::fs;

use super::World;

#[test]
fn history_follows_a_renamed_or_copied_project_and_no_stranger_gets_it() {
    for moving in ["mv project renamed", "cp -a project renamed; rm -rf project"] {
        let mut world = World::committed();
        world.write("notes", "mine");
        world.play("rm notes");
        world.sh(&format!("cd ..; {moving}; git clone -q renamed project"));
        assert!(world.listed().is_empty(), "{moving}");
        world.project = world.home.join("renamed");
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.read("notes"), "mine", "{moving}");
    }
}

#[test]
fn a_project_that_a_call_has_removed_comes_back_in_an_empty_folder() {
    let world = World::committed();
    world.write("notes", "mine");
    let (before, mut event) = (world.tree(), world.shell_call("make"));
    world.hook(&event).succeeds();
    fs::remove_dir_all(&world.project).unwrap();
    event["hook_event_name"] = "PostToolUse".into();
    super::run(world.command(super::BINARY).arg("hook").current_dir(&world.home), event.to_string()).succeeds();
    fs::create_dir(&world.project).unwrap();
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!((world.tree(), world.sh("git log --format=%s")), (before, "start\n".to_owned()));
}

#[test]
fn history_outlives_a_worktree_and_follows_one_that_moves() {
    let world = World::committed();
    world.sh("git worktree add -q ../side; echo mine > ../side/notes");
    world.play("rm ../side/notes");
    world.sh("git worktree move ../side ../aside");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../aside/notes"), "mine\n");
    world.play("git worktree remove --force ../aside");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../aside/notes"), "mine\n");
}

#[test]
fn a_file_behind_a_filter_comes_back_with_its_own_bytes() {
    let world = World::committed();
    world.sh("git config filter.strip.clean 'grep -v output'; echo '*.ipynb filter=strip' > .gitattributes");
    world.sh("printf 'code\\noutput\\n' > a.ipynb; touch -d 2020-01-01 a.ipynb; git add -A; git commit -qm notebook");
    world.play_unseen("rm a.ipynb");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("a.ipynb"), "code\noutput\n");
}

#[test]
fn commits_come_back_after_a_call_has_pruned_them_or_replaced_the_repository() {
    let prune = "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now";
    for loss in [prune, "rm -rf .git second; git init -q", "rm -rf .git/objects/* second"] {
        let world = World::committed();
        world.sh("head -c 300k /dev/urandom > second; git add -A; git commit -qm second; git gc -q");
        world.play_unseen(loss);
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.sh("git fsck 2>&1; git status --porcelain; git log --format=%s"), "second\nstart\n", "{loss}");
    }
}

#[test]
fn in_a_home_folder_the_user_hears_once_that_nothing_is_saved() {
    let mut world = World::new();
    world.project = world.home.clone();
    assert!(world.hook(world.shell_call("make")).stdout.contains("nothing is saved"));
    assert_eq!(world.hook(world.shell_call("make")).stdout, "");
}

#[test]
fn a_copy_outlives_a_call_that_goes_on_in_the_background() {
    let world = World::committed();
    world.write("../papers/thesis", "mine");
    world.around(&world.shell_call("rm -r ~/papers &"), || {});
    world.play_unseen("true");
    world.sh("rm -r ../papers");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../papers/thesis"), "mine");
}

#[test]
fn what_was_moved_into_the_project_goes_back() {
    let world = World::committed();
    world.write("../Downloads/set/a.csv", "mine");
    world.play("mv ~/Downloads/set .");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!((world.read("../Downloads/set/a.csv").as_str(), world.path("set").exists()), ("mine", false));
}

#[test]
fn what_an_archive_replaces_outside_the_project_comes_back() {
    let world = World::committed();
    world.sh("mkdir -p ../site/src; echo mine > ../site/src/app.py; tar cf a.log src");
    world.play("tar xf a.log -C ../site");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../site/src/app.py"), "mine\n");
}

#[test]
fn history_follows_a_copy_of_a_project_whose_session_has_deleted_half_of_it() {
    let mut world = World::committed();
    world.sh("rm -r $(ls -A | grep -vx .git); echo a > a; echo mine > notes.md");
    world.play("rm notes.md");
    let moved = world.project.with_file_name("moved");
    world.sh(&format!("cp -a . '{}'", moved.display()));
    std::fs::remove_dir_all(std::mem::replace(&mut world.project, moved)).unwrap();
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("notes.md"), "mine\n");
}

#[test]
fn a_worktree_that_a_call_makes_with_gits_hooks_off_is_wired() {
    let world = World::committed();
    world.drystone(&["init", "--agent", "gemini"]).succeeds();
    world.play("git -c core.hooksPath= worktree add -q ../other");
    assert!(world.read("../other/.gemini/settings.json").contains("BeforeTool"));
}

#[test]
fn history_is_still_found_after_a_git_init_above_the_project() {
    let mut world = World::committed();
    world.sh("rm -rf .git .drystone.toml");
    world.project = world.path("src");
    world.play("rm app.py");
    world.sh("git init -q ..");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("app.py"), "one\ntwo\n");
}

#[test]
fn what_a_recipe_has_moved_into_the_project_goes_back() {
    let world = World::committed();
    world.write("../Downloads/data.csv", "mine\n");
    world.write("Makefile", "import:\n\tmv ~/Downloads/data.csv .\n");
    world.around(&world.shell_call("make import"), || drop(world.sh("mv ~/Downloads/data.csv .")));
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!((world.read("../Downloads/data.csv").as_str(), world.path("data.csv").exists()), ("mine\n", false));
}
