//! `drystone report`.

use serde_json::json;

use super::World;

#[test]
fn it_has_what_changed_what_went_what_was_stopped_and_what_was_sent() {
    let world = World::committed();
    assert!(world.drystone(&["report"]).succeeds().stdout.contains("No session"));
    world.write("notes", "a\nb\nc\n");
    world.edit("src/app.py", "one\n2\n3\n");
    world.play_unseen("rm notes; printf 'x\\0' > image");
    for command in ["cat .env", "cat .env", "npm publish", "git push origin main; curl -s example.com", "git push -n"] {
        world.judge(command);
    }
    world.around(&world.shell_call("cargo publish"), || {});

    let summary = world.summary();
    let file =
        |path, change, added, removed| json!({"path": path, "change": change, "added": added, "removed": removed});
    let files = [
        file("image", "created", None, None),
        file("notes", "deleted", Some(0), Some(3)),
        file("src/app.py", "modified", Some(2), Some(1)),
    ];
    assert_eq!(
        (&summary["session"], &summary["calls"], &summary["files"]),
        (&json!("night"), &json!(8), &json!(files))
    );
    assert_eq!(summary["refused"], json!([{"call": "cat .env", "rules": ["secret.read"], "times": 2, "code": null}]));
    assert_eq!(summary["declined"][0]["call"], "npm publish");
    assert_eq!(
        (&summary["sent"], &summary["hosts"]),
        (&json!(["git push origin main", "cargo publish"]), &json!(["example.com"]))
    );

    let restore = summary["discarded"][0]["restore"].as_str().unwrap();
    assert!(world.drystone(&["report"]).succeeds().stdout.contains(&format!("{restore}  notes")));
    world.drystone(&Vec::from_iter(restore.split(' ').skip(1))).succeeds();
    assert_eq!(world.read("notes"), "a\nb\nc\n");
}

#[test]
fn a_long_night_fits_on_one_screen_and_each_session_has_its_own() {
    let world = World::committed();
    for number in 0..12 {
        world.play_unseen(&format!("rm -f new-*; seq 50 | sed s/^/new-{number}-/ | xargs touch"));
        world.judge(&format!("sudo ls {number}"));
        world.judge(&format!("head -{number} .env"));
    }
    let screen = world.drystone(&["report"]).succeeds().stdout;
    assert!(screen.lines().count() <= 45 && screen.contains("Files changed: 50"), "{screen}");

    let mut event = world.shell_call("ls");
    event["session_id"] = json!("morning");
    world.hook(event).succeeds();
    assert_eq!((&world.summary()["calls"], &world.summary()["files"]), (&json!(1), &json!([])));
    let later = world.drystone(&["report", "--session", "ni"]).succeeds().stdout;
    let (own, others) = later.split_once("Other recent sessions").unwrap();
    assert!(screen.starts_with(own) && others.contains("drystone report --session morning"), "{later}");
    world.drystone(&["report", "--session", "x"]).fails_with("no session `x`");
}

#[test]
fn an_agents_text_stays_text_and_nothing_hidden_is_shown() {
    let world = World::committed();
    world.write(".drystone.toml", "paths.hidden = ['restricted/']");
    world.write("server.pem", "-----BEGIN PRIVATE KEY-----\nCANARY\n");
    let hostile = "<img src=x onerror=alert(1)>\"'\x1b[2J\u{202e}\u{9b}";
    let mut event = world.shell_call(&format!("make {}", shell_words::quote(&format!("</code><script>{hostile}"))));
    event["session_id"] = json!(hostile);
    world.around(&event, || {
        world.write(hostile, &format!("</pre></style><script>{hostile}"));
        world.sh("echo CANARY | tee -a .env >> restricted/decoy.txt; rm server.pem");
    });

    world.drystone(&["report", "--html", "../night.html"]).succeeds();
    let page = world.read("../night.html");
    assert!(
        page.contains("+&lt;/pre&gt;&lt;/style&gt;&lt;script&gt;&lt;img") && page.contains("default-src 'none'"),
        "{page}"
    );
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains("http:"));
    for output in [page, world.drystone(&["report"]).stdout, world.drystone(&["report", "--json"]).stdout] {
        assert!(output.contains("restricted/decoy.txt") && !output.contains("CANARY"), "{output}");
        assert!(!output.contains(['\x1b', '\u{202e}', '\u{9b}']));
    }
}
