//! The active virtualenv or conda environment, in which installing a package needs no question.
//!
//! A program that the agent can replace must never be believed as a reader or as the owner of a credential store. So an
//! environment that has one stays closed, and one that has been open is remembered: a later sandbox, in which it is not
//! active, must not believe what the agent has put there.

use std::collections::BTreeSet;

use super::{owners, tools};
use crate::host::{Host, ProjectId};
use crate::model::path::{self, RealPath};
use crate::model::stored::Stored;
use crate::pattern::glob;
use crate::policy::{self, Policy};
use crate::state::{self, frame};

const VARIABLES: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];
/// One of these is at the top of each.
const SIGNS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
const RECORD: &str = "environments";

/// The places that have been open, each with the identity of its folder. One that is made anew is believed again.
pub struct Opened(BTreeSet<(RealPath, String)>);

/// The root of the environment that holds a path.
pub fn holding(host: &Host, real: &RealPath) -> Option<RealPath> {
    let mut folders = real.ancestors().take_while(|it| !host.home.is_within(it) && !policy::is_system_tree(it));
    folders.find(|folder| SIGNS.iter().any(|sign| host.kind(&folder.child(sign)).is_some()))
}

/// What may be open of each active environment outside the project.
pub fn active(host: &Host, policy: &Policy<'_>) -> Vec<RealPath> {
    let roots = VARIABLES.iter().filter_map(|variable| Some(host.real(&host.folder_var(variable)?)));
    let roots = roots.filter(|root| holding(host, root).as_ref() == Some(root) && policy::is_outside(host, root));
    roots.flat_map(|root| parts_to_open(host, policy, root)).collect()
}

fn parts_to_open(host: &Host, policy: &Policy<'_>, root: RealPath) -> Vec<RealPath> {
    let programs = Vec::from_iter(host.entries(&root.child("bin")).map(|(name, _)| name));
    let has = |pattern: &str| programs.iter().any(|name| glob::matches(pattern, name));
    // Such a program may be written in Python, and then any package can get into it.
    if owners::with_a_store(host).any(has) || policy.named_readers().map(path::name).any(has) {
        return Vec::new();
    }
    let has_compiler = tools::COMPILERS.iter().copied().any(has) && policy.build_programs().next().is_some();
    if !has_compiler {
        return vec![root];
    }
    let lib = root.child("lib");
    let versions = host.entries(&lib).filter(|(name, _)| name.starts_with("python"));
    versions.map(|(name, _)| host.real(&lib.child(&name).child("site-packages"))).collect()
}

impl Opened {
    pub fn load(host: &Host) -> Opened {
        let stored = std::fs::read(host.stored(Stored::Opened).join(RECORD).to_os()).unwrap_or_default();
        Opened(frame::decode(Stored::Opened, &stored).unwrap_or_default().0)
    }

    /// Returns whether the place is on record, without which it must not be opened.
    pub fn add(&mut self, host: &Host, place: &RealPath) -> bool {
        let folder = host.stored(Stored::Opened);
        !self.0.insert((place.clone(), ProjectId::of(place).as_str().to_owned()))
            || state::write_private(&folder.to_os(), RECORD, &frame::encode(Stored::Opened, &self.0)).is_ok()
    }

    pub fn has(&self, real: &RealPath) -> bool {
        self.0.iter().any(|(place, id)| real.is_within(place) && ProjectId::of(place).as_str() == id)
    }
}
