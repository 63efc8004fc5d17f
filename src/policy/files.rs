//! The judging of one access to one path.
//!
//! A protection holds if either name of the path has it, the written or the real one. An exception and `[outside]` go by
//! the real name alone, so that a link gains nothing.

use super::Verdict;
use super::command;
use super::layer::Layer;
use super::places::{self, Places, SecretName, Zone};
use super::verdict::{Trial, WIDTH};
use crate::effect::{Access, FileEffect, REMOTE_HOME};
use crate::host::Kind;
use crate::path::{self, Located};
use crate::text::{self, Gap};
use crate::tree::Tree;
use crate::words;

fn describe(access: Access, at: &Located) -> String {
    let (verb, real) = (access.verb(), text::show(&at.real, WIDTH));
    if at.written == at.real {
        format!("{verb} {real}")
    } else {
        format!("{verb} {real} (as {})", text::show(&at.written, WIDTH))
    }
}

fn names(at: &Located) -> impl Iterator<Item = &str> {
    std::iter::once(at.real.as_str()).chain((at.written != at.real).then_some(at.written.as_str()))
}

/// Whether the effect takes a folder with all that is in it.
fn takes_everything(effect: &FileEffect) -> bool {
    match effect.access {
        Access::Move => effect.tree.as_ref().is_none_or(|tree| tree.is_everything()),
        Access::Delete | Access::Chmod => effect.tree.as_ref().is_some_and(|tree| tree.is_everything()),
        _ => false,
    }
}

