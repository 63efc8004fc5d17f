//! Tokens whose shape leaves no doubt: a prefix that their vendor has published, and a body of its length and alphabet.

use std::ops::Range;

use memchr::memmem;

use super::value::{self, variety};

struct Shape {
    start: &'static str,
    /// What its mask says.
    kind: &'static str,
    /// The fewest characters after the start.
    least: usize,
    /// What they may be, beside letters and digits.
    marks: &'static str,
}

const fn shape(start: &'static str, kind: &'static str, least: usize, marks: &'static str) -> Shape {
    Shape { start, kind, least, marks }
}

/// Sorted by their start.
const SHAPES: &[Shape] = &[
    shape("AGE-SECRET-KEY-1", "age-key", 58, ""),
    shape("AIza", "google-api-key", 35, "-_"),
    shape("AKIA", AWS_KEY, 16, ""),
    shape("AQ.Ab", "google-api-key", 40, "-_"),
    shape("ASIA", AWS_KEY, 16, ""),
    shape("ATATT3", "atlassian-token", 100, "-_="),
    shape("GOCSPX-", "google-client-secret", 28, "-_"),
    shape("PMAK-", "postman-key", 59, "-"),
    shape("SG.", "sendgrid-key", 66, "-_."),
    shape("dapi", "databricks-token", 32, ""),
    shape("dckr_pat_", "docker-token", 27, "-_"),
    shape("dop_v1_", "digitalocean-token", 64, ""),
    shape("dp.st.", "doppler-token", 40, "-_."),
    shape("figd_", "figma-token", 40, "-_"),
    shape("gho_", "github-token", 36, ""),
    shape("ghp_", "github-token", 36, ""),
    shape("ghr_", "github-token", 36, ""),
    shape("ghs_", "github-token", 36, "-_."),
    shape("ghu_", "github-token", 36, ""),
    shape("github_pat_", "github-token", 82, "_"),
    shape("gldt-", "gitlab-token", 20, "-_"),
    shape("glpat-", "gitlab-token", 20, "-_."),
    shape("glrt-", "gitlab-token", 20, "-_."),
    shape("glsa_", "grafana-token", 41, "_"),
    shape("gsk_", "groq-key", 52, ""),
    shape("hf_", "huggingface-token", 34, ""),
    shape("hooks.slack.com/services/", "slack-webhook", 40, "/"),
    shape("hvs.", "vault-token", 24, "-_"),
    shape("lin_api_", "linear-key", 40, ""),
    shape("npm_", "npm-token", 36, ""),
    shape("ntn_", "notion-token", 46, ""),
    shape("ops_eyJ", "1password-token", 200, "+/=-_"),
    shape("pplx-", "perplexity-key", 48, ""),
    shape("pypi-AgE", "pypi-token", 50, "-_"),
    shape("r8_", "replicate-token", 37, ""),
    shape("rk_live_", "stripe-key", 24, ""),
    shape("rubygems_", "rubygems-key", 48, ""),
    shape("sb_secret_", "supabase-key", 31, "-_"),
    shape("sbp_", "supabase-token", 40, ""),
    shape("shpat_", "shopify-token", 32, ""),
    shape("sk-", "openai-key", 48, ""),
    shape("sk-admin-", "openai-key", 40, "-_"),
    shape("sk-ant-", "anthropic-key", 40, "-_"),
    shape("sk-or-v1-", "openrouter-key", 64, ""),
    shape("sk-proj-", "openai-key", 40, "-_"),
    shape("sk-svcacct-", "openai-key", 40, "-_"),
    shape("sk_live_", "stripe-key", 24, ""),
    shape("sk_test_", "stripe-key", 24, ""),
    shape("sntrys_eyJ", "sentry-token", 100, "+/=_"),
    shape("sntryu_", "sentry-token", 64, ""),
    shape("tskey-", "tailscale-key", 40, "-"),
    shape("whsec_", "stripe-webhook-secret", 32, ""),
    shape("xai-", "xai-key", 80, ""),
    shape("xapp-", "slack-token", 40, "-"),
    shape("xoxb-", "slack-token", 40, "-"),
    shape("xoxp-", "slack-token", 40, "-"),
    shape("ya29.", "google-access-token", 50, "-_."),
];

/// Its start is so short that it must have exactly its length, and no lower-case letter.
const AWS_KEY: &str = "aws-access-key";
pub const PRIVATE_KEY: &str = "private-key";
/// No token is longer.
const LONGEST_BODY: usize = 2048;
/// Characters of a line of a private key. Only the last one is shorter.
const KEY_LINE: usize = 40;
/// Bytes that may stand between two such lines: headers, quotes, or the name and number that a search puts first.
const KEY_GAP: usize = 200;

