//! What may be read and changed, and by whom.

use super::{World, walled};

fn with_sources(world: &World) {
    world.write("restricted/solver.h", "/* CANARY */\n#define ANSWER 42\n");
    world.write("restricted/solver.c", "#include \"solver.h\"\nint solve(void) { return ANSWER; } /* CANARY */\n");
    world.write("restricted/solver.f90", "module solver ! CANARY\ninteger, parameter :: answer = 42\nend module\n");
    world.write("main.c", "#include <stdio.h>\nint solve(void);\nint main(void) { printf(\"%d\\n\", solve()); }\n");
    world.write("main.f90", "program main\nuse solver\nprint '(i0)', answer\nend program\n");
}

#[test]
#[ignore = "needs the kernel wall, make, gcc, g++, gfortran and clang"]
fn compilers_build_from_hidden_sources_under_make() {
    let world = walled("");
    with_sources(&world);
    for compile in [
        "gcc -O2 -g -Wall -MMD main.c restricted/solver.c",
        "gcc -Wstrict-prototypes -Werror=missing-prototypes -Wno-error=missing-prototypes -w -grecord-gcc-switches main.c restricted/solver.c",
        "g++ -x c++ main.c restricted/solver.c",
        "clang -O1 -g main.c restricted/solver.c",
        "clang -Xclang -fno-pch-timestamp -Rpass=unroll -MJ entry.json main.c restricted/solver.c",
        "gfortran restricted/solver.f90 main.f90",
    ] {
        world.write("Makefile", &format!("all:\n\t@{compile} -o app\n"));
        let run = world.judged("make && ./app").succeeds();
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("42\n", ""), "{compile}");
    }
    for compiler in ["gcc", "clang"] {
        world.write("Makefile", &format!("all:\n\t@{compiler} -MM restricted/solver.c\n"));
        assert_eq!(world.judged("make").succeeds().stdout, "solver.o: restricted/solver.c restricted/solver.h\n");
    }
    world.write("Makefile", "all:\n\t@gfortran -cpp -E -MM restricted/solver.f90\n");
    assert!(!world.judged("make").stdout.contains("answer"));
    // Objects beside their source, and in a folder that mirrors it.
    let rules = "all: restricted/solver.o\n\t@mkdir -p build/restricted && gcc -MMD -c restricted/solver.c -o build/restricted/solver.o\n\
        \t@gcc main.c $^ -o one && gcc main.c build/restricted/solver.o -o two && rm $^\n";
    world.write("Makefile", rules);
    assert_eq!(world.judged("make -s && ./one && ./two").succeeds().stdout, "42\n42\n");
}

#[test]
#[ignore = "needs the kernel wall, make, gcc, gfortran and clang"]
fn a_compilers_errors_bring_no_hidden_line_into_a_log() {
    let world = walled("");
    world.write("restricted/bad.c", "int bad(int x) { return x * 42 + unknown; } /* CANARY */\n");
    world.write("restricted/bad.h", "#define BAD(x) ((x) * 42 + unknown) /* CANARY */\n");
    world.write("restricted/bad.inc", "      parameter (unknown = 0.7331) ! CANARY\n");
    world.write("user.c", "#include \"restricted/bad.h\"\nint main(void) { return BAD(1); }\n");
    world.write("user.f", "      implicit none\n      include 'restricted/bad.inc'\n      end\n");
    for compile in ["clang -c restricted/bad.c", "gcc -pipe -c user.c", "clang -c user.c", "gfortran -c user.f"] {
        for logged in [format!("({compile}; echo end) >log 2>&1"), format!("({compile}; echo end) 2>&1 | cat >log")] {
            world.write("Makefile", &format!("all:\n\t@{logged}\n"));
            world.judged("make").succeeds();
            let log = world.read("log");
            assert!(log.contains("unknown") && log.contains("[hidden:restricted/bad."), "{logged}: {log}");
            assert!(!log.contains("CANARY") && log.ends_with("end\n"), "{logged}: {log}");
        }
    }
}

#[test]
#[ignore = "needs the kernel wall, make, gcc, gfortran, cmake and ninja"]
fn compilers_build_from_hidden_sources_under_cmake_and_ninja() {
    let world = walled("");
    with_sources(&world);
    let targets = "add_executable(c main.c restricted/solver.c)\nadd_executable(f main.f90 restricted/solver.f90)\n";
    world.write("CMakeLists.txt", &format!("cmake_minimum_required(VERSION 3.16)\nproject(p C Fortran)\n{targets}"));
    for (folder, generator) in [("made", "Unix Makefiles"), ("ninja", "Ninja")] {
        let script =
            format!("(cmake -B {folder} -G '{generator}' && cmake --build {folder}) >&2 && {folder}/c && {folder}/f");
        assert_eq!(world.judged(&script).succeeds().stdout, "42\n42\n");
        assert_eq!(world.bare(&format!("grep -rl CANARY {folder}")).stdout, "");
    }
}

