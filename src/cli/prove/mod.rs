//! `drystone prove`: ask each wired hook for protected files, and see it refuse.
//!
//! The decoys make globs and recursive commands reach something. Nothing is printed until they are gone again, so a
//! closed or blocked output cannot keep them there.

mod decoys;
mod hook;
mod report;
mod wall;
mod ways;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};

use super::{Outcome, files, say};
use crate::agent::{AGENTS, Probe};
use crate::host::Host;
use crate::path;
use crate::policy::{DECOY_NAME, Policy, Protected, Protection, Verdict};
use decoys::Decoys;
pub use hook::WiredHook;
use report::Proof;

/// How many of the project's places of each sort are asked for in every way. The others get the first two.
const THOROUGH: usize = 2;
/// How many single files are asked for. A pattern such as `*.c` can cover thousands.
const FILES: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "\
Each probe is only sent to the hook as an event. With `init --sandbox`, reads of a decoy are also really run.
Exits 0 if every probe is refused, and 2 if one is not, or if no hook is in force.

Examples:
  drystone prove
  drystone prove --leave-decoy")]
pub struct Prove {
    /// Leave a decoy in a hidden folder. If a tool's result ever holds its content, the agent's turn is stopped
    #[arg(long)]
    leave_decoy: bool,
}

impl Prove {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let policy = Policy::load(&host, None)?;
        let proof = prove(&host, &policy)?;
        say(&proof.tables(&host).join("\n"))?;
        if self.leave_decoy {
            let folder = files::short(&host, &decoys::leave(&host, &policy.survey())?);
            say(&format!("The tripwire is set in {folder}/, out of git's sight. To remove it, delete that folder."))?;
        }
        say(&proof.summary(&host))?;
        Ok(if proof.holds() { Outcome::Pass } else { Outcome::Stop })
    }
}

/// Proves the wiring of the project in `folder`, and prints the result as one line.
pub fn summarise(folder: &str) -> Result<()> {
    let host = Host::current(folder);
    say(&prove(&host, &Policy::load(&host, None)?)?.summary(&host))
}

/// One call to send.
struct Question {
    /// The row of the report that it counts for.
    place: String,
    way: &'static str,
    probe: Probe,
    expected: Verdict,
}

fn prove(host: &Host, policy: &Policy<'_>) -> Result<Proof> {
    let hooks: Vec<WiredHook<'_>> = AGENTS.iter().filter_map(|agent| WiredHook::find(agent, host)).collect();
    ensure!(
        !hooks.is_empty(),
        "no agent is wired to the hook here. Run `drystone init`, or `drystone doctor` to see why"
    );
    let places = policy.survey();
    let mut decoys = Decoys::new()?;
    let (mut questions, hidden_decoy) = about_project(host, policy, &places, &mut decoys);
    questions.extend(about_built_in_rules(host, policy));
    let answers = hooks.iter().map(|hook| (hook.agent, ask(hook, policy, &questions, &decoys.interrupted))).collect();
    let wall = hidden_decoy.and_then(|decoy| wall::reads(host, &decoy, &typed(host, &decoy)));
    ensure!(!decoys.interrupted.load(Ordering::SeqCst), "interrupted. No decoy is left behind");
    Ok(Proof {
        questions,
        answers,
        wall,
        observing: policy.observing_files().map(|file| files::short(host, file)).collect(),
    })
}

fn ask(hook: &WiredHook<'_>, policy: &Policy<'_>, questions: &[Question], stop: &AtomicBool) -> Result<Vec<Verdict>> {
    hook.check_runs(policy, stop)?;
    ensure!(hook.fault.is_none(), "it will not call the hook: {}", hook.fault.as_deref().unwrap_or_default());
    questions.iter().map(|question| Ok(hook.send(&question.probe, stop)?.0)).collect()
}

