//! What the name of a setting or a variable says of its value.

/// From the least to the most that a name can say for a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    /// It is meant to be seen, however random it looks.
    Public,
    /// It only says something about a secret, such as where that is kept.
    Describes,
    Nothing,
    /// `CACHE_KEY`, `SMTP_AUTH`: it may be a secret, or just a word.
    Key,
    /// `API_KEY`, `ACCESS_TOKEN`: it is a secret, unless it is plainly something else.
    Token,
    /// Whatever a person has made up.
    Password,
}

/// Each list has words with white space between them.
const PASSWORDS: &str = "MASTERAUTH MNEMONIC OTP PASSCODE PASSW PIN PSK PSW PSWD";
/// These count also at the end of a longer word, but for a few.
const PASSWORD_ENDINGS: [&str; 3] = ["PASS", "PW", "PWD"];
const NO_PASSWORDS: &str = "BYPASS COMPASS HIGHPASS LOWPASS MULTIPASS OLDPWD OVERPASS RENDERPASS RPASS";
/// With one of these before it, a token is a language model's.
const KINDS_OF_WORD: &str = "BOS CLS END EOS EOT IMAGE MASK PAD SEP SPECIAL START STOP UNK";
/// These count also as a part of a longer word.
const PASSWORD_STEMS: [&str; 9] =
    ["CONTRASENA", "KENNWORT", "PASSPHRASE", "PASSWD", "PASSWORD", "PASSWORT", "SECRET", "SENHA", "WACHTWOORD"];
const TOKENS: &str = "ACCESSKEY APIKEY APPKEY AUTHORIZATION BEARER MASTERKEY PAT PEPPER PRIVATEKEY PRIVKEY SALT SKEY";
const KEYS: &str =
    "AUTH COOKIE CREDENTIAL CREDENTIALS CREDS DSN HMAC JWT KEY KEYS LICENSE SALTS SEED SIG SIGNATURE TOKENS TOTP";
/// With one of these before it, a key is a token.
const KINDS_OF_KEY: &str =
    "ACCESS ACCOUNT ADMIN API APP AUTH CIPHER CRYPTO ENC ENCRYPTION HMAC JWT MASTER PRIVATE SESSION SIGNING SYMMETRIC";
/// As the last word, these make a name a description.
const DESCRIPTIONS: &str = "\
    ACTION ADDRESS ALG ALGO ALGORITHM ALIAS ARN AUDIENCE BACKEND BITS BROKER CLAIM CLASS CMD COLLECTION COMMAND \
    COMMENT COUNT DAYS DESCRIPTION DIR DOCUMENTATION DOMAIN DRIVER DURATION EMAIL ENABLED ENCODER ENCRYPTION \
    ENDPOINT ENV ERROR EXPIRATION EXPIRES EXPIRY FIELD FILE FILENAME FLAG FORMAT HASHER HEADER HELP HELPER HINT HOST \
    HOURS IN INTERVAL ISSUER KIND LABEL LENGTH LIFETIME LIMIT LOCATION MANAGER MESSAGE METHOD MINUTES MODE MODEL \
    NAME NAMESPACE OPTION PARAM PATH PATTERN PLACEHOLDER POLICY PORT PREFIX PROJECT PROMPT PROVIDER REF REGEX REGION \
    REQUIRED ROUNDS SCHEME SCOPE SCOPES SCRIPT SECONDS SERIALIZER SIZE SOCK SOURCE SSID STORE STRATEGY SUBJECT \
    SUMMARY TABLE TEMPLATE TIMEOUT TITLE TTL TYPE URI URL USER USERNAME VALIDATOR VALIDITY VAR VERSION";
const OF_VALUE: &str = "CURRENT DATA DEFAULT DEV DEVELOPMENT LIVE LOCAL PLAIN PROD PRODUCTION STAGING TEST VALUE";
/// Anywhere in a name that says no more.
const PUBLIC: &str = "ACCOUNT ADDRESS ANON BUCKET CHECKSUM COMMIT DIGEST ETAG FINGERPRINT HASH ID IDS IMAGE INTEGRITY PRICE \
    PROJECT PUB PUBKEY PUBLIC PUBLISHABLE REVISION SHA SHA256 SID SITEKEY TAG TENANT THUMBPRINT UUID";
