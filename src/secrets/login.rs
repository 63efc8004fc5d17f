//! The passwords in URLs and connection strings. Their place gives them away, so they need be known from nowhere.

use std::ops::Range;

use memchr::memmem;

use super::classify;

/// What the mask of one says.
pub const KIND: &str = "password";
/// Bytes before and after a mark in which the rest of an address is sought.
const REACH: usize = 300;
/// The second is as JSON may escape it.
const SCHEME_ENDS: [&str; 2] = ["://", r":\/\/"];
const ORACLE: &str = "jdbc:oracle:thin:";
/// Go's driver for MySQL has no scheme, and this after the login.
const BEFORE_HOST: &str = "@tcp(";
/// How the names end under which a connection string has its password.
const PASSWORD_NAMES: [&str; 4] = ["assword=", "ASSWORD=", "wd=", "Key="];
const WHOLE_NAMES: [&str; 4] = ["password=", "pwd=", "accountkey=", "sharedaccesskey="];
/// One of these stands near it.
const OTHER_NAMES: [&str; 10] = [
    "accountname=",
    "data source=",
    "database=",
    "dbname=",
    "endpoint=",
    "host=",
    "server=",
    "ssl=",
    "uid=",
    "user id=",
];

/// The password of `scheme://user:password@host`, or of the same with no scheme. It may hold any mark.
pub fn password_in(address: &str) -> Option<&str> {
    let (has_scheme, rest) =
        SCHEME_ENDS.iter().find_map(|end| address.split_once(end)).map_or((false, address), |(_, rest)| (true, rest));
    let (login, host) = rest.split([' ', '\n']).next()?.rsplit_once('@')?;
    let names_service = !login.contains(':') && host.contains(':') && host.contains('/');
    let is_of_oracle = !has_scheme && (login.starts_with(ORACLE) || host.starts_with("//") || names_service);
    let (user, password) = login.trim_start_matches(ORACLE).split_once(if is_of_oracle { '/' } else { ':' })?;
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < password.len() && after_digits.starts_with(['/', '?', ',', ';']);
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_.%@+$".contains(c));
    let is_host = has_scheme || (host.contains(['(', ':', '/']) && !user.is_empty() && !host.starts_with("sha256:"));
    (is_name(user) && is_host && !is_port && !password.is_empty() && !password.contains("://")).then_some(password)
}

/// Where a text has one.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let start_of_word = |end: usize| {
        end - text[..end]
            .iter()
            .rev()
            .take(REACH)
            .take_while(|byte| byte.is_ascii_graphic() && !b"\"'`=(".contains(byte))
            .count()
    };
    let starts = [SCHEME_ENDS[0], SCHEME_ENDS[1], ORACLE].into_iter().flat_map(|start| memmem::find_iter(text, start));
    let in_urls =
        starts.chain(memmem::find_iter(text, BEFORE_HOST).map(start_of_word)).filter_map(|start| in_url(text, start));
    let ends_of_names = PASSWORD_NAMES.iter().flat_map(|name| memmem::find_iter(text, name).map(|at| at + name.len()));
    let found = in_urls.chain(ends_of_names.filter_map(|start| in_connection_string(text, start)));
    let counts = |range: &Range<usize>| {
        let password = str::from_utf8(&text[range.clone()]).unwrap_or_default();
        // Source code puts an address together from its parts.
        let is_code = password.contains(['{', '}', '[', ']', '\\']) || password.starts_with(['$', '%', '<', '*', '+']);
        !is_code && classify::of_login(password).is_some()
    };
    found.filter(counts).collect()
}

/// The length of what stands at the start of `text` before a blank, a quote or one of `ends`.
fn length_of_word(text: &[u8], ends: &[u8]) -> usize {
    let is_in_word = |byte: &&u8| byte.is_ascii_graphic() && !b"\"'`".contains(byte) && !ends.contains(byte);
    text.iter().take(REACH).take_while(is_in_word).count()
}

fn in_url(text: &[u8], mark: usize) -> Option<Range<usize>> {
    let rest = &text[mark..];
    let word = &rest[..length_of_word(rest, b",<>")];
    // A path may have an `@` too, so the address ends with the host that follows the first one.
    let first = memchr::memchr(b'@', word)?;
    let address =
        str::from_utf8(&word[..first + length_of_word(&word[first..], b"/?\\").max(2).min(word.len() - first)]).ok()?;
    let end = mark + address.rfind('@')?;
    password_in(address).map(|password| end - password.len()..end)
}

fn in_connection_string(text: &[u8], start: usize) -> Option<Range<usize>> {
    let is_in_string = |byte: &&u8| !b"\n\"'`".contains(byte);
    let line_start = start - text[..start].iter().rev().take(REACH).take_while(is_in_string).count();
    let line_end = start + text[start..].iter().take(REACH).take_while(is_in_string).count();
    let line = String::from_utf8_lossy(&text[line_start..line_end]).to_ascii_lowercase();
    let before = String::from_utf8_lossy(&text[line_start..start]).to_ascii_lowercase();
    let before = WHOLE_NAMES.iter().find_map(|name| before.strip_suffix(name))?;
    let has_others = || OTHER_NAMES.iter().any(|name| line.contains(name));
    let ends: &[u8] = match before.chars().next_back() {
        Some('?' | '&') if before.contains("://") => b"&#",
        _ if text.get(start) == Some(&b'{') && before.ends_with(';') && has_others() => {
            let inside = start + 1..start + 1 + length_of_word(&text[start + 1..], b"}");
            return text[inside.clone()].contains(&b';').then_some(inside);
        }
        _ if before.trim_end().ends_with(';') && has_others() => b";",
        Some(',') if !line.contains(['(', ')']) && has_others() => b",",
        // With a comma or a bracket, it is a call in source code.
        Some(' ') if !line.contains([',', '(', ')']) && has_others() => b";",
        _ => return None,
    };
    Some(start..start + length_of_word(&text[start..], ends))
}

#[cfg(test)]
mod tests {
    /// In each case, what stands between `«` and `»` must be found, and nothing else.
    #[test]
    fn a_password_is_known_by_its_place() {
        for case in [
            "cannot reach postgres://app:«Gr33n-Tr@@s!»@db:5432/shop?by=a@b.c today",
            "\"redis://:«k9Qz7Lw2Xv5T»@cache\"",
            "Server=db;User Id=sa;Password=«Purpl3!Sea99»;Encrypt=true",
            r"app:«Okapi7781x»@tcp(db:3306)/s jdbc:oracle:thin:scott/«Okapi7781x»@db:1521/xe postgres:\/\/a:«Okapi7781x»@db\/x",
            "cache:6380,password=«Okapi7781x»,ssl=True",
            "Server=x;Uid=a;Pwd={«Ok;api7781»}",
            "host=db user=app password=«Purpl3Sea99» dbname=shop",
            "jdbc:mysql://db/shop?user=app&password=«Purpl3Sea99»&ssl=true",
            "http://user:password@example.com postgres://app:${DB_PASSWORD}@db f'mysql://{user}:{settings.password}@db'",
            "https://cdn.example.com:8080/react@18.2.0 connect(host=db, password=settings.database_password)",
        ] {
            let text = case.replace(['«', '»'], "");
            let expected = Vec::from_iter(case.split(['«', '»']).skip(1).step_by(2));
            assert_eq!(Vec::from_iter(super::find(text.as_bytes()).into_iter().map(|range| &text[range])), expected);
        }
    }
}
