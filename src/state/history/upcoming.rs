//! A call that is about to run, as the history sees it.

use super::calls::Reach;
use super::footprint::Footprint;
use super::inbox::{Note, Sighting};
use super::journal::{Cause, Event};
use super::place::Place;
use super::ticket::Ticket;
use crate::analysis::shell::count_commands;
use crate::host::Host;
use crate::model::call::{Act, Call, CallId};
use crate::model::effect::{Effect, Step};
use crate::model::path::{self, RealPath};
use crate::policy::Policy;
use crate::secrets::redact::Redactor;
use crate::state::{self, log};

const COMMAND_BYTES: usize = 2000;

/// A call that is about to run, and all that is known of it.
pub struct Upcoming<'a> {
    pub call: &'a Call,
    pub id: &'a CallId,
    pub agent: &'a str,
    pub steps: &'a [Step],
    pub footprint: Footprint,
    pub policy: &'a Policy<'a>,
    /// The known secrets that stand in the call.
    pub secrets: &'a [String],
    /// The machine with the call's own variables.
    pub seen: &'a Host,
    /// No event will tell of its end, as under `drystone run`. It lasts until its session's next call.
    pub ends_unseen: bool,
    /// It will be asked whose work the call would lose, or whether that is saved.
    pub is_weighed: bool,
}

impl Upcoming<'_> {
    /// The project's calls that have not ended, if they can matter to this one. To a tool that edits a file, none does.
    pub(super) fn other_calls(&self, host: &Host, place: &Place) -> Vec<Ticket> {
        if !self.ends_unseen && (self.footprint.is_open_ended || !self.is_command()) {
            return Vec::new();
        }
        Ticket::all(host).into_iter().filter(|other| other.place == *place).collect()
    }

    fn is_command(&self) -> bool {
        self.call.acts.iter().any(|act| matches!(act, Act::Shell(_) | Act::Exec(_)))
    }

    pub(super) fn ticket(
        &self,
        host: &Host,
        place: &Place,
        session: &str,
        trees: Vec<RealPath>,
        others: &[Ticket],
    ) -> Ticket {
        Ticket {
            key: self.id.key(self.call),
            session: session.to_owned(),
            time: log::now(),
            place: place.clone(),
            home: host.project.clone(),
            footprint: self.footprint.clone(),
            trees: if self.footprint.is_open_ended { trees } else { Vec::new() },
            entries: 0,
            budget: self.policy.undo_budget(),
            is_outer: self.ends_unseen && others.iter().all(|other| other.session != session),
            is_asked_about: false,
            awaits_shell: self.is_command(),
            end: None,
        }
    }

    /// The note that it has begun.
    pub(super) fn begin(&self, host: &Host, ticket: &Ticket, sightings: Option<Vec<Sighting>>) -> Note {
        let keys = |paths: &[RealPath]| Vec::from_iter(paths.iter().map(|path| ticket.place.key(path)));
        let home = ticket.place.key(&ticket.home);
        let event = Event::new(Cause::Call, &ticket.session, &self.describe(host), home.clone());
        let Footprint { paths, deleted, .. } = &ticket.footprint;
        Note::Begin {
            key: ticket.key.clone(),
            event: Box::new(Event { agent: self.agent.to_owned(), ..event }),
            reach: Reach {
                home,
                trees: keys(&ticket.trees),
                paths: keys(paths),
                deleted: keys(deleted),
                is_outer: ticket.is_outer,
            },
            sightings: sightings.unwrap_or_default(),
        }
    }

    /// The project and those of its worktrees that the call might change.
    pub(super) fn trees_at_risk(&self, host: &Host, place: &Place, session: &str) -> Vec<RealPath> {
        if !host.has_project() {
            return Vec::new();
        }
        let footprint = &self.footprint;
        let all = self.policy.work_trees();
        let may_change = |root: &&RealPath| {
            // One worktree may lie inside another, and what is in the inner one is then not in the outer.
            let holds = |path: &RealPath| {
                all.iter().filter(|it| path.is_within(it)).max_by_key(|it| it.as_str().len()) == Some(root)
            };
            let names = |step: &Step| match &step.effect {
                Effect::File(file) => holds(&file.path.real),
                Effect::Run(command) => command.argv.iter().any(|word| path::name(word) == root.name()),
                _ => false,
            };
            // A session that goes back and forth may have left a script behind that works there.
            let has_been_there = || host.project == place.main && place.has_begun(session, root);
            let works_there = || {
                root.is_within(&host.project)
                    || holds(&host.real(&self.call.cwd))
                    || self.steps.iter().any(names)
                    || has_been_there()
            };
            footprint.paths.iter().any(|path| holds(path) || root.is_within(path))
                || (footprint.is_open_ended && works_there())
        };
        all.iter().filter(may_change).filter(|root| host.kind(root).is_some()).cloned().collect()
    }

    /// The call, with no secret and no file's content.
    fn describe(&self, host: &Host) -> String {
        let Upcoming { call, seen, secrets, .. } = self;
        let mut redactor =
            Redactor::new(host, Some(seen), COMMAND_BYTES).knowing(secrets).keeping_commands(count_commands);
        let acts = call.acts.iter().map(state::recorded_act::without_contents);
        let parts: Vec<String> = acts.filter_map(|act| Some(redactor.act(&act)?.describe())).collect();
        if parts.is_empty() { redactor.text(&call.tool) } else { parts.join("; ") }
    }
}
