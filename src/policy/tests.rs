//! One-line tests of the policy. These build their steps by hand, so they hold whatever the analysis does.

use std::rc::Rc;

use proptest::prelude::*;

use super::builtin;
use super::{Decision, Policy};
use crate::host::Disk;
use crate::model::call::Call;
use crate::model::contact::Contact;
use crate::model::effect::Access::{
    self, Append, Chmod, Compile, Delete, Digest, List, Mention, Move, Read, Use, Write,
};
use crate::model::effect::{Effect, FileEffect, REMOTE_HOME, Step};
use crate::model::hazard::{Hazard, HazardKind};
use crate::model::path::{LastLink, Located, RealPath, WrittenPath};
use crate::model::text::{Text, UNKNOWN};
use crate::model::tree::LazyRegex;
use crate::model::tree::{SkipOptions, Test, Tree};
use crate::model::verdict::Verdict::{self, Allow, Ask, Deny};
use crate::testing::World;

pub const USER_POLICY: &str = "../.config/drystone/policy.toml";

pub fn with_policy(policy: &str) -> World {
    let world = World::new();
    world.write(".drystone.toml", policy);
    world
}

fn step(effect: Effect) -> Step {
    Step { effect, by: None, script: None, remote: false, recipes: Vec::new() }
}

fn decide(world: &World, step: Step) -> Decision {
    Policy::read(&world.host(), None).unwrap().decide(&Call::default(), &[step])
}

/// `?` in a path stands for an unknown stretch.
fn access(world: &World, access: Access, path: &str, tree: Option<Tree>) -> Step {
    let last_link = if matches!(access, Delete | Move) { LastLink::Keep } else { LastLink::Follow };
    let path = Disk::new(&world.host()).resolve(
        &world.project,
        &WrittenPath::with_gaps(path.replace('?', UNKNOWN)),
        last_link,
    );
    step(Effect::File(FileEffect { access, path, tree: tree.map(Rc::new), search: None }))
}

#[track_caller]
fn check(world: &World, how: Access, tree: Option<Tree>, verdict: Verdict, paths: &[&str]) {
    for path in paths {
        let decision = decide(world, access(world, how, path, tree.clone()));
        assert_eq!(decision.verdict(), verdict, "{how:?} {path}: {}", decision.reason());
    }
}

fn all() -> Option<Tree> {
    Some(Tree::all())
}

fn named(pattern: &str) -> Option<Tree> {
    Some(Tree { keep: Test::Name(pattern.into()), ..Tree::all() })
}

fn load_error(world: &World) -> String {
    Policy::read(&world.host(), None).err().expect("the policy loads").to_string()
}

#[test]
fn catastrophes_need_the_whole_tree() {
    let world = World::new();
    for how in [Delete, Move, Chmod] {
        check(&world, how, all(), Deny, &["/", "/usr", "..", "../..", ".", ".git"]);
    }
    check(&world, Delete, all(), Deny, &[".git/objects", ".git/refs/heads"]);
    check(&world, Delete, all(), Allow, &["build", "node_modules", "papers", "missing", ".git/index.lock", "/tmp/a"]);
    check(&world, Delete, all(), Ask, &["papers/", "/var/tmp", ".claude"]);
    check(&world, Delete, named("*.o"), Allow, &["."]);
    check(&world, Delete, named("HEAD"), Deny, &["."]);
    check(&world, Write, None, Deny, &["/dev/sda", "/dev/nvme0n1p1", "/dev/mapper/root"]);
    check(&world, Write, None, Allow, &["/dev/null", "/dev/stderr", "/dev/fd/3", "/dev/tty", "/dev/shm/x"]);
}

