use logitherm_math::{Meter, Purpose, RandomKey, RowError};

use super::{
    Policy,
    measured::{Measured, passage},
};
use crate::{
    Observer,
    model::Codec,
    source::{Finish, Generation, Passage},
};

/// Draws each token from q, and measures it.
pub(crate) struct Sample<'a> {
    request: Generation,
    key: RandomKey,
    /// The prompt, then the answer so far.
    tokens: Vec<u32>,
    prompt_length: usize,
    context: usize,
    measured: Vec<Measured>,
    finish: Option<Finish>,
    codec: &'a Codec,
    observer: &'a dyn Observer,
}

impl<'a> Sample<'a> {
    pub fn new(
        request: Generation,
        prompt: Vec<u32>,
        context: usize,
        codec: &'a Codec,
        observer: &'a dyn Observer,
    ) -> Self {
        let key = RandomKey::new(request.seed, &prompt, request.gauge.temperature, request.sample);
        let prompt_length = prompt.len();
        Self {
            request,
            key,
            tokens: prompt,
            prompt_length,
            context,
            measured: Vec::new(),
            finish: None,
            codec,
            observer,
        }
    }
}

impl Policy for Sample<'_> {
    type Reading = Measured;
    type Reply = Passage;

    fn tokens(&self) -> &[u32] {
        // The last token of a finished answer is never read.
        &self.tokens[..self.tokens.len() - usize::from(self.finish.is_some())]
    }

    fn first_wanted(&self) -> usize {
        self.tokens.len() - 1
    }

    fn read(&self, meter: &mut Meter, _: usize, logits: &[f32]) -> Result<Measured, RowError> {
        let bits = self.key.bits(self.measured.len(), Purpose::Token, 0);
        Measured::new(meter, logits, self.request.gauge, |reading| reading.draw(bits))
    }

    fn accept(&mut self, measured: Measured) {
        let ends = !self.request.ignore_eos && self.codec.end_tokens.contains(&measured.token);
        self.tokens.push(measured.token);
        self.measured.push(measured);
        let left = self.request.max_tokens.saturating_sub(self.measured.len());
        let reasons = [
            (ends, Finish::Stop),
            (left == 0, Finish::Length),
            (self.tokens.len() >= self.context, Finish::Context),
        ];
        self.finish = reasons.into_iter().find_map(|(applies, finish)| applies.then_some(finish));
        self.observer.advance(1 + self.finish.map_or(0, |_| left as u64));
    }

    fn finish(self) -> Passage {
        let text = self.codec.text(&self.request.input, &self.tokens[self.prompt_length..]);
        passage(text, self.finish, &self.measured, self.codec)
    }
}
