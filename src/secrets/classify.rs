//! The one classifier: whether the value of a setting is a secret, and why. It weighs both the [`name`] and the [`value`].

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::name::{self, Hint};
use super::settings::{self, Setting};
use super::{login, named, shape, value};
use crate::pattern::address::percent_decoded;
use crate::pattern::glob;

/// Settings inside a value, as in a connection string, are followed so many levels down.
const DEEPEST: usize = 2;
/// Characters of a value that counts as a secret only because it is random.
const SHORTEST_UNNAMED: usize = 20;
/// A password with one of these words has been written for others to read.
const WORDS_OF_DEFAULTS: &str =
    "ci default demo dev development insecure key local not only password secret test testing";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Certainty {
    /// It is kept out of views, but is so short or common that it cannot be sought in other text.
    Weak,
    /// It may be just a word of the project's.
    Doubtful,
    /// It looks like a password, and is remembered.
    Likely,
    /// Nothing else looks like this, so it stays a secret even if it is committed.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Secret {
    pub text: String,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "secrets.names lists its name")]
    Listed,
    #[strum(to_string = "it has the shape of a token or a private key")]
    Shape,
    #[strum(to_string = "it holds a password or a key")]
    Part,
    #[strum(to_string = "its name is a secret's")]
    Named,
    #[strum(to_string = "it looks like a password or a key, and is in a file of secrets")]
    Random,
    #[strum(to_string = "secrets.plain lists its name")]
    ListedAsPlain,
    #[strum(to_string = "it is empty, a switch or a small number")]
    Trivial,
    #[strum(to_string = "it is a placeholder, a reference, or a password that everybody knows")]
    Placeholder,
    #[strum(to_string = "it is a path or an address")]
    Location,
    #[strum(to_string = "its name says that it is public, or only describes a secret")]
    NamedPublic,
    #[strum(to_string = "neither its name nor its value looks like a secret's")]
    NoSign,
}

/// The secrets are none if it is harmless.
pub struct Weighing {
    pub reason: Reason,
    pub secrets: Vec<Secret>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// A `.env` or a credential store, in which a random value is a secret under any name.
    SecretFile,
    /// A kind of file that only people write. A random value is a secret there too, unless it may be a checksum.
    HandWritten,
    Elsewhere,
}

/// The names that the user has decided on. They may have wildcards.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    pub secret_names: Vec<String>,
    pub plain_names: Vec<String>,
}

impl Weighing {
    fn harmless(reason: Reason) -> Weighing {
        Weighing { reason, secrets: Vec::new() }
    }
}

impl Classifier {
    /// Whether a variable should be kept from the agent's eyes.
    pub fn is_secret(&self, name: &str, value: &str) -> bool {
        !value::is_trivial(value) && !self.weigh(&Setting::new(name, value), Place::Elsewhere).secrets.is_empty()
    }

    pub fn is_listed_as_plain(&self, name: &str) -> bool {
        is_listed(&self.plain_names, name) && !is_listed(&self.secret_names, name)
    }

    pub fn weigh(&self, setting: &Setting, place: Place) -> Weighing {
        let value = setting.value.trim();
        if is_listed(&self.secret_names, &setting.name) && !value.is_empty() {
            let certainty = if value.len() < value::SHORTEST { Certainty::Weak } else { Certainty::Plain };
            Weighing { reason: Reason::Listed, secrets: vec![Secret { text: value.to_owned(), certainty }] }
        } else if self.is_listed_as_plain(&setting.name) {
            Weighing::harmless(Reason::ListedAsPlain)
        } else if let Some(secrets) = passwords_of_accounts(setting) {
            Weighing { reason: Reason::Part, secrets }
        } else if is_name_in_list_of_secrets(setting) {
            Weighing::harmless(Reason::NoSign)
        } else {
            weigh(hint_of(setting), value, place, 0)
        }
    }
}

