//! What is in `.git` folders, other worktrees, and other projects in the same folder.

use serde_json::{Value, json};

use super::World;

fn changed(world: &World) -> Vec<Value> {
    world.summary()["files"].as_array().unwrap().iter().map(|file| json!([file["path"], file["change"]])).collect()
}

#[test]
fn a_submodules_commits_come_back() {
    let gone = "rm -rf .git/modules/lib/s";
    let clone_again = "git -c protocol.file.allow=always submodule -q update --init";
    for loss in [
        gone.to_owned(),
        format!("git submodule -q deinit -f lib/s; git rm -qf lib/s; {gone}"),
        format!("git submodule -q deinit -f lib/s; {gone}; {clone_again}"),
    ] {
        let world = World::committed();
        world
            .sh("git clone -q . ../s; git -c protocol.file.allow=always submodule -q add ../s lib/s; git commit -qm s");
        world.play_unseen("true");
        world.sh("cd lib/s; echo l > l; git add l; git -c user.name=u -c user.email=u@x commit -qm local");
        world.play_unseen(&loss);
        assert!(changed(&world).contains(&json!([".git", "modified"])), "{loss}");
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.sh("cd lib/s; git status --porcelain; git log --format=%s"), "local\nstart\n", "{loss}");
    }
}

#[test]
fn hooks_settings_and_what_lfs_keeps_are_files_like_any_other() {
    for (name, loss) in [
        (".git/hooks/pre-commit", "echo installed > .git/hooks/pre-commit"),
        (".git/info/exclude", ": > .git/info/exclude"),
        (".git/lfs/objects/ab/cd/abcd", "rm -r .git/lfs"),
        (".git/lfs/objects/ab/cd/abcd", "rm .git/lfs/objects/ab/cd/abcd"),
        (".git/config", "git remote remove origin"),
    ] {
        let world = World::committed();
        world.play_unseen("true");
        world.sh(&format!("git remote add origin /x; mkdir -p $(dirname {name}); echo '# mine' >> {name}"));
        let before = world.read(name);
        world.play_unseen(loss);
        assert_eq!((&world.listed()[0]["files"], &changed(&world)[0][0]), (&json!([name]), &json!(name)));
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.read(name), before);
    }
}

#[test]
fn a_rewind_keeps_what_git_and_lfs_have_stored_for_a_commit() {
    let world = World::committed();
    world.play_unseen(
        "mkdir -p .git/lfs/objects/ab; echo x > .git/lfs/objects/ab/c; echo n > n; git add n; git commit -qm n",
    );
    assert_eq!(changed(&world), [json!(["n", "created"])]);
    world.drystone(&["rewind", "start", "--yes"]).succeeds();
    assert_eq!(world.sh("cat .git/lfs/objects/ab/c; git log --format=%s"), "x\nn\nstart\n");
}

#[test]
fn what_git_does_after_a_prune_is_no_conflict_but_in_a_replaced_repository_it_is() {
    let prune = "git commit -q --amend -m amended; git reflog expire --expire=now --all; git gc -q --prune=now";
    for (loss, code) in [(prune, 0), ("rm -rf .git; git init -qb main; git add -A; git commit -qm fresh", 2)] {
        let world = World::committed();
        world.play_unseen(loss);
        world.play_unseen("echo n > n; git add n; git commit -qm later");
        let rewind = world.drystone(&["rewind", "start", "--yes"]);
        assert_eq!((rewind.code, rewind.stderr.contains("EDITMSG")), (Some(code), false), "{}", rewind.stderr);
        assert_eq!(world.sh("test ! -e n; git log -1 --format=%s"), "later\n");
    }
}

#[test]
fn a_worktree_that_a_script_removes_comes_back_as_a_worktree() {
    for root in ["../side", "data/side"] {
        let world = World::committed();
        world.sh(&format!("git worktree add -q {root} -b side; echo mine > {root}/notes"));
        world.play_unseen("true");
        world.play_unseen(&format!("git worktree remove --force {root}; git branch -qD side"));
        assert_eq!(world.summary()["user_files"], json!([]));
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.sh(&format!("git -C {root} status -sb")), "## side\n?? notes\n");
    }
}

#[test]
fn a_worktree_that_the_session_has_worked_in_stays_covered() {
    let world = World::committed();
    world.play_unseen("git worktree add -q ../side");
    world.play("cd ../side && echo hi > a");
    world.write("../side/notes", "mine");
    world.play_unseen("rm ../side/notes");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../side/notes"), "mine");
}

