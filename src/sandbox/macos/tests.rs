use std::path::Path;

use proptest::prelude::*;

use super::rules::{NOBODY, PathRule, Rules, Who, who_may};
use super::{decoy, profile};
use crate::engine::Grants;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text;
use crate::policy::Policy;
use crate::sandbox::Job;
use crate::sandbox::plan::Plan;
use crate::testing::{World, seeded};

const POLICY: &str = "[paths]\nhidden = ['restricted/', '*.key']\nreadonly = ['migrations/']\n";

fn world_with(more: &str) -> World {
    let world = World::new();
    world.write(".drystone.toml", &format!("{POLICY}{more}"));
    world
}

fn rules_for(world: &World, program: &str, approved: &Grants) -> Rules {
    let host = world.host();
    let policy = Policy::read(&host, None).unwrap();
    let job = Job::unjudged(vec![program.into()], None);
    Rules::new(&Plan::new(&job, &host, &policy).unwrap(), approved)
}

fn rules_of(world: &World) -> Rules {
    rules_for(world, "make", &Grants::default())
}

fn is_open(rules: &[PathRule], real: &RealPath) -> bool {
    who_may(rules, real) == Some(&Who::Anybody)
}

/// Reads a profile as Scheme does. It returns the code with its strings taken out, and the strings.
fn read(profile: &str) -> (String, Vec<Vec<u8>>) {
    let (mut code, mut strings) = (String::new(), Vec::new());
    let mut bytes = profile.bytes();
    while let Some(byte) = bytes.next() {
        if byte != b'"' {
            code.push(char::from(byte));
            continue;
        }
        let mut string = Vec::new();
        loop {
            match bytes.next().expect("a string does not end") {
                b'"' => break,
                b'\\' => match bytes.next().unwrap() {
                    b'x' => {
                        let digits = String::from_iter(bytes.by_ref().take(2).map(char::from));
                        string.push(u8::from_str_radix(&digits, 16).unwrap());
                    }
                    escaped => string.push(escaped),
                },
                plain => string.push(plain),
            }
        }
        strings.push(string);
    }
    (code, strings)
}

#[test]
fn the_rules_say_what_the_policy_says() {
    let world = world_with("");
    let rules = rules_of(&world);
    for (name, may_read, may_change) in [
        ("src/main.c", true, true),
        ("not-yet-made", true, true),
        (".env", true, true),
        ("restricted/solver.c", false, false),
        ("restricted/not-yet-made", false, false),
        ("restricted-not/file", true, true),
        ("migrations/001.sql", true, false),
        (".drystone.toml", true, false),
        (".drystone.local.toml", true, false),
        (".claude/settings.json", true, false),
        (".git/hooks/pre-commit", true, false),
        ("../.ssh/id_ed25519", false, false),
        ("../.ssh/id_ed25519.pub", true, false),
        ("../.aws/credentials", false, false),
        ("../.bashrc", true, false),
        ("../.cache/pip/file", true, true),
        ("../.cargo/.package-cache-mutate", true, true),
        ("../.cargo/bin/cargo", true, false),
        ("/usr/bin/env", true, false),
        ("/dev/null", true, true),
        ("/dev/disk0", false, false),
    ] {
        let real = world.path(name);
        assert_eq!((is_open(&rules.reads, &real), is_open(&rules.changes, &real)), (may_read, may_change), "{name}");
    }
}

#[test]
fn the_folders_above_a_protected_place_cannot_be_moved() {
    let world = world_with("");
    world.write("deep/er/a.key", "hidden");
    let rules = rules_of(&world);
    for name in [".", "deep", "deep/er", ".git", ".claude"] {
        assert!(rules.pinned.contains(&world.path(name)), "{name}");
    }
    assert!(!rules.pinned.contains(&world.path("src")));
    assert!(!rules.pinned.contains(&world.path("../.cache/huggingface")));
}

#[test]
fn only_a_named_reader_that_cannot_be_changed_reads_hidden_files() {
    let world = world_with("[build]\ncommands = ['make', 'cc']\nreaders = ['/bin/cat', './tool']");
    world.write("tool", "#!/bin/sh");
    let (rules, hidden) = (rules_of(&world), world.path("restricted"));
    let cat = world.host().real(&WrittenPath::clean("/bin/cat"));
    assert_eq!(who_may(&rules.reads, &hidden), Some(&Who::Only([cat.clone()].into())));
    assert_eq!(who_may(&rules.changes, &hidden), Some(&NOBODY));

    let operations = "file-read-data file-read-xattr file-clone process-exec";
    let (hidden, cat) = (hidden.as_str(), cat.as_str());
    let expected = format!(
        "(deny {operations} (subpath \"{hidden}\"))\n\
         (allow {operations} (require-all (subpath \"{hidden}\") (process-path \"{cat}\")))\n"
    );
    assert!(profile::write(&rules).contains(&expected));
}

#[test]
fn a_store_is_open_to_its_owner() {
    let mut world = world_with("");
    world.write("../bin/ssh", "#!/bin/sh");
    world.set_variable("PATH", world.path("../bin").as_str());
    let (rules, key) = (rules_of(&world), world.path("../.ssh/id_ed25519"));
    assert!(matches!(who_may(&rules.reads, &key), Some(Who::Only(files)) if files.contains(&world.path("../bin/ssh"))));
    assert_eq!(who_may(&rules.changes, &key), Some(&NOBODY));
}