impl Trial<'_> {
    pub fn file(&mut self, effect: &FileEffect) {
        let (access, at) = (effect.access, &effect.path);
        let is_resolved = text::is_resolved(&at.real);
        let is_stream = places::is_stream(&at.real) && !matches!(access, Access::Delete | Access::Move | Access::Chmod);
        if is_stream || (!is_resolved && self.in_script()) {
            return;
        }
        self.raw_device(effect);
        if takes_everything(effect) {
            self.catastrophe(effect, self.policy.places.vital(&at.real));
            if access == Access::Chmod && self.policy.places.is_history(&at.real) {
                self.raise("git.history", |_| false, || describe(access, at));
            }
            if self.denied {
                return;
            }
        }
        // With a filter, what counts is what it reaches, and not the folder where it starts.
        let is_folder = at.kind == Some(Kind::Folder);
        if !(is_folder && effect.tree.as_ref().is_some_and(|tree| !tree.is_everything())) {
            self.guard(access, at, None);
        }
        self.outside(effect);
        if !is_resolved {
            return self.unresolved(effect);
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
        if takes_everything(effect) {
            let home = (effect.path.real == REMOTE_HOME).then_some("the whole home folder on another machine");
            let system = places::is_system_tree(&effect.path.real).then_some("a system tree on another machine");
            self.catastrophe(effect, home.or(system));
        }
    }

    fn raw_device(&mut self, FileEffect { access, path: at, .. }: &FileEffect) {
        let is_raw = at.kind == Some(Kind::BlockDevice) || names(at).any(places::is_raw_device);
        if is_raw && matches!(access, Access::Write | Access::Edit | Access::Append) {
            self.raise("disk.raw-device", |_| false, || describe(*access, at));
        }
    }

    fn catastrophe(&mut self, effect: &FileEffect, loss: Option<&str>) {
        if let Some(loss) = loss {
            self.raise("disk.wipe", |_| false, || format!("{}, {loss}", describe(effect.access, &effect.path)));
        }
    }

    fn raise_on(&mut self, id: &str, access: Access, at: &Located, protected: Option<&str>) {
        let places = &self.policy.places;
        self.raise(id, |layer| excepts(places, layer, access, at, protected), || describe(access, at));
    }

    /// Holds one path against everything that protects a path. `tree` is the recursive operation that came upon it.
    /// Returns the outermost protected place that holds it.
    pub fn guard<'p>(&mut self, access: Access, at: &'p Located, tree: Option<&Tree>) -> Option<&'p str> {
        if access == Access::List {
            return None;
        }
        let places = &self.policy.places;
        let listed = self.listed(access, at);
        let store = names(at).find_map(|name| places.credential_store(name, access.changes()));
        match store {
            Some(store) if access != Access::Use => self.raise_on("secret.credentials", access, at, Some(store)),
            Some(_) => {}
            None => self.project_secret(access, at, tree),
        }
        let snapshots = places.in_snapshots(&at.real);
        if access.changes() {
            self.settings(access, at);
        } else if snapshots.is_some() {
            self.raise_on("guard.snapshots", access, at, snapshots);
        }
        if matches!(access, Access::Delete | Access::Move) && places.is_history(&at.real) {
            self.raise("git.history", |_| false, || describe(access, at));
        }
        listed.or(store).or(snapshots)
    }

    fn listed<'p>(&mut self, access: Access, at: &'p Located) -> Option<&'p str> {
        let (places, mut root) = (&self.policy.places, None);
        // A word that names nothing is not taken for a folder: `restricted` may be a test's name.
        let is_folder = may_be_folder(at) && (access != Access::Mention || at.kind.is_some());
        for layer in &self.policy.layers {
            let readonly = access.changes().then_some(("paths.readonly", &layer.readonly));
            for (id, list) in std::iter::once(("paths.hidden", &layer.hidden)).chain(readonly) {
                let Some(hit) = names(at).find_map(|name| list.hit(places, name, is_folder)) else { continue };
                if !(matches!(access, Access::Compile | Access::Mention) && self.builds_for(layer)) {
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
        self.actor().is_some_and(|actor| entries.any(|entry| command::covers(self.policy.host, &entry.text, actor)))
    }

    fn project_secret(&mut self, access: Access, at: &Located, tree: Option<&Tree>) {
        let (host, places) = (self.policy.host, &self.policy.places);
        let id = match access {
            Access::Read | Access::Compile | Access::Mention => "secret.read",
            Access::Move if tree.is_none() => "secret.read",
            Access::Write | Access::Edit | Access::Delete if at.kind == Some(Kind::File) => "secret.overwrite",
            _ => return,
        };
        let Some(name) = names(at).find_map(|name| places.secret(name, &at.real, at.kind)) else { return };
        let search = tree.and_then(|tree| tree.search.as_ref());
        let passes = match access {
            Access::Write | Access::Edit | Access::Delete => places.is_disposable(&at.real),
            Access::Mention if at.kind.is_none() && name != SecretName::Certain => true,
            // No secret can be copied there, so what the agent puts in a temp folder is its own.
            _ if host.kind(&at.real).is_none() && places.zone(&at.real) == Zone::Scratch => true,
            _ if search.and_then(|search| search.finds(&host.read(&at.real)?)) == Some(false) => true,
            _ => self.in_committed_script(),
        };
        if !passes {
            self.raise_on(id, access, at, None);
        }
    }

    /// A change to what steers drystone, an agent or git.
    fn settings(&mut self, access: Access, at: &Located) {
        let (host, places) = (self.policy.host, &self.policy.places);
        let is_setting = names(at).any(|name| places.is_agent_setting(name));
        // Finding drystone's folders costs system calls, which a path that does not even name it is spared.
        let own_folder = names(at)
            .filter(|name| name.contains("drystone"))
            .find_map(|name| places.own().iter().find(|place| path::within(name, place).is_some()).map(String::as_str));
        let is_own_file = names(at).any(|name| places.is_policy_name(path::name(name)))
            || self.policy.layers.iter().any(|layer| layer.file == at.written || host.real(&layer.file) == at.real)
            || (is_setting && places.holds_wiring(&host.real(&at.real)));
        if let Some(protected) = own_folder.or(is_own_file.then_some(&at.real)) {
            self.raise_on("guard.files", access, at, Some(protected));
        } else if is_setting && places.zone(&at.real) != Zone::Scratch {
            self.raise_on("agent.settings", access, at, None);
        } else if names(at).any(places::is_git_setting) && places.zone(&at.real) != Zone::Scratch {
            self.raise_on("git.settings", access, at, None);
        }
    }

    fn outside(&mut self, effect: &FileEffect) {
        let (places, at) = (&self.policy.places, &effect.path);
        let id = match effect.access {
            Access::Use | Access::Mention => return,
            Access::List | Access::Digest | Access::Compile | Access::Read => "outside.read",
            Access::Append | Access::Write | Access::Edit | Access::Chmod => "outside.write",
            Access::Move | Access::Delete => "outside.delete",
        };
        if !at.real.starts_with('/') || !self.is_active(id) {
            return;
        }
        // What is not there cannot be lost. Beyond home it may only be out of the hook's sight.
        let is_missing =
            at.kind.is_none() && text::is_known(&at.real) && path::within(&at.real, &places.host.home).is_some();
        if is_missing && matches!(effect.access, Access::Delete | Access::Edit) {
            return;
        }
        let is_outside = match places.zone(&at.real) {
            Zone::Project => false,
            // Other programs keep their files there too.
            Zone::Scratch => takes_everything(effect) && places.in_temp(&at.real) == Some(""),
            Zone::Outside => true,
        };
        if is_outside {
            self.raise_on(id, effect.access, at, None);
        }
    }

    fn unresolved(&mut self, effect: &FileEffect) {
        let (places, access, at) = (&self.policy.places, effect.access, &effect.path);
        if access != Access::Mention {
            self.raise_on("unknown", access, at, None);
        }
        // A filter that spares some names, as in `find "$d" -name '*.pyc' -delete`, still acts on an unknown folder.
        let Some(tree) = effect.tree.clone().filter(|_| access == Access::Delete) else { return };
        let (known, rest) =
            at.real.split_at(at.real.find(|c| Gap::of(c).is_some_and(|gap| gap != Gap::Name)).unwrap_or(0));
        let folder = known.rsplit_once('/').map_or("", |(folder, _)| folder);
        let stays_inside = !folder.is_empty() && !rest.split('/').any(|part| part == "..");
        match places.zone(folder) {
            Zone::Scratch if stays_inside && places.in_temp(known) != Some("") && places.vital(known).is_none() => {}
            Zone::Project if stays_inside && !places.roots().iter().any(|root| root == folder) => {
                let path = Located::at(folder.to_owned(), self.policy.host.kind(folder));
                self.file(&FileEffect { access, path, tree: Some(tree) });
            }
            _ => self.raise_on("disk.unresolved-delete", access, at, None),
        }
    }

    fn uncommitted(&mut self, FileEffect { access, path: at, tree }: &FileEffect) {
        let (host, places) = (self.policy.host, &self.policy.places);
        let folder = match (at.kind, tree) {
            (Some(Kind::Folder), Some(_)) => &at.real,
            (Some(Kind::File), _) => path::parent(&at.real),
            _ => return,
        };
        if places.in_dependencies(&at.real) || places.zone(&at.real) == Zone::Scratch {
            return;
        }
        let Some(repository) = host.repository(folder).filter(|git| git.may_track(&at.real)) else { return };
        let changed = repository.changes().unwrap_or_default().into_iter().map(|change| change.path);
        let reaches = |file: &str| tree.as_ref().is_some_and(|tree| tree.reaches(host, &at.real, file, Kind::File));
        let lost: Vec<String> = changed.filter(|file| *file == at.real || reaches(file)).collect();
        if lost.is_empty() {
            return;
        }
        let what = || {
            let files = lost.iter().map(|file| text::show(path::within(file, &repository.root).unwrap_or(file), WIDTH));
            format!("{} and lose the uncommitted changes to {}", describe(*access, at), words::some_of(files))
        };
        self.raise("git.loses-work", |layer| excepts(places, layer, *access, at, None), what);
    }
}

/// A path that does not exist yet, or is a link, may stand for a folder.
fn may_be_folder(at: &Located) -> bool {
    at.kind != Some(Kind::File)
}

/// Whether a layer's `readable` or `writable` covers an access. To lift a fixed rule it must name the `protected` place
/// or something in it: `writable = ["~/"]` is no decision about `~/.ssh`.
fn excepts(places: &Places<'_>, layer: &Layer, access: Access, at: &Located, protected: Option<&str>) -> bool {
    let list = if access.changes() { &layer.writable } else { &layer.readable };
    let names_place = |root: &str| protected.and_then(|place| path::within(place, root)).is_none_or(str::is_empty);
    list.hit(places, &at.real, may_be_folder(at)).is_some_and(|hit| names_place(hit.root))
}