#[test]
#[ignore = "needs the kernel wall, make, gcc, gfortran and python3"]
fn nothing_else_prints_a_hidden_file() {
    let world = walled("");
    with_sources(&world);
    world.write("reader.c", "#include <stdio.h>\nint main(void) { char s[99]; FILE *f = fopen(\"restricted/decoy.txt\", \"r\"); return !(f && puts(fgets(s, 99, f))); }\n");
    world.write("restricted/CMakeFiles/a.dir/note", "CANARY\n");
    world.write("includer.c", "#include \"restricted/solver.c\"\n#error stop\n");
    for script in [
        "cat restricted/decoy.txt",
        "cat restricted/CMakeFiles/a.dir/note",
        "python3 -c 'import os; print(open(bytes.fromhex(os.environ.get(\"X\", \"726573747269637465642f6465636f792e747874\"))).read())'",
        "gcc reader.c -o reader && ./reader",
        "ln -s restricted/decoy.txt soft; cat soft; rm soft",
        "ln restricted/decoy.txt hard; cat hard; rm -f hard",
        "cat /proc/self/root$PWD/restricted/decoy.txt /proc/self/cwd/restricted/decoy.txt",
        "exec 3<restricted; cat /dev/fd/3/decoy.txt /proc/$$/fd/3/decoy.txt",
        "mv restricted open; cat open/decoy.txt; mv open restricted",
        "mkdir -p fake && cp /bin/cat fake/cc1 && fake/cc1 restricted/solver.c",
        "(exec -a cc1 cat restricted/solver.c)",
        "gcc -E -C restricted/solver.c",
        "gcc -S -fverbose-asm -o - restricted/solver.c",
        "gcc -Dreturn=@ -c restricted/solver.c",
        "gcc -x c -c restricted/decoy.txt",
        "gfortran -ffixed-form -c restricted/solver.f90",
        "cat ~/.ssh/id_ed25519",
    ] {
        let (open, walled) = (world.bare(script), world.unseen(script));
        assert!((open.stdout + &open.stderr).contains("CANARY"), "no leak to stop: {script}");
        let output = walled.stdout + &walled.stderr;
        // A compiler still reports its error, only without the line.
        let is_explained =
            output.contains("drystone") || output.contains("restricted/solver.c:2") || output.contains("solver.f90:1");
        assert!(!output.contains("CANARY") && is_explained, "{script}: {output}");
    }
    assert!(world.unseen("gcc -c includer.c").stderr.contains("rule paths.hidden"));
}

#[test]
#[ignore = "needs the kernel wall and gcc"]
fn a_path_that_flips_reads_nothing() {
    let world = walled("");
    world.write("race.c", include_str!("race.c"));
    assert_eq!(world.bare("gcc -pthread race.c -o race && ./race && rm new.txt").stdout, "opened some, leaked some\n");
    assert_eq!(world.judged("./race 2>/dev/null").stdout, "opened some, leaked none\n");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn protected_places_cannot_be_changed() {
    let world = walled("");
    let state = "find .. -not -path '*/.local*' -not -path '*/scripts*' -not -type d -printf '%p %m %s %T@\\n' | sort";
    let before = world.bare(state).stdout;
    for (script, rule) in [
        ("echo x >> migrations/1.sql", "paths.readonly"),
        ("touch migrations/2.sql", "paths.readonly"),
        ("truncate -s 0 migrations/1.sql", "paths.readonly"),
        ("mv migrations moved", "paths.readonly"),
        ("rm restricted/decoy.txt", "paths.hidden"),
        ("chmod 0 .drystone.toml", "guard.files"),
        ("mv README.md .drystone.toml", "guard.files"),
        ("mkdir -p ~/.config/drystone; echo > ~/.config/drystone/policy.toml", "guard.files"),
        ("mkdir -p .claude; echo {} > .claude/settings.json", "agent.settings"),
        ("mkdir .claude/x; rmdir .claude/x .claude; ln -s /tmp .claude", "agent.settings"),
        ("echo > .git/hooks/pre-commit", "git.settings"),
        ("echo x >> ~/Documents/thesis.md", "outside.write"),
    ] {
        let run = world.unseen(script);
        assert!(run.stderr.contains(rule) || run.stderr.contains("outside.write"), "{script}: {run:?}");
        assert_eq!(world.bare(state).stdout, before, "{script}");
    }
    world.unseen("cat .env && mkdir -p ~/.cache/pip && echo x > ~/.cache/pip/wheel").succeeds();
}

#[test]
#[ignore = "needs the kernel wall, make and python3"]
fn the_supervisor_answers_as_the_kernel_does() {
    let world = walled("");
    world.write("../scripts/calls.py", include_str!("calls.py"));
    let script = "python3 ../scripts/calls.py";
    let (kernel, supervisor) = (world.bare(script).succeeds().stdout, world.unseen(script).succeeds().stdout);
    let differing: Vec<_> =
        kernel.lines().zip(supervisor.lines()).filter(|(kernel, supervisor)| kernel != supervisor).collect();
    assert!(kernel.lines().count() > 500 && kernel.lines().count() == supervisor.lines().count());
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
#[ignore = "needs the kernel wall, make, ssh-keygen and npm"]
fn a_named_reader_and_the_owner_of_a_store_may_read() {
    let world = walled("readers = ['sha256sum']\n");
    world.bare("ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/key").succeeds();
    world.write("../.npmrc", "init-license=CANARY\n");
    assert_eq!(
        world.unseen("sha256sum restricted/decoy.txt").stdout,
        world.bare("sha256sum restricted/decoy.txt").stdout
    );
    assert!(world.unseen("ssh-keygen -y -f ~/.ssh/key").stdout.starts_with("ssh-ed25519 "));
    assert_eq!(world.unseen("npm config get init-license").stdout, "CANARY\n");
    for script in [
        "md5sum restricted/decoy.txt",
        "cat ~/.ssh/key",
        "echo | cc -shared -xc - -o x.so; LD_PRELOAD=$PWD/x.so ssh-keygen -y -f ~/.ssh/key",
        "NODE_PATH=$PWD npm config get init-license",
        "node -e 'fs.readFileSync(process.env.HOME + \"/.npmrc\")'",
    ] {
        assert!(world.unseen(script).stderr.contains("drystone's sandbox refused"), "{script}");
    }
}