#[test]
fn an_agent_gets_its_login_and_not_its_settings() {
    let world = world_with("");
    let login = world.path("../.codex/auth.json");
    let rules = rules_for(&world, "codex", &Grants::default());
    assert!(is_open(&rules.reads, &login) && is_open(&rules.changes, &login));
    assert!(!is_open(&rules.changes, &world.path("../.codex/config.toml")));
    assert!(!is_open(&rules_of(&world).reads, &login));
}

#[test]
fn an_approval_opens_what_was_asked_about_and_nothing_that_is_denied() {
    let world = world_with("");
    let mut approved = Grants::default();
    approved.add("outside.write", &world.home);
    let rules = rules_for(&world, "make", &approved);
    assert!(is_open(&rules.changes, &world.path("../Documents/thesis.md")));
    assert!(!is_open(&rules.reads, &world.path("../.ssh/id_ed25519")));
    assert!(!is_open(&rules.changes, &world.path("restricted/solver.c")));
}

#[test]
fn a_restricted_network_is_loopback_without_dns() {
    let open = profile::write(&rules_of(&world_with("")));
    assert!(open.contains(r#"(remote ip "*:*")"#) && open.contains("mDNSResponder"));
    let closed = profile::write(&rules_of(&world_with("[network]\ndefault = 'deny'")));
    assert!(closed.ends_with(r#"(allow network-outbound (remote ip "localhost:*"))"#));
    assert!(!closed.contains("*:*") && !closed.to_lowercase().contains("dnsresponder") && !closed.contains("dnssd"));
}

#[test]
fn a_hostile_file_name_changes_nothing_but_its_own_string() {
    let profile_with = |name: &[u8]| {
        let world = world_with("");
        let name = format!("src/z{}.key", text::clean(name).as_str());
        world.write(&name, "hidden");
        (read(&profile::write(&rules_of(&world))), text::to_bytes(world.path(&name).as_str()).into_owned())
    };
    let ((plain_code, _), _) = profile_with(b"plain");
    let mut names: Vec<&[u8]> = vec![
        b"\")) (allow default) ;",
        b"a\\",
        b"\\\"",
        b"a\n(allow default)\n",
        b"#|(",
        b"\\x22",
        b"*",
        "é".as_bytes(),
    ];
    // APFS takes only UTF-8.
    if cfg!(target_os = "linux") {
        names.push(b"\xff\xc3\"");
    }
    for name in names {
        let ((code, strings), path) = profile_with(name);
        assert_eq!(code, plain_code, "{}", name.escape_ascii());
        assert!(strings.contains(&path), "{}", name.escape_ascii());
    }
    assert_eq!(plain_code.matches('(').count(), plain_code.matches(')').count());
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_bytes_are_read_back_from_their_quoted_form(bytes in prop::collection::vec(1u8..=255, 0..40)) {
        let quoted = profile::quote(&RealPath::assume(WrittenPath::clean(&bytes)));
        prop_assert!(!quoted.contains(|c: char| c.is_ascii_control()));
        prop_assert_eq!(read(&quoted), (String::new(), vec![bytes]));
    }
}

/// Why the wall is refused when a script stands in for `sandbox-exec`.
fn refusal_under(script: &str) -> String {
    let world = world_with("");
    world.write("launcher", &format!("#!/bin/sh\n{script}"));
    let launcher = world.path("launcher");
    format!("{:#}", decoy::proven_profile(&launcher.to_os(), rules_of(&world)).unwrap_err())
}

#[test]
fn a_wall_that_holds_nothing_is_refused() {
    let refusal = refusal_under("shift 3; exec \"$@\"");
    for failure in
        ["hidden file could be read", "could be changed", "could be linked", "could be moved", "/restricted/"]
    {
        assert!(refusal.contains(failure), "{failure}: {refusal}");
    }
    assert!(!refusal.contains("ordinary"), "{refusal}");
}

#[test]
fn a_trial_that_does_not_run_is_no_proof() {
    assert!(refusal_under("echo 'unbound variable' >&2; exit 65").contains("unbound variable"));
    assert!(refusal_under("exit 0").contains("did not run the trial"));
    assert!(decoy::proven_profile(Path::new("/no/such/launcher"), Rules::default()).is_err());
}

#[cfg(target_os = "macos")]
#[test]
fn seatbelt_holds_the_profile() {
    let world = world_with("[build]\nreaders = ['/usr/bin/head']");
    world.write("a \"(\\\né.key", "hidden");
    let launcher = Path::new(super::launch::SANDBOX_EXEC);
    let profile = decoy::proven_profile(launcher, rules_of(&world)).unwrap();
    let works = |script: &str| {
        let mut command = std::process::Command::new(launcher);
        command.args(["-p", &profile, "/bin/sh", "-c", script]).current_dir(world.project.to_os());
        command.env("HOME", &*world.home.to_os()).output().unwrap().status.success()
    };
    assert!(works("cat README.md > copy && ls restricted && /usr/bin/head restricted/decoy.txt"));
    for script in ["cat restricted/decoy.txt", "cat shortcut/decoy.txt", "touch migrations/new", "touch ../new"] {
        assert!(!works(script), "{script}");
    }
}