/// Where each token stands, and its kind. A private key counts line by line.
pub fn find(text: &[u8]) -> Vec<(Range<usize>, &'static str)> {
    let mut found = Vec::from_iter(key_lines(text).into_iter().map(|line| (line, PRIVATE_KEY)));
    let mut end_of_last = 0;
    for (at, _) in text.array_windows().enumerate().filter(|(_, pair)| may_begin_shape(**pair)) {
        let token = shapes_at(text, at).iter().find_map(|shape| Some((shape.length_in(&text[at..])?, shape.kind)));
        if let Some((length, kind)) = token.filter(|_| at >= end_of_last) {
            end_of_last = at + length;
            found.push((at..end_of_last, kind));
        }
    }
    found
}

/// Where a token may begin that the text ends in the middle of.
pub fn unfinished(text: &[u8]) -> Option<usize> {
    (text.len().saturating_sub(LONGEST_BODY)..text.len()).find(|at| {
        let goes_to_the_end = |shape: &Shape| {
            shape.body(&text[*at..]).is_some_and(|body| at + shape.start.len() + body.len() == text.len())
        };
        shapes_at(text, *at).iter().any(goes_to_the_end)
    })
}

/// Whether a mask with this label stands for a token.
pub fn is_kind(label: &str) -> bool {
    [PRIVATE_KEY, super::login::KIND].contains(&label) || SHAPES.iter().any(|shape| shape.kind == label)
}

/// How many bytes at the start of a secret it has in common with all of its kind, and so give nothing away.
pub fn public_start(secret: &str) -> usize {
    /// The keys of each algorithm begin alike, in base64.
    const KEY_HEADS: [(&str, usize); 4] = [("MII", 52), ("MIG", 48), ("MC4CAQAw", 22), ("MHcCAQEE", 10)];
    let of_vendor = SHAPES.iter().filter(|shape| secret.starts_with(shape.start)).map(|shape| shape.start.len()).max();
    let of_key = || KEY_HEADS.iter().find(|(start, _)| secret.starts_with(start)).map(|(_, length)| *length);
    // Of a web token, only the signature cannot be made by anybody.
    let of_web_token = || secret.starts_with("eyJ").then(|| secret.rfind('.').map(|dot| dot + 1))?;
    // As in `django-insecure-` and `sk-ant-api03-`.
    let of_words =
        secret.match_indices(['-', '_', ':']).map(|(at, _)| at + 1).take_while(|end| value::is_wordy(&secret[..*end]));
    let of_words =
        of_words.take(4).last().filter(|end| *end > value::SHORTEST + 3 && value::is_made_by_chance(&secret[*end..]));
    let length =
        of_web_token().or(of_words).or(of_vendor.filter(|it| *it > value::SHORTEST)).or_else(of_key).unwrap_or(0);
    if secret.len() >= length + value::SHORTEST && secret.is_char_boundary(length) { length } else { 0 }
}

/// Whether a word starts as a token does, whatever its length.
pub fn starts_like_token(word: &str) -> bool {
    shapes_at(word.as_bytes(), 0).iter().any(|shape| word.starts_with(shape.start))
}

fn may_begin_shape(pair: [u8; 2]) -> bool {
    /// A bit for each pair of bytes.
    const BEGINNINGS: [u64; 1024] = {
        let (mut table, mut index) = ([0; 1024], 0);
        while index < SHAPES.len() {
            let start = SHAPES[index].start.as_bytes();
            let pair = u16::from_le_bytes([start[0], start[1]]) as usize;
            table[pair / 64] |= 1 << (pair % 64);
            index += 1;
        }
        table
    };
    let pair = usize::from(u16::from_le_bytes(pair));
    BEGINNINGS[pair / 64] >> (pair % 64) & 1 == 1
}

/// The shapes with the first two bytes of the word that starts here. None, if no word does.
fn shapes_at(text: &[u8], at: usize) -> &'static [Shape] {
    let Some(pair @ &[first, second]) = text.get(at..at + 2) else { return &[] };
    if !(may_begin_shape([first, second]) && ends_between_words(&text[..at])) {
        return &[];
    }
    let rest = &SHAPES[SHAPES.partition_point(|shape| shape.start.as_bytes() < pair)..];
    &rest[..rest.partition_point(|shape| shape.start.as_bytes().starts_with(pair))]
}

fn ends_between_words(text: &[u8]) -> bool {
    match text {
        // An escape, or the end of a colour.
        [.., b'\\', b'n' | b't' | b'r'] | [.., b'%', _, _] | [.., b'[' | b'0'..=b'9', b'm' | b'K'] => true,
        [.., last] => !last.is_ascii_alphanumeric() && *last != b'_',
        [] => true,
    }
}