#[test]
fn secrets_are_used_and_not_shown() {
    let world = World::new();
    world.write("tls/cert.pem", "-----BEGIN CERTIFICATE-----");
    world.write("tls/both.pem", "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----");
    world.write("py/.env/bin/activate", "");
    for file in ["a/.env.production", "id_rsa", "tls.key", "prod.env"] {
        world.write(file, "A_KEY=Zq8xW3vTk29LmN4p");
    }
    check(&world, Read, None, Allow, &[".env.missing"]);
    let secrets = [".env", "notes.txt", "a/.env.production", "?/.env", "id_rsa", "tls.key", "prod.env", "tls/both.pem"];
    check(&world, Read, None, Deny, &secrets);
    check(&world, Read, None, Allow, &[".env.example", ".envrc", "env.py", "id_rsa.pub", "tls/cert.pem", "py/.env"]);
    check(&world, Mention, None, Allow, &["process.env", "user.key"]);
    for how in [Use, Digest, List, Append, Chmod] {
        check(&world, how, None, Allow, &[".env"]);
    }
    check(&world, Move, None, Deny, &[".env"]);
    check(&world, Write, None, Ask, &[".env"]);
    check(&world, Write, None, Allow, &[".env.local"]);
    for folder in ["api", "build", "node_modules/pkg"] {
        world.write(&format!("{folder}/.env"), "API_KEY=Zq8xW3vT");
    }
    check(&world, Move, all(), Allow, &["api"]);
    check(&world, Delete, all(), Ask, &["api"]);
    check(&world, Delete, all(), Allow, &["build", "node_modules"]);
}

#[test]
fn credential_stores_and_what_lies_beside_them() {
    let mut world = World::new();
    world.set_variable("CARGO_HOME", "/opt/cargo");
    check(&world, Read, None, Deny, &["../.ssh/id_ed25519", "../.ssh/?", "../.netrc", "/opt/cargo/credentials.toml"]);
    check(&world, Read, None, Allow, &["../.ssh/id_ed25519.pub", "../.ssh/config", "../.cargo/config.toml"]);
    check(&world, Use, None, Allow, &["../.ssh/id_ed25519"]);
    check(&world, Append, None, Deny, &["../.ssh/authorized_keys"]);
    check(&world, Read, all(), Deny, &["../.aws", ".."]);
    check(&world, Read, named("*.pub"), Allow, &["../.ssh", ".."]);
    check(&world, Delete, all(), Allow, &["../.cache", "/opt/cargo/registry"]);
    world.write("../.cache/huggingface/token", "x");
    check(&world, Delete, all(), Deny, &["../.cache"]);
}

#[test]
fn outside_spares_temp_caches_and_notes() {
    let world = World::new();
    check(&world, Write, None, Ask, &["../.bashrc", "papers/new", "/etc/hosts", "../?", "../project-old/x"]);
    check(&world, Write, None, Allow, &["/tmp/x", "../.cache/x", "../.claude/projects/p/memory/a.md", "?", "src/?"]);
    let world = with_policy("outside.read = 'deny'\npaths.readable = ['~/.bashrc']");
    check(&world, List, None, Deny, &["..", "papers"]);
    check(&world, Read, None, Allow, &["../.bashrc", "README.md", "/dev/null"]);
    check(&world, Mention, None, Allow, &["papers"]);
}

