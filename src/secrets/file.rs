//! Which files hold a project's secrets, going by their names.

use crate::host::Host;
use crate::model::path::{Kind, RealPath};

/// Words that make a `.env` file a template or a piece of source.
const NOT_SECRET: &[&str] = &[
    "cjs", "default", "defaults", "dist", "example", "examples", "js", "md", "mjs", "py", "rb", "sample", "schema",
    "template", "tmpl", "tpl", "ts",
];

/// How sure a name alone makes it that a file is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretName {
    /// `.env`, `id_rsa`.
    Certain,
    /// `prod.env`, `tls.key`: as a mere word it could be something else, like `process.env`.
    Likely,
    /// `server.pem`: only the content can tell.
    Possible,
}

/// Whether a file that is called `name` and lies at `real` is a project secret, and how plainly.
pub fn secret_file(host: &Host, name: &str, real: &RealPath, kind: Option<Kind>) -> Option<SecretName> {
    if kind == Some(Kind::Folder) {
        return None;
    }
    let by_name = match secret_name(name) {
        Some(by_name) => by_name,
        None if name.contains(|c: char| c.is_ascii_uppercase()) => {
            let in_lower_case = secret_name(&name.to_ascii_lowercase())?;
            host.ignores_case().then_some(in_lower_case)?
        }
        None => return None,
    };
    // Certificates and keys share their endings, and the armour says which this is.
    let content = (name.ends_with(".pem") || name.ends_with(".key")).then(|| host.read_start(real, 64 << 10));
    let is_secret = match content.flatten().as_deref().map(super::decoded) {
        Some(content) if content.contains("-----BEGIN") => content.contains("PRIVATE KEY"),
        _ => by_name != SecretName::Possible,
    };
    is_secret.then_some(by_name)
}

/// Whether a committed file is there to be copied or to feed tests, so that what it holds is meant to be seen.
pub fn is_example(path: &str) -> bool {
    const WORDS: &str = "ci default defaults dev development dist e2e example examples fixture fixtures sample samples \
        spec template templates test testdata testing tests tmpl tpl";
    path.to_ascii_lowercase().split(['/', '.', '-', '_']).any(|word| super::name::lists(WORDS, word))
}

pub fn secret_name(name: &str) -> Option<SecretName> {
    let words = || name.split(['.', '-', '_']);
    let is_public = || words().any(|word| matches!(word, "pub" | "pubkey" | "public"));
    let starts = |stem: &str| name.strip_prefix(stem).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let found = match ending {
        _ if starts(".env") || starts(".dev.vars") => SecretName::Certain,
        "" | "bak" | "old"
            if ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"].into_iter().any(starts) && !is_public() =>
        {
            SecretName::Certain
        }
        _ if stem.is_empty() => return None,
        "env" | "jks" | "p12" | "p8" | "pfx" | "ppk" => SecretName::Likely,
        "key" | "pem" if name.contains("key") || name.contains("priv") => {
            if is_public() {
                SecretName::Possible
            } else {
                SecretName::Likely
            }
        }
        "pem" => SecretName::Possible,
        _ => return None,
    };
    let is_template =
        words().any(|word| NOT_SECRET.contains(&word)) && (found == SecretName::Certain || ending == "env");
    (!is_template).then_some(found)
}
