//! The secret values in a file that holds some: a `.env`, a key, a credential store, a shell's start-up file or the
//! settings of MCP servers.

use super::dotenv::{self, Content};
use super::{named, shape, value};

/// Only these parts of Claude Code's large `~/.claude.json` are read.
const SERVERS_KEY: &str = "\"mcpServers\":";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stored {
    /// `None` for what has no name but that of its file, such as a line of a key.
    pub name: Option<String>,
    pub value: String,
}

/// `file_name` tells the few formats that have no `NAME=value` or `name: value` in them.
pub fn secrets_in(file_name: &str, content: &str) -> Vec<Stored> {
    // Where both PowerShell and another shell have added to a file, only a part of it is UTF-16.
    let mut readings = vec![content.to_owned(), super::decoded(content).into_owned(), content.replace('\0', "")];
    readings.dedup();
    readings.iter().flat_map(|content| secrets_in_text(file_name, content)).collect()
}

fn secrets_in_text(file_name: &str, content: &str) -> Vec<Stored> {
    let mut found = Vec::new();
    let mut add = |name: Option<&str>, values: Vec<String>| {
        let strong = values.into_iter().filter(|value| !value::is_weak(value));
        found.extend(strong.map(|value| Stored { name: name.map(str::to_owned), value }));
    };
    add(None, shape::key_lines(content.as_bytes()).into_iter().map(|line| content[line].to_owned()).collect());
    let words = || content.split_whitespace();
    match file_name {
        _ if dotenv::is_name(file_name) && file_name != ".envrc" => {
            // A carriage return alone ends a line for some loaders.
            for entry in dotenv::parse(&content.replace("\r\n", "\n").replace('\r', "\n")) {
                for (name, value) in entry.readings() {
                    add(Some(&name), value::secret_parts(&name, &value));
                }
                match entry.content {
                    Content::Setting(setting) => add(Some(setting.name), setting.secrets()),
                    Content::Comment(comment) => add(None, value::secret_parts("", comment)),
                    Content::Unknown => add(None, unparsed_secrets(entry.text)),
                }
            }
        }
        ".pgpass" => {
            add(None, content.lines().filter_map(|line| Some(line.splitn(5, ':').nth(4)?.to_owned())).collect())
        }
        ".netrc" => {
            let passwords = words().zip(words().skip(1)).filter(|(keyword, _)| *keyword == "password");
            add(None, passwords.map(|(_, password)| password.trim_matches('"').to_owned()).collect());
        }
        _ if words().count() == 1
            && !content.contains([':', '{'])
            && !content.trim_end_matches(['=', '\n']).contains('=') =>
        {
            add(None, vec![content.trim().to_owned()]);
        }
        _ => {
            for part in parts_with_secrets(content) {
                for secret in named::secrets(part) {
                    add(secret.name, value::secret_parts("SECRET", &part[secret.range]));
                }
            }
        }
    }
    found
}

/// A line of a `.env` that does not parse may be a value with a stray quote, or a bare one.
fn unparsed_secrets(line: &str) -> Vec<String> {
    match line.split_once(['=', ':']).filter(|(name, value)| !name.contains('"') && value.len() > 2) {
        Some((name, value)) => value::secret_parts(name.trim(), value.trim().trim_matches(['"', '\''])),
        None if line.trim().contains(' ') => value::secret_parts("", line),
        None => vec![line.trim().to_owned()],
    }
}

fn parts_with_secrets(content: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut rest = content;
    while let Some(at) = memchr::memmem::find(rest.as_bytes(), SERVERS_KEY.as_bytes()) {
        rest = &rest[at + SERVERS_KEY.len()..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let length = if matches!(values.next(), Some(Ok(_))) { values.byte_offset() } else { rest.len() };
        parts.push(&rest[..length]);
        rest = &rest[length..];
    }
    if parts.is_empty() { vec![content] } else { parts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_secret_and_nothing_else() {
        const SECRET: &str = "s3cr3t-Value";
        for (file, content) in [
            (".env", "PORT=3000\nHOST=db.internal.example\nDB_PASSWORD=\"SECRET\"\nPGPASSWORD=postgres"),
            (".env", "API_KEY=\"SECRET\nPORT=3000"),
            (".env", "API_KEY: SECRET"),
            ("credentials", "[default]\nregion = eu-central-1\naws_secret_access_key = SECRET"),
            ("hosts.yml", "github.com:\n  user: octocat-1234\n  oauth_token: SECRET"),
            (".npmrc", "registry=https://npm.example.com/\n//npm.example.com/:_authToken=SECRET"),
            (".netrc", "machine example.com login someone-99 password SECRET"),
            (".pgpass", "localhost:5432:shop_development:app:SECRET"),
            (".git-credentials", "https://someone-99:SECRET@example.com"),
            (".vault-token", "SECRET\n"),
            (".bashrc", "export PATH=\"$HOME/bin:$PATH\"\nexport A_TOKEN='SECRET'\nexport B_TOKEN=$(pass show b)"),
            ("config.fish", "set -gx EDITOR nvim-qt5\nset -gx A_TOKEN SECRET"),
            (
                ".mcp.json",
                r#"{"mcpServers": {"a": {"args": ["-y", "--api-key", "SECRET"], "env": {"B_KEY": "${B_KEY}"}}}}"#,
            ),
            (
                ".claude.json",
                r#"{"tipKey": "shown-4-times", "mcpServers": {"a": {"headers": {"Authorization": "Bearer SECRET"}}}}"#,
            ),
        ] {
            let mut found =
                Vec::from_iter(secrets_in(file, &content.replace("SECRET", SECRET)).into_iter().map(|it| it.value));
            found.dedup();
            assert_eq!(found, [SECRET], "{file}");
        }
    }
}
