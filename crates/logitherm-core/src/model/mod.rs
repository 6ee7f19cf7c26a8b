//! A model on this machine: the engine under the decode loop, with its tokenizer.

mod codec;
mod reader;
mod settings;
mod stepped;
mod template;

use logitherm_engine::{self as engine, Engine};

pub(crate) use self::codec::Codec;
pub use self::settings::{ModelSettings, Precision, Resources};
use self::{reader::Reader, stepped::PooledEngine};
use crate::{
    Observer, Result,
    decode::{Choose, Decoder, Peek},
    source::{Batch, Choice, Generation, Identity, Input, Passage, Prepared, Scoring, Source},
};

/// Rises whenever the same settings would give other bits: logits, features or draws.
pub const NUMERICS: u32 = 1;

pub struct LocalModel {
    identity: Identity,
    reader: Reader,
    decoder: Decoder,
}

impl LocalModel {
    /// Loads a folder, or a hub model, which is downloaded the first time.
    pub fn load(
        settings: &ModelSettings,
        resources: &Resources,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let pool = resources.thread_pool()?;
        let (folder, name, revision) = settings.locate(observer)?;
        let precision = settings.precision.map(|precision| match precision {
            Precision::Bf16 => engine::Precision::Bf16,
            Precision::F32 => engine::Precision::F32,
        });
        let (engine, codec) =
            pool.join(|| Engine::load(&folder, precision), || Codec::load(&folder));
        let (engine, codec) = (engine?, codec?);
        observer.check()?;
        let identity = Identity {
            name,
            revision,
            weights_hash: Some(engine.weights_hash()),
            setup_hash: Some(codec.hash.clone()),
            precision: Some(engine.precision().name().to_owned()),
            numerics: Some(NUMERICS),
            chat_template: codec.template_source.clone(),
        };
        let (context, vocabulary) = (engine.config().context, engine.config().vocabulary);
        let (batch, pages) = (
            resources.batch_for(pool.current_num_threads()),
            resources.cache_bytes() / engine.page_bytes(),
        );
        let model = PooledEngine { engine, pool, vocabulary: codec.size };
        Ok(Self {
            identity,
            reader: Reader { codec, context, vocabulary },
            decoder: Decoder::new(Box::new(model), batch, pages),
        })
    }

    /// The logits of the token that would follow `input`, over the tokenizer's vocabulary.
    pub fn next_logits(&mut self, input: &Input, observer: &dyn Observer) -> Result<Vec<f32>> {
        let peek = self.prepare(input).map(|prepared| (0, Peek::new(prepared.token_ids)));
        let mut logits = Vec::new();
        let done = &mut |rows: Vec<(usize, Vec<f32>)>| {
            logits.extend(rows.into_iter().flat_map(|(_, row)| row));
            Ok(())
        };
        self.decoder.run(Batch { requests: &mut std::iter::once(peek), done, observer })?;
        Ok(logits)
    }

    /// The bytes that a token stands for, which may be part of a character.
    pub fn token_bytes(&self, id: u32) -> Vec<u8> {
        self.reader.codec.bytes(id)
    }
}

impl Source for LocalModel {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn can_chat(&self) -> bool {
        self.identity.chat_template.is_some()
    }

    fn prepare(&self, input: &Input) -> Result<Prepared> {
        self.reader.prepare(input)
    }

    fn generate(&mut self, batch: Batch<Generation, Passage>) -> Result<()> {
        let observer = batch.observer;
        self.decoder.run_with(batch, |request| self.reader.sample(request, observer))
    }

    fn score(&mut self, batch: Batch<Scoring, Passage>) -> Result<()> {
        self.decoder.run_with(batch, |request| self.reader.forced(request))
    }

    fn choose(&mut self, batch: Batch<Choice, Result<Vec<f64>>>) -> Result<()> {
        self.decoder.run_with(batch, |request| {
            Ok(self.reader.choose(request).unwrap_or_else(Choose::refused))
        })
    }
}