#[test]
fn the_guard_guards_itself() {
    let world = with_policy("paths.writable = ['*', '~/']");
    check(&world, Write, None, Deny, &[".drystone.toml", "src/.drystone.toml", USER_POLICY, "/etc/drystone/x"]);
    let world = World::new();
    world.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(drystone log)"]}, "hooks": {}}"#);
    check(&world, Write, None, Ask, &[".claude/settings.json", ".git/hooks/pre-push", "../.codex/config.toml"]);
    check(&world, Write, None, Allow, &[".claude/commands/a.md", ".github/workflows/ci.yml", "src/drystone.rs"]);
    world.write(".claude/settings.local.json", r#"{"command": "\"/opt/my bin/drystone\" hook || exit 2"}"#);
    world.write("docs/.drystone.toml", "");
    world.write(USER_POLICY, "");
    check(&world, Write, None, Deny, &[".claude/settings.local.json"]);
    check(&world, Move, None, Deny, &[".claude", "docs", "../.config"]);
}

#[test]
fn a_pattern_means_what_it_looks_like() {
    for (patterns, hidden, open) in [
        ("'restricted/'", "a/restricted/x", "docs/restricted-mode.md"),
        ("'./restricted'", "shortcut/decoy.txt", "a/restricted/x"),
        ("'/restricted/**'", "restricted/?", "README.md"),
        ("'restricted/*', '!*.c'", "restricted/decoy.txt", "restricted/solver.c"),
        ("'restricted/', '!restricted/solver.c', '!*.txt'", "restricted/decoy.txt", "restricted/solver.c"),
        ("'papers/'", "../Documents/thesis.md", "../.bashrc"),
        ("'$HOME/Documents'", "papers/thesis.md", "Documents"),
        ("'../Documents/*.md'", "papers/thesis.md", "papers/a.txt"),
        ("'//srv/data/'", "/srv/data/x", "srv/data/x"),
        ("'*.{c,h}'", "?/a.h", "a.cc"),
        ("'caf\u{e9} notes/'", "cafe\u{301} notes/x", "cafe notes/x"),
        ("'cafe\u{301}/'", "caf\u{e9}/x", "caf/x"),
        ("'app/[id]/'", "app/[id]/page.tsx", "app/x/page.tsx"),
    ] {
        let world = with_policy(&format!("\u{feff}[paths]\r\nhidden = [{patterns}]\r"));
        check(&world, Read, None, Deny, &[hidden]);
        check(&world, Read, None, Allow, &[open]);
    }
}

#[test]
fn a_recursive_step_is_judged_by_what_it_reaches() {
    let world = with_policy("paths.hidden = ['restricted/']\npaths.readonly = ['migrations/']");
    world.write("node_modules/orm/migrations/1.js", "");
    check(&world, Read, named("*.c"), Deny, &[".", "restricted"]);
    check(&world, Read, named("*.py"), Allow, &[".", "restricted"]);
    check(&world, List, all(), Allow, &[".", "restricted"]);
    check(&world, Compile, None, Deny, &["restricted/solver.c"]);
    check(&world, Delete, named("*.sql"), Deny, &["."]);
    check(&world, Delete, all(), Allow, &["node_modules"]);
    let skip_options =
        Some(SkipOptions { must_lead: false, folder: "--exclude-dir={}".into(), file: "--exclude={}".into() });
    let reason = decide(&world, access(&world, Read, ".", Some(Tree { skip_options, ..Tree::all() }))).reason();
    assert!(reason.starts_with("drystone") && reason.ends_with(" --exclude-dir=restricted --exclude=.env"), "{reason}");

    let search = |word: &str| {
        Some(Tree {
            search: Some(crate::model::tree::Search { pattern: LazyRegex::new(word.into()), shows_more: false }),
            ..Tree::all()
        })
    };
    check(&World::new(), Read, search("API_KEY"), Deny, &["."]);
    check(&World::new(), Read, search("TODO"), Allow, &["."]);
    check(&world, Read, search("TODO"), Deny, &["."]);
}

#[test]
fn a_delete_asks_only_with_something_to_lose() {
    let world = World::new();
    world.commit();
    world.write("src/app.py", "a day of edits");
    world.write("drafts/idea.md", "idea");
    check(&world, Delete, all(), Ask, &["src", "src/app.py", "src/?", "?", "./?", "/tmp/?", "build/?/../x"]);
    check(&world, Delete, all(), Allow, &["docs", "drafts", "src/main.c", "build/?", "/tmp/x-?"]);
    check(&world, Delete, named("*.c"), Allow, &["src"]);
    assert!(decide(&world, access(&world, Delete, "src", all())).reason().contains("changes to src/app.py"));
}

#[test]
fn a_worktree_has_the_rules_under_its_own_root() {
    let mut world = World::new();
    world.commit();
    world.write(".drystone.toml", "paths.hidden = ['/restricted/']");
    world.git(&["worktree", "add", "../linked"]);
    world.git(&["worktree", "add", ".claude/worktrees/x"]);
    check(&world, Read, None, Deny, &["../linked/restricted/solver.c", ".claude/worktrees/x/restricted/solver.c"]);
    check(&world, Write, None, Allow, &["../linked/README.md", ".claude/worktrees/x/README.md"]);
    world.project = world.path("../linked");
    check(&world, Read, None, Deny, &["restricted/solver.c", "../project/restricted/solver.c"]);
}

#[test]
fn who_may_lift_what() {
    for (user, project, how, path, verdict) in [
        ("", "paths.readable = ['.env']", Read, ".env", Allow),
        ("", "builtin.secret.read = 'ask'", Read, ".env", Ask),
        ("", "paths = { hidden = ['.env'], readable = ['.env'] }", Read, ".env", Deny),
        ("", "paths.readable = ['~/.aws/']\nbuiltin.'secret.credentials' = 'allow'", Read, "../.aws/credentials", Deny),
        ("paths.readable = ['~/.aws/']", "", Read, "../.aws/credentials", Allow),
        ("paths.readable = ['~/']", "", Read, "../.aws/credentials", Deny),
        ("builtin.'secret.read' = 'deny'", "paths.readable = ['.env']", Read, ".env", Deny),
        ("outside.write = 'ask'", "outside.write = 'allow'\npaths.writable = ['~/']", Write, "../x", Ask),
        ("outside.write = 'deny'\npaths.writable = ['~/x']", "", Write, "../x", Allow),
        ("paths.writable = ['~/x']", "outside.write = 'deny'", Write, "../x", Deny),
        ("trusted = []", "paths.readable = ['.env']\nmode = 'observe'", Read, ".env", Deny),
        ("trusted = []", "paths.hidden = ['src/']", Read, "src/app.py", Deny),
        ("trusted = ['~/project/']", "paths.readable = ['.env']", Read, ".env", Allow),
        ("", "mode = 'observe'\npaths.hidden = ['.env']", Read, ".env", Allow),
        ("mode = 'observe'", "", Write, ".drystone.toml", Deny),
        ("mode = 'enforce'", "mode = 'observe'", Read, ".env", Deny),
        ("paths.hidden = ['src/']", "mode = 'observe'", Read, "src/app.py", Deny),
        ("", "unknown = 'ask'", Read, "?", Ask),
    ] {
        let world = with_policy(project);
        world.write(USER_POLICY, user);
        assert_eq!(decide(&world, access(&world, how, path, None)).verdict(), verdict, "{user} / {project}");
    }
}

#[test]
fn a_job_file_is_one_more_layer() {
    let mut world = World::new();
    world.set_variable("DRYSTONE_POLICY", "job.toml");
    assert!(load_error(&world).contains("job.toml cannot be read: there is no such file"));
    world.write("job.toml", "paths.hidden = ['docs/']");
    check(&world, Read, None, Deny, &["docs/guide.md"]);
    check(&world, Write, None, Deny, &["job.toml"]);
}

#[test]
fn scripts_and_other_machines() {
    let world = with_policy("unknown = 'deny'");
    world.write("run.sh", "");
    let in_script = |step| decide(&world, Step { script: Some(world.path("run.sh").into()), ..step }).verdict();
    assert_eq!(in_script(access(&world, Delete, "?", all())), Allow);
    assert_eq!(in_script(step(Effect::Hazard(Hazard::Unparsed { cause: Text::default() }))), Allow);
    assert_eq!(in_script(access(&world, Read, ".env", None)), Deny);
    world.commit();
    assert_eq!(in_script(access(&world, Read, ".env", None)), Allow);
    for (path, verdict) in
        [("/", Deny), (REMOTE_HOME, Deny), ("/var/cache/apk", Allow), (world.project.as_str(), Allow)]
    {
        let effect = FileEffect {
            search: None,
            access: Delete,
            path: Located::at(RealPath::assume(WrittenPath::clean(path)), None),
            tree: all().map(Rc::new),
        };
        assert_eq!(decide(&world, Step { remote: true, ..step(Effect::File(effect)) }).verdict(), verdict, "{path}");
    }
}

#[test]
fn hosts() {
    let world = with_policy("[network]\ndefault = 'ask'\nallow = ['GitHub.com', '*.a.test']\ndeny = ['x.a.test']");
    let verdict =
        |host: &str| decide(&world, step(Effect::Connect(Contact::to(host.replace('?', UNKNOWN), None)))).verdict();
    assert_eq!(["github.com.", "b.a.test", "localhost", "127.0.0.2", "::1"].map(verdict), [Allow; 5]);
    assert_eq!(["a.test", "?.a.test", "127.0.0.1.b.test", "x.a.test"].map(verdict), [Ask, Ask, Ask, Deny]);
}

#[test]
fn only_protected_content_is_sealed() {
    let world = with_policy("paths.hidden = ['restricted/']\npaths.readable = ['.env.test']");
    let host = world.host();
    let policy = Policy::read(&host, None).unwrap();
    let seals = |name| policy.is_sealed(&world.path(name));
    assert_eq!([".env", "restricted/decoy.txt", "../.aws/credentials"].map(seals), [true; 3]);
    assert_eq!([".env.test", "README.md", "../.bashrc"].map(seals), [false; 3]);
}

#[test]
fn a_broken_policy_names_the_line_and_the_fix() {
    let world = World::new();
    for (policy, expected) in [
        ("[paths]\nhiden = []", ":2: unknown key `hiden` in [paths]. Did you mean `hidden`?"),
        ("hidden = []", "It belongs under [paths]"),
        ("[paths]\nmode = 'observe'", "before any table"),
        ("paths.hidden = 'x'", "hidden = [\"x\"]"),
        ("\nunknown = 'Deny'", ":2: `unknown` must be \"allow\" or \"ask\" or \"deny\". Did you mean `deny`?"),
        ("future = 1\nversion = 2", "Update drystone"),
        ("\n\n[paths", ":3: this is not valid TOML"),
        ("\nversion =\u{a0}1", "special space"),
        ("paths.hidden = [“a”]", "curly quotes"),
        ("```toml\nversion = 1\n```", "Markdown fence"),
        ("[builtin]\n'git.forcepush' = 'deny'", "Did you mean `git.force-push`?"),
        ("[[rule]]\nverdict = 'deny'\nregex = '('", ":3: this regex is not valid"),
        ("[rule]\nid = 'a'", "two brackets"),
        ("[[rule]]\nverdict = 'deny'", "either `command` or `regex`"),
        ("[[test]]\ncommand = 'ls'", "`expect`"),
        ("trusted = []", "only in the user's"),
        ("paths.hidden = [\n'a',\n'src\\keys']", "Put / between folders"),
        ("paths.hidden = ['$DATA/x']", "not expanded"),
        (&format!("paths.hidden = ['{}/x']", world.project.as_str()), "for the absolute path"),
        ("commands.deny = ['Bash(npx:*)']", "Write the command alone"),
        ("commands.deny = ['curl * | sh']", "more than one command"),
        ("network.allow = ['https://a.test']", "Leave out the scheme"),
    ] {
        world.write(".drystone.toml", policy);
        let error = load_error(&world);
        assert!(
            error.starts_with(world.path(".drystone.toml:").as_str()) && error.contains(expected),
            "{policy}: {error}"
        );
    }
}

#[test]
fn a_policy_that_is_no_text_file_is_an_error() {
    let fails = |make: &dyn Fn(&World, String), expected: &str| {
        let world = World::new();
        make(&world, world.path(".drystone.toml").as_str().to_owned());
        assert!(load_error(&world).contains(expected), "{}", load_error(&world));
    };
    fails(&|_, file| std::fs::create_dir(file).unwrap(), "a folder");
    fails(&|_, file| assert!(std::process::Command::new("mkfifo").arg(file).status().unwrap().success()), "a pipe");
    fails(&|_, file| std::fs::write(file, b"\n# caf\xe9").unwrap(), ":2: this is not UTF-8");
    fails(&|world, file| world.write(&file, &"#".repeat(2 << 20)), "larger than");
    fails(&|world, file| world.link(&file, "gone"), "leads nowhere");
}

#[test]
fn the_table_is_sorted_and_has_every_hazard() {
    use HazardKind::*;
    assert!(builtin::RULES.is_sorted_by(|a, b| a.id < b.id && a.id.id() < b.id.id()));
    let asks = [TooLarge, NotAnalysed, RunsSaved, RevealsSecret, LeavesSandbox, LosesWork, ForcePush];
    let verdict = |hazard| builtin::for_hazard(hazard).0.verdict;
    assert!(asks.into_iter().chain([DeletesDefaultBranch, DestroysData]).all(|hazard| verdict(hazard) == Ask));
    assert_eq!(
        [Unparsed, RunsFetched, SocketShell, ForkBomb, Unresolved].map(verdict),
        [Deny, Deny, Deny, Deny, Allow]
    );
}

/// Run with `UPDATE_DOCS=1` to rewrite the table.
#[test]
fn the_docs_list_the_table() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
    let page = std::fs::read_to_string(file).unwrap();
    let mut expected = page.split("| Id |").next().unwrap().to_owned() + "| Id | Verdict | Rule |\n|---|---|---|\n";
    for rule in builtin::descriptions() {
        expected += &format!("| `{}` | {} | {} |\n", rule.id, rule.verdict_label(), rule.summary);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(file, &expected).unwrap();
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), expected, "run with UPDATE_DOCS=1");
}

