//! What a value says of itself: whether it is made of words, is a path or an address, or was made by chance.

use super::name::{self, Hint, lists};

/// A shorter value would be found in ordinary text.
pub const SHORTEST: usize = 8;
/// Characters of a word that is taken for random.
const SHORTEST_RANDOM: usize = 16;

/// The passwords of examples and of local databases.
const COMMON: &str = "admin changeit changeme changethis dev development elastic empty example guest letmein local \
    localhost minioadmin mysql nil none null pass passw0rd passwd password postgres pwd qwerty redis root secret string \
    test testing undefined user";
const ALGORITHMS: &str = "argon2 argon2i argon2id bcrypt md5 pbkdf2 scram scrypt sha1 sha256 sha512";
/// A value of words with one of these among them is waiting to be filled in.
const PLACEHOLDERS: &str = "change changeme dummy example fake here insert placeholder redacted replace replaceme \
    sample todo xxx xxxx your yours";
/// Those of which sentences are full.
const SMALL_WORDS: &str = "a an and are as be by for from if in is it of on or that the this to when will with";
/// How a value starts that only says where a secret is kept.
const REFERENCES: [&str; 10] =
    ["!secret ", "<|", "op://", "vault:", "env:", "ENC[", "ENC(", "arn:", "secretref:", "@Microsoft.KeyVault("];
/// The brackets of a template or a shell.
const BRACKETS: [(&str, &str); 9] = [
    ("${", "}"),
    ("<%", "%>"),
    ("$(", ")"),
    ("{{", "}}"),
    ("{", "}"),
    ("<", ">"),
    ("%", "%"),
    ("%(", ")s"),
    ("`", "`"),
];

pub fn is_switch(value: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off"].iter().any(|switch| value.eq_ignore_ascii_case(switch))
}

/// Whether a value is too plain to be anybody's key: nothing, a switch or a small number.
pub fn is_trivial(value: &str) -> bool {
    is_switch(value) || (value.len() <= 6 && value.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether it is a password that everybody knows.
pub fn is_common(value: &str) -> bool {
    lists(COMMON, &value.to_ascii_lowercase())
}

/// Whether ordinary text might hold it, so that masking it would do more harm than good.
pub fn is_weak(value: &str) -> bool {
    let is_one_word = value.chars().skip(1).all(char::is_lowercase) || value.chars().all(char::is_uppercase);
    value.len() < SHORTEST
        || variety(value.as_bytes()) < 4
        || (is_one_word && value.len() < 12 && value.starts_with(char::is_alphabetic))
        || is_common(value.trim_end_matches(|c: char| c.is_ascii_digit()))
        || "01234567890".contains(value)
}

/// Whether it is still to be filled in, or only says where the value comes from.
pub fn is_placeholder(value: &str) -> bool {
    let lower_case = value.to_ascii_lowercase();
    let names_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_in_brackets = |(open, close): &(&str, &str)| {
        let inside = match *open {
            "${" | "<%" => value.split_once(open).and_then(|(_, rest)| Some(rest.split_once(close)?.0)),
            _ => value.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)),
        };
        // A password may start and end with a mark too.
        let is_name = |inside: &str| {
            inside.contains(' ') || !inside.contains(|c: char| c.is_ascii_digit()) || inside == inside.to_uppercase()
        };
        inside.is_some_and(|inside| {
            !has_jumbled_word(inside)
                && (open.len() > 1
                    || (is_name(inside) && inside.chars().all(|c| c.is_alphanumeric() || " -_.:()/'".contains(c))))
        })
    };
    // A passphrase may have one such word.
    let asks_to_be_filled_in = || {
        let words = Vec::from_iter(lower_case.split(|c: char| !c.is_alphanumeric()));
        let signs = words.iter().filter(|word| lists(PLACEHOLDERS, word) || word.starts_with("your")).count();
        let is_own_number =
            |digits: &str| digits.len() > 1 && !"01234567890".contains(digits) && variety(digits.as_bytes()) > 1;
        if value.split(|c: char| !c.is_ascii_digit()).any(is_own_number) && value.contains(char::is_uppercase) {
            return false;
        }
        signs > 1 || (signs == 1 && (words.len() < 4 || words.iter().any(|word| name::hint(word) >= Hint::Key)))
    };
    value.contains(super::MASK_START)
        || REFERENCES.iter().any(|start| value.starts_with(start))
        || BRACKETS.iter().any(is_in_brackets)
        || value
            .strip_prefix('$')
            .is_some_and(|name| name.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_'))
        || (names_variable(value.trim_end_matches(|c: char| c.is_ascii_digit())) && value.contains('_'))
        || (value.len() > 3 && variety(value.as_bytes()) < 3 && !value.starts_with(|c: char| c.is_ascii_digit()))
        || lower_case.contains("xxxxxx")
        || (!has_jumbled_word(value) && (asks_to_be_filled_in() || value.ends_with("...")))
}

/// How many different bytes it has.
pub(super) fn variety(bytes: &[u8]) -> usize {
    let mut seen = [false; 256];
    bytes.iter().filter(|byte| !std::mem::replace(&mut seen[usize::from(**byte)], true)).count()
}

/// Whether a word of letters and digits goes from one to the other more often than any name does.
pub fn is_random(word: &str) -> bool {
    let bytes = word.as_bytes();
    let changes = |test: fn(&u8) -> bool| bytes.windows(2).filter(|pair| test(&pair[0]) != test(&pair[1])).count();
    let (of_digits, of_case) = (changes(u8::is_ascii_digit), changes(u8::is_ascii_uppercase));
    word.len() >= SHORTEST_RANDOM && of_digits >= 2 && (of_digits + of_case) * 3 > word.len()
}

/// Whether it is one such word in both cases, as no checksum or name is.
pub fn is_random_code(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_one_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_one_word && has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase) && is_random(value) && is_jumbled(value)
}

