//! Where tokens and their measurements come from. Jobs know a model only as a [`Source`].

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Bounds, Error, Features, LocalModel, Observer, Result, Samplers, Schema, Temperature};

pub trait Source {
    fn identity(&self) -> &Identity;

    /// Whether it takes [`Input::Chat`].
    fn can_chat(&self) -> bool {
        true
    }

    /// The input as the model will read it, or the reason why it cannot.
    /// Where the template and the tokens are not ours, there is nothing to show.
    fn prepare(&self, _input: &Input) -> Result<Prepared> {
        Ok(Prepared::default())
    }

    /// The ids of the tokens in which it reads a given text.
    fn spell(&self, _text: &str) -> Result<Vec<u32>> {
        Err(Error::Unsupported(format!("{} does not show its tokenizer", self.identity().name)))
    }

    /// Itself, if it can show whole rows of logits.
    fn as_local(&mut self) -> Result<&mut LocalModel> {
        Err(Error::Unsupported("a server shows no whole distribution".into()))
    }

    /// From now on, a source whose replies cost money keeps them in `file`, and looks there first.
    fn keep_replies(&mut self, _file: Option<&std::path::Path>) {}

    /// The highest temperature that it takes.
    fn hottest(&self) -> f64 {
        f64::INFINITY
    }

    /// Whether its replies are made up, to count what a job would ask. No file may keep them.
    fn is_rehearsal(&self) -> bool {
        false
    }

    /// Writes a sample for each request. Progress counts `max_tokens` for each.
    fn generate(&mut self, batch: Batch<Generation, Passage>) -> Result<()>;

    /// Measures each given text, whole, as the answer to its input.
    fn score(&mut self, batch: Batch<Scoring, Passage>) -> Result<()>;

    /// Gives the probability of each label, or the reason why that one request cannot be put.
    fn choose(&mut self, batch: Batch<Choice, Result<Vec<f64>>>) -> Result<()>;
}

/// Requests that are drawn as there is room for them, and answered in any order.
pub struct Batch<'a, Request, Reply> {
    /// Each with a tag of the caller's, which comes back with its reply.
    pub requests: &'a mut dyn Iterator<Item = Result<(usize, Request)>>,
    /// Takes the replies that finish together.
    pub done: &'a mut dyn FnMut(Vec<(usize, Reply)>) -> Result<()>,
    pub observer: &'a dyn Observer,
}

/// Has `answer` do one batch, and returns the replies in the order of the requests.
pub fn in_order<Request, Reply>(
    requests: impl IntoIterator<Item = Request>,
    observer: &dyn Observer,
    answer: impl FnOnce(Batch<Request, Reply>) -> Result<()>,
) -> Result<Vec<Reply>> {
    let mut replies = Vec::new();
    let done = &mut |finished: Vec<(usize, Reply)>| {
        replies.extend(finished);
        Ok(())
    };
    answer(Batch { requests: &mut requests.into_iter().enumerate().map(Ok), done, observer })?;
    replies.sort_by_key(|(tag, _)| *tag);
    Ok(replies.into_iter().map(|(_, reply)| reply).collect())
}

/// All that tells one model's numbers from another's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Identity {
    pub name: String,
    pub revision: Option<String>,
    pub weights_hash: Option<String>,
    /// Of the config, the tokenizer, the chat template and the end tokens.
    pub setup_hash: Option<String>,
    pub precision: Option<String>,
    pub numerics: Option<u32>,
    pub chat_template: Option<String>,
}

impl Identity {
    /// Of a model that is known only by its name.
    pub fn named(name: String) -> Self {
        let (revision, weights_hash, setup_hash, precision, numerics, chat_template) =
            Default::default();
        Self { name, revision, weights_hash, setup_hash, precision, numerics, chat_template }
    }

