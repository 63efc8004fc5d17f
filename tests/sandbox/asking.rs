//! No refusal is a dead end.

use super::{Run, Session, walled};

const INSTALL: &str = "cp README.md ~/Documents/one; cp README.md ~/Documents/two";

fn code_in(run: &Run) -> String {
    run.stderr.split("drystone approve ").nth(1).unwrap_or_else(|| panic!("{run:?}"))[..8].to_owned()
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn repeating_a_command_brings_the_question_and_a_yes_covers_the_folder() {
    let session = Session::new(walled(""));
    let (verdict, refused) = session.unseen(INSTALL);
    assert!(verdict == "allow" && refused.code == Some(2) && refused.stderr.contains("Repeat exactly"), "{refused:?}");
    let report = session.world.drystone(&["report", "--json"]).succeeds().json();
    assert_eq!((&report["session"], &report["waiting"][0]["code"]), (&"day".into(), &code_in(&refused).into()));

    let (verdict, run) = session.unseen(INSTALL);
    assert_eq!((verdict, run.code), ("ask", Some(0)), "{run:?}");
    assert_eq!(session.unseen("touch ~/Documents/three").1.code, Some(0));
    assert_eq!(session.unseen("touch ~/elsewhere").1.code, Some(2));
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_code_can_be_approved_once_or_always() {
    let session = Session::new(walled(""));
    let script = "git config --global pull.rebase true";
    session.world.at_terminal(&format!("approve {}", code_in(&session.unseen(script).1)), "y\n").succeeds();
    let (verdict, run) = session.unseen(script);
    assert_eq!((verdict, run.code), ("allow", Some(0)), "{run:?}");

    let (world, script) = (walled(""), "mkdir -p ~/tool/bin && cp README.md ~/tool/bin/a");
    world.at_terminal(&format!("allow {}", code_in(&world.unseen(script))), "y\n").succeeds();
    for _ in 0..2 {
        world.unseen(script).succeeds();
    }
    assert_eq!(world.unseen("touch ~/other").code, Some(2));
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_yes_to_a_folder_does_not_open_the_hooks_of_a_repository_in_it() {
    let session = Session::new(walled(""));
    session.world.bare("git init -q ~/other").succeeds();
    session.call("touch ~/other/a").1.succeeds();
    assert!(session.unseen("touch ~/other/.git/hooks/pre-commit").1.stderr.contains("git.settings"));
}

#[test]
#[ignore = "needs the kernel wall"]
fn the_report_does_not_list_a_push_that_the_wall_refused() {
    let session = Session::new(walled("[outside]\nwrite = 'deny'\n"));
    let script = "git add README.md; git commit -qm a; git init -q --bare ~/b.git; git remote add backup ~/b.git";
    session.world.bare(script).succeeds();
    assert_ne!(session.call("git push backup HEAD").1.code, Some(0));
    let report = session.world.drystone(&["report", "--json"]).succeeds().json();
    assert!(report["sent"] == serde_json::json!([]) && report["refused"][0]["rules"][0] == "outside.write", "{report}");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn one_yes_is_enough_for_a_name_that_changes() {
    let session = Session::new(walled(""));
    for script in ["date > ~/Documents/run-$$$$.log", "draft=$(mktemp ~/.settings.7XXXXXX); mv $draft ~/.settings"] {
        assert_ne!(session.unseen(script).1.code, Some(0));
        let (verdict, run) = session.unseen(script);
        assert_eq!((verdict, run.code), ("ask", Some(0)), "{run:?}");
    }
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_yes_to_a_folder_lets_no_owner_of_a_store_be_replaced() {
    let world = walled("");
    world.write("../.kube/config", "CANARY\n");
    world.write("../tools/bin/other", "");
    let path = format!("{}:{}", world.home.join("tools/bin").display(), std::env::var("PATH").unwrap());
    let session = Session { variables: vec![("PATH", path)], ..Session::new(world) };
    assert_eq!(session.call("touch ~/tools/bin/mine").0, "ask");
    session.unseen("touch ~/tools/bin/more").1.succeeds();
    session.unseen("cp /bin/cat ~/tools/bin/kubectl").1.fails_with("reads a credential store");
}

#[test]
#[ignore = "needs the kernel wall"]
fn a_clone_that_may_be_deleted_goes_whole() {
    let session = Session::new(walled(""));
    session
        .world
        .bare("for clone in ../clone vendor; do git init -q $clone; touch $clone/a; done; cp .drystone.toml vendor")
        .succeeds();
    session.call("rm -rf ../clone vendor").1.succeeds();
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn the_model_hears_of_a_refusal_that_the_commands_output_has_lost() {
    let session = Session::new(walled(""));
    session.world.write("Makefile", "all:\n\t@touch $(wildcard ~/Documents/*)\n");
    for (command, is_added) in [("make -s 2>/dev/null", true), ("make -s", false)] {
        let mut event = session.world.bash(command);
        session.send(event.clone()).succeeds();
        let script = format!("eval {} && pwd -P >| /dev/null", shell_words::quote(command));
        let run = super::common::run(session.world.command(&session.prefix).arg(script), "");
        event["hook_event_name"] = "PostToolUseFailure".into();
        event["error"] = run.stderr.into();
        assert_eq!(session.send(event).succeeds().stdout.contains("drystone approve"), is_added, "{command}");
    }
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_tool_may_make_an_empty_folder_for_itself_but_not_fill_it() {
    let world = walled("");
    let made = world.unseen("mkdir -p ~/.config/plotter && chmod 775 ~/.config/plotter");
    assert_eq!(made.succeeds().stderr, "");
    world.unseen("touch ~/.config/plotter/settings; mkdir ~/plots ~/.ssh/more");
    assert!(["../.config/plotter/settings", "../plots", "../.ssh/more"].iter().all(|it| !world.path(it).exists()));
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_temporary_name_is_asked_about_as_its_folder() {
    let world = walled("");
    let question = || world.unseen("mktemp -p ~/Documents XXXX").stderr.lines().next().map(str::to_owned);
    assert!(question().is_some_and(|line| line.contains("/Documents. ")));
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_job_that_needs_two_approvals_gets_through_though_each_try_is_a_run_of_its_own() {
    let world = walled("");
    world.write("../Music/list", "");
    let job = || world.unseen("cp README.md ~/Documents/one && cp README.md ~/Music/two");
    for _ in 0..2 {
        world.at_terminal(&format!("approve {}", code_in(&job())), "y\n").succeeds();
    }
    job().succeeds();
    assert_ne!(job().code, Some(0));
}