/// Whether it is an id as clouds give to machines, an account on a public ledger, or a colour.
pub fn is_public_id(value: &str) -> bool {
    let has_digits =
        |rest: &str, counts: &[usize]| counts.contains(&rest.len()) && rest.bytes().all(|it| it.is_ascii_hexdigit());
    let of_cloud = value.split_once('-').filter(|(kind, _)| kind.bytes().all(|byte| byte.is_ascii_lowercase()));
    of_cloud.is_some_and(|(_, rest)| has_digits(rest, &[17]))
        || value.strip_prefix("0x").is_some_and(|rest| has_digits(rest, &[40]))
        || value.strip_prefix('#').is_some_and(|rest| has_digits(rest, &[6, 8]))
}

/// Whether a good part of it may be an ordinary word.
pub fn has_long_word(value: &str) -> bool {
    value.split(|c: char| !c.is_lowercase()).any(|run| run.len() >= 4) && !has_jumbled_word(value)
}

/// Whether letters and digits follow each other as they do in no word, name or version.
fn is_jumbled(word: &str) -> bool {
    let bytes = word.as_bytes();
    // A capital starts a word, so only the other changes count.
    let is_break = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let breaks = bytes.windows(2).filter(is_break).count();
    let is_hexadecimal = bytes.len() >= 12 && bytes.iter().all(u8::is_ascii_hexdigit) && breaks > 0;
    is_hexadecimal || (bytes.len() >= SHORTEST && breaks >= 3 && breaks * 4 >= bytes.len())
}

/// How many of its characters are in jumbled words.
fn jumbled_length(value: &str) -> usize {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| is_jumbled(word)).map(str::len).sum()
}

pub fn has_jumbled_word(value: &str) -> bool {
    jumbled_length(value) > 0
}

/// Whether no person would have made it up.
pub fn is_made_by_chance(value: &str) -> bool {
    let marks = value.bytes().filter(|byte| byte.is_ascii_punctuation() && !b"-_./:".contains(byte)).count();
    let is_mixed =
        [u8::is_ascii_lowercase, u8::is_ascii_uppercase].iter().all(|test| value.as_bytes().iter().any(test));
    value.len() >= SHORTEST_RANDOM
        && !value.contains(' ')
        && (jumbled_length(value) * 2 > value.len() || (is_mixed && marks >= 3 && variety(value.as_bytes()) > 12))
}

/// Whether it is words and numbers with the usual marks between them, as names, hosts and models' ids are.
pub fn is_wordy(value: &str) -> bool {
    value.chars().all(|c| c.is_alphanumeric() || " -_./:,".contains(c)) && !has_jumbled_word(value)
}

/// Whether it has capitals, small letters and digits, as rules for passwords ask.
pub fn is_mixed(value: &str) -> bool {
    value.len() >= SHORTEST
        && [char::is_uppercase, char::is_lowercase, char::is_numeric].iter().all(|test| value.contains(test))
}

