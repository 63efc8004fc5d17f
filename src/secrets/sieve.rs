//! A quick no for nearly all that a large table lacks, from little enough memory to stay in a processor's cache.

/// It lets through about one in fifty of what it was not given.
const BITS_FOR_EACH: usize = 16;

#[derive(Clone, Default)]
pub struct Sieve(Vec<u64>);

impl Sieve {
    /// It has room for `count` well-mixed hashes.
    pub fn of(hashes: impl Iterator<Item = u32>, count: usize) -> Sieve {
        let mut sieve = Sieve(vec![0; (count * BITS_FOR_EACH).div_ceil(64)]);
        for hash in hashes {
            let (word, bits) = sieve.place_of(hash);
            sieve.0[word] |= bits;
        }
        sieve
    }

    #[inline]
    pub fn may_have(&self, hash: u32) -> bool {
        let (word, bits) = self.place_of(hash);
        self.0.get(word).is_some_and(|word| word & bits == bits)
    }

    #[inline]
    fn place_of(&self, hash: u32) -> (usize, u64) {
        let word = (u64::from(hash) * self.0.len() as u64) >> u32::BITS;
        (word as usize, 1 << (hash % 64) | 1 << (hash / 64 % 64))
    }
}