/// Those of `USERS=ann:Poplar4Hill8,bob:…` or `LOGIN=admin/Aspen3Ridge9`. Under another name, such a pair may be a model or an image.
fn passwords_of_accounts(setting: &Setting) -> Option<Vec<Secret>> {
    let words = name::words(&setting.name);
    let last = words.rsplit('_').find(|word| !word.is_empty())?;
    if !["ACCOUNT", "LOGIN", "USER"].contains(&last.trim_end_matches('S')) {
        return None;
    }
    let ends =
        setting.value.split([',', ';', ' ']).filter_map(|login| login.split_once([':', '/'])).map(|(_, end)| end);
    let is_password = |end: &&str| {
        end.len() >= value::SHORTEST && value::is_mixed(end) && !end.contains('/') && !value::is_placeholder(end)
    };
    let secret = |end: &str| Secret { text: end.to_owned(), certainty: Certainty::Likely };
    Some(Vec::from_iter(ends.filter(is_password).map(secret))).filter(|all| !all.is_empty())
}

/// As `db_password` is in Compose's `secrets: [db_password]`.
fn is_name_in_list_of_secrets(setting: &Setting) -> bool {
    let value = setting.value.as_str();
    setting.name == "secrets"
        && value::is_wordy(value)
        && value.contains(['_', '-'])
        && !value.contains(char::is_uppercase)
}

fn is_listed(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| glob::matches_any_case(pattern, name))
}

/// In a table called `api_keys` each entry may be one, and the `key` of a table called `jwt` is a token. Most of what stands
/// in one called `password` only describes that, as in a schema or a form.
fn hint_of(setting: &Setting) -> Hint {
    match name::hint(&setting.name) {
        Hint::Nothing if !name::is_description(&setting.name) => {
            let holds_secrets = setting.group.ends_with(['s', 'S']) || name::is_of_value(&setting.name);
            name::hint(&setting.group).clamp(Hint::Nothing, if holds_secrets { Hint::Token } else { Hint::Key })
        }
        Hint::Key if name::words(&setting.group).ends_with("_REF") => Hint::Describes,
        Hint::Key => name::hint(&format!("{} {}", setting.group, setting.name)).clamp(Hint::Key, Hint::Token),
        hint => hint,
    }
}

fn weigh(hint: Hint, value: &str, place: Place, depth: usize) -> Weighing {
    if !value.contains(char::is_alphanumeric)
        || value::is_switch(value)
        || (value::is_trivial(value) && (hint < Hint::Password || value.len() < 4))
    {
        return Weighing::harmless(Reason::Trivial);
    }
    let tokens = Vec::from_iter(shape::find(value.as_bytes()).into_iter().map(|(range, _)| plain(&value[range])));
    if !tokens.is_empty() && hint != Hint::Public {
        return Weighing { reason: Reason::Shape, secrets: tokens };
    }
    if let Some(default) = settings::default_in(value).filter(|_| depth < DEEPEST) {
        return weigh(hint.max(name::hint(&default.name)), &default.value, place, depth + 1);
    }
    if let Some(parts) = (depth < DEEPEST).then(|| parts(hint, value, place, depth)).flatten() {
        return Weighing { reason: if parts.is_empty() { Reason::Location } else { Reason::Part }, secrets: parts };
    }
    let logins = if hint == Hint::Public || hint >= Hint::Token { Vec::new() } else { passwords_of_logins(value) };
    if !logins.is_empty() {
        return Weighing { reason: Reason::Part, secrets: logins };
    }
    let credentials = ["Bearer ", "Basic ", "Token ", "token "].iter().find_map(|it| value.strip_prefix(it));
    let (hint, value) = match credentials {
        Some(word) if value::has_jumbled_word(word) && !word.contains(' ') => (hint.max(Hint::Token), word),
        Some(rest)
            if !rest.contains(' ') && hint >= Hint::Key && (place == Place::SecretFile || !value::is_prose(value)) =>
        {
            (hint, rest)
        }
        _ => (hint, value),
    };
    let is_secret = match hint {
        _ if value::is_placeholder(value) || value::is_common(value) => return Weighing::harmless(Reason::Placeholder),
        Hint::Public | Hint::Describes => return Weighing::harmless(Reason::NamedPublic),
        _ if value::is_class(value) || value::is_command(value) => return Weighing::harmless(Reason::Location),
        _ if value::is_algorithm(value) || (hint < Hint::Password && value::is_public_id(value)) => false,
        _ if place != Place::SecretFile && (value::is_prose(value) || value::is_expression(value)) => false,
        Hint::Token if value::is_name_of_token(value) => false,
        Hint::Password if !value.contains(['/', '\\']) => true,
        _ if value::is_location(value) => return Weighing::harmless(Reason::Location),
        Hint::Password | Hint::Token => true,
        Hint::Key => is_like_a_key(value),
        Hint::Nothing => {
            let may_be_other_code = place != Place::SecretFile && value.contains([':', ';', '(', '<', '=', '-']);
            (value::is_like_a_password(value) && !may_be_other_code) || is_random_for(place, value)
        }
    };
    match (is_secret, hint) {
        (false, _) => Weighing::harmless(Reason::NoSign),
        (true, Hint::Nothing) => Weighing {
            reason: Reason::Random,
            secrets: vec![Secret { text: value.to_owned(), certainty: Certainty::Doubtful }],
        },
        (true, _) => Weighing { reason: Reason::Named, secrets: with_decoded(value) },
    }
}

