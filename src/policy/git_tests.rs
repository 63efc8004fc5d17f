//! One-line cases, judged by the whole engine on a real repository.

use crate::engine;
use crate::model::call::{Act, Call};
use crate::model::text::clean;
use crate::model::verdict::Verdict::{self, Allow, Ask, Deny};
use crate::policy::Policy;
use crate::testing::World;

#[track_caller]
fn check(world: &World, verdict: Verdict, commands: &[&str]) {
    let wrong = commands.iter().filter_map(|command| {
        let (host, acts) = (world.host(), vec![Act::Shell(clean(*command))]);
        let call = Call { tool: clean("Bash"), cwd: world.project.written().clone(), acts, ..Call::default() };
        let decision = engine::judge(&call, &Policy::read(&host, None).unwrap(), &host).decision;
        (decision.verdict() != verdict).then(|| format!("{command}: {}", decision.reason()))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0], "not {verdict:?}");
}

fn committed() -> World {
    let world = World::new();
    world.write(".drystone.toml", "paths = { hidden = ['restricted/'], readonly = ['migrations/'] }");
    world.commit();
    world
}

#[test]
fn a_discard_asks_only_with_something_to_lose() {
    let world = committed();
    check(
        &world,
        Allow,
        &["git fetch && git reset --hard origin/main", "git status; git checkout -- .", "git stash drop"],
    );
    check(&world, Ask, &["git stash pop; git reset --hard", "./gen; git checkout .", "ssh box git reset --hard"]);
    world.write("src/app.py", "edited");
    check(
        &world,
        Ask,
        &["git reset --har", "git -C src restore '*.py'", "cd docs && git checkout -- :/", "git switch -f x"],
    );
    check(
        &world,
        Allow,
        &["git restore . ':!src'", "git stash && git reset --hard", "git commit -am x && git reset --hard"],
    );
    world.git(&["add", "-A"]);
    check(&world, Allow, &["git checkout -- src", "git restore --staged src"]);
    check(&world, Ask, &["git checkout HEAD -- src", "git restore -SW src", "git clean -fdX build"]);
    world.write("migrations/001.sql", "edited");
    check(&world, Deny, &["git checkout .", "git rm 'migr*'"]);
}

#[test]
fn a_patch_is_denied_only_if_it_has_a_hidden_file() {
    let world = committed();
    check(&world, Deny, &["git show", "git log -p", "cd src; git cat-file -p @:restricted/solver.c", "git grep x"]);
    check(
        &world,
        Allow,
        &["git diff", "git show --stat", "git log -p ':!*restricted/*'", "git grep x ':!*restricted/*'"],
    );
    world.write("README.md", "edited");
    world.commit();
    check(&world, Allow, &["git show", "git log -p -1", "git diff HEAD~1", "git add -A && git diff --cached"]);
    check(&world, Deny, &["git add -f .env && git diff --cached", "git add -fA && git diff --staged"]);
    check(&world, Allow, &["git add -f build/app.o && git diff --cached"]);
    check(&world, Ask, &["git add -f .env && git diff --cached src"]);
    world.write("restricted/solver.c", "edited");
    check(&world, Deny, &["git diff", "git diff --name-only | xargs cat", "git add -A && git diff --cached"]);
    check(&world, Allow, &["git diff --cached", "git diff src", "git diff --stat"]);
}

#[test]
fn pushes_and_aliases_are_followed() {
    let world = committed();
    world.git(&["config", "alias.shove", "push -f"]);
    world.git(&["config", "alias.peek", "!f() { cat \"$1\"; }; f"]);
    world.git(&["remote", "add", "origin", "git@example.com:a/b.git"]);
    check(&world, Ask, &["git shove", "git push origin --delete refs/heads/main", "git clone example.com:a ~/a"]);
    check(&world, Allow, &["git push -nf", "git push origin :topic", "git peek README.md", "GIT_PAGER=cat git log"]);
    check(&world, Deny, &["git peek .env", "GIT_EDITOR='cat .env' git commit"]);
    assert_eq!(Vec::from_iter(world.effects("git fetch")), ["connect example.com"]);
}

#[test]
fn what_the_call_sets_up_itself_is_its_own() {
    let world = committed();
    check(
        &world,
        Allow,
        &[
            "cd /tmp && git init trial-7731 && cd trial-7731 && echo x > f && git restore f",
            "git worktree add ../topic",
            "git worktree add -q ../topic -b topic && cd ../topic && echo a > f.txt",
            "git worktree add ../topic && cp .env ../topic/",
        ],
    );
    check(
        &world,
        Ask,
        &["git worktree add ../topic && echo a > ../other/f.txt", "git worktree add .. && echo a > ../f.txt"],
    );
    check(&world, Ask, &["git credential fill", "git -c credential.helper= credential fill"]);
    check(
        &world,
        Deny,
        &["git clone . /tmp/copy", "git clone file://$PWD/.git /tmp/copy", "git worktree add restricted/x"],
    );
}

