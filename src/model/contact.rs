//! The other end of a connection.

use super::text::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contact {
    /// A lower-case name or an address, without port or brackets.
    pub host: Text,
    /// The one that is named, or else the usual one of the scheme.
    pub port: Option<u16>,
    /// What follows the host in the address, up to any query.
    pub path: Text,
}

impl Contact {
    pub fn to(host: impl Into<String>, port: Option<u16>) -> Contact {
        Contact { host: Text::with_gaps(host), port, path: Text::default() }
    }
}

/// Who gets what a call sends.
#[derive(Clone, Debug, PartialEq)]
pub enum Receiver {
    Host(Contact),
    /// Whoever is behind this command, which names no host: a paste site, a mailbox, or anybody who connects.
    Behind(Text),
}

impl Receiver {
    /// The host or the command. A yes to it holds for the session.
    pub fn name(&self) -> &Text {
        match self {
            Receiver::Host(contact) => &contact.host,
            Receiver::Behind(command) => command,
        }
    }
}
