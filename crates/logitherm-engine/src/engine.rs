//! The forward pass.

use std::path::Path;

use rayon::prelude::*;

use crate::{
    Config, Error, Kernel, SequenceId,
    cache::Cache,
    kernels::{Attention, Inputs, Output, Span, Storage, padded, page_bytes, rms_norm, swiglu},
    weights::{Linear, Weights},
};

/// Logits are made for at most this many rows at once, which bounds their memory.
const LOGIT_ROWS: usize = 48;

/// How much of the arithmetic is rounded. Weights are used as they are stored either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Matrix inputs and the KV cache are rounded to bf16. Sums and logits stay f32.
    Bf16,
    /// Nothing is rounded.
    F32,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
        }
    }
}

/// New tokens for one sequence.
#[derive(Clone, Copy, Debug)]
pub struct Feed<'a> {
    pub sequence: SequenceId,
    pub tokens: &'a [u32],
    /// How many of the last tokens get a row of logits.
    pub rows: usize,
}

/// Borrows each row on a worker thread, in no set order: the feed's index, the token's offset in
/// that feed, and the logits for the token after it.
pub type Sink<'a> = &'a (dyn Fn(usize, usize, &[f32]) + Sync);

pub struct Engine {
    config: Config,
    weights: Weights,
    precision: Precision,
    kernel: Kernel,
    cache: Cache,
    buffers: Buffers,
}

/// Activations, one padded row per token, kept from step to step.
#[derive(Default)]
struct Buffers {
    residual: Vec<f32>,
    projected: Vec<f32>,
    attended: Vec<f32>,
    rotations: Vec<f32>,
    inputs: Inputs,
}

