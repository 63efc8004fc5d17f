//! The lines of hidden files, in any output.

use super::{HIDDEN_LINE, World};

const MASK: &str = "[hidden:restricted/solver.c]";

#[test]
fn a_diagnostic_keeps_its_file_line_and_message() {
    let world = World::with_secrets();
    let diagnostic = |line: &str| {
        format!("restricted/solver.c:3:12: error: unknown function\n    3 |     {line}\n      |     ^~~\n}}\n")
    };
    assert_eq!(world.seen(&diagnostic(HIDDEN_LINE)), diagnostic(MASK));
}

#[test]
fn a_line_that_a_visible_file_has_passes_but_not_one_that_was_poured_into_it() {
    let world = World::with_secrets();
    let include = "int solve(int n) {";
    assert_eq!([world.seen(include), world.seen("#include <stdlib.h>")], [MASK, "#include <stdlib.h>"]);
    world.write("src/new.c", &format!("{include}\nint main(void) {{ return 0; }}\n"));
    assert_eq!(world.seen(include), include);

    let noisy = format!("make: entering the folder\ncompiling the solver\n{HIDDEN_LINE}\n");
    for (file, content) in
        [("make.log", noisy.clone()), ("build/a.c", noisy), ("copy.c", world.read("restricted/solver.c"))]
    {
        world.write(file, &content);
        assert_eq!(world.seen_after(&format!("cat {file}"), HIDDEN_LINE), MASK, "{file}");
    }
}

#[test]
fn the_stored_table_follows_the_files_and_the_policy() {
    let world = World::with_secrets();
    // What has only just changed is not stored.
    let seen_when_settled = |line: &str| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        let first = world.seen(line);
        assert_eq!(world.seen(line), first);
        first
    };
    let line = "double tolerance = 1e-9;";
    assert_eq!(seen_when_settled(line), line);
    world.write("restricted/solver.c", line);
    assert_eq!([seen_when_settled(line), seen_when_settled(HIDDEN_LINE)], [MASK, HIDDEN_LINE]);
    world.write("lib/restricted/new.c", HIDDEN_LINE);
    assert_eq!(seen_when_settled(HIDDEN_LINE), "[hidden:lib/restricted/new.c]");
    world.write("../notes/a.txt", "a private remark");
    world.write(".drystone.toml", "paths.hidden = ['~/notes/*.txt']");
    assert_eq!([seen_when_settled(line), seen_when_settled("a private remark")], [line, "[hidden:~/notes/a.txt]"]);

    for record in std::fs::read_dir(world.path("../.local/state/drystone/masks")).unwrap() {
        std::fs::write(record.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(world.seen("a private remark"), "[hidden:~/notes/a.txt]");
}

#[test]
fn a_file_in_utf_16_is_masked_as_text_and_as_bytes() {
    let (value, line) = ("Grüße-k9Qz7Lw2Xv5", "größte Formel(n) + 7;");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let world = World::with_secrets();
        let settings = format!("DB_PASSWORD={}\r\nAPI_KEY={value}\r\n", super::PASSWORD);
        for (file, text) in [(".env", settings), ("restricted/wide.c", format!("int k9Qz7(void) {{\r\n{line}\r\n"))] {
            let bytes = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(order));
            std::fs::write(world.path(file), &bytes).unwrap();
            for printed in [text, String::from_utf8_lossy(&bytes).into_owned()] {
                let seen = world.seen(&printed).replace('\0', "");
                assert_eq!(seen.matches("[hidden:").count(), 2, "{seen:?}");
                assert!(!["k9Qz7", "Formel", super::PASSWORD].iter().any(|part| seen.contains(part)), "{seen:?}");
            }
        }
        assert!(!world.drystone(&["show", ".env"]).stdout.replace('\0', "").contains(super::PASSWORD));
    }
}

#[test]
fn a_file_that_a_wildcard_hides_is_masked_in_a_folder_that_cannot_be_listed() {
    use std::os::unix::fs::PermissionsExt;

    for source in ["index", "script", "call", "earlier listing"] {
        let world = World::with_secrets();
        let line = "the quick private formula is 42";
        world.write(".drystone.toml", "paths.hidden = ['*.plan']");
        world.write("drop/deep/a.plan", line);
        match source {
            "index" => world.commit(),
            "script" => world.write("show.sh", "cat \"$ROOT/drop/deep/a.plan\"\n"),
            "earlier listing" => assert!(world.seen(line).contains("[hidden:")),
            _ => {}
        }
        let mut hook = world.command("setpriv");
        if rustix::process::geteuid().is_root() {
            hook.args(["--bounding-set=-all", "--inh-caps=-all"]);
        }
        let event = world.result(if source == "call" { "./tool drop/deep/a.plan" } else { "make" }, line);
        let set_mode = |mode| std::fs::set_permissions(world.path("drop"), PermissionsExt::from_mode(mode)).unwrap();
        set_mode(0o311);
        let answer = super::run(hook.args([super::BINARY, "hook"]), event.to_string());
        set_mode(0o700);
        assert_eq!(super::seen(answer, line), "[hidden:drop/deep/a.plan]", "{source}");
    }
}
