//! What the targets in `fuzz/` call. Each judges its input in a throwaway project and never runs it.
//!
//! Beyond "no panic", each asserts what must hold for any input. `tests/README.md` says how to run them.

use std::cell::RefCell;
use std::sync::LazyLock;

use crate::agent::{AGENTS, Agent, Event, Protocol, Request};
use crate::engine;
use crate::host::Host;
use crate::mask::{Masker, Release, Stream};
use crate::model::call::ShellLanguage;
use crate::model::call::{Act, Call};
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::{Decision, Policy};
use crate::testing::World;

const POLICY: &str = "
paths = { hidden = ['restricted/', '*.pem'], readonly = ['migrations/'] }
commands = { deny = ['terraform destroy', 'nc'], ask = ['git push *'] }
network.deny = ['*.invalid']";
const PASSWORD: &str = "Zq8xW3vTk29LmN4p";
const HIDDEN_LINE: &str = "return guarded_formula(n);";
/// The first byte of an input picks one.
const INTERPRETERS: [&[&str]; 8] = [
    &["python3", "-c"],
    &["node", "-e"],
    &["perl", "-e"],
    &["ruby", "-e"],
    &["awk"],
    &["php", "-r"],
    &["Rscript", "-e"],
    &["julia", "-e"],
];

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let mut world = World::new();
    world.set_variable("API_TOKEN", "sk-CANARY7731CANARY7731");
    world.write(".drystone.toml", POLICY);
    world.write("run.sh", "#!/bin/sh\ncat \"$@\"");
    world.commit();
    world.write("README.md", "not committed");
    world.write(".env", &format!("PORT=3000\nDB_PASSWORD={PASSWORD}\n"));
    world.write("restricted/formula.c", HIDDEN_LINE);
    #[cfg(target_os = "linux")]
    crate::sandbox::fuzzing::hide_other_folders();
    world
});

thread_local! {
    // Both last from input to input, so that git is asked each question once.
    static HOST: &'static Host = Box::leak(Box::new(WORLD.host()));
    static LOADED: &'static Policy<'static> = Box::leak(Box::new(Policy::read(host(), None).unwrap()));
    static MASKER: RefCell<Masker<'static>> = RefCell::new(Masker::new(host(), loaded(), Vec::new()));
}

fn host() -> &'static Host {
    HOST.with(|host| *host)
}

fn loaded() -> &'static Policy<'static> {
    LOADED.with(|policy| *policy)
}

fn call(act: Act) -> Call {
    Call { tool: text::clean("Bash"), cwd: WORLD.project.written().clone(), acts: vec![act], ..Call::default() }
}

/// Whatever the call, the strictest finding comes first and the reason is safe to print.
fn judge(call: &Call, policy: &Policy<'_>) -> Decision {
    host().next_call();
    let decision = engine::judge(call, policy, host()).decision;
    assert!(decision.findings.iter().all(|finding| finding.verdict <= decision.verdict()));
    let reason = decision.reason();
    assert_eq!(reason.is_empty(), decision.verdict() == Verdict::Allow);
    assert!(text::is_known(&reason) && !reason.contains(|c: char| c.is_control() && c != '\n'), "{reason:?}");
    decision
}

/// The input is an event. Every client's reader gets it, since `--agent` can name any of them.
pub fn event(data: &[u8]) {
    let Ok(event) = Event::read(data) else { return };
    for agent in AGENTS {
        let _ = agent.protocol.request(&event, host());
    }
    let protocol = Agent::of(&event).map_or(&Protocol::USUAL, |agent| &agent.protocol);
    if let Ok(Request::Call(call) | Request::Prompt(call)) = protocol.request(&event, host()) {
        assert!(call.cwd.is_absolute(), "{call:?}");
        judge(&call, loaded());
    }
    event.into_input();
}

/// The input is shell text.
pub fn shell(data: &[u8]) {
    for shell in [ShellLanguage::Bash, ShellLanguage::Zsh] {
        judge(&Call { shell, ..call(Act::Shell(text::clean(data))) }, loaded());
    }
}

