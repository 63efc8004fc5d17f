//! Masking output that comes in pieces, where a secret may be split between two of them.

use super::Masker;

/// Bytes that are kept after they have been passed on. They tell the lines of a private key, or the rest of a value
/// whose first characters have gone.
const CONTEXT_BYTES: usize = 4 << 10;
/// Bytes of an unfinished line that are held back.
const LINE_BYTES: usize = 256 << 10;

/// How much of what has come is to be passed on.
#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    WholeLines,
    /// An unfinished line too, such as a prompt, unless it ends in the beginning of a secret.
    AllThatIsSafe,
    /// Nothing more will come.
    All,
}

#[derive(Default)]
pub struct Stream {
    buffer: Vec<u8>,
    /// How much of the buffer has been passed on.
    sent: usize,
    /// What has been passed on ends with a mask. If more of that secret comes, it needs no second one.
    ends_in_mask: bool,
}

impl Stream {
    pub fn push(&mut self, piece: &[u8]) {
        self.buffer.extend_from_slice(piece);
    }

    /// All that has been pushed into a new stream, as it is.
    pub fn into_bytes(self) -> Vec<u8> {
        self.buffer
    }

    pub fn is_empty(&self) -> bool {
        self.sent == self.buffer.len()
    }

    pub fn take(&mut self, masker: &mut Masker<'_>, release: Release) -> Vec<u8> {
        let end_of_lines = memchr::memrchr2(b'\n', b'\r', &self.buffer).map_or(0, |last| last + 1).max(self.sent);
        let mut end = match release {
            Release::All => self.buffer.len(),
            Release::WholeLines if self.buffer.len() - end_of_lines < LINE_BYTES => end_of_lines,
            _ => masker.unfinished(&self.buffer).unwrap_or(self.buffer.len()).max(self.sent),
        };
        if end == self.sent {
            return Vec::new();
        }
        let spans = masker.find(&self.buffer);
        if let Some(cut) = spans.iter().find(|span| span.range.start < end && end < span.range.end) {
            end = cut.range.start.max(self.sent);
        }
        let goes_on =
            spans.iter().find(|span| self.ends_in_mask && span.range.start < self.sent && self.sent < span.range.end);
        let start = goes_on.map_or(self.sent, |span| span.range.end.min(end));
        if end > self.sent {
            self.ends_in_mask = spans.iter().any(|span| span.range.end == end);
        }
        let masked = masker.apply(&self.buffer, start..end, spans);
        self.buffer.drain(..end.saturating_sub(CONTEXT_BYTES));
        self.sent = end.min(CONTEXT_BYTES);
        masked
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::Policy;
    use crate::testing::World;

    #[test]
    fn output_is_masked_alike_wherever_it_is_split() {
        let world = World::new();
        world.write(".env", "DB_PASSWORD=Zq8xW3vTk29LmN4p\n");
        world.write(".drystone.toml", "paths.hidden = ['restricted/']");
        world.write("restricted/solver.c", "return guarded_formula(n);\n");
        let host = world.host();
        let policy = Policy::read(&host, None).unwrap();
        let masker = std::cell::RefCell::new(Masker::new(&host, &policy, Vec::new()));
        let output = b"login Zq8xW3vTk29LmN4p failed\n\xff\x00\n 3 | return guarded_formula(n);\nZq8x";
        let expected = b"login [hidden:DB_PASSWORD] failed\n\xff\x00\n 3 | [hidden:restricted/solver.c]\nZq8x";

        proptest!(crate::testing::seeded(100), |(sizes in prop::collection::vec(1..20usize, 80))| {
            let (mut stream, mut masked, mut rest) = (Stream::default(), Vec::new(), &output[..]);
            for size in sizes {
                stream.push(rest.split_off(..size.min(rest.len())).unwrap());
                masked.extend(stream.take(&mut masker.borrow_mut(), Release::WholeLines));
            }
            masked.extend(stream.take(&mut masker.borrow_mut(), Release::All));
            prop_assert_eq!(&masked[..], &expected[..]);
        });

        let mut stream = Stream::default();
        let mut after_a_pause = |piece: &[u8]| {
            stream.push(piece);
            String::from_utf8(stream.take(&mut masker.borrow_mut(), Release::AllThatIsSafe)).unwrap()
        };
        let pieces = [&b"key? Zq8xW3"[..], b"vTk29LmN4p or Zq", b"8xW3vTk29LmN4p"].map(&mut after_a_pause);
        assert_eq!(pieces, ["key? ", "[hidden:DB_PASSWORD] or Zq", "[hidden:DB_PASSWORD]"]);
    }
}
