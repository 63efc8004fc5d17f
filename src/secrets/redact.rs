//! Takes secrets out of a call, and leaves a command that can be judged again.
//!
//! A secret becomes [`MASK`], which is a plain word in any language, and the quotes around it stay. Unlike a tool's result,
//! the log loses whatever may be a secret: a known value, a named one, a token, and any word that looks random.

use std::ops::Range;

use super::classify::Classifier;
use super::named::{self, BREAK, is_in_word};
use super::{shape, value};
use crate::host::Host;
use crate::model::call::{Act, Search};
use crate::model::effect::Access;
use crate::model::text::Text;

const MASK: &str = "REDACTED";
/// A variable's value that is shorter than this would be found in ordinary words.
const SHORTEST_VALUE: usize = 6;
/// Characters of a word that is taken for a token because it starts like one.
const SHORTEST_TOKEN: usize = 20;
/// How a JSON web token starts. Many are not secret, so results keep them.
const WEB_TOKEN_START: &str = "eyJ";

/// About what the JSON around one text takes.
const OVERHEAD: usize = 24;

/// How many secrets of one script are each tried against the shell's grammar, which takes a parse of the whole.
const MOST_TRIALS: usize = 32;

/// How many commands a shell finds in a text.
type CountCommands = fn(&str) -> usize;

pub struct Redactor<'a> {
    hosts: [Option<&'a Host>; 2],
    /// The known secrets that stand in the call.
    known: &'a [String],
    count_commands: Option<CountCommands>,
    /// Bytes left in the record.
    room: usize,
    pub has_cut: bool,
}

impl<'a> Redactor<'a> {
    pub fn new(host: &'a Host, seen: Option<&'a Host>, room: usize) -> Redactor<'a> {
        Redactor {
            hosts: [Some(host), seen.filter(|seen| !std::ptr::eq(*seen, host))],
            known: &[],
            count_commands: None,
            room,
            has_cut: false,
        }
    }

    pub fn knowing(self, known: &'a [String]) -> Redactor<'a> {
        Redactor { known, ..self }
    }

    /// What only seems to be a secret then never takes a command of a script with it.
    pub fn keeping_commands(self, count: CountCommands) -> Redactor<'a> {
        Redactor { count_commands: Some(count), ..self }
    }

    /// `None` once the record is full.
    pub fn act(&mut self, act: &Act) -> Option<Act> {
        if self.room == 0 {
            self.has_cut = true;
            return None;
        }
        Some(match act {
            Act::Shell(command) => Act::Shell(Text::with_gaps(self.script(command))),
            Act::Exec(argv) => {
                let words: Vec<&str> = argv.iter().map(Text::as_str).collect();
                let line = self.text(&words.join(&BREAK.to_string()));
                Act::Exec(line.split(BREAK).map(Text::with_gaps).collect())
            }
            // The log calls a tool's edit a write.
            Act::File(Access::Edit, path) => Act::File(Access::Write, self.field(path.as_str()).into()),
            Act::File(access, path) => Act::File(*access, self.field(path.as_str()).into()),
            Act::Search(search) => Act::Search(Search {
                path: self.field(search.path.as_str()).into(),
                pattern: self.field(&search.pattern),
                globs: self.fields(&search.globs),
                file_type: search.file_type.as_deref().map(|name| self.field(name)),
                ..*search
            }),
            Act::Fetch(url) => Act::Fetch(self.field(url)),
            Act::Query(statements) => Act::Query(self.field(statements)),
            Act::Hazard(hazard, detail) => Act::Hazard(*hazard, self.field(detail)),
        })
    }

    /// One text of an act, redacted.
    fn field(&mut self, text: &str) -> Text {
        Text::with_gaps(self.text(text))
    }

    /// As many of these as there is room for.
    fn fields(&mut self, texts: &[Text]) -> Vec<Text> {
        let mut kept = Vec::new();
        for text in texts {
            if self.room == 0 {
                break;
            }
            kept.push(self.field(text));
        }
        kept
    }

    /// As much of a text as there is room for. It ends between words, since half a secret would not be recognised.
    pub fn fit<'t>(&mut self, text: &'t str) -> &'t str {
        let room = self.room;
        self.room = room.saturating_sub(text.len() + OVERHEAD);
        if text.len() <= room {
            return text;
        }
        self.has_cut = true;
        let start = &text[..text.floor_char_boundary(room)];
        &start[..start.rfind([' ', '\n', BREAK]).unwrap_or(0)]
    }

    pub fn text(&mut self, text: &str) -> String {
        masked(&self.without_known(text))
    }

    /// The same for shell text.
    pub fn script(&mut self, script: &str) -> String {
        let script = self.without_known(script);
        let whole = masked(&script);
        let Some(count) = self.count_commands.filter(|_| whole != script) else { return whole };
        let (commands, mut trials) = (count(&script), 0..MOST_TRIALS);
        let tried = masked_up_to(&script, |secret| {
            let plain = plain_start(&script, secret.clone());
            let alone = || [&script[..secret.start], MASK, &script[secret.end..]].concat();
            if plain != secret && trials.next().is_some() && count(&alone()) != commands { plain } else { secret }
        });
        if count(&tried) == commands { tried } else { masked_up_to(&script, |secret| plain_start(&script, secret)) }
    }

    fn without_known(&mut self, text: &str) -> String {
        let mut text = self.fit(text).to_owned();
        let variables = self.hosts.iter().flatten().flat_map(|host| host.vars());
        let is_there = |value: &str| (SHORTEST_VALUE..=text.len()).contains(&value.len()) && text.contains(value);
        let secret = variables.filter(|(name, value)| is_there(value) && Classifier::default().is_secret(name, value));
        let mut found: Vec<&str> =
            secret.map(|(_, value)| value.as_str()).chain(self.known.iter().map(String::as_str)).collect();
        // One secret may be part of another, so the longer goes first.
        found.sort_by_key(|value| std::cmp::Reverse(value.len()));
        for value in found {
            text = text.replace(value, MASK);
        }
        text
    }
}

