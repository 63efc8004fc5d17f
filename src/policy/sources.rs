//! What masking needs to know of the policy: whether it is on, and where secrets and hidden files may be.

use super::path_list::Patterns;
use super::{Policy, tables};
use crate::agent;
use crate::model::effect::Intent;
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::secrets::classify::Classifier;

/// Levels of folders in a credential store that are read, and files in all.
const STORE_DEPTH: usize = 2;
const STORE_FILES: usize = 200;

impl Policy<'_> {
    /// Only the user's or the system's file can switch masking off, and any file can insist on it.
    pub fn masks_output(&self) -> bool {
        let is_off = self.layers.iter().any(|layer| layer.is_the_users() && layer.mask == Some(false));
        !is_off || self.layers.iter().any(|layer| layer.mask == Some(true))
    }

    /// The entries of every `hidden` list.
    pub fn hidden_patterns(&self) -> Vec<String> {
        self.layers.iter().flat_map(|layer| layer.hidden.entries()).map(|entry| entry.text.clone()).collect()
    }

    /// Any layer can name a secret, and a trusted one can say that something is none.
    pub fn classifier(&self) -> Classifier {
        let plain = self.own_layers().filter(|layer| layer.trusted).flat_map(|layer| &layer.plain_names);
        Classifier {
            secret_names: self.layers.iter().flat_map(|layer| &layer.secret_names).map(|it| it.text.clone()).collect(),
            plain_names: plain.map(|entry| entry.text.clone()).collect(),
        }
    }

    /// The entries of every `secrets.files`.
    pub fn secret_file_patterns(&self) -> Vec<String> {
        self.layers.iter().flat_map(|layer| layer.secret_files.entries()).map(|entry| entry.text.clone()).collect()
    }

    pub fn lists_as_secret_file(&self, file: &RealPath) -> bool {
        self.layers.iter().any(|layer| layer.secret_files.hit(&self.places, file, Kind::File).is_some())
    }

    pub fn lists_as_readable(&self, file: &RealPath) -> bool {
        self.own_layers().any(|layer| layer.trusted && layer.readable.hit(&self.places, file, Kind::File).is_some())
    }

    /// Whether the policy lets the agent read a secret file as it is. Of one that has gone, only a list can say so.
    pub fn is_open(&self, file: &RealPath) -> bool {
        (self.host.kind(file).is_some() || self.lists_as_readable(file)) && !self.is_sealed(file)
    }

    /// Whether a file is of an installed package.
    pub fn is_library(&self, file: &RealPath) -> bool {
        self.places.in_dependencies(file) || self.places.is_package_cache(file)
    }

    /// The entries that may keep a secret file from being masked.
    pub fn readable_patterns(&self) -> Vec<&str> {
        self.layers.iter().flat_map(|layer| layer.readable.entries()).map(|entry| entry.text.as_str()).collect()
    }

    /// The work trees whose secrets a call may come upon.
    pub fn own_trees(&self) -> Vec<RealPath> {
        let project = self.host.has_project().then_some(&self.host.project);
        project.into_iter().chain(self.places.main_worktree()).cloned().collect()
    }

    /// The folders, or files, at which the hidden patterns start that are not read from the project.
    pub fn hidden_starts(&self) -> Vec<RealPath> {
        let starts = self.layers.iter().flat_map(|layer| layer.hidden.absolute_starts(&self.places));
        starts.map(|start| self.host.real(&start)).collect()
    }

    /// Whether a folder is hidden, or a pattern spells out the way into it.
    pub fn leads_to_hidden(&self, folder: &RealPath) -> bool {
        let mut lists = self.layers.iter().map(|layer| &layer.hidden);
        lists.any(|list| {
            list.hit(&self.places, folder, Kind::Folder).is_some()
                || list.may_cover_below(&self.places, folder, Patterns::Anchored)
        })
    }

    /// The files in the credential stores that are not public.
    pub fn credential_files(&self) -> Vec<RealPath> {
        let host = self.host;
        // Most stores lie in a folder that is not there, and that is asked only once.
        let may_be_there = |store: &WrittenPath| {
            store
                .within(&host.home)
                .and_then(|inside| path::components(inside).next())
                .is_none_or(|top| host.kind(&host.home.child(top)).is_some())
        };
        let stores = self
            .places
            .credential_stores()
            .into_iter()
            .filter(|store| may_be_there(store) && host.kind(store).is_some());
        let mut pending: std::collections::VecDeque<_> = stores.map(|store| (store, 0)).collect();
        let mut files = Vec::new();
        while let Some((place, depth)) = pending.pop_front().filter(|_| files.len() < STORE_FILES) {
            if self.places.credential_store(&place, Intent::Read).is_none() {
                continue;
            }
            let real = host.real(&place);
            match host.kind(&real) {
                Some(Kind::File) => files.push(real),
                Some(Kind::Folder) if depth < STORE_DEPTH => {
                    pending
                        .extend(host.entries(&real).take(STORE_FILES).map(|(name, _)| (place.join(&name), depth + 1)));
                }
                _ => {}
            }
        }
        files
    }

    /// The files that an agent may read and that keys are often in: start-up files, and the settings of MCP servers,
    /// of build tools and of git. With them go those of `secrets.files` that are outside the project.
    pub fn files_with_keys(&self) -> Vec<RealPath> {
        let host = self.host;
        let of_agents = agent::footprints().flat_map(|footprint| footprint.server_settings);
        let named = tables::FILES_WITH_KEYS.iter().chain(of_agents).map(|file| host.locate(&WrittenPath::clean(*file)));
        let mut files =
            Vec::from_iter(named.chain(host.own_repository().map(|git| git.common_folder().join("config"))));
        let of_dotnet = host.home.join(tables::USER_SECRETS_OF_DOTNET);
        files.extend(
            host.entries(&of_dotnet).take(STORE_FILES).map(|(name, _)| of_dotnet.join(&name).join("secrets.json")),
        );
        for start in self.layers.iter().flat_map(|layer| layer.secret_files.absolute_starts(&self.places)) {
            let inside = host.entries(&start).take(STORE_FILES).map(|(name, _)| start.join(&name));
            files.extend(inside.chain([start.clone()]).filter(|file| self.lists_as_secret_file(&host.real(file))));
        }
        files.into_iter().filter(|file| host.kind(file).is_some()).map(|file| host.real(&file)).collect()
    }
}
