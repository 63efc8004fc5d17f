//! The policy as the kernel needs it: one path, host or program at a time, with no command around it.

use std::cell::Cell;

use super::command;
use super::path_list::{PathList, Patterns};
use super::places::{self, Places, Zone};
use super::tables;
use super::trial::Trial;
use super::{Finding, Policy};
use crate::agent;
use crate::analysis::program;
use crate::host::Visitor;
use crate::host::WalkEnd;
use crate::model::contact::Contact;
use crate::model::effect::{Access, Effect, FileEffect, Intent, Step};
use crate::model::path::Kind;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;
use crate::model::path::{self, Located};
use crate::model::rule::{Rule, RuleId};
use crate::model::text::Text;
use crate::model::tree::Tree;

/// Where people keep their own files, beside home.
const DATA_FOLDERS: &[&str] = if cfg!(target_os = "macos") {
    &["/Users", "/Volumes"]
} else {
    &["/home", "/media", "/mnt", "/srv", "/var/mail", "/var/spool/mail"]
};
/// Each launch searches the hidden folders for links, and enters no more of them after so many entries.
const MOST_SEARCHED_FOR_LINKS: usize = 2000;
/// They go by a file's name, wherever that is.
pub const SETTINGS_RULES: [Rule; 3] = [Rule::AgentSettings, Rule::GitSettings, Rule::GuardFiles];

/// A protected place that is a link, or lies behind one.
pub struct LinkedPlace {
    pub real: RealPath,
    pub usual: WrittenPath,
}

/// Who may open a hidden file.
pub struct Readers<'p> {
    /// The entries of `build.readers`.
    pub named: Vec<&'p str>,
    /// Those of `build.trusted_commands`.
    pub trusted: Vec<&'p str>,
    /// There are `build.commands`, so the usual compilers may.
    pub includes_compilers: bool,
}

/// Finds the outermost places that the lists of paths cover.
struct Covered<'a> {
    places: &'a Places<'a>,
    lists: Vec<&'a PathList>,
    found: Vec<WrittenPath>,
}

impl Visitor for Covered<'_> {
    fn enter(&mut self, folder: &RealPath) -> bool {
        let is_others = folder.name() == ".git" || self.places.in_dependencies(folder);
        let patterns = if is_others { Patterns::Anchored } else { Patterns::All };
        let may_hold = |list: &&PathList| {
            list.may_cover_below(self.places, folder, patterns) && list.hit(self.places, folder, Kind::Folder).is_none()
        };
        self.lists.iter().any(may_hold)
    }

    fn wants(&mut self, real: &RealPath, kind: Kind) -> bool {
        self.lists.iter().any(|list| list.hit(self.places, real, kind).is_some_and(|hit| hit.root == **real))
    }

    fn reached(&mut self, real: &RealPath, _: Kind) -> bool {
        self.found.push(real.written().clone());
        true
    }
}