#[test]
fn history_is_set_aside_only_when_the_user_puts_another_project_in_the_folder() {
    let other = "find . -mindepth 1 -delete; git init -q; echo o > o; git add o; git -c user.name=u -c user.email=u@x commit -qm o";
    let same = "git clone -q . ../c; git -C ../c -c user.name=u -c user.email=u@x commit -q --amend -m c; \
        find . -mindepth 1 -delete; git clone -q --no-local ../c .";
    for (script, is_by_call, listed) in [(other, false, 0), (same, false, 1), (other, true, 2)] {
        let world = World::committed();
        world.write("notes", "mine");
        world.play_unseen("rm notes");
        if is_by_call {
            world.play_unseen(script)
        } else {
            drop(world.sh(script))
        }
        assert_eq!(world.listed().len(), listed, "{script}");
        assert_eq!(world.summary()["warnings"].to_string().contains("another project"), listed == 0);
    }
}

#[test]
fn the_report_tells_of_a_lost_history_and_of_a_folders_mode() {
    for (script, path, change) in [
        ("rm -rf .git", ".git", "deleted"),
        ("rm -rf .git; git init -q", ".git", "modified"),
        ("chmod 711 src", "src", "modified"),
    ] {
        let world = World::committed();
        world.play_unseen(script);
        assert!(changed(&world).contains(&json!([path, change])), "{script}");
        assert_eq!(world.summary()["discarded"].to_string().contains("commits in .git"), path == ".git");
        assert_eq!(world.drystone(&["undo", "last"]).succeeds().stdout.starts_with("Restored"), path == ".git");
    }
}

#[test]
fn a_link_to_work_outside_the_project_is_named_as_left_out() {
    let world = World::committed();
    world.sh("mkdir -p ~/ext ~/.cache/c node_modules; ln -s ~/ext data; ln -s ~/ext node_modules/x");
    world.sh("ln -s ~/.cache/c cache; ln -s /usr/lib system; ln -s src inside");
    assert!(world.drystone(&["init", "--agent", "claude"]).succeeds().stdout.contains("\n  data\n"));
    assert!(world.hook(world.shell_call("make")).stdout.contains("not saved before calls: data"));
    assert_eq!(world.summary()["left_out"], json!(["data"]));
}

#[test]
fn a_commit_is_no_copy_of_a_file_behind_a_filter() {
    let world = World::committed();
    world.sh("git config filter.strip.clean 'grep -v output'; echo '*.ipynb filter=strip' > .gitattributes");
    world.sh("printf 'code\\noutput\\n' > a.ipynb; touch -d 2020-01-01 a.ipynb; git add -A; git commit -qm notebook");
    world.play_unseen("git rm -q a.ipynb src/app.py; git commit -qm tidy");
    assert_eq!(world.listed()[0]["files"], json!(["a.ipynb"]));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("a.ipynb"), "code\noutput\n");
}

#[test]
fn a_stash_discards_nothing_once_it_has_been_popped() {
    for (end, discards) in [("pop", 0), ("drop", 2)] {
        let world = World::committed();
        world.write("src/app.py", "the user's");
        world.play_unseen("git stash -q");
        world.play_unseen(&format!("git stash {end} -q"));
        assert_eq!(world.summary()["discarded"].as_array().unwrap().len(), discards);
    }
}

#[test]
fn a_session_ends_when_its_last_call_does() {
    let world = World::committed();
    let mut running = None;
    world.around(&world.shell_call("make"), || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        running = Some(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis());
        std::thread::sleep(std::time::Duration::from_millis(50));
    });
    assert!(world.summary()["ended"].as_u64().map(u128::from) >= running);
}

#[test]
fn a_rewind_of_all_keeps_what_the_user_has_excluded_since() {
    let world = World::committed();
    world.play_unseen("touch junk");
    world.sh("echo .drystone.local.toml >> .git/info/exclude");
    world.drystone(&["rewind", "start", "--all", "--yes"]).succeeds();
    world.sh("test ! -e junk; git check-ignore .drystone.local.toml");
}

#[test]
fn a_deleted_tag_comes_back_with_the_commit_that_only_it_had() {
    let world = World::committed();
    world.sh("git commit -q --allow-empty -m kept; git tag -a -m note keep; git reset -q --hard HEAD~");
    let tag = world.git(&["rev-parse", "keep"]);
    world.play_unseen("git tag -d keep");
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    assert!(world.drystone(&["undo", "last"]).succeeds().stdout.contains("tag keep"));
    assert_eq!(world.git(&["rev-parse", "keep"]), tag);
    assert_eq!(world.git(&["log", "-1", "--format=%s", "keep"]).trim(), "kept");
}

#[test]
fn a_pruned_stash_comes_back_after_the_user_has_committed() {
    let world = World::committed();
    world.sh("echo mine > notes; git add notes; git stash -q");
    world.play_unseen("git stash clear; git gc -q --prune=now");
    world.sh("git commit -q --allow-empty -m later");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.git(&["show", "stash:notes"]).trim(), "mine");
}