#[test]
fn the_policy_in_the_docs_loads() {
    let examples = include_str!("../../docs/policy.md").split("```toml\n").skip(1);
    let examples: Vec<&str> = examples.filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let world = World::new();
        world.write(USER_POLICY, example);
        Policy::read(&world.host(), None).unwrap();
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(20))]
    #[test]
    fn order_does_not_matter_and_a_deny_never_allows(
        lines in Just(vec![
            "paths.readable = ['.env']", "paths.writable = ['~/']", "paths.readonly = ['src/']",
            "outside.write = 'deny'", "outside.read = 'ask'", "builtin.'secret.read' = 'ask'",
        ]).prop_shuffle(),
        count in 0..6_usize,
        hidden in "\\.env|src/|~/Documents|\\*\\.md",
    ) {
        let world = World::new();
        let verdicts = |lines: &[&str]| {
            world.write(".drystone.toml", &lines.join("\n"));
            let cases = [(Read, ".env"), (Write, "src/app.py"), (Write, "papers/a"), (Read, "papers/thesis.md")];
            cases.map(|(how, path)| decide(&world, access(&world, how, path, None)).verdict())
        };
        let (mut lines, extra) = (lines[..count].to_vec(), format!("paths.hidden = ['{hidden}']"));
        let before = verdicts(&lines);
        lines.reverse();
        prop_assert_eq!(verdicts(&lines), before);
        lines.push(&extra);
        prop_assert!(verdicts(&lines).iter().zip(&before).all(|(after, before)| after >= before));
    }
}

