//! A yes is remembered for the session.
//!
//! The hook never sees the answer to a client's prompt. So a question leaves a record, and if the event for a call that
//! has run comes after it, the answer was yes.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::host::Host;
use crate::model::path::{Kind, RealPath};
use crate::model::rule::{Rule, RuleId};
use crate::model::stored::Stored;
use crate::model::text::{self, Text};
use crate::model::verdict::Verdict;
use crate::policy::{self, Finding};

const ASKED: &str = "asked-";
const GRANTED: &str = "yes-";

#[derive(Serialize, Deserialize)]
struct Asked {
    version: u8,
    consents: Vec<Consent>,
    /// The hosts and services to which content may go.
    #[serde(default)]
    receivers: Vec<Text>,
}

/// One rule does not ask again about a path, or about anything below it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Consent {
    pub rule: String,
    pub place: RealPath,
}

impl Consent {
    /// What a yes to this finding stands for. A yes to what cannot be undone stands for nothing more.
    fn to(finding: &Finding, host: &Host) -> Option<Consent> {
        let path = finding.subject.path.as_ref().filter(|path| path.is_known())?;
        let place = match finding.rule {
            RuleId::Drystone(Rule::OutsideWrite) => place_around(path, host),
            RuleId::Drystone(Rule::AgentSettings | Rule::GitSettings) if host.kind(path) != Some(Kind::Folder) => {
                path.clone()
            }
            _ => return None,
        };
        (!host.home.is_within(&place)).then(|| Consent { rule: finding.rule.to_string(), place })
    }

    fn covers(&self, finding: &Finding) -> bool {
        finding.rule.as_str() == self.rule
            && finding.subject.path.as_ref().is_some_and(|path| path.is_resolved() && path.is_within(&self.place))
    }
}

/// All that a yes to a finding opens, if that is remembered.
pub fn place_of(finding: &Finding, host: &Host) -> Option<RealPath> {
    Consent::to(finding, host).map(|consent| consent.place)
}

/// The repository that holds a path, or else its folder, but never all of home or of a system tree.
fn place_around(path: &RealPath, host: &Host) -> RealPath {
    let folder = if host.kind(path) == Some(Kind::Folder) { path.clone() } else { path.parent() };
    let candidates = host.repository(path).map(|git| git.root).into_iter().chain([folder]);
    let is_too_wide = |place: &RealPath| host.home.is_within(place) || policy::is_system_tree(place);
    candidates.into_iter().find(|place| !is_too_wide(place)).unwrap_or_else(|| path.clone())
}

fn folder(host: &Host, session: &str) -> PathBuf {
    super::place(host, Stored::Consents).join(&text::digest(session)[..16])
}

/// Notes what the user is being asked about the call with this key. If this fails, they are only asked again.
pub fn ask(host: &Host, session: &str, key: &str, findings: &[Finding]) {
    if super::leaves_no_trace(host) {
        return;
    }
    let mut consents: Vec<Consent> = findings.iter().filter_map(|finding| Consent::to(finding, host)).collect();
    consents.dedup();
    let receivers = findings.iter().filter_map(|finding| finding.subject.receiver.clone());
    let receivers = receivers.filter(|name| text::is_known(name)).collect();
    if let Ok(record) = serde_json::to_vec(&Asked { version: Stored::Consents.version(), consents, receivers }) {
        let _ = super::write_private(&folder(host, session), &format!("{ASKED}{key}"), &record);
    }
    super::remove_expired(host, Stored::Consents);
}

/// Notes that the call with this key has run. For most calls there is no question to go with it.
pub fn confirm(host: &Host, session: &str, key: &str) {
    let folder = folder(host, session);
    let _ = fs::rename(folder.join(format!("{ASKED}{key}")), folder.join(format!("{GRANTED}{key}")));
}

/// Whether the user was asked about the call with this key, and it then ran.
pub fn was_given(host: &Host, session: &str, key: &str) -> bool {
    folder(host, session).join(format!("{GRANTED}{key}")).exists()
}

/// All that the user has said yes to in a session.
#[derive(Default)]
pub struct Given {
    pub places: Vec<Consent>,
    receivers: Vec<Text>,
}

impl Given {
    pub fn covers(&self, finding: &Finding) -> bool {
        let has_receiver = finding.subject.receiver.as_ref().is_some_and(|name| self.receivers.contains(name));
        finding.verdict == Verdict::Ask && (has_receiver || self.places.iter().any(|consent| consent.covers(finding)))
    }
}

pub fn given(host: &Host, session: &str) -> Given {
    let files = fs::read_dir(folder(host, session)).into_iter().flatten().flatten();
    let granted = files.filter(|file| file.file_name().to_str().is_some_and(|name| name.starts_with(GRANTED)));
    let records = granted.filter_map(|file| serde_json::from_slice::<Asked>(&fs::read(file.path()).ok()?).ok());
    let mut given = Given::default();
    for record in records.filter(|record| record.version == Stored::Consents.version()) {
        given.places.extend(record.consents);
        given.receivers.extend(record.receivers);
    }
    given
}
