//! Backslash escapes, as `$'...'`, `echo -e`, `printf` and `tr` read them.

use crate::text;

/// `text` with its escapes replaced. `echo` and `%b` write an octal byte with a `leading_zero`: `\0101`.
pub fn decode(text: &str, leading_zero: bool) -> String {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        let (skip, radix, most) = match after.bytes().next() {
            Some(b'x') => (1, 16, 2),
            Some(b'u') => (1, 16, 4),
            Some(b'U') => (1, 16, 8),
            Some(b'0') if leading_zero => (0, 8, 4),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let letter = "abeEfnrtv\\'\"?".bytes().position(|letter| after.as_bytes().first() == Some(&letter));
        rest = match (u32::from_str_radix(&after[skip..skip + digits], radix), letter) {
            (Ok(number), _) => {
                let wide = char::from_u32(number).filter(|c| !text::is_gap(*c)).unwrap_or('\u{fffd}');
                if after.starts_with(['u', 'U']) {
                    bytes.extend(wide.to_string().bytes());
                } else {
                    // These bytes could start a gap.
                    bytes.push(Some(number as u8).filter(|byte| !matches!(byte, 0xf1..=0xf2)).unwrap_or(0xff));
                }
                &after[skip + digits..]
            }
            (_, Some(letter)) => {
                bytes.push(b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?"[letter]);
                &after[1..]
            }
            _ => {
                bytes.push(b'\\');
                after
            }
        };
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_each_kind() {
        assert_eq!(decode(r"\x72\155\u00e9\xc3\xa9\n\\\q\", false), "rméé\n\\\\q\\");
        assert_eq!(decode(r"\0162", true), "r");
    }

    #[test]
    fn cannot_spell_a_gap() {
        assert!(text::is_known(&decode(r"\U00040000\xf1\x80\x80\x80", false)));
    }
}
