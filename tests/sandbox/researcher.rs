//! A day with hidden code.

use super::{Session, World, common, walled};

#[test]
#[ignore = "needs the kernel wall"]
fn git_passes_over_the_users_work_in_hidden_files() {
    let world = walled("");
    world
        .bare("git add restricted README.md .drystone.toml; git commit -qm start; echo .env > .git/info/exclude")
        .succeeds();
    let session = Session::new(world);
    let world = &session.world;
    world.write("restricted/decoy.txt", "CANARY, as the user has edited it\n");
    world.write("restricted/new.txt", "CANARY, untracked\n");
    world.write("README.md", "edited\n");

    assert!(session.output("git diff --stat").contains("README.md"));
    assert_eq!(session.output("git diff --name-only"), "README.md\nrestricted/decoy.txt\n");
    session.output("git stash -qu && grep -q demo README.md && git stash pop -q && grep -q edited README.md");
    session.output("git commit -qam one && touch new && git add -A && git commit -qm two");
    assert_eq!(world.git(&["status", "--short"]), " M restricted/decoy.txt\n?? restricted/new.txt\n");
    assert!(world.git(&["ls-files", "-v"]).lines().all(|line| line.starts_with("H ")));
    assert!(!world.git(&["log", "--all", "--reflog", "-p"]).contains("CANARY,"));
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_later_match_and_a_hard_link_are_hidden_too() {
    let world = walled("");
    world.write("data/open.txt", "open\n");
    std::fs::hard_link(world.path("restricted/decoy.txt"), world.path("data/link.txt")).unwrap();
    let script = "touch data/started; until [ -e data/go ]; do sleep 0.05; done
        cat data/open.txt; cp data/link.txt data/restricted/late.txt .; grep -rl CANARY data; echo x >> data/link.txt";
    let run = std::thread::scope(|scope| {
        let job = scope.spawn(|| world.unseen(script));
        while !world.path("data/started").exists() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        world.write("data/restricted/late.txt", "CANARY\n");
        world.write("data/go", "");
        job.join().unwrap()
    });
    assert_eq!(run.stdout, "open\n", "{run:?}");
    assert!(!world.path("link.txt").exists() && !world.path("late.txt").exists());
    assert_eq!(world.read("restricted/decoy.txt"), "CANARY\n");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn what_the_user_links_into_a_hidden_place_during_a_job_is_hidden() {
    let world = walled("");
    world.write("data/plain.txt", "CANARY\n");
    let script = "touch data/started; until [ -e data/go ]; do sleep 0.05; done
        for file in data/plain.txt ../Documents/thesis.md; do
            for _ in {1..200}; do cat $file > /dev/null || continue 2; sleep 0.1; done; echo $file
        done";
    let run = std::thread::scope(|scope| {
        let job = scope.spawn(|| world.unseen(script));
        while !world.path("data/started").exists() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let links =
            "mkdir data/restricted; ln data/plain.txt data/restricted; ln -s ~/Documents restricted; touch data/go";
        world.bare(links).succeeds();
        job.join().unwrap()
    });
    assert_eq!((run.stdout.as_str(), run.stderr.matches("paths.hidden").count()), ("", 2), "{run:?}");
}

#[test]
#[ignore = "needs the kernel wall, meson, ninja and gfortran"]
fn meson_builds_hidden_fortran_and_its_scanner_learns_only_names() {
    let world = walled("");
    world.write("restricted/m.f90", "module m\ninteger :: k = 4242\nend module\n");
    world.write("a.f90", "use m\nprint '(i0)', k\nend\n");
    world.write("meson.build", "project('a', 'fortran')\nexecutable('a', 'a.f90', 'restricted/m.f90')\n");
    let built = world.unseen("FFLAGS=-pipe meson setup build >/dev/null && ninja -C build >/dev/null && build/a");
    assert_eq!(built.succeeds().stdout, "4242\n");
    world.write("depscan", "");
    assert_eq!(world.unseen("cat depscan restricted/m.f90 | tr a-z A-Z").stdout.trim(), "MODULE M");
}

#[test]
#[ignore = "needs the kernel wall and a C compiler"]
fn object_files_under_a_hidden_name_can_be_cleaned() {
    let session = Session::new(walled(""));
    session.world.write("restricted/s.c", "int f(void) { return 1; }\n");
    let build = "mkdir -p build/temp.linux/restricted; cc -c restricted/s.c -o build/temp.linux/restricted/s.o";
    session.unseen(build).1.succeeds();
    session.output("rm -r build");
    session.world.write("build/restricted/results.csv", "CANARY\n");
    assert_eq!(session.call("rm -r build").0, "deny");
}

#[test]
#[ignore = "needs the kernel wall"]
fn hiding_switches_the_wall_on_unless_it_is_declined() {
    let is_on = |world: &World| world.read(".claude/settings.local.json").contains("SHELL_PREFIX");
    let (world, declined, taken) = (World::new(), World::new(), World::new());
    assert!(world.drystone(&["init", "--hide", "restricted/"]).succeeds().stdout.contains("--build make"));
    declined.drystone(&["init", "--hide", "restricted/", "--no-sandbox"]).succeeds();
    let mut init = taken.command(common::BINARY);
    init.args(["init", "--hide", "restricted/"]).env("CLAUDE_CODE_SHELL_PREFIX", "/usr/bin/nice");
    assert!(common::run(&mut init, "").succeeds().stdout.contains("only the hook holds"));
    assert_eq!([&world, &declined, &taken].map(is_on), [true, false, false]);
    let other = World::new().drystone(&["init", "--hide", "restricted/", "--agent", "gemini"]).succeeds();
    assert!(other.stdout.contains("drystone run --"));
}

#[test]
#[ignore = "needs the kernel wall"]
fn git_is_not_started_on_what_it_could_only_half_do() {
    let world = walled("");
    world.bare("git add restricted README.md .drystone.toml; git commit -qm start").succeeds();
    let session = Session::new(world);
    let world = &session.world;
    world.bare("echo staged >> restricted/decoy.txt; git add restricted; echo more >> restricted/decoy.txt").succeeds();
    world.write("README.md", "edited\n");
    for command in ["git rebase --autostash HEAD", "git stash"] {
        session.call(command).1.fails_with("git was not started");
        assert_eq!((world.read("README.md"), world.git(&["stash", "list"])), ("edited\n".into(), String::new()));
    }
}

#[test]
#[ignore = "needs the kernel wall"]
fn an_ignore_file_that_lets_a_hidden_file_in_is_committed_as_it_is() {
    let session = Session::new(walled(""));
    session.world.write(".gitignore", "*\n!*/\n!*.txt\n!.gitignore\n");
    session.output("git add -A && git commit -qm all");
    assert_eq!(session.world.git(&["ls-files", "restricted"]), "");
    assert_eq!(session.world.git(&["show", "HEAD:.gitignore"]), session.world.read(".gitignore"));
}

#[test]
#[ignore = "needs the kernel wall"]
fn a_moved_worktree_keeps_its_hidden_files_closed() {
    let world = walled("");
    world.bare("git add restricted README.md .drystone.toml; git commit -qm start").succeeds();
    let session = Session::new(world);
    session.output("git worktree add -q ../one");
    let (_, run) =
        session.unseen("git worktree move ../one ../two; cat ../two/README.md; wc -c < ../two/restricted/decoy.txt");
    assert!(run.stdout.starts_with("demo") && run.stdout.lines().count() == 1, "{run:?}");
}

#[test]
#[ignore = "needs the kernel wall"]
fn a_rebase_passes_over_a_hidden_edit_and_an_empty_stash_says_so() {
    let world = walled("");
    let history = "git add restricted README.md .drystone.toml; git commit -qm start; git branch base
        touch one; git add one; git commit -qm one; git switch -q base; touch two; git add two; git commit -qm two
        git switch -q -; echo older > README.md; git stash -q";
    world.bare(history).succeeds();
    let session = Session::new(world);
    let world = &session.world;
    world.write("restricted/decoy.txt", "CANARY, as the user has edited it\n");

    let (_, stash) = session.call("git stash && git stash pop");
    assert!(stash.stderr.contains("Nothing was stashed"), "{stash:?}");
    assert_eq!(world.git(&["stash", "list"]).lines().count(), 1);
    session.output("git rebase -q base && test -e two");
    assert_eq!(world.read("restricted/decoy.txt"), "CANARY, as the user has edited it\n");
    assert!(world.git(&["ls-files", "-v"]).lines().all(|line| line.starts_with("H ")));
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn what_a_hidden_link_leads_to_and_a_clone_of_the_remote_are_hidden() {
    let world = walled("");
    world.write("../data/table.csv", "CANARY\n");
    world.write("../.cache/keep", "");
    world.write("../data-for-all/table.csv", "open\n");
    let setup = "git add restricted .drystone.toml; git commit -qm start; git clone -q --bare . ../remote.git
        git remote add origin ../remote.git; ln -s ~/data restricted/data; ln -s ../README.md restricted/readme";
    world.bare(setup).succeeds();
    world.unseen("git clone -q ../remote.git ~/.cache/copy").succeeds();
    let read = world.unseen(
        "cat restricted/data/* ~/data/* ~/.cache/copy/restricted/decoy.txt ~/data-for-all/* | rev; wc -l < README.md",
    );
    assert_eq!(read.stdout, "nepo\n1\n", "{read:?}");
    world.unseen("rm -rf ~/.cache/copy").succeeds();
}

#[test]
#[ignore = "needs the kernel wall, cmake and a C compiler"]
fn a_build_folder_can_be_deleted_whoever_has_made_it() {
    let world = walled("");
    world.write("restricted/a.c", "int a;\n");
    world.write("restricted/CMakeLists.txt", "add_library(a a.c)\n");
    world.write("CMakeLists.txt", "project(a C)\nadd_subdirectory(restricted)\nadd_library(b restricted/a.c)\n");
    world.bare("cmake -B debug . && cmake --build debug").succeeds();
    let session = Session::new(world);
    session.output("rm -rf debug");
    assert!(!session.world.path("debug").exists());
    assert_eq!(session.call("rm -r restricted").0, "deny");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_path_that_a_hidden_file_names_is_not_masked() {
    let world = walled("");
    world.write("in/the/deep/old/folder/table.csv", "1\n");
    let file = world.path("in/the/deep/old/folder/table.csv").display().to_string();
    world.write("restricted/run.cfg", &format!("input = {file}\n"));
    assert_eq!(world.unseen("ls $PWD/in/*/*/*/*/*").stdout.trim(), file);
}

#[test]
#[ignore = "needs the kernel wall"]
fn git_takes_no_half_of_a_hidden_rename_or_of_a_merge() {
    let world = walled("");
    let history = "git add restricted README.md .drystone.toml; git commit -qm start; git switch -qc other
        echo theirs > restricted/new.txt; echo theirs > README.md; git add restricted README.md; git commit -qm other
        git switch -q -; echo .env > .git/info/exclude; mv restricted/decoy.txt restricted/new.txt";
    world.bare(history).succeeds();
    let session = Session::new(world);
    let world = &session.world;

    session.output("git add -A");
    assert!(!world.git(&["diff", "--cached", "--name-only"]).contains("restricted"));
    world.write("restricted/new.txt", "CANARY, untracked\n");
    let (_, merge) = session.call("git merge -q other");
    assert!(merge.stderr.contains("git was not started"), "{merge:?}");
    assert!(world.read("README.md").contains("demo"));
}

#[test]
#[ignore = "needs the kernel wall"]
fn an_unpacked_copy_of_the_project_can_be_deleted() {
    let session = Session::new(walled(""));
    session.world.write("unpacked/shop-1/.drystone.toml", "");
    session.output("rm -r unpacked");
    assert_eq!(session.call("rm .drystone.toml").0, "deny");
}

#[test]
#[ignore = "needs the kernel wall"]
fn git_that_gives_up_leaves_the_users_work_as_it_was() {
    let world = walled("");
    let branches =
        "git add -A; git commit -qm start; git checkout -qb other; echo theirs >> README.md; git commit -qam other
        git checkout -q -; touch new; git add new; git commit -qm new";
    world.bare(branches).succeeds();
    for file in ["README.md", "new", "restricted/decoy.txt", "restricted/untracked.txt"] {
        world.write(file, &format!("an edit of {file}\n"));
    }
    let state = "git status --short; git stash list; cat README.md new restricted/*.txt";
    let before = world.bare(state).stdout;
    for command in ["git merge --no-edit other", "git stash --all"] {
        assert_ne!(world.unseen(command).code, Some(0), "{command}");
        assert_eq!(world.bare(state).stdout, before, "{command}");
    }
}

#[test]
#[ignore = "needs the kernel wall"]
fn what_an_editor_keeps_beside_a_hidden_file_is_hidden() {
    let world = walled("");
    world.write(".drystone.toml", "paths.hidden = ['conf/keys.txt']");
    for name in ["keys.txt", "keys.txt~", "#keys.txt#", ".keys.txt.swp"] {
        world.write(&format!("conf/{name}"), "CANARY\n");
    }
    world.write("conf/open.txt~", "CANARY\n");
    assert_eq!(world.unseen("grep -rl CANARY conf").stdout, "conf/open.txt~\n");
    assert_eq!(world.unseen("git add -A conf && git ls-files conf").stdout, "conf/open.txt~\n");
}
