//! What came of the latest `prove --live`, for each agent in each project.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::host::{Host, ProjectId};
use crate::model::stored::Stored;

#[derive(Serialize, Deserialize)]
pub struct LiveProof {
    version: u8,
    agent: String,
    /// Milliseconds since 1970.
    pub time: u64,
    /// `None` if the client did not say.
    pub client_version: Option<String>,
    /// A digest of each thing that the outcome depends on, by its name for a person.
    pub conditions: BTreeMap<String, String>,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// The first thing that went wrong.
    pub failure: Option<String>,
    /// A refused command did not run.
    pub refuses: bool,
    /// Decoys were masked in finished, failed and running commands.
    pub masks: bool,
}

impl LiveProof {
    pub fn new(
        agent: &Agent,
        client_version: Option<String>,
        conditions: BTreeMap<String, String>,
        outcome: Outcome,
    ) -> LiveProof {
        let (agent, time) = (agent.name.to_owned(), super::log::now());
        LiveProof { version: Stored::Proofs.version(), agent, time, client_version, conditions, outcome }
    }

    /// A record that is damaged, or of another version, proves nothing.
    pub fn read(host: &Host, agent: &Agent) -> Option<LiveProof> {
        let record = fs::read(super::place(host, Stored::Proofs).join(file_name(host, agent.name))).ok()?;
        serde_json::from_slice(&record).ok().filter(|proof: &LiveProof| proof.version == Stored::Proofs.version())
    }

    /// Replaces the earlier one.
    pub fn store(&self, host: &Host) -> Result<()> {
        super::write_private(
            &super::place(host, Stored::Proofs),
            &file_name(host, &self.agent),
            &serde_json::to_vec(self)?,
        )
    }
}

fn file_name(host: &Host, agent: &str) -> String {
    format!("{}.{agent}.json", ProjectId::of(&host.project).as_str())
}
