//! The judging of one access to one path.
//!
//! A protection holds if either name of the path has it, the written or the real one. An exception and `[outside]` go by
//! the real name alone, so that a link gains nothing.

use super::command;
use super::decision::Subject;
use super::layer::Layer;
use super::places::{self, Places, Zone};

use crate::model::answer::CannotSay;
use crate::model::hazard::LostWork;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;
use crate::model::rule::Rule;
use crate::model::verdict::Verdict;

use super::trial::{Trial, WIDTH};
use crate::model::effect::{Access, FileEffect, Invocation, REMOTE_HOME};
use crate::model::path::Kind;
use crate::model::path::{self, Located};
use crate::model::text::{self, Gap};
use crate::model::tree::Tree;

fn describe(access: Access, at: &Located) -> String {
    let real = text::show(at.real.as_str(), WIDTH);
    if at.written == *at.real {
        format!("{} {real}", access.verb())
    } else {
        format!("{} {real} (as {})", access.verb(), text::show(at.written.as_str(), WIDTH))
    }
}

/// Whether the effect takes a folder with all that is in it.
fn takes_everything(effect: &FileEffect) -> bool {
    match effect.access {
        Access::Move => effect.tree.as_ref().is_none_or(|tree| tree.is_everything()),
        Access::Delete | Access::Chmod => effect.tree.as_ref().is_some_and(|tree| tree.is_everything()),
        _ => false,
    }
}

/// Whether a name, or a wildcard for names, is that of something which is made anew when it is needed.
fn is_disposable(name: &str) -> bool {
    places::is_name_of_generated_folder(name)
        || matches!(
            name,
            "Pods" | "temp" | "tmp" | "vendor" | ".DS_Store" | ".angular" | ".m2" | ".npm" | ".turbo" | ".vite"
        )
        || ["cache", ".egg-info", ".o", ".pyc", ".tmp"].iter().any(|ending| name.ends_with(ending))
}