impl Engine {
    /// Loads a Hugging Face model folder. Without a `precision`, bf16 checkpoints run in bf16
    /// and others in f32.
    pub fn load(folder: &Path, precision: Option<Precision>) -> Result<Self, Error> {
        let config = Config::read(&folder.join("config.json"))?;
        let weights = Weights::load(folder, &config)?;
        let stored_as_bf16 = weights.layers[0].qkv.storage == Storage::Bf16;
        let precision =
            precision.unwrap_or(if stored_as_bf16 { Precision::Bf16 } else { Precision::F32 });
        let cache = Cache::new(page_bytes(&config, precision));
        Ok(Self {
            config,
            weights,
            precision,
            kernel: Kernel::fastest(),
            cache,
            buffers: Buffers::default(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Switches to another of [`Kernel::available`]. They all give the same bits.
    pub fn set_kernel(&mut self, kernel: Kernel) {
        self.kernel = kernel;
    }

    /// The BLAKE3 hash of the weights, in hexadecimal.
    pub fn weights_hash(&self) -> String {
        self.weights.hash.to_string()
    }

    /// The memory of one page of the KV cache.
    pub fn page_bytes(&self) -> usize {
        self.cache.pages.page_bytes
    }

    /// Starts an empty sequence.
    pub fn open(&mut self) -> SequenceId {
        self.cache.open()
    }

    /// Starts a sequence with the tokens of `parent`, whose memory it shares.
    pub fn fork(&mut self, parent: SequenceId) -> SequenceId {
        self.cache.fork(parent)
    }

    /// Forgets all but the first `length` tokens.
    pub fn truncate(&mut self, sequence: SequenceId, length: usize) {
        self.cache.truncate(sequence, length);
    }

    pub fn free(&mut self, sequence: SequenceId) {
        self.cache.free(sequence);
    }

    /// Appends each feed's tokens to its sequence, and hands the wanted rows to `sink`.
    /// Working memory grows with the number of tokens, so feed long texts in pieces.
    ///
    /// # Panics
    /// If two feeds name the same sequence.
    pub fn step(&mut self, feeds: &[Feed], sink: Sink) -> Result<(), Error> {
        self.reserve(feeds)?;
        if feeds.iter().all(|feed| feed.tokens.is_empty()) {
            return Ok(());
        }
        self.embed(feeds);
        for layer in 0..self.weights.layers.len() {
            self.run_layer(layer, feeds);
        }
        for feed in feeds {
            self.cache.sequences[feed.sequence.0].length += feed.tokens.len();
        }
        self.emit_logits(feeds, sink);
        Ok(())
    }

    fn reserve(&mut self, feeds: &[Feed]) -> Result<(), Error> {
        let mut sequences: Vec<SequenceId> = feeds.iter().map(|feed| feed.sequence).collect();
        sequences.sort_unstable();
        // Attention writes to the sequences in parallel, and relies on this.
        assert!(sequences.is_sorted_by(|a, b| a < b), "a sequence is fed twice in one step");
        let Config { vocabulary, context, .. } = self.config;
        for feed in feeds {
            if let Some(&token) = feed.tokens.iter().find(|&&token| token as usize >= vocabulary) {
                return Err(Error::Token { token, vocabulary });
            }
            let tokens = self.cache.sequences[feed.sequence.0].length + feed.tokens.len();
            if tokens > context {
                return Err(Error::Context { tokens, context });
            }
            self.cache.reserve(feed.sequence, feed.tokens.len())?;
        }
        Ok(())
    }

    fn embed(&mut self, feeds: &[Feed]) {
        let Buffers { residual, rotations, .. } = &mut self.buffers;
        let tokens: Vec<u32> = feeds.iter().flat_map(|feed| feed.tokens).copied().collect();
        let (table, width) =
            (self.weights.matrix(&self.weights.embedding), padded(self.config.hidden));
        residual.clear();
        residual.resize(tokens.len() * width, 0.0);
        residual
            .par_chunks_mut(width)
            .zip(tokens)
            .for_each(|(row, token)| table.copy_row(token as usize, row));
        rotations.clear();
        for feed in feeds {
            let start = self.cache.sequences[feed.sequence.0].length;
            for position in start..start + feed.tokens.len() {
                self.config.rope.push_rotation(position, rotations);
            }
        }
    }

    fn run_layer(&mut self, index: usize, feeds: &[Feed]) {
        let Self { config, weights, precision, kernel, cache, buffers } = self;
        let Buffers { residual, projected, attended, rotations, inputs } = buffers;
        let (layer, width) = (&weights.layers[index], padded(config.hidden));
        let rows = residual.len() / width;
        let mut project =
            |linear: &Linear, fill: &(dyn Fn(usize, &mut [f32]) + Sync), output: Output| {
                weights.matrix(linear).multiply(*kernel, *precision, rows, fill, inputs, output);
            };
        let norm = |residual: &[f32], weight: &[f32], row: usize, out: &mut [f32]| {
            rms_norm(*kernel, &residual[row * width..], weight, config.norm_epsilon, out);
        };

        project(
            &layer.qkv,
            &|row, out| norm(residual, &layer.attention_norm, row, out),
            Output::Replace(projected),
        );
        let mut first_row = 0;
        let spans = feeds.iter().map(|feed| {
            let rows = first_row..first_row + feed.tokens.len();
            first_row = rows.end;
            Span { sequence: &cache.sequences[feed.sequence.0], rows }
        });
        let attention = Attention {
            kernel: *kernel,
            config,
            layer: index,
            qk_norms: layer.qk_norms.as_ref(),
            qkv: projected,
            rotations,
        };
        attention.run(*precision, &spans.collect::<Vec<_>>(), &mut cache.pages, attended);
        let copy = |row: usize, out: &mut [f32]| {
            out.copy_from_slice(&attended[row * out.len()..][..out.len()])
        };
        project(&layer.output, &copy, Output::Add(residual));

        project(
            &layer.gate_up,
            &|row, out| norm(residual, &layer.mlp_norm, row, out),
            Output::Replace(projected),
        );
        let both = 2 * padded(config.intermediate);
        project(
            &layer.down,
            &|row, out| swiglu(*kernel, &projected[row * both..][..both], out),
            Output::Add(residual),
        );
    }

    fn emit_logits(&mut self, feeds: &[Feed], sink: Sink) {
        let Self { config, weights, precision, kernel, buffers, .. } = self;
        let Buffers { residual, projected: logits, inputs, .. } = buffers;
        let (mut wanted, mut first_row) = (Vec::new(), 0);
        for (index, feed) in feeds.iter().enumerate() {
            let offsets = feed.tokens.len().saturating_sub(feed.rows)..feed.tokens.len();
            wanted.extend(offsets.map(|offset| (index, offset, first_row + offset)));
            first_row += feed.tokens.len();
        }
        if wanted.is_empty() {
            return;
        }
        let head = weights.matrix(&weights.head);
        for chunk in wanted.chunks(wanted.len().div_ceil(wanted.len().div_ceil(LOGIT_ROWS))) {
            let norm = |row: usize, out: &mut [f32]| {
                let state = &residual[chunk[row].2 * padded(config.hidden)..];
                rms_norm(*kernel, state, &weights.final_norm, config.norm_epsilon, out);
            };
            head.multiply(*kernel, *precision, chunk.len(), &norm, inputs, Output::Replace(logits));
            let rows = logits.par_chunks(head.outputs).zip(chunk).with_max_len(1);
            rows.for_each(|(row, &(feed, offset, _))| {
                sink(feed, offset, &row[..config.vocabulary])
            });
        }
    }
}