    /// What decides the model's numbers, by name. A model keeps it when it is renamed or moved.
    pub(crate) fn fingerprint(&self) -> Map<String, Value> {
        let weights = self.weights_hash.as_ref().unwrap_or(&self.name);
        let parts = [
            ("model weights", json!(weights)),
            ("model config, tokenizer and template", json!(self.setup_hash)),
            ("precision", json!(self.precision)),
            ("numerics", json!(self.numerics)),
        ];
        parts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// The last part of the name, fit for a file name.
    pub fn short_name(&self) -> String {
        let last = self.name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or("model");
        let safe = |c: char| if c.is_alphanumeric() || "-._".contains(c) { c } else { '_' };
        last.trim_start_matches(['.', '-']).chars().take(60).map(safe).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

impl Message {
    pub fn new(role: &str, content: &str) -> Self {
        Self { role: role.to_owned(), content: content.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Plain text to continue.
    Raw(String),
    /// A conversation to answer.
    Chat(Vec<Message>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prepared {
    pub rendered: String,
    pub token_ids: Vec<u32>,
}

/// How each position is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gauge {
    pub temperature: Temperature,
    pub samplers: Samplers,
    /// The size of a top-K head to measure as well.
    pub head: Option<usize>,
}

impl Gauge {
    /// With no sampler and no head.
    pub(crate) fn at(temperature: Temperature) -> Self {
        Self { temperature, samplers: Samplers::default(), head: None }
    }
}

#[derive(Clone, Debug)]
pub struct Generation {
    pub input: Input,
    pub gauge: Gauge,
    pub seed: u64,
    pub sample: u32,
    pub max_tokens: usize,
    pub ignore_eos: bool,
    pub steering: Steering,
}

/// What a generation may ask for beyond plain sampling. The default asks for nothing.
#[derive(Clone, Debug, Default)]
pub struct Steering {
    /// Tokens that the answer is taken to have so far. Only what follows them is returned.
    pub begun: Vec<u32>,
    /// The answer ends before the first of these strings.
    pub stop: Vec<String>,
    /// Only tokens that keep the answer on its way to fitting this may be drawn.
    pub schema: Option<Schema>,
    /// Search with this many beams, instead of sampling.
    pub beams: Option<usize>,
    pub guard: bool,
    /// Gives a retry random numbers of its own.
    pub attempt: u32,
    /// Sends the text to the observer as it is written.
    pub stream: bool,
    /// Ends the answer as soon as it is gibberish.
    pub stop_at_gibberish: bool,
    /// Passes over the likeliest token at this position.
    pub detour: Option<usize>,
    /// Computes everything anew, even what another request has computed.
    pub uncached: bool,
    /// A source that cannot continue plain text may be asked in words to do so.
    pub may_chat: bool,
}

#[derive(Clone, Debug)]
pub struct Scoring {
    pub input: Input,
    pub text: String,
    /// The tokens that the text was written in, if known. A model that has them all reads those.
    pub tokens: Vec<Token>,
    /// What the guard did at those tokens. q is taken as it chose to draw.
    pub events: Vec<Event>,
    pub gauge: Gauge,
}

impl Scoring {
    /// For a job that wants only p.
    pub(crate) fn plain(input: Input, text: &str) -> Self {
        let gauge = Gauge::at(Temperature::ONE);
        Self { input, text: text.to_owned(), tokens: Vec::new(), events: Vec::new(), gauge }
    }
}

/// A question whose answer is one of a few labels. The input may quote untrusted text.
#[derive(Clone, Debug)]
pub struct Choice {
    pub input: Input,
    /// Words that the answer starts with, before the label.
    pub lead: String,
    pub labels: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// The model drew an end token, or wrote a stop string.
    Stop,
    /// It reached `max_tokens`.
    Length,
    /// It filled the model's context first.
    Context,
    /// It had turned to gibberish, and was cut short.
    Collapse,
    /// A server ended it for a reason of its own, such as a content filter.
    Filtered,
}

impl Finish {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Length => "length",
            Self::Context => "context",
            Self::Collapse => "collapse",
            Self::Filtered => "filtered",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: Option<u32>,
    /// These may be part of a character.
    pub bytes: Vec<u8>,
    /// Those that are known exactly.
    pub features: Features,
    /// Where only the likeliest tokens were seen.
    pub bounds: Option<Box<Bounds>>,
}

/// A text with each of its tokens measured.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Passage {
    pub text: String,
    /// None for a text that was given.
    pub finish: Option<Finish>,
    pub tokens: Vec<Token>,
    /// Each token's features over the top-K head, or nothing when none was asked for.
    pub head_features: Vec<Features>,
    pub events: Vec<Event>,
    /// Tokens that were drawn and then taken back.
    pub discarded_tokens: usize,
    /// For a text whose numbers were computed elsewhere.
    pub report: Option<Report>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// How many tokens the text has, if that is known.
    pub tokens: Option<usize>,
    /// What the log probabilities were taken to be, and why.
    pub logprobs: String,
    /// The server's word for its version or its configuration.
    pub version: Option<String>,
    /// The text as a local model measured it, for the verdict.
    pub scored: Option<Vec<Token>>,
}

impl Passage {
    /// The tokens that writing it took.
    pub fn cost(&self) -> usize {
        self.report.as_ref().and_then(|report| report.tokens).unwrap_or(self.tokens.len())
            + self.discarded_tokens
    }
}

impl Event {
    /// The temperature that the guard chose for this position, if that is what it did.
    pub fn temperature(&self) -> Option<Temperature> {
        Temperature::new(self.details["temperature"].as_f64()?).ok()
    }

    /// What turned the draw that was `asked` for into the one that was `made`, if they differ.
    pub(crate) fn between(position: usize, asked: &Gauge, made: &Gauge) -> Option<Self> {
        let kind = match () {
            () if made.temperature < asked.temperature => "cool",
            () if made.temperature > asked.temperature => "warm",
            () if made.samplers != asked.samplers => "trim",
            () => return None,
        };
        let details =
            json!({"temperature": made.temperature.value(), "min_p": made.samplers.min_p});
        Some(Self { position, kind: kind.into(), details })
    }

    /// The draw that was made at this position, if the event tells of one.
    pub(crate) fn applied_to(&self, mut asked: Gauge) -> Option<Gauge> {
        asked.samplers.min_p = self.details["min_p"].as_f64().or(asked.samplers.min_p);
        Some(Gauge { temperature: self.temperature()?, ..asked })
    }
}

/// An intervention of the guard.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    pub position: usize,
    pub kind: String,
    pub details: Value,
}