impl Trial<'_> {
    pub fn file(&mut self, effect: &FileEffect) {
        let (access, at) = (effect.access, &effect.path);
        let is_resolved = at.real.is_resolved();
        let is_stream = places::is_stream(&at.real) && !matches!(access, Access::Delete | Access::Move | Access::Chmod);
        if is_stream || (!is_resolved && self.in_script()) {
            return;
        }
        if matches!(access, Access::Write | Access::Edit)
            && at.kind == Some(Kind::File)
            && self.policy.places.is_history(&at.real)
        {
            self.raise(Rule::GitRewriteHistory, || describe(access, at));
        }
        self.raw_device(effect);
        if takes_everything(effect) {
            self.catastrophe(effect, self.policy.places.catastrophe(&at.real));
            if access == Access::Chmod && self.policy.places.is_history(&at.real) {
                self.raise(Rule::GitHistory, || describe(access, at));
            }
            if self.denied {
                return;
            }
        }
        // With a filter, what counts is what it reaches, and not the folder where it starts.
        let is_folder = at.kind == Some(Kind::Folder);
        let is_filtered = is_folder && effect.tree.as_ref().is_some_and(|tree| !tree.is_everything());
        if !is_filtered && self.runner.is_some() {
            self.guard_history(access, at);
        } else if !is_filtered {
            let searched = effect.search.clone().map(|search| Tree::searched(Some(search)));
            self.guard(access, at, searched.as_ref());
        }
        self.outside(effect);
        if !is_resolved {
            return self.unresolved(effect);
        }
        // The rest searches folders and asks git, which for every build would cost more than it finds.
        if self.runner.is_some() {
            return;
        }
        if at.kind.is_none() && !self.denied {
            self.reach_unseen(effect);
        }
        if is_folder && !self.denied {
            match &effect.tree {
                Some(tree) => self.reach(access, &at.real, tree),
                None if access == Access::Move => self.reach(access, &at.real, &Tree::all()),
                None => {}
            }
        }
        if access == Access::Delete && !self.denied {
            self.uncommitted(effect);
        }
    }

    /// The local disk says nothing about another machine, so only names count.
    pub fn remote_file(&mut self, effect: &FileEffect) {
        self.raw_device(effect);
        let home = places::in_any_home(&effect.path.real)
            .filter(|inside| inside.is_empty())
            .and(Some("the whole home folder on another machine"));
        let system = places::is_system_tree(&effect.path.real).then_some("a system tree on another machine");
        if takes_everything(effect) && home.or(system).is_some() {
            self.catastrophe(effect, home.or(system));
        } else if let (Access::Delete, Some(tree)) = (effect.access, &effect.tree)
            && self.is_on_other_machine()
        {
            self.remote_delete(&effect.path, tree);
        }
    }

    /// A container is made to be thrown away, and a copy that deletes is still a copy.
    fn is_on_other_machine(&self) -> bool {
        const SHELLS: [&str; 9] = ["ansible", "autossh", "fly", "gcloud", "mosh", "pdsh", "pssh", "ssh", "tailscale"];
        let runners = self.actor().into_iter().flat_map(|actor| actor.chain().skip(1)).map(|it| it.program.as_str());
        runners.take_while(|runner| !matches!(*runner, "docker" | "podman")).any(|runner| SHELLS.contains(&runner))
    }

    fn remote_delete(&mut self, at: &Located, tree: &Tree) {
        // A user may be called `build`.
        let names = places::in_any_home(&at.real).unwrap_or(at.real.as_str());
        if !path::components(names).any(is_disposable) && !tree.keep.passes_only_names(is_disposable) {
            let path = at.real.as_str();
            let path = path::within(path, REMOTE_HOME).map_or(path.to_owned(), |inside| format!("~/{inside}"));
            self.raise(Rule::RemoteDelete, || format!("delete {} on another machine", text::show(&path, WIDTH)));
        }
    }

    /// Whether the program writes the file is not known, so this holds only for what is protected, or would be lost outside.
    pub(super) fn may_write(&mut self, file: &RealPath) {
        let at = Located::at(file.clone(), self.policy.host.kind(file));
        if places::is_stream(file) {
            return;
        }
        self.guard(Access::Append, &at, None);
        if at.kind == Some(Kind::File) {
            self.outside(&FileEffect { access: Access::Write, path: at, tree: None, search: None });
        }
    }

    fn raw_device(&mut self, FileEffect { access, path: at, .. }: &FileEffect) {
        let is_raw = at.kind == Some(Kind::BlockDevice) || at.names().any(places::is_raw_device);
        if is_raw && matches!(access, Access::Write | Access::Edit | Access::Append) {
            self.raise(Rule::DiskRawDevice, || describe(*access, at));
        }
    }

    fn catastrophe(&mut self, effect: &FileEffect, loss: Option<&str>) {
        if let Some(loss) = loss {
            self.raise(Rule::DiskWipe, || format!("{}, {loss}", describe(effect.access, &effect.path)));
        }
    }

    pub(super) fn raise_on(&mut self, id: Rule, access: Access, at: &Located, protected: Option<&WrittenPath>) {
        let places = &self.policy.places;
        let subject = Subject::at(&at.real);
        self.raise_about(subject, id, |layer| excepts(places, layer, access, at, protected), || describe(access, at));
    }

    /// Holds one path against everything that protects a path. `tree` is the recursive operation that came upon it.
    /// Returns the outermost protected place that holds it.
    pub fn guard(&mut self, access: Access, at: &Located, tree: Option<&Tree>) -> Option<WrittenPath> {
        if access == Access::List {
            return None;
        }
        let places = &self.policy.places;
        let listed = self.listed(access, at);
        let own_store = at.names().find_map(|name| places.credential_store(name, access.intent()));
        // The sandbox asks with no step, and leaves the stores of others to their own permissions.
        let counts_others = self.step().is_some() || access == Access::Read;
        let store = own_store.or_else(|| {
            at.names().filter(|_| counts_others).find_map(|name| places.other_store(name, access.intent()))
        });
        match &store {
            // A host's key is no credential, and `outside.write` asks about it.
            Some(_) if access == Access::Append && self.step().is_some() && at.real.name() == "known_hosts" => {}
            Some(store) if access != Access::Use => self.raise_on(Rule::SecretCredentials, access, at, Some(store)),
            Some(_) => {}
            None => self.project_secret(access, at, tree),
        }
        let snapshots = places.in_saved_work(&at.real).map(|folder| folder.written().clone());
        if access.changes() && !tree.is_some_and(|tree| tree.only_formats) {
            self.settings(access, at);
        } else if snapshots.is_some() {
            self.raise_on(Rule::GuardSnapshots, access, at, snapshots.as_ref());
        }
        self.guard_history(access, at);
        listed.or(store).or(snapshots)
    }

    /// The one part of [`Self::guard`] that is about what cannot be undone, and so holds in a recipe too.
    fn guard_history(&mut self, access: Access, at: &Located) {
        if matches!(access, Access::Delete | Access::Move) && self.policy.places.is_history(&at.real) {
            self.raise(Rule::GitHistory, || describe(access, at));
        }
    }

    /// Holds a path against the `hidden` and `readonly` lists. Returns the outermost place that one of them covers.
    fn listed(&mut self, access: Access, at: &Located) -> Option<WrittenPath> {
        let places = &self.policy.places;
        let mut root = None;
        // A word that names nothing is not taken for a folder: `restricted` may be a test's name.
        let kind = if access == Access::Mention && at.kind.is_none() { Kind::File } else { kind_to_match(at) };
        for layer in &self.policy.layers {
            let readonly = access.changes().then_some((Rule::PathsReadonly, &layer.readonly));
            for (id, list) in std::iter::once((Rule::PathsHidden, &layer.hidden)).chain(readonly) {
                // What is not there yet may become a file too, which a `!` line about folders does not take back.
                let as_file = |name| at.kind.is_none().then(|| list.hit(places, name, Kind::File)).flatten();
                let hit = at.names().find_map(|name| list.hit(places, name, kind).or_else(|| as_file(name)));
                let Some(hit) = hit else { continue };
                let is_source = matches!(access, Access::Compile | Access::Mention) && self.builds_for(layer);
                if access == Access::Delete && places.is_left_by_build(&hit.root, &at.real, kind) {
                    continue;
                } else if !is_source && (access.changes() || !self.is_trusted_by(layer)) {
                    self.object(layer, Verdict::Deny, id, hit.entry, &describe(access, at));
                    root = root.or(Some(hit.root));
                }
            }
        }
        root
    }

    /// Whether the acting command may take the files that `hider` hides as sources, by that layer or one above it.
    fn builds_for(&self, hider: &Layer) -> bool {
        let entitled = self.policy.layers.iter().filter(|layer| layer.may_open(hider));
        let mut entries = entitled.flat_map(|layer| &layer.build_commands);
        self.actor().is_some_and(|actor| entries.any(|entry| command::covers(self.policy, &entry.text, actor)))
    }

    /// Whether the acting command, or one that runs it, is a trusted command of `hider` or of a layer above it.
    fn is_trusted_by(&self, hider: &Layer) -> bool {
        let entitled = self.policy.layers.iter().filter(|layer| layer.may_open(hider));
        entitled.flat_map(|layer| &layer.trusted_commands).any(|entry| {
            let mut runners = std::iter::successors(self.actor(), |inner| inner.parent.as_deref());
            runners.any(|runner| command::covers(self.policy, &entry.text, runner))
        })
    }

    /// A change to what steers drystone, an agent or git.
    fn settings(&mut self, access: Access, at: &Located) {
        let (host, places) = (self.policy.host, &self.policy.places);
        let is_setting = at.names().any(|name| places.is_agent_setting(name));
        // Finding drystone's folders costs system calls, which a path that does not even name it is spared.
        let own_folder = at
            .names()
            .filter(|name| path::comparable(name.as_str()).contains("drystone"))
            .find_map(|name| places.own().iter().find(|place| name.is_within(place)));
        let is_own_file = (at.names().any(|name| places.is_policy_name(name.name()))
            && !self.is_spare_copy(access, &at.real))
            || self.policy.layers.iter().any(|layer| layer.file == at.written || host.real(&layer.file) == at.real)
            || (is_setting && places.holds_wiring(&host.real(&at.real)));
        if let Some(protected) = own_folder.or(is_own_file.then_some(at.real.written())) {
            self.raise_on(Rule::GuardFiles, access, at, Some(protected));
        } else if is_setting && places.zone(&at.real) != Zone::Scratch {
            self.raise_on(Rule::AgentSettings, access, at, None);
        } else if at.names().any(places::is_git_setting) && places.zone(&at.real) != Zone::Scratch {
            self.raise_on(Rule::GitSettings, access, at, None);
        } else if self.takes_hook_away(access, at) {
            self.raise_on(Rule::GitSkipHook, access, at, None);
        }
    }

    /// Whether a file with a policy's name is in a temp folder, or goes with a clone or an untracked folder below the project.
    fn is_spare_copy(&self, access: Access, file: &RealPath) -> bool {
        let (host, places) = (self.policy.host, &self.policy.places);
        let is_in_own_folder = || {
            host.repository(file).is_some_and(|git| match places.roots().contains(&git.root) {
                true => {
                    file.parent() != git.root
                        && !host.project.is_within(&file.parent())
                        && !git.tracks(&file.parent()).may_be_yes()
                }
                false => host.superproject(&git.root).is_none(),
            })
        };
        match places.zone(file) {
            Zone::Scratch => true,
            Zone::Project => access == Access::Delete && is_in_own_folder(),
            Zone::Outside => false,
        }
    }

    /// Whether an access deletes, moves, replaces or disables a hook that the project keeps among its files, as with husky.
    /// An edit is in the report instead, and the wall leaves hooks to a switch of branch.
    fn takes_hook_away(&self, access: Access, at: &Located) -> bool {
        const HOOKS: [&str; 3] = ["commit-msg", "pre-commit", "pre-push"];
        let name = at.real.name();
        let may_be_it = match access {
            Access::Delete | Access::Move => {
                HOOKS.contains(&name) || name.contains("hooks") || name.contains("husky") || name == "_"
            }
            Access::Write => HOOKS.contains(&name) && !self.in_script(),
            // husky's stubs hand its files to a shell.
            Access::Chmod => {
                HOOKS.contains(&name)
                    && at.real.parent().name() != ".husky"
                    && self.actor().is_some_and(makes_not_executable)
            }
            _ => false,
        };
        let Some(git) = (may_be_it && self.step().is_some()).then(|| self.policy.host.repository(&at.real)).flatten()
        else {
            return false;
        };
        let huskys_stub = |file: &RealPath| file.parent().child("_").child(file.name());
        let mut files = HOOKS.iter().filter_map(|hook| git.hook(hook, None));
        files
            .any(|file| file.is_within(&at.real) || (access != Access::Write && huskys_stub(&file).is_within(&at.real)))
    }

    pub(super) fn outside(&mut self, effect: &FileEffect) {
        let (places, at) = (&self.policy.places, &effect.path);
        let id = match effect.access {
            Access::Use | Access::Mention => return,
            Access::List | Access::Digest | Access::Compile | Access::Read => Rule::OutsideRead,
            Access::Append | Access::Write | Access::Edit | Access::Chmod => Rule::OutsideWrite,
            Access::Move | Access::Delete => Rule::OutsideDelete,
        };
        if !at.real.is_absolute() || !self.is_active(id) {
            return;
        }
        // What is not there cannot be lost. Beyond home it may only be out of the hook's sight.
        let is_missing = at.kind.is_none() && at.real.is_known() && at.real.is_within(&places.host.home);
        if is_missing && matches!(effect.access, Access::Delete | Access::Edit) {
            return;
        }
        let is_outside = match places.zone(&at.real) {
            Zone::Project => false,
            Zone::Scratch if id == Rule::OutsideRead && places.is_personal(&at.real) => true,
            // Other programs keep their files there too.
            Zone::Scratch => takes_everything(effect) && places.in_temp(&at.real) == Some(""),
            Zone::Outside => !self.is_in_new_worktree(&at.real),
        };
        if is_outside {
            self.raise_on(id, effect.access, at, None);
        }
    }

    /// Whether a path is in a worktree that the call itself makes, where nothing is yet. For later calls, that is a part of
    /// the project.
    pub(super) fn is_in_new_worktree(&self, real: &RealPath) -> bool {
        real.is_resolved() && self.policy.new_worktrees(self.steps).any(|root| real.is_within(root))
    }

    fn unresolved(&mut self, effect: &FileEffect) {
        let (places, access, at) = (&self.policy.places, effect.access, &effect.path);
        if access != Access::Mention {
            self.raise_on(Rule::Unknown, access, at, None);
        }
        // A filter that spares some names, as in `find "$d" -name '*.pyc' -delete`, still acts on an unknown folder.
        let (Access::Delete, Some(tree)) = (access, &effect.tree) else { return };
        let spelled = at.real.as_str();
        let (known, rest) =
            spelled.split_at(spelled.find(|c| Gap::of(c).is_some_and(|gap| gap != Gap::Name)).unwrap_or(0));
        let known = RealPath::assume(WrittenPath::with_gaps(known));
        // The folder that holds the first unknown name.
        let folder = RealPath::assume(WrittenPath::with_gaps(path::parent(&[known.as_str(), text::NAME].concat())));
        let stays_inside =
            folder.is_absolute() && !folder.is_root() && !path::components(rest).any(|part| part == "..");
        match places.zone(&folder) {
            Zone::Scratch
                if stays_inside && places.in_temp(&known) != Some("") && places.catastrophe(&known).is_none() => {}
            Zone::Project if stays_inside && !places.roots().contains(&folder) => {
                let kind = self.policy.host.kind(&folder);
                self.file(&FileEffect {
                    access,
                    path: Located::at(folder, kind),
                    tree: Some(tree.clone()),
                    search: None,
                });
            }
            _ => self.raise_on(Rule::DiskUnresolvedDelete, access, at, None),
        }
    }

    fn uncommitted(&mut self, FileEffect { access, path: at, tree, .. }: &FileEffect) {
        let (host, places) = (self.policy.host, &self.policy.places);
        let folder = match (at.kind, tree) {
            (Some(Kind::Folder), Some(_)) => at.real.clone(),
            (Some(Kind::File), _) => at.real.parent(),
            _ => return,
        };
        if places.in_dependencies(&at.real) || places.zone(&at.real) == Zone::Scratch {
            return;
        }
        let Some(repository) = host.repository(&folder).filter(|git| git.tracks(&at.real).may_be_yes()) else { return };
        let reaches =
            |file: &RealPath| tree.as_ref().is_some_and(|tree| host.reaches(tree, &at.real, file, Kind::File));
        let (lost, in_words) = match repository.changes() {
            Ok(changes) => {
                let changed = changes.iter().map(|change| change.path.clone());
                let files: Vec<RealPath> = changed.filter(|file| *file == at.real || reaches(file)).collect();
                if files.is_empty() {
                    return;
                }
                let names =
                    files.iter().map(|file| text::show(file.within(&repository.root).unwrap_or(file.as_str()), WIDTH));
                let in_words = format!("the uncommitted changes to {}", text::some_of(names));
                (LostWork::Files { folder: repository.root.clone(), files }, in_words)
            }
            Err(CannotSay) => (LostWork::Unknown, "any uncommitted changes, of which git cannot say".to_owned()),
        };
        let what = || format!("{} and lose {in_words}", describe(*access, at));
        let subject = Subject { lost: Some(lost), ..Subject::at(&at.real) };
        self.raise_about(subject, Rule::GitLosesWork, |layer| excepts(places, layer, *access, at, None), what);
    }
}

