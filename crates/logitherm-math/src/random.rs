//! Random numbers that are looked up, never streamed, so that no draw depends on another.

use crate::Temperature;

/// What a random number is for. Each purpose has numbers of its own.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Token = 0,
}

/// The random numbers of one sample.
#[derive(Clone, Copy, Debug)]
pub struct RandomKey([u8; 32]);

impl RandomKey {
    pub fn new(seed: u64, prompt: &[u32], temperature: Temperature, sample: u32) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key("logitherm sample");
        hasher.update(&seed.to_le_bytes());
        hasher.update(&temperature.value().to_le_bytes());
        for word in [sample].iter().chain(prompt) {
            hasher.update(&word.to_le_bytes());
        }
        Self(hasher.finalize().into())
    }

    /// 64 uniform bits. `attempt` counts how often this position was tried before.
    pub fn bits(&self, position: usize, purpose: Purpose, attempt: u32) -> u64 {
        let words = [position as u64, purpose as u64, attempt.into()].map(u64::to_le_bytes);
        let hash = blake3::keyed_hash(&self.0, words.as_flattened());
        u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
    }
}

/// A stream of random numbers for work, such as a bootstrap, that has one fixed order.
pub struct RandomStream {
    reader: blake3::OutputReader,
    words: [[u8; 8]; 128],
    used: usize,
}

impl RandomStream {
    pub fn new(seed: u64, name: &str) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key("logitherm stream");
        let reader = hasher.update(&seed.to_le_bytes()).update(name.as_bytes()).finalize_xof();
        Self { reader, words: [[0; 8]; 128], used: 128 }
    }

    /// A number from 0 to `limit` - 1.
    pub fn below(&mut self, limit: usize) -> usize {
        if self.used == self.words.len() {
            self.reader.fill(self.words.as_flattened_mut());
            self.used = 0;
        }
        self.used += 1;
        ((u128::from(u64::from_le_bytes(self.words[self.used - 1])) * limit as u128) >> 64) as usize
    }

    /// A number from 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        self.below(1 << 31) as f64 / f64::from(1u32 << 31)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
