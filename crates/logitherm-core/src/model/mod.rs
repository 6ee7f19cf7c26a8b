//! A model on this machine: the engine under the decode loop, with its tokenizer.

mod codec;
mod constraint;
mod reader;
mod settings;
mod stepped;
mod template;

use logitherm_engine::{self as engine, Engine};

pub use self::settings::{ModelSettings, Precision, Resources};
pub(crate) use self::{codec::Codec, constraint::Constraint};
use self::{reader::Reader, stepped::PooledEngine};
use crate::{
    Observer, Result,
    decode::{Choose, Decoder, Forced, Peek},
    source::{
        Batch, Choice, Finish, Generation, Identity, Input, Passage, Prepared, Scoring, Source,
        in_order,
    },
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
            reader: Reader { codec, context, vocabulary, grammars: Default::default() },
            decoder: Decoder::new(Box::new(model), batch, pages),
        })
    }

    /// The logits of the token that would follow `input`, over the tokenizer's vocabulary.
    pub fn next_logits(&mut self, input: &Input, observer: &dyn Observer) -> Result<Vec<f32>> {
        let peek = Peek::new(self.prepare(input)?.token_ids);
        Ok(self.decoder.peek(std::iter::once(peek), observer)?.concat())
    }

    /// Beam search, and then one pass that measures what it found.
    fn search(
        &mut self,
        request: Generation,
        width: usize,
        observer: &dyn Observer,
    ) -> Result<Passage> {
        let Reader { codec, context, .. } = &self.reader;
        let prompt = self.reader.prepare(&request.input)?.token_ids;
        let limit = request.max_tokens.min(context - prompt.len());
        let end_tokens = if request.ignore_eos { &Default::default() } else { &codec.end_tokens };
        let answer = self.decoder.search(&prompt, width, limit, end_tokens, observer)?;
        let finish = match answer.last() {
            Some(last) if end_tokens.contains(last) => Finish::Stop,
            _ if limit < request.max_tokens => Finish::Context,
            _ => Finish::Length,
        };
        let bytes = answer
            .iter()
            .enumerate()
            .flat_map(|(at, &id)| codec.text_bytes(id, (at == 0).then_some(&request.input)));
        let text = String::from_utf8_lossy(&bytes.collect::<Vec<u8>>()).into_owned();
        let forced = Forced::new(text, request.gauge, [prompt, answer], *context, codec);
        let passage = in_order([forced], observer, |batch| self.decoder.run(batch))?.remove(0);
        Ok(Passage { finish: Some(finish), ..passage })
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

    fn spell(&self, text: &str) -> Result<Vec<u32>> {
        self.reader.codec.encode_text(text)
    }

    fn generate(&mut self, batch: Batch<Generation, Passage>) -> Result<()> {
        let (Batch { requests, done, observer }, mut searches) = (batch, Vec::new());
        let sampled = &mut requests.filter_map(|request| match request {
            Ok((tag, request)) if request.steering.beams.is_some() => {
                searches.push((tag, request));
                None
            }
            other => Some(other),
        });
        self.decoder.run_with(Batch { requests: sampled, done, observer }, |request| {
            self.reader.sample(request, observer)
        })?;
        searches.into_iter().try_for_each(|(tag, request)| {
            let width = request.steering.beams.unwrap_or(1).max(1);
            done(vec![(tag, self.search(request, width, observer)?)])
        })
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
