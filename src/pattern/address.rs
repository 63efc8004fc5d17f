//! The host in a URL, or in an address as `ssh`, `scp` and `git` write it.

use percent_encoding::percent_decode;

use crate::model::text;

const USUAL_PORTS: [(&str, u16); 7] =
    [("ftp", 21), ("http", 80), ("https", 443), ("sftp", 22), ("ssh", 22), ("ws", 80), ("wss", 443)];

#[derive(Debug, PartialEq, Eq)]
pub enum Address<'a> {
    /// A `file:` URL.
    File(String),
    Host {
        /// In lower case, without port or brackets.
        name: String,
        /// The one that is named, or else the usual one of the scheme.
        port: Option<u16>,
        /// What stands before the `@`.
        login: &'a str,
        /// The path and query.
        rest: &'a str,
    },
}

/// `text` with its `%xx` escapes replaced. Its gaps stay, and no escape can spell a new one.
pub fn percent_decoded(text: &str) -> String {
    let decode = |piece: &str| {
        let known = piece.trim_end_matches(text::is_gap);
        let bytes: Vec<u8> = percent_decode(&text::to_bytes(known)).collect();
        text::clean(&bytes).into_string() + &piece[known.len()..]
    };
    text.split_inclusive(text::is_gap).map(decode).collect()
}

/// Whether a host is this machine.
pub fn is_loopback(name: &str) -> bool {
    let is_local = |address: std::net::IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    text::is_known(name) && (name == "localhost" || name.ends_with(".localhost") || name.parse().is_ok_and(is_local))
}

/// `host:port` or `[address]:port` in its two parts.
pub fn split_port(host: &str) -> (&str, Option<&str>) {
    match (host.strip_prefix('['), host.split_once(':')) {
        (Some(inside), _) => {
            inside.split_once(']').map_or((inside, None), |(name, rest)| (name, rest.strip_prefix(':')))
        }
        (None, Some((name, port))) if host.parse::<std::net::Ipv6Addr>().is_err() => (name, Some(port)),
        _ => (host, None),
    }
}

pub fn with_port(host: &str, port: &str) -> String {
    if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// A remote of git's as a URL. Without a scheme, what follows the colon is a path.
pub fn of_git(remote: &str) -> String {
    if remote.contains("://") { remote.to_owned() } else { format!("ssh://{}", remote.replacen(':', "/", 1)) }
}

impl Address<'_> {
    /// Tools take far more than the URL standard allows, and an address may hold gaps, so this only finds the host.
    pub fn parse(address: &str) -> Address<'_> {
        let address = address.trim();
        if let Some(path) =
            address.get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:")).map(|_| &address[5..])
        {
            let path = path.strip_prefix("//").map_or(path, |rest| rest.strip_prefix("localhost").unwrap_or(rest));
            return Address::File(percent_decoded(path.split(['?', '#']).next().unwrap_or_default()));
        }
        let is_scheme =
            |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c) || text::is_gap(c));
        let (scheme, after_scheme) =
            address.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", address));
        let after_scheme = after_scheme.trim_start_matches('/');
        let (authority, rest) = after_scheme.split_at(after_scheme.find(['/', '?', '#']).unwrap_or(after_scheme.len()));
        let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (name, port) = split_port(host);
        let usual_port = || USUAL_PORTS.iter().find(|(own, _)| scheme.eq_ignore_ascii_case(own)).map(|(_, port)| *port);
        Address::Host {
            name: percent_decoded(if name.is_empty() { "localhost" } else { name })
                .trim_end_matches('.')
                .to_lowercase(),
            port: port.map_or_else(usual_port, |port| port.parse().ok()),
            login,
            rest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_host() {
        for (address, expected) in [
            ("https://GitHub.com./a", "github.com"),
            ("https://github.com@other.test/", "other.test"),
            ("https://other.test#@github.com", "other.test"),
            ("other.test/?next=https://github.com", "other.test"),
            ("git@other.test:a/b.git", "other.test"),
            ("http://[::1]:80/", "::1"),
            (":3000/health", "localhost"),
        ] {
            assert!(matches!(Address::parse(address), Address::Host { name, .. } if name == expected), "{address}");
        }
        assert_eq!(Address::parse("FILE://localhost/a/%2eenv?x"), Address::File("/a/.env".into()));
    }
}
