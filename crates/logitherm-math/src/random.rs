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