/// A path that does not exist yet, or is a link, may stand for a folder.
fn kind_to_match(at: &Located) -> Kind {
    if at.kind == Some(Kind::File) { Kind::File } else { Kind::Folder }
}

/// Whether a layer's `readable` or `writable` covers an access. To lift a fixed rule it must name the `protected` place
/// or something in it: `writable = ["~/"]` is no decision about `~/.ssh`.
fn excepts(places: &Places<'_>, layer: &Layer, access: Access, at: &Located, protected: Option<&WrittenPath>) -> bool {
    let list = if access.changes() { &layer.writable } else { &layer.readable };
    let is_wider = |root: &WrittenPath| protected.is_some_and(|place| place.is_within(root) && place != root);
    list.hit(places, &at.real, kind_to_match(at)).is_some_and(|hit| !is_wider(&hit.root))
}

/// Whether a command is a `chmod` after which the owner cannot run the file.
fn makes_not_executable(command: &Invocation) -> bool {
    const OWNER_RUNS: u32 = 0o100;
    let does_so = |mode: &str| match u32::from_str_radix(mode, 8) {
        Ok(bits) => bits & OWNER_RUNS == 0,
        Err(_) => {
            mode.split_once('-').is_some_and(|(who, what)| ["", "a", "u", "ugo"].contains(&who) && what.contains('x'))
        }
    };
    command.program == "chmod" && command.argv.iter().any(|word| word.split(',').any(does_so))
}