impl Policy<'_> {
    /// The objections to reading or changing one real path. Project secrets raise none: programs need them.
    pub fn path_objections(&self, intent: Intent, real: &RealPath, kind: Kind) -> Vec<Finding> {
        let access = if intent == Intent::Change { Access::Append } else { Access::Digest };
        let mut trial = Trial::new(self);
        trial.file(&FileEffect { access, path: Located::at(real.to_owned(), Some(kind)), tree: None, search: None });
        let mut findings = trial.finish().findings;
        findings.retain(|finding| match finding.rule {
            RuleId::Drystone(Rule::OutsideRead) => self.is_data(real),
            RuleId::Drystone(rule) if SETTINGS_RULES.contains(&rule) => !self.is_only_a_copy(real),
            _ => true,
        });
        findings
    }

    /// Whether a file with the name of a policy, or of an agent's or git's settings, steers nothing of the user's. It is in a
    /// temp folder or further down in the project, where builds unpack archives and clone their dependencies.
    fn is_only_a_copy(&self, real: &RealPath) -> bool {
        self.places.zone(real) != Zone::Outside && !self.settings_places().iter().any(|place| real.is_within(place))
    }

    /// Whether a path is in neither the project, nor a temp folder, nor a cache.
    pub fn is_outside(&self, real: &RealPath) -> bool {
        self.places.zone(real) == Zone::Outside
    }

    /// Whether a path is in, or above, a place that steers drystone, an agent or git for this project or this user.
    pub fn overlaps_settings(&self, real: &RealPath) -> bool {
        self.settings_places().iter().any(|place| real.overlaps(place))
    }

    fn settings_places(&self) -> Vec<WrittenPath> {
        let named = self.layers.iter().map(|layer| layer.file.clone()).chain(self.places.settings_and_history());
        let named = named.flat_map(|place| [self.host.real(&place).written().clone(), place]);
        named.chain(self.places.own().iter().cloned()).collect()
    }

    /// The roots of the worktrees that a call makes, where nothing is yet.
    pub fn new_worktrees<'s>(&self, steps: &'s [Step]) -> impl Iterator<Item = &'s RealPath> {
        steps.iter().filter_map(|step| {
            let (Effect::File(FileEffect { access: Access::Mention, path, .. }), Some(by)) = (&step.effect, &step.by)
            else {
                return None;
            };
            let adds_worktree =
                by.program == "git" && by.words.iter().map(|word| word.text.as_str()).take(2).eq(["worktree", "add"]);
            (adds_worktree && self.host.kind(&path.real).is_none()).then_some(&path.real)
        })
    }

    /// Whether a folder is the root of a linked worktree other than the project.
    pub fn is_linked_worktree(&self, folder: &RealPath) -> bool {
        *folder != self.host.project && self.places.is_linked(folder)
    }

    /// The same as [`Self::hides`], but not in git's own folder or a dependency's, which the wall does not search.
    pub fn hides_in_wall(&self, real: &RealPath) -> bool {
        self.hides(real) && !real.has_components(".git") && !self.places.in_dependencies(real)
    }

    /// Whether a path is somebody's own file, and no part of the system or a toolchain, without which nothing would run.
    fn is_data(&self, real: &RealPath) -> bool {
        let Some(inside) = real.within(&self.host.home) else {
            return DATA_FOLDERS.iter().any(|folder| path::within(real.as_str(), folder).is_some());
        };
        inside.is_empty()
            || self.places.is_personal(real)
            || !self.places_of_programs().iter().any(|place| real.is_within(place))
    }

    /// What programs need to read in home in order to run: where they are installed, and their settings.
    fn places_of_programs(&self) -> Vec<WrittenPath> {
        let home = &self.host.home;
        let installed = self.host.program_folders().into_iter().filter_map(|folder| {
            let inside = folder.within(home).filter(|inside| !inside.is_empty())?;
            let shared = tables::SHARED_FOLDERS.iter().find(|shared| path::within(inside, shared).is_some());
            let depth = shared.map_or(0, |shared| path::components(shared).count()) + 1;
            Some(path::components(inside).take(depth).fold(home.written().clone(), |above, name| above.join(name)))
        });
        let of_agents = agent::AGENTS.iter().flat_map(|agent| agent.own_places(self.host));
        let listed = self.places.in_every_home(tables::FOR_PROGRAMS.iter().copied()).into_iter();
        let own = self.places.own().iter().cloned().chain(self.places.credential_stores());
        listed.chain(installed).chain(own).chain(of_agents.map(|place| place.written().clone())).collect()
    }

    /// Every place where [`Self::path_objections`] may answer otherwise than for the folder above. `None` if the search for what
    /// the patterns cover passes its limit.
    pub fn landmarks(&self) -> Option<Vec<WrittenPath>> {
        let (host, places) = (self.host, &self.places);
        let lists =
            self.layers.iter().flat_map(|layer| [&layer.hidden, &layer.readonly, &layer.readable, &layer.writable]);
        let mut covered = Covered { places, lists: lists.collect(), found: places.scratch_folders() };
        if host.walk(&Tree::all(), &RealPath::root(), &mut covered) == WalkEnd::TooLarge {
            return None;
        }
        let mut marks = covered.found;
        let policies = self.layers.iter().map(|layer| host.real(&layer.file));
        let real = places.roots().iter().cloned().chain([host.home.clone()]).chain(places.saved_work()).chain(policies);
        marks.extend(real.map(|place| place.written().clone()));
        marks.extend(places.own().iter().cloned());
        marks.extend(
            self.layers.iter().flat_map(|layer| &layer.exceptions).filter_map(|it| it.place(self, &host.project)),
        );
        marks.extend(places.settings_and_history().into_iter().chain(places.credential_stores()));
        if Trial::new(self).is_active(Rule::OutsideRead) {
            marks.extend(self.places_of_programs().into_iter().chain(places.personal_places()));
            marks.extend(DATA_FOLDERS.iter().copied().map(WrittenPath::clean));
        }
        Some(marks)
    }

    pub fn linked_stores(&self) -> Vec<LinkedPlace> {
        let stores = self.places.credential_stores().into_iter().filter(|store| self.host.kind(store).is_some());
        let stores = stores.map(|usual| LinkedPlace { real: self.host.real(&usual), usual });
        stores.filter(|store| *store.real != store.usual && self.host.kind(&store.real).is_some()).collect()
    }

    /// The data outside the project that links in these hidden folders lead to. Programs and their libraries are no data.
    pub fn linked_data<'p>(&self, hidden: impl Iterator<Item = &'p RealPath>) -> Vec<LinkedPlace> {
        let (host, seen) = (self.host, Cell::new(0));
        let enters = |folder: &RealPath| seen.get() < MOST_SEARCHED_FOR_LINKS && !self.places.in_dependencies(folder);
        let is_link = |_: &RealPath, kind| {
            seen.set(seen.get() + 1);
            kind == Kind::Link
        };
        let is_data = |real: &RealPath| {
            let is_of_programs = places::is_installed(real)
                || host.is_executable(real)
                || real.within(&host.home).is_some_and(|inside| inside.starts_with('.'));
            let is_wide = self.places.catastrophe(real).is_some() || self.places.in_temp(real) == Some("");
            let is_plain =
                matches!(host.kind(real), Some(Kind::File | Kind::Folder)) && !real.as_str().starts_with("/dev/");
            is_plain && self.places.zone(real) != Zone::Project && !is_of_programs && !is_wide
        };
        let links = hidden.flat_map(|folder| host.find(folder, enters, is_link).paths);
        let linked = links.map(|link| LinkedPlace { real: host.real(&link), usual: link.written().clone() });
        linked.filter(|it| is_data(&it.real)).collect()
    }

    /// Whether a hidden path is only what a build has left in a folder of the same name, and so may be deleted.
    pub fn is_left_by_build(&self, real: &RealPath, kind: Kind) -> bool {
        let mut hits = self.layers.iter().filter_map(|layer| layer.hidden.hit(&self.places, real, kind)).peekable();
        hits.peek().is_some() && hits.all(|hit| self.places.is_left_by_build(&hit.root, real, kind))
    }

    /// Whether a `writable` entry names this very path, as one must to open a socket.
    pub fn opens_socket(&self, real: &RealPath) -> bool {
        let names = |list: &PathList| list.hit(&self.places, real, Kind::File).is_some_and(|hit| hit.root == **real);
        self.layers.iter().any(|layer| layer.trusted && names(&layer.writable))
    }

    pub fn host_objection(&self, contact: &Contact) -> Option<Finding> {
        let mut trial = Trial::new(self);
        trial.connect(contact);
        trial.finish().findings.into_iter().next()
    }

    /// Whether a host must be listed to be reachable.
    pub fn restricts_network(&self) -> bool {
        self.host_objection(&Contact::to("unlisted.invalid", None)).is_some()
    }

    /// The programs that `commands.deny` names with no subcommand or option.
    pub fn denied_programs(&self) -> impl Iterator<Item = &str> {
        let entries = self.layers.iter().filter(|layer| !layer.observes()).flat_map(|layer| &layer.commands.deny);
        entries.map(|entry| entry.text.trim().trim_end_matches(" *")).filter(|text| !text.contains([' ', '*']))
    }

    /// The programs of `build.commands`.
    pub fn build_programs(&self) -> impl Iterator<Item = &str> {
        let entries = self.layers.iter().filter(|layer| layer.trusted).flat_map(|layer| &layer.build_commands);
        entries.filter_map(|entry| entry.text.split(' ').next())
    }

    /// The entries of `build.readers`.
    pub fn named_readers(&self) -> impl Iterator<Item = &str> {
        let entries = self.layers.iter().filter(|layer| layer.trusted).flat_map(|layer| &layer.build_readers);
        entries.map(|entry| entry.text.as_str())
    }

    /// The entry of `build.trusted_commands` that covers a command, whose program is at `file`.
    pub fn trusted_command(&self, argv: &[Text], file: &RealPath) -> Option<&str> {
        let covers = |pattern: &&str| {
            let first = shell_words::split(pattern).unwrap_or_default().into_iter().next().unwrap_or_default();
            let named = WrittenPath::with_gaps(first.as_str()).expand_home(&self.host.home);
            let mut words = Vec::from_iter(argv.iter().map(Text::to_string));
            if named.name() == first {
                // A file that is only called so, in the folder at hand, is not the command that was meant.
                let folder = WrittenPath::from(argv[0].clone()).parent();
                if !matches!(folder.name(), "bin" | ".bin") && !self.host.program_folders().contains(&folder) {
                    return false;
                }
                words[0] = path::name(&argv[0]).to_owned();
            } else if self.work_trees().iter().any(|tree| self.host.real(&named.absolute(tree)) == *file) {
                words[0] = first;
            } else {
                return false;
            }
            command::covers(self, pattern, &program::parse(self.catalog(), &words))
        };
        let entries = self.layers.iter().filter(|layer| layer.trusted).flat_map(|layer| &layer.trusted_commands);
        entries.map(|entry| entry.text.as_str()).find(covers)
    }

    /// What `[build]` says in the layers that may open the hidden path `real`: the one that hides it, and those above.
    pub fn readers_of(&self, real: &RealPath, kind: Kind) -> Readers<'_> {
        let hider = self.layers.iter().find(|layer| layer.hidden.hit(&self.places, real, kind).is_some());
        let entitled = self.layers.iter().filter(|layer| hider.is_some_and(|hider| layer.may_open(hider)));
        let readers = entitled.clone().flat_map(|layer| &layer.build_readers).map(|entry| entry.text.as_str());
        Readers {
            named: readers.collect(),
            trusted: entitled.clone().flat_map(|layer| &layer.trusted_commands).map(|it| it.text.as_str()).collect(),
            includes_compilers: entitled.into_iter().any(|layer| !layer.build_commands.is_empty()),
        }
    }
}