#[test]
fn a_stash_that_was_popped_onto_a_changed_file_is_no_discard() {
    let world = World::committed();
    world.sh("seq 9 > list; git add list; git commit -qm list; echo mine >> list");
    for command in ["git stash -q", "sed -i s/1/agent/ list; git commit -qam one", "git stash pop -q"] {
        world.play_unseen(command);
    }
    assert_eq!(world.summary()["discarded"], serde_json::json!([]));
}

#[test]
fn the_report_names_a_tools_folder_that_has_gone() {
    let world = World::committed();
    world.write("build/CMakeCache.txt", "cache");
    world.play_unseen("rm -r build");
    let said = world.drystone(&["report"]).stdout;
    assert!(said.contains("since a tool made it: build/") && !said.contains("No file was changed"), "{said}");
}

#[test]
fn a_tag_or_a_branch_whose_name_is_taken_comes_back_beside_it() {
    for (name, loss) in [("v1", "git tag -fa v1 -m other"), ("topic", "git checkout -qB topic")] {
        let world = World::committed();
        world.sh(
            "git tag -a v1 -m notes; git checkout -qb topic; git commit -q --allow-empty -m mine; git checkout -q main",
        );
        let old = world.sh(&format!("git rev-parse {name}"));
        world.play(loss);
        world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        let beside = format!("{name}-{}", &old[..8]);
        assert!(world.drystone(&["undo", "last"]).stderr.contains(&beside), "{loss}");
        assert_eq!(world.sh(&format!("git cat-file -e {beside}; git rev-parse {beside}")), old);
    }
}

#[test]
fn an_amend_and_a_branch_that_moves_on_lose_nothing() {
    let world = World::committed();
    world.sh("git branch topic");
    world.play("git commit -q --allow-empty -m one; git branch -f topic");
    world.play("git commit -q --allow-empty -m two; git commit -q --allow-empty --amend -m three");
    assert_eq!(world.listed(), [Value::Null; 0]);
}

#[test]
fn a_repository_that_was_moved_and_has_gone_on_is_sound_under_both_names() {
    for taking_back in [["undo", "last", "--yes"], ["rewind", "start", "--yes"]] {
        let world = World::committed();
        world.sh("echo 'lib*' >> .gitignore; git init -q lib; cd lib; seq 9 > a; git add a; git commit -qm first");
        world.play("mv lib lib2");
        assert_eq!(world.summary()["discarded"], serde_json::json!([]));
        world.sh("cd lib2; touch b; git add b; git commit -qm mine");
        world.drystone(&taking_back);
        let subjects =
            |folder: &str| world.sh(&format!("export GIT_DIR={folder}/.git; git fsck >&2 && git log --format=%s"));
        assert_eq!(["lib", "lib2"].map(subjects), ["first\n", "mine\nfirst\n"], "{taking_back:?}");
    }
}

#[test]
fn deleted_notes_come_back_and_a_new_one_loses_nothing() {
    let world = World::committed();
    world.sh("git notes add -m first");
    world.play_unseen("git notes append -m second");
    assert!(world.listed().is_empty());
    world.play_unseen("git update-ref -d refs/notes/commits");
    assert_eq!(world.summary()["discarded"][0]["what"], json!(["ref refs/notes/commits"]));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.sh("git notes show"), "first\n\nsecond\n");
}

#[test]
fn a_branch_that_is_deleted_in_an_ignored_repository_is_in_the_report() {
    let world = World::committed();
    world.sh("git clone -q . data; cd data; git checkout -qb wip; git -c user.name=u -c user.email=u@x commit -qm w --allow-empty
        git checkout -q main");
    world.play_unseen("git -C data branch -qD wip");
    assert_eq!(world.summary()["discarded"].as_array().unwrap().len(), 1);
}

#[test]
fn a_rewind_follows_a_rename_that_the_user_has_pulled() {
    let world = World::committed();
    world.sh("seq 40 > a; git add a; git commit -qm a; git checkout -qb up; git mv a b; git commit -qm b; git checkout -q main");
    world.play("sed -i 's/^2$/agent/' a");
    world.sh("git pull -q --rebase --autostash . up");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("b"), world.sh("seq 40"));
}

#[test]
fn a_rewind_keeps_the_users_merge_of_a_branch_that_the_session_only_looked_at() {
    let world = World::committed();
    world.sh("git checkout -qb mine; echo three >> src/app.py; echo new > new; git add -A; git commit -qm m; git checkout -q main");
    world.play("git checkout -q mine");
    world.sh("git checkout -q main");
    world.play("echo agent > made");
    world.sh("git merge -q --no-ff -m merge mine");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.sh("git status --porcelain"), "");
}