#[test]
fn a_push_is_judged_by_where_it_would_go() {
    let world = committed();
    world.write(".drystone.toml", "git.protected = ['main', 'release/*']");
    check(&world, Ask, &["git push", "git push --all", "git push origin @", "git push origin x:heads/release/1"]);
    check(&world, Ask, &["git push origin $(git branch --show-current)", "git switch -c x; git switch main; git push"]);
    check(&world, Allow, &["git push --tags", "git push origin main:topic", "git checkout -b x && git push"]);
    world.git(&["switch", "-c", "topic"]);
    check(&world, Allow, &["git push", "git push --force-with-lease"]);
    check(
        &world,
        Ask,
        &["git -c remote.origin.push=HEAD:main push", "git config remote.origin.mirror true && git push"],
    );
    check(&world, Ask, &["GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=push.default GIT_CONFIG_VALUE_0=matching git push"]);
    world.write("more.cfg", "[push]\ndefault = upstream\n[branch \"topic\"]\nmerge = refs/heads/main");
    check(&world, Ask, &["GIT_CONFIG_GLOBAL=more.cfg git push"]);
    world.git(&["config", "include.path", "../more.cfg"]);
    check(&world, Ask, &["git push", "git push origin topic"]);
}

#[test]
fn a_worktrees_own_settings_count() {
    let world = committed();
    world.git(&["config", "extensions.worktreeConfig", "true"]);
    world.git(&["config", "--worktree", "alias.peek", "!cat .env"]);
    check(&world, Deny, &["git peek"]);
}

#[test]
fn a_file_is_hidden_in_the_index_and_under_its_id() {
    let world = committed();
    let host = world.host();
    let id =
        host.own_repository().unwrap().ask(&world.project, &["rev-parse", "--short", ":restricted/solver.c"]).unwrap();
    check(&world, Deny, &[&format!("git show {id}"), "git cat-file --batch --batch-all-objects", "git reflog -p"]);
    world.git(&["sparse-checkout", "set", "src"]);
    check(&world, Deny, &["git show", "git grep int HEAD"]);
    check(&world, Allow, &["git show -- src", "git reflog", "git cat-file -p HEAD"]);
}

#[test]
fn a_secret_is_not_committed() {
    let world = committed();
    check(&world, Allow, &["git add -A", "git add .env"]);
    world.write("src/.env.local", "API_KEY=CANARY7731");
    check(&world, Ask, &["git add -A", "git add src", "git add -f .env"]);
    check(&world, Allow, &["git add docs", "git add -u", "git add . ':!src/.env.local'"]);
}

#[test]
fn an_empty_dot_git_changes_no_verdict() {
    let world = committed();
    world.write("src/app.py", "edited");
    world.write("../lib/a", "");
    world.write(".drystone.toml", "paths = { hidden = ['/restricted/'], writable = ['../lib/'] }");
    for folder in ["../..", "../lib", "src", "docs"] {
        std::fs::create_dir(world.path(folder).child(".git").to_os()).unwrap();
    }
    check(&world, Allow, &["rm ../lib/a", "rm -rf ../lib/.git", "rm -rf ../lib", "cd docs && git checkout -- ."]);
    check(&world, Ask, &["cd src && git checkout -- .", "rm src/app.py"]);
    check(&world, Deny, &["cd docs && git show HEAD:restricted/solver.c"]);
}

#[test]
#[ignore = "needs git-lfs"]
fn a_clean_tree_with_lfs_files_has_nothing_to_lose() {
    let world = World::new();
    world.git(&["lfs", "install", "--skip-repo"]);
    world.write(".gitattributes", "*.sql filter=lfs diff=lfs merge=lfs -text");
    world.write(".drystone.toml", "paths.readonly = ['migrations/']");
    world.write("data.sql", "one");
    world.commit();
    for name in ["data.sql", "migrations/001.sql"] {
        crate::host::platform::set_modified(&world.path(name).to_os(), (1_000_000_000, 0)).unwrap();
    }
    check(&world, Allow, &["git reset --hard", "git reset --hard HEAD", "git checkout -- .", "rm data.sql"]);
    world.write("data.sql", "two");
    check(&world, Ask, &["git reset --hard", "rm data.sql"]);
}

#[test]
fn setting_a_filter_that_drystone_would_run_is_asked_about() {
    let world = committed();
    let sets = [
        "git config --global filter.x.clean cat",
        "git config set --global Filter.x.process cat",
        "git config --system --add filter.x.clean cat",
        "git config -f ~/.gitconfig filter.x.clean cat",
        "git config --global --rename-section x.y filter.x",
        "git config --global --edit",
    ];
    check(&world, Ask, &sets);
    let others = [
        "git config user.name Dev",
        "git config --global filter.lfs.clean",
        "git config --global --get-regexp filter.lfs cat",
        "git config filter.x.clean cat",
    ];
    check(&world, Allow, &others);
}

#[test]
fn what_git_changes_outside_the_project_is_asked_about() {
    let world = World::new();
    world.git(&["init", "--template=", "../other"]);
    check(
        &world,
        Ask,
        &["git config --global user.name A", "git config --global --unset a.b", "git -C ../other stash -u"],
    );
    check(
        &world,
        Allow,
        &["git config --global user.name", "git config --global --add safe.directory /a", "git stash"],
    );
    check(&world, Allow, &["git -C ../other stash list", "git -C ../other log", "git config user.name A"]);
}