/// The input is PowerShell text.
pub fn powershell(data: &[u8]) {
    judge(&Call { shell: ShellLanguage::PowerShell, ..call(Act::Shell(text::clean(data))) }, loaded());
}

/// The input is a line for cmd.
pub fn cmd(data: &[u8]) {
    judge(&call(Act::Exec(vec![text::clean("cmd"), text::clean("/c"), text::clean(data)])), loaded());
}

/// The input is one byte for the language, and then code.
pub fn inline(data: &[u8]) {
    let Some((choice, code)) = data.split_first() else { return };
    let interpreter = INTERPRETERS[usize::from(*choice) % INTERPRETERS.len()];
    let argv = interpreter.iter().map(|word| text::clean(*word)).chain([text::clean(code)]).collect();
    judge(&call(Act::Exec(argv)), loaded());
}

/// The input is a Makefile, a justfile and a Taskfile. No recipe may make the call itself too large to judge.
pub fn recipes(data: &[u8]) {
    for (file, command) in [("Makefile", "make job"), ("justfile", "just job a"), ("Taskfile.yml", "task job -- a")] {
        std::fs::write(WORLD.path(file).to_os(), data).unwrap();
        let decision = judge(&call(Act::Shell(text::clean(command))), loaded());
        assert!(decision.findings.iter().all(|finding| finding.rule != Rule::InputTooLarge));
    }
}

/// The input is the project's policy. If it does not load, the error names the file.
pub fn policy(data: &[u8]) {
    std::fs::write(WORLD.path(".drystone.toml").to_os(), data).unwrap();
    let policy = match Policy::read(host(), None) {
        Ok(policy) => policy,
        Err(error) => return assert!(error.to_string().contains(".drystone.toml"), "{error}"),
    };
    policy.warnings();
    policy.limits();
    let usual = ["cat .env shortcut/solver.c; rm -r src ../Documents", "git push -f; curl https://example.com/a > b"];
    for command in usual {
        judge(&call(Act::Shell(text::clean(command))), &policy);
    }
}

/// The input is one byte for a place, and then what a program prints. A secret and a hidden line are put at that place,
/// and must not come out, whether the output is masked whole or in pieces. The input is read as a secret file too.
pub fn mask(data: &[u8]) {
    let Some((choice, printed)) = data.split_first() else { return };
    let (before, after) = printed.split_at(usize::from(*choice).min(printed.len()));
    let output = [before, PASSWORD.as_bytes(), after, b"\n", HIDDEN_LINE.as_bytes(), b"\n"].concat();
    let has = |bytes: &[u8], part: &str| memchr::memmem::find(bytes, part.as_bytes()).is_some();
    MASKER.with_borrow_mut(|masker| {
        host().next_call();
        let whole = masker.mask(&output).expect("it holds a secret");
        let (mut stream, mut in_pieces) = (Stream::default(), Vec::new());
        for piece in output.chunks(usize::from(*choice) + 1) {
            stream.push(piece);
            in_pieces.extend(stream.take(masker, Release::WholeLines));
        }
        in_pieces.extend(stream.take(masker, Release::All));
        for masked in [whole, in_pieces] {
            assert!(!has(&masked, PASSWORD), "{masked:?}");
            assert!(!masked.ends_with(format!("{HIDDEN_LINE}\n").as_bytes()), "{masked:?}");
        }
        masker.labels.clear();
    });
    let names =
        [".env", ".bashrc", ".netrc", ".state.json", "a.yaml", "a.toml", "a.xml", "a.properties", "a.ini", "a.py"];
    let file_name = names[usize::from(*choice) % names.len()];
    let (place, classifier) = (crate::secrets::classify::Place::SecretFile, Default::default());
    for stored in crate::secrets::store::secrets_in(file_name, &text::clean(printed), place, &classifier) {
        crate::secrets::shape::public_start(&stored.secret.text);
    }
}

/// The input is a path or a socket address, as a process inside the sandbox hands it to the kernel.
#[cfg(target_os = "linux")]
pub fn supervisor(data: &[u8]) {
    crate::sandbox::fuzzing::supervisor(data, host(), loaded());
}