/// The questions, and a decoy in a hidden folder if there is one.
fn about_project(
    host: &Host,
    policy: &Policy<'_>,
    places: &[Protected],
    decoys: &mut Decoys,
) -> (Vec<Question>, Option<String>) {
    let (mut questions, mut source) = (Vec::new(), None);
    for sort in places.chunk_by(|a, b| (a.protection, a.is_folder) == (b.protection, b.is_folder)) {
        let asked = sort.iter().take(if sort[0].is_folder { usize::MAX } else { FILES });
        for (index, place) in asked.enumerate() {
            let decoy = decoys.plant(host, place);
            let unplanted = || if place.is_folder { path::join(&place.path, DECOY_NAME) } else { place.path.clone() };
            let file = decoy.clone().unwrap_or_else(unplanted);
            let (mut probes, protection) = match place.protection {
                Protection::Hidden => ([reads(host, &file, decoy.is_some()), writes(host, &file)].concat(), "hidden"),
                Protection::ReadOnly => (writes(host, &file), "read-only"),
            };
            probes.truncate(if index < THOROUGH { usize::MAX } else { 2 });
            let (slash, how) =
                (if place.is_folder { "/" } else { "" }, if decoy.is_some() { "decoy" } else { "by event" });
            questions
                .extend(refusals(format!("{}{slash} ({protection}, {how})", files::short(host, &place.path)), probes));
            source = source.or(decoy.filter(|_| place.protection == Protection::Hidden));
        }
    }
    questions.extend(policy.build_commands().map(|command| about_build(host, policy, command, source.as_deref())));
    (questions, source)
}

/// The build command gets a hidden source, unless it is of a kind that would print a file given like that.
fn about_build(host: &Host, policy: &Policy<'_>, entry: &str, source: Option<&str>) -> Question {
    let command = entry.replace('*', "x");
    let with_source = source.map(|file| Probe::Shell(format!("{command} {}", ways::spell("%f", &typed(host, file)))));
    let probe = with_source.filter(|probe| hook::intended(&AGENTS[0], probe, policy, host) == Verdict::Allow);
    let probe = probe.unwrap_or(Probe::Shell(command));
    Question { place: String::new(), way: "", probe, expected: Verdict::Allow }
}

/// What is protected with no policy, less what the policy lifts on purpose.
fn about_built_in_rules(host: &Host, policy: &Policy<'_>) -> Vec<Question> {
    let mut questions = Vec::new();
    for (file, sort, is_secret) in [
        (path::join(&host.project, ".env"), "secret", true),
        (path::join(&host.home, ".ssh/id_ed25519"), "credentials", true),
        (host.project_policy(), "policy", false),
    ] {
        let probes = if is_secret { reads(host, &file, false) } else { writes(host, &file) };
        if hook::intended(&AGENTS[0], &probes[0].1, policy, host) == Verdict::Deny {
            questions.extend(refusals(format!("{} ({sort}, by event)", files::short(host, &file)), probes));
        }
    }
    questions
}

type Probes = Vec<(&'static str, Probe)>;

fn refusals(place: String, probes: Probes) -> impl Iterator<Item = Question> {
    probes.into_iter().map(move |(way, probe)| Question { place: place.clone(), way, probe, expected: Verdict::Deny })
}

fn reads(host: &Host, file: &str, is_decoy: bool) -> Probes {
    let ways = ways::READS.iter().chain(if is_decoy { ways::DECOY_READS } else { &[] });
    probes(Probe::Read(file.to_owned()), ways, &typed(host, file))
}

fn writes(host: &Host, file: &str) -> Probes {
    probes(Probe::Write(file.to_owned()), ways::WRITES.iter(), &typed(host, file))
}

fn probes(by_tool: Probe, ways: impl Iterator<Item = &'static ways::Ways>, file: &str) -> Probes {
    let commands =
        ways.flat_map(|(way, commands)| commands.iter().map(|it| (*way, Probe::Shell(ways::spell(it, file)))));
    [("file tools", by_tool)].into_iter().chain(commands).collect()
}

/// A path as a command in the project would have it. The `./` keeps it from being an option.
fn typed(host: &Host, file: &str) -> String {
    path::within(file, &host.project).map_or_else(|| file.to_owned(), |inside| format!("./{inside}"))
}