impl Shape {
    fn body<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        let rest = text.strip_prefix(self.start.as_bytes())?;
        let fits = |byte: &&u8| byte.is_ascii_alphanumeric() || self.marks.as_bytes().contains(byte);
        Some(&rest[..rest.iter().take(LONGEST_BODY).take_while(fits).count()])
    }

    /// The length of the token at the start of `text`. The examples in a vendor's documents are none.
    fn length_in(&self, text: &[u8]) -> Option<usize> {
        let body = self.body(text)?;
        // That ends the sentence.
        let body = Some(body.strip_suffix(b".").unwrap_or(body)).filter(|body| body.len() >= self.least)?;
        let [has_digit, has_upper_case, has_lower_case] =
            [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase].map(|test| body.iter().any(test));
        let is_well_formed = match self.kind {
            AWS_KEY => body.len() == self.least && !has_lower_case,
            _ => has_digit || (has_upper_case && has_lower_case),
        };
        let is_example = variety(body) < 4
            || ["EXAMPLE", "example", "XXXXXX", "xxxxxx"]
                .iter()
                .any(|word| memmem::find(body, word.as_bytes()).is_some());
        (is_well_formed && !is_example).then_some(self.start.len() + body.len())
    }
}

/// The lines of base64 in each private key. Code that only names the armour has none.
pub fn key_lines(text: &[u8]) -> Vec<Range<usize>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut lines: Vec<Range<usize>> = Vec::new();
    for armour in memmem::find_iter(text, "PRIVATE KEY") {
        let is_opening = memmem::find(&text[armour.saturating_sub(24)..armour], b"-----BEGIN ").is_some();
        let (first, mut end_of_last) = (lines.len(), armour + "PRIVATE KEY".len());
        let mut at = end_of_last;
        while is_opening && at < text.len() && at - end_of_last < KEY_GAP && !text[at..].starts_with(b"-----END") {
            if text[at] == b'\\' {
                // The letter of an escaped line end is no digit.
                at += 2;
                continue;
            }
            let run = &text[at..at + text[at..].iter().take_while(|byte| is_digit(byte)).count()];
            let end = at + run.len();
            let is_full = run.len() >= KEY_LINE
                && run.iter().any(u8::is_ascii_uppercase)
                && run.iter().any(u8::is_ascii_lowercase);
            let is_last =
                || lines.len() > first && memmem::find(&text[end..text.len().min(end + 24)], b"-----END").is_some();
            if is_full || (run.len() >= 4 && is_last()) {
                lines.push(at..end);
                end_of_last = end;
            }
            at = end.max(at + 1);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "Zq8xW3vTk29LmN4pRb7YcD5eHs1JuA6fGo0Kw";

    fn found(text: &str) -> Vec<&str> {
        find(text.as_bytes()).into_iter().map(|(range, _)| &text[range]).collect()
    }

    #[test]
    fn each_shape_is_found_from_its_length_on() {
        assert!(SHAPES.is_sorted_by_key(|shape| shape.start));
        for shape in SHAPES {
            let digits = if shape.kind == AWS_KEY { BODY.to_uppercase() } else { BODY.repeat(6) };
            let token = format!("{}{}", shape.start, &digits[..shape.least]);
            for before in ["", "key=\"", "a\\n", "\x1b[32m", "a%3D"] {
                assert_eq!(found(&format!("{before}{token}\" b")), [&token], "{before:?}");
            }
            let cut = &token[..token.len() - 1];
            assert!(found(cut).is_empty() && found(&format!("my_{token}")).is_empty(), "{token}");
            assert_eq!(unfinished(format!("a {cut}").as_bytes()), Some(2));
        }
    }

    #[test]
    fn examples_and_names_are_no_tokens() {
        let text = format!(
            "AKIAIOSFODNN7EXAMPLE ghp_{} sk-ant-put-your-own-key-here-before-you-start-the-server",
            "x".repeat(36)
        );
        assert_eq!(found(&text), [""; 0]);
    }

    #[test]
    fn a_private_key_is_found_however_its_lines_are_joined() {
        let line = BODY.repeat(2);
        for between in ["\n", "\r\n", "\\n", " ", "\\n\" +\n  \"", "\n    12\t"] {
            let key =
                ["-----BEGIN RSA PRIVATE KEY-----", &line, &line, "Ab3d==", "-----END RSA PRIVATE KEY-----", &line];
            assert_eq!(found(&key.join(between)), [&line, &line, "Ab3d=="], "{between:?}");
        }
        let code = "header = '-----BEGIN PRIVATE KEY-----' + body + '-----END PRIVATE KEY-----'";
        assert_eq!(found(&format!("{code}\n-----BEGIN CERTIFICATE-----\n{line}")), [""; 0]);
    }
}
