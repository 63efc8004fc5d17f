//! Input that is built to blow up gets an answer, and large ordinary input passes.

mod common;

use common::World;

#[test]
fn input_past_a_limit_is_asked_about() {
    let world = World::new();
    world.write("again.sh", "sh again.sh a$1\nsh again.sh b$1\n");
    for command in [
        format!("echo {}x{}", "$(".repeat(50_000), ")".repeat(50_000)),
        "(".repeat(50_000),
        format!("echo {}", "${a:-".repeat(50_000)),
        format!("echo {}", "{a,b}".repeat(60)),
        format!("echo {}b{}", "{a,".repeat(50_000), "}".repeat(50_000)),
        "echo {1..999999999}".to_owned(),
        format!("a=xxxxxxxx; {}", "a=$a$a; ".repeat(80)),
        "a;".repeat(500_000),
        format!("cat {}", "<(a) ".repeat(20_000)),
        format!("{}ls", "nice ".repeat(500)),
        format!("echo a | {}cat", "xargs -I a echo aaaaaaaaaa | ".repeat(30)),
        format!("echo {}", "x".repeat(3 << 20)),
        "f() { f a$1; f b$1; }; f".to_owned(),
        r#"x='eval "$x"'; eval "$x""#.to_owned(),
        "sh again.sh".to_owned(),
        format!("t='{}'; {}", "$z".repeat(100_000), "x=$(echo \"$t\" | envsubst); ".repeat(20)),
    ] {
        let run = world.hook(world.bash(&command));
        assert!(run.verdict() == "ask" && run.stdout.contains("input.too-large"), "{command:.60}: {run:?}");
    }
}

#[test]
fn long_ordinary_input_passes_and_is_read_to_its_end() {
    let world = World::new();
    let commands: Vec<String> = (0..2000).map(|index| format!("echo {index} > out-{index}")).collect();
    let document = format!("cat > notes.txt <<EOF\n{}EOF", "a line about $HOME\n".repeat(11_000));
    for command in [commands.join("; "), commands.join(" && "), document] {
        assert_eq!(world.hook(world.bash(&command)).verdict(), "allow");
        assert_eq!(world.hook(world.bash(&format!("{command}\ncat .env"))).verdict(), "deny");
    }
}

#[test]
fn a_fifo_or_a_link_loop_is_never_waited_on() {
    let world = World::new();
    common::run(world.command("mkfifo").arg("fifo"), "").succeeds();
    std::os::unix::fs::symlink("loop", world.path("loop")).unwrap();
    let command =
        "sh fifo; . ./fifo; ./fifo; python3 fifo; cat fifo | sh; cat loop/x; sh < /dev/zero; grep -R x . --include=f*";
    assert_eq!(world.hook(world.bash(command)).verdict(), "allow");
}