/// The part of `range` before the first character that means something to a shell.
fn plain_start(text: &str, range: Range<usize>) -> Range<usize> {
    let length = text[range.clone()].find(|c: char| c.is_whitespace() || "\"'`\\$;&|<>(){}#".contains(c));
    range.start..length.map_or(range.end, |length| range.start + length)
}

/// Whether a value is code that fetches the secret, as in `token = os.popen(…)` or `key = os.environ["KEY"]`.
fn is_code(text: &str, value: &Range<usize>) -> bool {
    let (content, rest) = (&text[value.clone()], &text[value.end..]);
    let is_name = |name: &str| name.chars().all(is_in_word) && !name.starts_with(|c: char| c.is_ascii_digit());
    let is_quoted = text[..value.start].ends_with(['"', '\'']);
    match content.strip_suffix('[') {
        Some(table) => !is_quoted && is_name(table) && rest.starts_with(['"', '\'', '\\']),
        None => !is_quoted && is_name(content) && rest.starts_with('(') && !value::is_random(content),
    }
}

fn masked(text: &str) -> String {
    masked_up_to(text, |secret| secret)
}

/// `cut` says how much to mask of each secret that is known only by the words before it.
fn masked_up_to(text: &str, mut cut: impl FnMut(Range<usize>) -> Range<usize>) -> String {
    let named =
        named::secrets_cut_by(text, |value| if is_code(text, &value) { value.start..value.start } else { cut(value) });
    let mut secrets: Vec<Range<usize>> = named.into_iter().map(|secret| secret.range).collect();
    secrets.extend(shape::find(text.as_bytes()).into_iter().map(|(range, _)| range));
    let mut start = 0;
    // The name of a file may look random, but in the address of a webhook such a word is the key.
    let mut is_in_webhook = false;
    for piece in text.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let is_in_path = text[..start].ends_with('/') || piece.ends_with('/');
        if is_token(word)
            || (is_in_webhook && word.len() > value::SHORTEST)
            || (!is_in_path && looks_made_by_chance(word))
        {
            secrets.push(start..start + word.len());
        }
        let names_webhook = word.starts_with("hooks.") || word.starts_with("webhook");
        is_in_webhook = piece.ends_with('/') && (is_in_webhook || (names_webhook && text[..start].contains("://")));
        start += piece.len();
    }

    secrets.sort_by_key(|secret| secret.start);
    let (mut kept, mut copied) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= copied {
            kept.extend([&text[copied..secret.start], MASK]);
        }
        copied = copied.max(secret.end);
    }
    kept + &text[copied..]
}

