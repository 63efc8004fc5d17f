//! Ordinary work inside the wall, in the project's root, beside a hidden folder.

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{BINARY, common, walled};

#[test]
#[ignore = "needs the kernel wall and make"]
fn git_works_and_never_records_a_hidden_file_as_lost() {
    let world = walled("");
    world.bare("touch -d yesterday restricted/*; git add -A; git commit -qm start").succeeds();
    let work = "echo a > new && git add -A && git commit -qam new && echo b >> new && git stash -q && git checkout -qb topic \
        && git stash pop -q && git commit -qam more && git remote add origin /nowhere && git gc -q && git status --short";
    let run = world.judged(work).succeeds();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", ""));
    world.bare("touch restricted/decoy.txt").succeeds();
    world.unseen("git add -A; git commit -qam touched; git stash");
    assert_eq!(world.git(&["show", "HEAD:restricted/decoy.txt"]), "CANARY\n");
    assert_eq!(world.git(&["log", "--format=%s"]), "more\nnew\nstart\n");
}

#[test]
#[ignore = "needs the kernel wall, npm and python3"]
fn package_managers_work() {
    let world = walled("");
    world.write("local/package.json", r#"{"name": "local", "version": "1.0.0", "bin": {"hello": "hello.js"}}"#);
    world.write("local/hello.js", "#!/usr/bin/env node\nconsole.log('hello')\n");
    world.write("package.json", "{}");
    let npm = "npm pack --silent ./local >&2 && npm install --offline --no-audit ./local-1.0.0.tgz >&2 && node_modules/.bin/hello";
    assert_eq!(world.judged(npm).succeeds().stdout, "hello\n");
    assert!(world.judged("python3 -m venv .venv && .venv/bin/pip --version").succeeds().stdout.contains(".venv"));
}

#[test]
#[ignore = "needs the kernel wall"]
fn cargo_builds_and_runs() {
    let world = walled("");
    world.write("Cargo.toml", "[package]\nname = 'demo'\nedition = '2021'\n");
    world.write("build.rs", "fn main() {}\n");
    world.write("src/main.rs", "fn main() { println!(\"built\") }\n");
    // The toolchain's own folder, since rustup finds none from a throwaway home.
    let path = format!("{}:/usr/bin:/bin", env!("CARGO").trim_end_matches("/cargo"));
    let run =
        common::run(world.command(BINARY).env("PATH", path).args(["run", "--", "cargo", "run", "-q", "--offline"]), "");
    assert_eq!(run.succeeds().stdout, "built\n");
}

#[test]
#[ignore = "needs the kernel wall, python3, sqlite3 and curl"]
fn editors_databases_and_servers_work() {
    let world = walled("");
    assert_eq!(
        world.judged("sed -i s/demo/done/ README.md && cp -p README.md copy && cat copy").succeeds().stdout,
        "done\n"
    );
    let sql = "sqlite3 a.db 'pragma journal_mode = wal; create table t (a); insert into t values (7); select * from t'";
    assert_eq!(world.judged(sql).succeeds().stdout, "wal\n7\n");
    let serve = "mkfifo ready; python3 -u -m http.server 0 -b 127.0.0.1 > ready 2>/dev/null & read -r _ _ _ _ _ port _ < ready; \
        curl -s 127.0.0.1:$port/README.md; kill $!";
    assert_eq!(world.judged(serve).succeeds().stdout, "done\n");
    let rebuild = "for n in {1..30}; do mkdir out && cp /bin/true out/t && out/t && cp /bin/true t$n && ./t$n && rm -r out t$n || exit 1; done";
    world.judged(rebuild).succeeds();
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn any_number_of_new_programs_run_at_once_and_see_themselves_in_place() {
    let world = walled("");
    let start = "for n in {1..40}; do cp /bin/bash t$n; ./t$n -c 'readlink /proc/$$/exe; until [ -e go ]; do sleep 0.2; done' > out$n & done
        printf '#!%s\\ntouch go\\n' $PWD/t1 > last; chmod +x last; ./last; wait; cat out*";
    let run = world.unseen(start).succeeds();
    let is_in_place = |line: &&str| line.starts_with(world.path("t").to_str().unwrap());
    assert_eq!((run.stdout.lines().filter(is_in_place).count(), run.stderr.as_str()), (40, ""), "{run:?}");
    assert_eq!(world.bare("find . -maxdepth 1 -type l -name 't*'").stdout, "");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_new_program_starts_while_an_indexer_keeps_opening_it() {
    let world = walled("");
    let (program, is_over) = (world.path("new"), AtomicBool::new(false));
    let run = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                drop(File::open(&program));
            }
        });
        let run = world.unseen("cp /bin/echo new; for n in {1..300}; do ./new -n .; done");
        is_over.store(true, Ordering::Relaxed);
        run
    });
    assert_eq!((run.stdout.len(), run.stderr.as_str()), (300, ""));
}

#[test]
#[ignore = "needs the kernel wall, make, gcc, gdb and strace"]
fn the_users_own_programs_can_be_debugged() {
    let world = walled("");
    world.write("t.c", "int answer = 42;\nint main(void) { return 0; }\n");
    world.judged("gcc -g -fsanitize=address t.c -o checked && ./checked && gcc -g t.c -o t").succeeds();
    let debugged = world.judged("cp t new; gdb -batch -ex 'break main' -ex run -ex 'print answer' new").succeeds();
    assert!(debugged.stdout.ends_with("$1 = 42\n") && !debugged.stderr.contains("drystone"), "{debugged:?}");
    assert!(world.judged("strace -f ./t").succeeds().stderr.contains("exit_group(0)"));
}

#[test]
#[ignore = "needs the kernel wall, python3 and curl"]
fn harmless_probes_get_no_word() {
    let world = walled("");
    world.write("migrations/tool.py", "");
    world.write("restricted/.gitignore", "*.o\n");
    world.write("../.netrc", "machine example.com login a password b\n");
    let run =
        world.judged("python3 -c 'import migrations.tool'; curl -s --netrc-optional file:///dev/null; git status -s");
    assert!(!run.stderr.contains("drystone"), "{run:?}");
}
