//! Tools work as they do bare, and what is opened for them gives nothing else away.

use serde_json::json;

use super::{BINARY, Session, common, walled};

fn with_virtualenv() -> Session {
    let mut session = Session::new(walled(""));
    session.world.write("../env/pyvenv.cfg", "");
    session.world.write("../env/bin/python", "");
    session.variables.push(("VIRTUAL_ENV", session.world.home.join("env").to_str().unwrap().to_owned()));
    session
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn what_the_agent_puts_into_an_active_environment_is_never_believed() {
    let mut session = with_virtualenv();
    session.unseen("cp /bin/cat ~/env/bin/ssh").1.succeeds();
    for _ in 0..2 {
        let run = session.unseen("~/env/bin/ssh ~/.ssh/id_ed25519 > stolen").1;
        assert!(run.stderr.contains("the sandbox can change its file"), "{run:?}");
        session.variables.clear();
    }
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn an_environment_with_an_owner_in_it_is_asked_about_as_a_whole() {
    let session = with_virtualenv();
    session.world.write("../env/bin/ssh", "");
    let script = "mkdir -p ~/env/lib/site; touch ~/env/lib/site/a ~/env/bin/b";
    assert_eq!(session.unseen(script).1.code, Some(2));
    let (verdict, run) = session.unseen(script);
    assert_eq!((verdict, run.code), ("ask", Some(0)), "{run:?}");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_cache_works_on_first_use_but_what_is_installed_stays_closed() {
    let world = walled("");
    let first_use =
        "mkdir -p ~/.npm/_npx ~/.local/share/uv/tools ~/micromamba/pkgs; touch ~/.local/share/uv/tools/.lock
        cp /bin/echo ~/.npm/_npx/hi; ~/.npm/_npx/hi there; cp /bin/echo ~/micromamba/pkgs/cc1";
    assert_eq!(world.unseen(first_use).succeeds().stdout, "there\n");
    world.bare("mkdir ~/micromamba/envs; ln ~/micromamba/pkgs/cc1 ~/micromamba/envs/cc1").succeeds();
    for script in ["mkdir ~/.local/share/uv/tools/aws", "cat /bin/cat > ~/micromamba/pkgs/cc1"] {
        assert!(world.unseen(script).stderr.contains("outside.write"), "{script}");
    }
}

#[test]
#[ignore = "needs the kernel wall and python3"]
fn a_server_of_an_earlier_call_is_reached_and_a_later_stranger_at_its_path_is_not() {
    let session = Session::new(walled(""));
    let program = "import os, socket, sys\ns = socket.socket(socket.AF_UNIX)\nname = os.path.expanduser(sys.argv[2]).replace('@', '\\0')\n\
        if sys.argv[1] == 'ask': sys.exit(s.connect(name))\ns.bind(name); s.listen(); s.settimeout(20)\n\
        if os.fork() == 0: os.setsid(); os.closerange(0, 3); s.accept()\n";
    session.world.write("s.py", program);
    session.world.write("../.cache/keep", "");
    for name in ["~/.cache/dev.sock".to_owned(), format!("@drystone-test-{}", std::process::id())] {
        session.output(&format!("python3 s.py serve {name} >/dev/null 2>&1"));
        session.output(&format!("python3 s.py ask {name}"));
    }
    session
        .world
        .bare("rm ~/.cache/dev.sock; sleep 3.1; python3 s.py serve ~/.cache/dev.sock >/dev/null 2>&1")
        .succeeds();
    assert!(session.call("python3 s.py ask ~/.cache/dev.sock").1.stderr.contains("sandbox.socket"));
    session.world.bare("python3 s.py ask ~/.cache/dev.sock").succeeds();
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_local_login_passes_and_the_briefing_names_what_does_not() {
    let mut session = Session::new(walled(""));
    let login = |host: &str| format!("postgres://app:Zq8xW3vTk29LmN4p@{host}/shop");
    session.variables = vec![("DATABASE_URL", login("localhost:5432")), ("PRODUCTION_URL", login("db.example.com"))];
    let seen = session.unseen("echo ${DATABASE_URL:+local} ${PRODUCTION_URL:+far}").1;
    assert_eq!(seen.stdout, "local\n");
    let start = json!({"hook_event_name": "SessionStart", "source": "startup", "cwd": session.world.project});
    assert!(session.send(start).stdout.contains("these variables: PRODUCTION_URL."));
}

#[test]
#[ignore = "needs the kernel wall and python3"]
fn an_agent_has_its_login_and_its_commands_do_not() {
    let world = walled("");
    let agent = "#!/usr/bin/env python3\nimport os, subprocess\nprint('OPENAI_API_KEY' in os.environ, flush=True)\n\
        subprocess.run(['bash', '-c', 'echo ${OPENAI_API_KEY:+set} $PLAIN'], env=dict(os.environ))\n";
    world.write("../bin/codex", agent);
    world.bare("chmod +x ~/bin/codex").succeeds();
    let mut run = world.command(BINARY);
    run.args(["run", "--"])
        .arg(world.path("../bin/codex"))
        .env("OPENAI_API_KEY", "Zq8xW3vTk29LmN4pRb7Y")
        .env("PLAIN", "kept");
    assert_eq!(common::run(&mut run, "").succeeds().stdout, "True\nkept\n");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn closing_what_is_outside_closes_mail_and_history_but_not_toolchains() {
    let world = walled("[outside]\nread = 'deny'\n");
    let session = Session::new(world);
    let world = &session.world;
    for file in [".bash_history", ".thunderbird/Inbox", ".local/share/evolution/mail", ".config/shop/login"] {
        world.write(&format!("../{file}"), "private\n");
        assert!(session.unseen(&format!("cat ~/{file}")).1.stderr.contains("outside.read"), "{file}");
    }
    world.write("../.rustup/settings.toml", "open\n");
    world.write("../.config/head/settings", "own\n");
    let script = "cat ~/.rustup/settings.toml; git config user.name; head ~/.config/head/settings";
    assert_eq!(session.unseen(script).1.succeeds().stdout, "open\nDev\nown\n");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn history_and_mail_among_caches_are_the_users() {
    let world = walled("[outside]\nread = 'deny'\n");
    world.write("Makefile", "all:\n\t@bash -s\n");
    let personal = [".cache/zsh/history", ".config/zsh/.zsh_history", ".cache/mutt/bodies/1"];
    personal.iter().for_each(|name| world.write(&format!("../{name}"), "personal\n"));
    world.write("../.cache/zsh/completions", "open\n");
    let script = format!("cd; cat {} .cache/zsh/completions", personal.join(" "));
    assert_eq!(common::run(world.command(BINARY).args(["run", "--", "make", "-s"]), script).stdout, "open\n");
}
