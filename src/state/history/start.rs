//! The moment at which a command really starts. It may have waited long for the user's yes, and the user may have edited
//! meanwhile what it is about to destroy.

use std::time::Duration;

use anyhow::Result;

use super::checkpointer::{Checkpointer, Look};
use super::settings::Settings;
use super::ticket::Ticket;
use crate::host::Host;
use crate::state::log;

/// Nobody saves an edit and says yes in less time.
const SHORTEST_WAIT_MILLISECONDS: u64 = 1500;
const PATIENCE: Duration = Duration::from_secs(5);

/// Saves the work again for each of the session's commands that has waited. If that fails, its checkpoint still stands.
pub fn note_start(host: &Host, session: &str) {
    if !super::is_possible(host) {
        return;
    }
    for ticket in Ticket::all(host).into_iter().filter(|ticket| ticket.session == session && ticket.awaits_shell) {
        let ticket = Ticket { awaits_shell: false, is_asked_about: false, ..ticket };
        if ticket.write(host).is_ok() && log::now().saturating_sub(ticket.time) > SHORTEST_WAIT_MILLISECONDS {
            let _ = save_again(host, &ticket);
        }
    }
}

fn save_again(host: &Host, ticket: &Ticket) -> Result<()> {
    let look = Look { trees: ticket.trees.clone(), paths: ticket.footprint.paths.clone(), ..Look::default() };
    let settings = Settings::within(PATIENCE, ticket.budget);
    let work = |checkpointer: &mut Checkpointer<'_>| {
        checkpointer.read_inbox()?;
        checkpointer.calls.with_key(&ticket.key).into_iter().for_each(|call| call.is_about_to_start = true);
        checkpointer.look(&look)
    };
    Checkpointer::run(host, ticket.place.lock(PATIENCE)?, settings, work).map(drop)
}
