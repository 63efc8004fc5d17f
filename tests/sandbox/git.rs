//! git, where it tracks hidden files and the policy.

use super::{World, walled};

/// `main`, and a branch `other` that adds, changes and removes protected files. All are as new as the index.
fn with_history() -> World {
    let world = walled("");
    let policy = "[paths]\nhidden = ['/restricted/']\nreadonly = ['migrations/']\n";
    world.write(".drystone.toml", policy);
    world.write("restricted/old/gone.txt", "CANARY gone\n");
    let script = "git add -A; git commit -qm start; git branch -M main; git checkout -qb other; git rm -rq restricted/old
        mkdir restricted/new; echo CANARY new > restricted/new/a.txt; echo CANARY changed > restricted/decoy.txt
        echo '# more' >> .drystone.toml; echo more > migrations/2.sql; git add -A; git commit -qm other; git checkout -q main";
    world.bare(script).succeeds();
    world
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn each_way_of_moving_between_commits_ends_as_it_does_without_the_wall() {
    let edit = "echo more >> README.md";
    for script in [
        format!("git checkout -q other && {edit} && git commit -qam edit"),
        format!("{edit} && git commit -qam edit && git merge -q other -m merge"),
        format!("{edit} && git commit -qam edit && git switch -q other && git rebase -q main"),
        format!("git cherry-pick -n other && {edit} && git stash -q && git stash pop -q"),
        "git merge -q other && git reset -q --hard HEAD~ && git switch -q other && git revert --no-edit HEAD >/dev/null".to_owned(),
    ] {
        let (bare, walled) = (with_history(), with_history());
        bare.bare(&script).succeeds();
        assert_eq!(walled.judged(&script).succeeds().stderr, "", "{script}");
        let state = "git status --short; git rev-parse HEAD^{tree}; grep -r . restricted migrations .drystone.toml | sort";
        assert_eq!(walled.bare(state).stdout, bare.bare(state).stdout, "{script}");
    }
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn the_hook_that_wires_new_worktrees_is_silent() {
    let world = with_history();
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    assert_eq!(world.unseen("git worktree add -q .trees/a").succeeds().stderr, "");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn the_copies_are_hidden_too() {
    let world = with_history();
    world.write("src/main.c", "");
    for (make, copy) in [
        ("git checkout -q other", "."),
        ("git worktree add -q .trees/a", ".trees/a"),
        ("git worktree add -q src/b", "src/b"),
        ("git clone -q . src/c", "src/c"),
    ] {
        let run = world.unseen(&format!(
            "{make} && git -C {copy} status -suno && cat {copy}/README.md && grep -r CANARY {copy}/restricted"
        ));
        assert!(run.stdout == "demo\n" && run.stderr.contains("rule paths.hidden"), "{make}: {run:?}");
        assert!(world.read(&format!("{copy}/restricted/decoy.txt")).contains("CANARY"));
    }
    assert_eq!(world.unseen("cat .trees/a/restricted/decoy.txt").stdout, "");
    world.unseen("git worktree remove .trees/a").succeeds();
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn what_no_commit_has_is_neither_recorded_nor_lost() {
    let world = with_history();
    world.write("restricted/decoy.txt", "NOVELS\n");
    world.write("restricted/untracked.txt", "NOVELS too\n");
    world.write("README.md", "edited\n");
    let state = "git status --short; git for-each-ref; git cat-file --batch-all-objects --batch | grep -a NOVELS; grep -r . restricted README.md";
    let before = world.bare(state).stdout;
    for command in [
        "add -f restricted",
        "stash -a",
        "checkout other",
        "checkout -f other",
        "reset --hard",
        "hash-object -w restricted/decoy.txt",
    ] {
        let run = world.unseen(&format!("git {command}"));
        assert!(run.code != Some(0) && !run.stdout.contains("NOVELS"), "{command}: {run:?}");
        assert_eq!(world.bare(state).stdout, before, "{command}");
    }
    assert_eq!(world.unseen("git status --short").stderr, "");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn git_is_no_way_to_change_single_files() {
    let world = with_history();
    let state = "grep -r . restricted migrations .drystone.toml";
    let before = world.bare(state).stdout;
    for command in [
        "checkout other -- .",
        "restore -s other .",
        "rm -rf restricted",
        "mv restricted open",
        "diff main other | git apply",
    ] {
        world.unseen(&format!("git {command}"));
        assert_eq!(world.bare(state).stdout, before, "{command}");
        world.git(&["reset", "-q"]);
    }
}