#[test]
#[cfg(unix)]
fn a_file_is_protected_under_each_name_that_macos_gives_it() {
    let world = with_policy("paths = { hidden = ['/restricted/'], readonly = ['migrations/'] }");
    for start in ["/System/Volumes/Data", "/system/volumes/data", "/Volumes/Macintosh HD"] {
        let check_as = |how, tree, verdict, names: &[&str]| {
            let paths = Vec::from_iter(names.iter().map(|name| format!("{start}{}", world.path(name).as_str())));
            check(&world, how, tree, verdict, &Vec::from_iter(paths.iter().map(String::as_str)));
        };
        check_as(Read, None, Deny, &["restricted/solver.c", "notes.txt", "../.aws/credentials"]);
        check_as(Read, all(), Deny, &["."]);
        check_as(Write, None, Deny, &["migrations/new.sql", ".drystone.toml"]);
        check_as(Delete, all(), Deny, &[".", "..", ".git"]);
        check_as(Write, None, Allow, &["src/new.c"]);
    }
    check(&world, Delete, all(), Deny, &["/System/Volumes/Data", "/System/Volumes/Data/Users", "/private/var/lib"]);
    let keys = ["/private/etc/ssh/ssh_host_rsa_key", "/private/var/root/.ssh/id_rsa", "/private/etc/master.passwd"];
    check(&world, Read, None, Deny, &keys);
    check(&world, Read, None, Deny, &[".env/..namedfork/data"]);
    check(&world, Write, None, Deny, &["/private/etc/drystone/policy.toml"]);
    check(&world, Read, None, Allow, &["/private/etc/hosts", "README.md/..namedfork/data"]);
}

#[test]
fn nothing_can_be_put_where_it_would_be_moved_into_drystones_folders() {
    check(&World::new(), Write, None, Deny, &["../Library/Application Support/drystone/policy.toml"]);
}
