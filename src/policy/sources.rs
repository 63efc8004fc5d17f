//! What masking needs to know of the policy: whether it is on, and where secrets and hidden files may be.

use super::path_list::Patterns;
use super::{Policy, tables};
use crate::agent;
use crate::model::effect::Intent;
use crate::model::path::{self, Kind, RealPath, WrittenPath};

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

    /// The shells' start-up files and the settings of MCP servers. An agent may read these, and keys are often in them.
    pub fn files_with_keys(&self) -> Vec<RealPath> {
        let host = self.host;
        let of_agents = agent::footprints().flat_map(|footprint| footprint.server_settings);
        let files = tables::FILES_WITH_KEYS.iter().chain(of_agents).map(|file| host.locate(&WrittenPath::clean(*file)));
        files.filter(|file| host.kind(file).is_some()).map(|file| host.real(&file)).collect()
    }
}