/// Whether it looks like a password that a person has made up under the usual rules.
pub fn is_like_a_password(value: &str) -> bool {
    let has = |test: fn(char) -> bool| value.contains(test);
    (SHORTEST..64).contains(&value.len())
        && has(|c| c.is_ascii_digit())
        && has(|c| c.is_ascii_lowercase())
        && has(|c| "!#$^".contains(c))
        && !has(|c| " /\\[]{}|,".contains(c))
        && !value.starts_with(['^', '#'])
}

/// Whether it is a label, a message or a piece of a manual. A passphrase has more words, and long ones.
pub fn is_prose(value: &str) -> bool {
    let words = Vec::from_iter(value.split_whitespace());
    let is_text = value.chars().all(|c| c.is_alphabetic() || " .,:!?'-()".contains(c) || !c.is_ascii());
    let is_label = words.len() > 1
        && value.starts_with(|c: char| !c.is_lowercase())
        && (words.len() < 4 || words.iter().any(|word| word.len() < 4 || name::hint(word) >= Hint::Key));
    let small_words = words.iter().filter(|word| lists(SMALL_WORDS, &word.to_ascii_lowercase())).count();
    let is_sentence = words.len() > 2 && small_words + usize::from(value.ends_with('.')) > 1;
    is_sentence || (is_text && (is_label || !value.contains(|c: char| c.is_ascii_alphabetic())))
}

/// Whether it is what a token is called in a cookie, a store or a request, as in `shop_access_token` or `nextToken`.
pub fn is_name_of_token(value: &str) -> bool {
    let name = name::words(value);
    value.chars().all(|c| c.is_ascii_alphabetic() || "_-.".contains(c))
        && !has_jumbled_word(value)
        && ["_KEY", "_TOKEN"].iter().any(|ending| name.ends_with(ending))
}

/// Whether it names a way to hash passwords.
pub fn is_algorithm(value: &str) -> bool {
    lists(ALGORITHMS, value.to_ascii_lowercase().split(['_', '-', ':']).next().unwrap_or_default()) && is_wordy(value)
}

/// Whether it is a command that is handed a file, as in `cat ~/keys/shop`.
pub fn is_command(value: &str) -> bool {
    value.split(' ').skip(1).any(|word| ["/", "./", "~/"].iter().any(|start| word.len() > 3 && word.starts_with(start)))
}

/// Whether it is a piece of a program, as `os.environ["KEY"]`, `--password-stdin` and `^[a-z]+$` are.
pub fn is_expression(value: &str) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| value.contains(part));
    let is_call = value.trim_end_matches([',', ';']).ends_with([')', ']']) && has_any(&["(\"", "('", "[\"", "['"]);
    let is_option = value.strip_prefix("--").is_some_and(is_wordy);
    is_call || is_option || has_any(&["[0-9", "[A-Z", "[a-z", "(?P<", "(?=.", r"\d+", r"\s+", r"\w+"])
}

/// Whether it names a class by its module, as in `app.auth.Hasher`.
pub fn is_class(value: &str) -> bool {
    let Some((module, class)) = value.rsplit_once('.') else { return false };
    module.contains('.')
        && module.chars().all(|c| c.is_lowercase() || c.is_ascii_digit() || "._".contains(c))
        && !has_jumbled_word(module)
        && class.starts_with(char::is_uppercase)
        && class.chars().all(char::is_alphanumeric)
}

/// Whether it is a file, a host or a mail address.
pub fn is_location(value: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || " -_./:\\@~%".contains(c);
    let is_rooted =
        ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start)) || value.get(1..3) == Some(":\\");
    let ending = value.split(':').next().and_then(|name| name.rsplit_once('.')).map(|(_, ending)| ending);
    let is_ending = |it: &str| {
        (2..=6).contains(&it.len())
            && it.starts_with(|c: char| c.is_ascii_lowercase())
            && it.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let is_of_word = |at: usize, byte: u8| byte.is_ascii_lowercase() || (at == 0 && byte.is_ascii_uppercase());
    // The name of a folder may hold any mark, as `app (copy)` does.
    let is_below_a_word = || {
        let top = value.trim_start_matches(['.', '~']).strip_prefix('/').and_then(|rest| rest.split_once('/'));
        top.is_some_and(|(top, _)| top.len() > 2 && top.bytes().enumerate().all(|(at, it)| is_of_word(at, it)))
    };
    (value.chars().all(is_in_name) || is_below_a_word())
        && jumbled_length(value) * 2 <= value.len()
        && (is_rooted || ending.is_some_and(is_ending))
}