/// The random ends of `user:password` or `host:port:password`, and of each in a list.
fn passwords_of_logins(value: &str) -> Vec<Secret> {
    let ends =
        value.split(',').filter_map(|login| login.trim().rsplit_once(':')).filter(|(start, _)| value::is_wordy(start));
    let is_password = |end: &&str| {
        let is_hash = end.starts_with('$') && value::has_jumbled_word(end);
        is_hash || (value::is_random_code(end) && !value::is_placeholder(value))
    };
    ends.map(|(_, end)| end)
        .filter(is_password)
        .map(|end| Secret { text: end.to_owned(), certainty: Certainty::Likely })
        .collect()
}

/// The keys of tables and caches are a few words in lower case.
fn is_like_a_key(value: &str) -> bool {
    let has_version = value.as_bytes().windows(3).any(|it| matches!(it, [b'0'..=b'9', b'.', b'0'..=b'9']));
    let is_like_a_code =
        (value.chars().all(char::is_alphanumeric) || value.contains(char::is_uppercase)) && !has_version;
    let is_passphrase =
        value::is_wordy(value) && value.split('-').filter(|word| word.len() > 3).count() > 3 && !value.contains(' ');
    (is_like_a_code && value.contains(char::is_numeric) && !value.contains(' '))
        || is_passphrase
        || value::has_jumbled_word(value)
        || value::is_made_by_chance(value)
        || value::is_like_a_password(value)
}

/// Whether a value with no telling name is so random that it counts in this place.
fn is_random_for(place: Place, value: &str) -> bool {
    let may_count = match place {
        Place::SecretFile => true,
        Place::HandWritten => {
            value.len() < 200
                && !value.bytes().all(|byte| byte.is_ascii_hexdigit())
                && !value.contains([':', '(', '[', '<', '\\'])
        }
        Place::Elsewhere => false,
    };
    may_count
        && (value.len() >= SHORTEST_UNNAMED || value::is_random_code(value))
        && value::is_made_by_chance(value)
        && !is_uuid(value)
        && !value.contains([',', '*'])
}

/// The secrets in a value that is an address or has settings of its own. `None` if it is one whole.
fn parts(hint: Hint, value: &str, place: Place, depth: usize) -> Option<Vec<Secret>> {
    let inner = |setting: Setting| {
        weigh(
            hint_of(&setting),
            setting.value.trim(),
            if value.contains("://") { Place::Elsewhere } else { place },
            depth + 1,
        )
        .secrets
    };
    let password = |text: &str| weigh(Hint::Password, text, place, DEEPEST).secrets;
    let is_named = hint >= Hint::Token;
    let is_url = value
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.is_empty() || value::is_wordy(&scheme.replace('+', "")));
    let mut found = Vec::new();
    if let Some(text) = login::password_in(value).filter(|_| is_url || !is_named) {
        // An INI file of Python's doubles each percent sign.
        let readings = [text.to_owned(), percent_decoded(text), percent_decoded(&text.replace("%%", "%"))];
        found.extend(readings.iter().flat_map(|text| password(text)));
    }
    let pairs = settings::inside(value);
    let is_structured = is_url || pairs.len() > usize::from(is_named);
    if hint == Hint::Key && is_structured && !is_url {
        let random = pairs.iter().filter(|pair| value::is_random_code(&pair.value));
        found.extend(random.map(|pair| Secret { text: pair.value.clone(), certainty: Certainty::Likely }));
    }
    found.extend(pairs.into_iter().filter(|_| is_structured).flat_map(inner));
    if is_url && hint != Hint::Public {
        let is_for_keys = place == Place::SecretFile || is_named || value.contains("hook");
        found.extend(keys_in_address(value, place, is_for_keys));
    } else if value.contains(" -") && !is_named {
        found.extend(named::secrets(value).into_iter().flat_map(|option| password(&value[option.range])));
    }
    found.sort_by(|one, other| one.text.cmp(&other.text).then(other.certainty.cmp(&one.certainty)));
    found.dedup_by(|later, first| later.text == first.text);
    (is_structured || !found.is_empty()).then_some(found)
}

