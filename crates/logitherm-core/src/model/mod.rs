//! A model on this machine: a stepped model under the decode loop, with its tokenizer.

mod codec;
mod constraint;
mod reader;
mod settings;
mod stepped;
mod template;

use logitherm_engine::{self as engine, Engine, PAGE_TOKENS};

pub use self::settings::{Backend, ModelSettings, Precision, Resources};
pub(crate) use self::{codec::Codec, constraint::Constraint};
use self::{reader::Reader, stepped::Pooled};
use crate::{
    Observer, Result,
    backend::{Facts, Foreign},
    decode::{Choose, Decoder, Forced, Peek},
    error::require,
    source::{
        Batch, Choice, Finish, Generation, Identity, Input, Passage, Prepared, Scoring, Source,
        in_order,
    },
};

/// Rises whenever the same settings would give other bits: logits, features or draws.
pub const NUMERICS: u32 = 2;

/// A model in this process, with its tokenizer and its KV cache.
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
        require(
            settings.backend == Backend::Engine,
            "--backend transformers needs the command of the Python package, with its `transformers` extra",
        )?;
        require(
            settings.device.as_ref().is_none_or(|device| device == "cpu"),
            "the engine runs on the CPU; another --device needs --backend transformers",
        )?;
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
        let facts = Facts {
            name,
            revision,
            weights_hash: engine.weights_hash(),
            precision: engine.precision().name().to_owned(),
            folder,
            context: engine.config().context,
            vocabulary: engine.config().vocabulary,
            token_bytes: engine.page_bytes().div_ceil(PAGE_TOKENS),
            free_bytes: None,
        };
        Ok(Self::assemble(Foreign { model: Box::new(engine), facts }, codec, pool, resources))
    }

    /// Puts another library's model under the decode loop.
    pub fn over(foreign: Foreign, resources: &Resources) -> Result<Self> {
        let codec = Codec::load(&foreign.facts.folder)?;
        Ok(Self::assemble(foreign, codec, resources.thread_pool()?, resources))
    }

    fn assemble(
        Foreign { model, facts }: Foreign,
        codec: Codec,
        pool: rayon::ThreadPool,
        resources: &Resources,
    ) -> Self {
        let Facts { context, vocabulary, .. } = facts;
        let identity = Identity {
            name: facts.name,
            revision: facts.revision,
            weights_hash: Some(facts.weights_hash),
            setup_hash: Some(codec.hash.clone()),
            precision: Some(facts.precision),
            numerics: Some(NUMERICS),
            chat_template: codec.template_source.clone(),
        };
        let batch = resources.batch_for(pool.current_num_threads());
        let pages =
            resources.cache_bytes(facts.free_bytes) / (facts.token_bytes.max(1) * PAGE_TOKENS);
        let decoder =
            Decoder::new(Box::new(Pooled { model, pool, vocabulary: codec.size }), batch, pages);
        Self {
            identity,
            reader: Reader { codec, context, vocabulary, grammars: Default::default() },
            decoder,
        }
    }

    /// The logits of the token that would follow `input`, over the tokenizer's vocabulary.
    pub fn next_logits(&mut self, input: &Input, observer: &dyn Observer) -> Result<Vec<f32>> {
        self.logits_after(input, &[], observer)
    }

    /// The same, where the answer has `begun` with these tokens.
    pub fn logits_after(
        &mut self,
        input: &Input,
        begun: &[u32],
        observer: &dyn Observer,
    ) -> Result<Vec<f32>> {
        let peek = Peek::new(self.reader.tokens_after(input, begun)?);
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

    fn as_local(&mut self) -> Result<&mut LocalModel> {
        Ok(self)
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