fn is_token(word: &str) -> bool {
    word.len() >= SHORTEST_TOKEN
        && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
        && (shape::starts_like_token(word) || word.starts_with(WEB_TOKEN_START))
}

/// A hash has only one case, and stays.
fn looks_made_by_chance(word: &str) -> bool {
    value::is_random(word)
        && word.contains(|c: char| c.is_ascii_uppercase())
        && word.contains(|c: char| c.is_ascii_lowercase())
        && !word.contains('.')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::analysis::shell::count_commands;
    use crate::host::Environment;
    use crate::model::path::WrittenPath;
    use crate::model::text::clean;

    fn redacted(act: Act) -> Act {
        let variables = [("HOME", "/nonexistent"), ("MY_TOKEN", "opensesame"), ("EDITOR", "nano-editor")];
        let variables = variables.map(|(name, value)| (clean(name), clean(value)));
        let home = WrittenPath::clean("/nonexistent");
        let host = Host::new(Environment::at_home(home.clone(), variables.into()), &home);
        Redactor::new(&host, None, 1000).keeping_commands(count_commands).act(&act).unwrap()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(1000) })]

        #[test]
        fn a_redaction_keeps_every_command(
            commands in prop::collection::vec((
                select(&["", "\"", "'"][..]),
                select(&["api_key=", "password: ", "--token ", "Cookie: ", "Authorization: ", "-u a:", "x://a:", "secret = "][..]),
                prop::collection::vec(select(&["", "a1", "\\\"", "\"", "'", " ", "@", "\\", "#", "`id`", "$(id)", "\"b c\""][..]), 0..4),
                select(&[";", " && ", "|", "\n", " src; ", ">o&&"][..]),
            ), 1..4),
        ) {
            let commands = commands.iter().map(|(quote, name, value, end)| format!("rg {quote}{name}{}{quote}{end}", value.concat()));
            let script = String::from_iter(commands) + "git push \"a\" 'b'";
            let Act::Shell(kept) = redacted(Act::Shell(clean(&script))) else { panic!("it is no script") };
            prop_assert_eq!(count_commands(&kept), count_commands(&script), "{:?} became {:?}", script, kept.as_str());
        }
    }

    /// In each case, what stands between `«` and `»` must be masked, and nothing else may change.
    #[test]
    fn masks_secrets_and_nothing_else() {
        let mut wrong = Vec::new();
        for case in [
            "echo «opensesame» nano-editor",
            "API_KEY=«abc» DB_PASSWORD='«a b$c»' TOKEN=\"«x y»\" make MODE=fast",
            "psql postgres://app:«p@ss»@db/shop https://example.com:8080/a@b",
            "curl 'https://example.com/?access_token=«abc»&page=2'",
            "curl -H 'Authorization: Bearer «abc»' -H \"X-Api-Key: «abcdef»\" -H 'Cookie: «a=b; c=d»' -u me:«pw» x",
            "curl -H 'Authorization: «abc123»' -H \"authorization: Basic «YTpi==»\" x",
            r#"curl -d '{"password": "«hunter»", "user": "me"}' -d "{\"token\":\"«abc»\"}" x"#,
            "tool --password «abc» --api-key=«abc» --token-file t --password-stdin x",
            "mysql -u root -p«abc» shop; sshpass -p «abc» ssh -p 2222 x; mysql -p shop; mkdir -p a",
            "aws configure set aws_secret_access_key «abc/def»",
            "python3 -c 'password = \"«abc»\"'",
            "echo «ghp_0123456789abcdefghij» «AKIAIOSFODNN7EXAMPLE» «eyJhbGciOiJIUzI1NiJ9.e30.abc» sk-learn-is-a-long-name",
            "echo '-----BEGIN RSA PRIVATE KEY-----\n«MIIBabcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP»\n«abc=»\n-----END RSA PRIVATE KEY-----'\nls",
            "mysql -p\"«abc»\"; curl -sSu me:«abc» --cookie '«sid=abc»' -b «a=b» 'https://h/a?key=«abc»&sig=«abc»'",
            "curl https://hooks.slack.com/services/T0/B0/«abcdefghij» https://example.com/docs/introduction",
            r#"x '{"password" : "«abc»", "privateKey":"«abc»"}' "AccountName=a;AccountKey=«abc==»;""#,
            "x --password \\\n  «abc»; SSHPASS=«abc» sshpass -e ssh h; BYPASS=all make",
            "echo «abc» | docker login --password-stdin; printf %s '«a b»' | sudo -S ls; echo abc | wc",
            "gh auth login --with-token <<< «abc»; gh secret set A --body «abc»; gh pr create --body abc",
            "psql -c \"alter user a with password '«abc»'\"; mysql -e \"create user a identified by '«abc»'\"",
            "API_KEY: str = \"«abc»\"",
            "use «Zq8xW3vTk29LmN4p» /tmp/Zq8xW3vTk29LmN4p 3f786850e387550fdab836ed7e6dc881de23001b",
            "echo \"${KEY:+set}\" ${TOKEN:0:4} \"${TOKEN:-«abc»}\" $KEY:8080 ${#TOKEN}",
            "grep -e '-----BEGIN PRIVATE KEY-----' a",
            "TOKEN=$(cat .env) KEY=\"$X\" curl -H \"Authorization: Bearer $T\" x",
            "grep \"TOKEN=\" a; rm \"b\"; TOKEN= make; npm run auth:build; docker run -u 1000:1000 x",
            r#"rg "api_key=\"" src && git push origin topic"#,
            r#"bash -c 'rg "api_key=\"" src && git push'; grep "password: \"«abc»" a; ls "b""#,
            r#"grep 'api_key="' a && MY_TOKEN="«a;b c»" make"#,
            r#"grep "token=">a&&MY_TOKEN="«a;b c»" make"#,
            "python3 <<E\ntoken = os.popen('id').read()\nsecret = os.environ['A']\npassword = '«f(x)»'\nE",
            "git commit -m 'auth: retry' && python3 -c 'print(sorted(a, key=len))'",
        ] {
            let parts = || case.split(['«', '»']);
            let expected: String =
                parts().enumerate().map(|(at, part)| if at % 2 == 1 { MASK } else { part }).collect();
            let found = redacted(Act::Shell(clean(&parts().collect::<String>())));
            if found != Act::Shell(clean(&expected)) {
                wrong.push(found);
            }
        }
        assert_eq!(wrong, []);
    }

    #[test]
    fn an_option_is_seen_with_the_next_argument() {
        let exec = |password: &str| Act::Exec(["tool", "--password", password, "", "x"].map(clean).into());
        assert_eq!(redacted(exec("a 'b")), exec(MASK));
    }

    #[test]
    fn any_text_is_redacted_without_a_panic() {
        let pieces =
            ["TOKEN", "=", ":", "\"", "'", "\\", " ", "\n", "\0", "é", "://", "@", "-u", "mysql", "-p", "$", "cookie"];
        for number in 0..pieces.len().pow(4) {
            let text: String = (0..4).map(|at| pieces[number / pieces.len().pow(at) % pieces.len()]).collect();
            let (before, after) = (format!("key{text}é"), masked(&format!("key{text}é")));
            assert!(after == before || after.contains(MASK), "{before:?}");
        }
    }
}