/// Whole endings that go against the rules above.
const ENDINGS: [(&str, Hint); 16] = [
    ("ACCOUNTS", Hint::Key),
    ("PASSWORD_KEY", Hint::Key),
    ("GIT_CONFIG_KEY", Hint::Describes),
    ("PROJECT_KEY", Hint::Describes),
    ("API_HASH", Hint::Token),
    ("SECRET_ID", Hint::Key),
    ("SEED_PHRASE", Hint::Password),
    ("RECOVERY_PHRASE", Hint::Password),
    ("PUBLIC_KEY", Hint::Public),
    ("PUB_KEY", Hint::Public),
    ("PUBLISHABLE_KEY", Hint::Public),
    ("ANON_KEY", Hint::Public),
    ("SITE_KEY", Hint::Public),
    ("PAGE_TOKEN", Hint::Public),
    ("NEXT_TOKEN", Hint::Public),
    ("PUBLIC_KEY_TOKEN", Hint::Public),
];
/// Bundlers put a variable that starts so into the page that every visitor gets.
const IN_THE_BROWSER: [&str; 4] = ["EXPO_PUBLIC_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "PUBLIC_"];

pub(super) fn lists(list: &str, word: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split_ascii_whitespace().any(|listed| listed == word)
}

pub fn hint(name: &str) -> Hint {
    let name = words(name);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let ends_so = |ending: &str| name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('_'));
    if let Some((_, hint)) = ENDINGS.iter().find(|(ending, _)| ends_so(ending)) {
        return *hint;
    }
    let words = Vec::from_iter(name.split('_').filter(|word| !word.is_empty()));
    let before = [""].into_iter().chain(words.iter().copied());
    let strongest = before.zip(&words).map(|(before, word)| hint_of_word(before, word)).max().unwrap_or(Hint::Nothing);
    let last = words.last().copied().unwrap_or_default();
    match strongest {
        Hint::Nothing if words.iter().any(|word| lists(PUBLIC, word)) => Hint::Public,
        Hint::Nothing => Hint::Nothing,
        _ if last == "ID" => Hint::Public,
        _ if is_description(last) || words.contains(&"EXISTING") => Hint::Describes,
        Hint::Key | Hint::Token if IN_THE_BROWSER.iter().any(|start| name.starts_with(start)) => Hint::Public,
        strongest => strongest,
    }
}

/// Whether a name is that of something which goes with a secret, such as a user or a host.
pub fn is_description(name: &str) -> bool {
    let name = words(name);
    let last = name.rsplit('_').next().unwrap_or_default();
    lists(DESCRIPTIONS, last) || lists(DESCRIPTIONS, last.trim_end_matches('S'))
}

/// Whether a name stands for the value of the table that it is in, or for that in one setting, as `prod` does.
pub fn is_of_value(name: &str) -> bool {
    name.is_empty() || lists(OF_VALUE, &words(name))
}

fn hint_of_word(before: &str, word: &str) -> Hint {
    let has_stem = |stem: &&str| word.contains(*stem);
    if lists(KINDS_OF_WORD, before) && word.starts_with("TOKEN") {
        Hint::Nothing
    } else if lists(PASSWORDS, word)
        || (PASSWORD_ENDINGS.iter().any(|ending| word.ends_with(ending)) && !lists(NO_PASSWORDS, word))
        || PASSWORD_STEMS.iter().any(has_stem)
    {
        Hint::Password
    } else if lists(TOKENS, word)
        || word.ends_with("TOKEN")
        || (lists("KEY KEYS TOKENS", word) && lists(KINDS_OF_KEY, before))
    {
        Hint::Token
    } else if lists(KEYS, word) || word.ends_with("KEY") {
        Hint::Key
    } else {
        Hint::Nothing
    }
}

/// A name in any style as upper-case words with `_` between them.
pub fn words(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 4);
    let mut is_after_lower_case = false;
    for c in name.chars() {
        if is_after_lower_case && c.is_ascii_uppercase() {
            words.push('_');
        }
        words.push(if c.is_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
        is_after_lower_case = c.is_ascii_lowercase();
    }
    words
}