/// The key of a webhook, or of a service that takes it in the path, in the query or as the user's name. Unless the address
/// `is_for_keys`, a checksum is none, and in a file that a program may have written, nor is the id of a page.
fn keys_in_address(address: &str, place: Place, is_for_keys: bool) -> Vec<Secret> {
    /// Of a key in hexadecimal. Most checksums are longer.
    const HEXADECIMAL_DIGITS: usize = 32;
    let (host, path) = address.split_once("://").and_then(|(_, rest)| rest.split_once('/')).unwrap_or((address, ""));
    let user = host.rsplit_once('@').map_or("", |(user, _)| user);
    let path = if is_for_keys || place == Place::HandWritten { path } else { "" };
    let is_key = |word: &&str| {
        let may_be_checksum = word.len() != HEXADECIMAL_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_called_by_uuid = address.contains("hook") || host.contains("ping");
        value::is_made_by_chance(word) && (is_for_keys || !may_be_checksum) && (!is_uuid(word) || is_called_by_uuid)
    };
    let words =
        [user, path].into_iter().flat_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)));
    words.filter(is_key).map(|key| Secret { text: key.to_owned(), certainty: Certainty::Doubtful }).collect()
}

/// A secret, and what it spells if it is text in base64, as in Kubernetes and in Docker's logins.
fn with_decoded(value: &str) -> Vec<Secret> {
    let decoded = STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let decoded = decoded.filter(|text| text.trim_end().bytes().all(|byte| byte.is_ascii_graphic()));
    let password =
        decoded.as_deref().map(|text| text.split_once(':').map_or(text, |(_, password)| password).trim_end());
    let lines =
        value.lines().map(str::trim).chain(password).filter(|line| !line.is_empty() && !line.starts_with("-----"));
    lines.map(|line| Secret { text: line.to_owned(), certainty: certainty_of(line) }).collect()
}

/// Of a value that is a secret by its name or its place.
pub fn certainty_of(value: &str) -> Certainty {
    let is_chosen_with_care = value.split([' ', '-', '_', '.']).count() > 3 || value.contains(char::is_numeric);
    if value::is_weak(value) {
        Certainty::Weak
    } else if value::is_made_by_chance(value) {
        Certainty::Plain
    } else if is_a_default(value) || (value::is_wordy(value) && !is_chosen_with_care) {
        Certainty::Doubtful
    } else {
        Certainty::Likely
    }
}

/// Of a password that stands in a URL or a connection string. `None` if it is none worth masking.
pub fn of_login(password: &str) -> Option<Certainty> {
    let secrets = weigh(Hint::Password, password, Place::Elsewhere, DEEPEST).secrets;
    secrets
        .first()
        .map(|secret| secret.certainty)
        .filter(|certainty| *certainty > Certainty::Weak && !is_a_default(password))
}

fn is_a_default(value: &str) -> bool {
    value::is_wordy(value)
        && value.to_lowercase().split([' ', '-', '_', '.']).any(|word| name::lists(WORDS_OF_DEFAULTS, word))
}

fn plain(text: &str) -> Secret {
    Secret {
        text: text.to_owned(),
        certainty: if text.len() < value::SHORTEST { Certainty::Weak } else { Certainty::Plain },
    }
}

fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In each case, what stands between `«` and `»` is the secret.
    #[test]
    fn both_the_name_and_the_value_are_weighed() {
        for case in [
            "DB_PASSWORD=«hunter2»",
            "DB_PW=«48291736»",
            "TEST_USERS=ann:«Poplar4Hill8»",
            "ADMIN_LOGIN=admin/«Aspen3Ridge9»",
            "secrets=db_password",
            "MNEMONIC=«orbit canvas lemon tiger bridge velvet»",
            "apiKey=«correct-horse-battery»",
            "Authorization=Bearer «Zq8xW3vT»",
            "CACHE_KEY=«Zq8xW3vTk29L»",
            "S3_SECRET=«/Zq8xW3vTk29LmN4/pRb7YcD5eHs1Ju»",
            "WIFI=«Tr0ub4dor!3x»",
            "ANYTHING=«Zq8xW3vTk29LmN4pRb7YcD5e»",
            "DATABASE_URL=postgres://app:«aB3/xY9k@m2+Qw==»@db.internal/shop",
            "DATABASE_URL=app:«Gr33n-Tr33s!»@tcp(db:3306)/shop",
            "DB=jdbc:mysql://db:3306/shop?user=app&password=«Purpl3!Sea99»",
            "ODBC=Driver=x;Uid=sa;Pwd=«Purpl3!&Sea99»;",
            "COMMAND=redis-server --requirepass «Purpl3Sea99»",
            r#"LOGIN={"user": "app", "password": "«Purpl3Sea99»"}"#,
            "ALERTS=https://chat.example.com/hook/«Zq8xW3vTk29LmN4p»",
            "DATABASE_URL=postgres://postgres:postgres@localhost/shop",
            "PACKAGE=https://cdn.example.com:8080/react@18.2.0/index.js",
            "TOKEN_URL=https://login.example.com/oauth2/token",
            "COMMIT_SHA=3f786850e387550fdab836ed7e6dc881de23001b",
            "NEXT_PUBLIC_MAPS_KEY=Zq8xW3vTk29LmN4pRb7YcD5e",
            "EMBED_MODEL=sentence-transformers/all-MiniLM-L6-v2",
            "TOKENIZER=bert-base-uncased",
            "MAX_OUTPUT_TOKENS=32000",
            "SSL_KEY=certs/server.key",
            "SSH_AUTH_SOCK=/tmp/ssh-Zq8xW3vTk29L/agent.1",
            "PWD=/work",
            "API_KEY_HEADER=X-API-Key",
            "PARTITION_KEY=customer_account_id",
            "API_KEY=your-api-key-goes-here",
            "API_KEY=${OTHER_KEY}",
            "DB_SENHA=«Harbor872Moon21»",
            "AUTH_HEADER=Basic «Zq8xW3vTk29L»",
            "apiKeyHelper=pass show shop",
            "PASSWORD_EVAL=gpg -d /home/dev/shop.gpg",
            "TOKEN_COOKIE=shop_access_token",
            "PASSWORD_HASH=pbkdf2_sha512",
            "BASIC_AUTH_USERS=alice:«o7yx1wPk0qd8k69Lad»",
            "ORACLE=scott/«Saddle32_Maple7»@db:1521/orcl",
            "COOKIE=sid=«KfHFh0RyL6o9xZthnLRg»; theme=dark",
            "DB_PASSWORD=«YourMom#1987rocks»",
            "DB_PASSWORD=your-password-123",
            "SUBNET=subnet-0bb1c79de3a4f5e67",
            "TOKEN=0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48",
            "JIRA_PROJECT_KEY=HARBOUR2024",
            "TOKEN_TYPE_CLAIM=token_type",
            "IMAGE=registry.example.com/shop:3f786850e387550f",
            "PASSWORD=<password of the database>",
        ] {
            let plain = case.replace(['«', '»'], "");
            let (name, value) = plain.split_once('=').unwrap();
            let found = Classifier::default().weigh(&Setting::new(name, value), Place::SecretFile).secrets;
            let expected = Vec::from_iter(case.split(['«', '»']).skip(1).step_by(2));
            assert_eq!(Vec::from_iter(found.iter().map(|it| it.text.as_str())), expected, "{case}");
        }
    }

    #[test]
    fn the_user_has_the_last_word() {
        let classifier = Classifier { secret_names: vec!["SHOP_*".into()], plain_names: vec!["demo_token".into()] };
        assert!(
            classifier.is_secret("SHOP_REGION", "eu-central-1") && !classifier.is_secret("DEMO_TOKEN", "Zq8xW3vTk29L")
        );
    }
}
