use std::sync::Mutex;

use logitherm_math::{History, Meter, Purpose, RandomKey};

use super::{Policy, guard::Guard, measured::Measured, text_stream::TextStream};
use crate::{
    CollapseKind, Observer, Result,
    collapse::Watch,
    model::{Codec, Constraint},
    source::{Event, Finish, Gauge, Generation, Passage},
};

/// Draws each token from q, and measures it.
pub(crate) struct Sample<'a> {
    request: Generation,
    key: RandomKey,
    /// The prompt, then the answer so far.
    tokens: Vec<u32>,
    prompt_length: usize,
    context: usize,
    passage: Passage,
    stream: TextStream,
    watch: Watch,
    guard: Option<Guard>,
    /// Locked only by the worker that has this request's row.
    constraint: Option<Mutex<Constraint>>,
    /// The longest that the answer has been.
    progress: usize,
    codec: &'a Codec,
    observer: &'a dyn Observer,
}

impl<'a> Sample<'a> {
    pub fn new(
        request: Generation,
        prompt: Vec<u32>,
        context: usize,
        constraint: Option<Constraint>,
        codec: &'a Codec,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            key: RandomKey::new(request.seed, &prompt, request.gauge.temperature, request.sample),
            prompt_length: prompt.len(),
            tokens: prompt,
            context,
            passage: Passage::default(),
            stream: TextStream::new(request.steering.stop.clone()),
            watch: Watch::default(),
            guard: request.steering.guard.then(|| Guard::new(request.max_tokens)),
            constraint: constraint.map(Mutex::new),
            progress: 0,
            request,
            codec,
            observer,
        }
    }

    fn rewind(&mut self, event: Event) {
        let Passage { tokens, head_features, events, discarded_tokens, .. } = &mut self.passage;
        *discarded_tokens += tokens.len() - event.position;
        tokens.truncate(event.position);
        head_features.truncate(event.position);
        self.tokens.truncate(self.prompt_length + event.position);
        self.watch = Watch::over(tokens);
        events.retain(|earlier| earlier.position < event.position || earlier.kind == event.kind);
        events.push(event);
    }

    fn ending(&self, last: u32) -> Option<Finish> {
        let Generation { ignore_eos, max_tokens, steering, .. } = &self.request;
        let is_gibberish =
            self.watch.verdict.is_some_and(|collapse| collapse.kind == CollapseKind::Gibberish);
        let reasons = [
            (!ignore_eos && self.codec.end_tokens.contains(&last), Finish::Stop),
            (steering.stop_at_gibberish && is_gibberish, Finish::Collapse),
            (self.passage.tokens.len() >= *max_tokens, Finish::Length),
            (self.tokens.len() >= self.context, Finish::Context),
        ];
        reasons.into_iter().find_map(|(applies, finish)| applies.then_some(finish))
    }

    /// Turns the tokens that can no longer be taken back into text.
    fn commit(&mut self) {
        let (passage, stream) = (&mut self.passage, &mut self.stream);
        let length = passage.tokens.len();
        let committed = self
            .guard
            .as_ref()
            .filter(|_| passage.finish.is_none())
            .map_or(length, |guard| guard.committed);
        while stream.len() < committed && !stream.is_stopped {
            let at = stream.len();
            let opens_answer = stream.text.is_empty().then_some(&self.request.input);
            let bytes = self.codec.text_bytes(self.tokens[self.prompt_length + at], opens_answer);
            stream.push(&bytes, passage.finish.is_some() && at + 1 == length);
        }
        if stream.is_stopped {
            let length = stream.len();
            passage.discarded_tokens += passage.tokens.drain(length..).count();
            passage.head_features.truncate(length);
            passage.events.retain(|event| event.position < length);
            self.tokens.truncate(self.prompt_length + length);
            passage.finish = Some(Finish::Stop);
        }
        if self.request.steering.stream {
            for (token, place) in stream.release(passage.finish.is_some()) {
                self.observer.token(&stream.text[place], &passage.tokens[token]);
            }
        }
    }
}

impl Policy for Sample<'_> {
    type Reading = (Measured, Gauge);
    type Reply = Passage;

    fn tokens(&self) -> &[u32] {
        // The last token of a finished answer is never read.
        &self.tokens[..self.tokens.len() - usize::from(self.passage.finish.is_some())]
    }

    fn first_wanted(&self) -> usize {
        self.tokens.len() - 1
    }

    fn read(&self, meter: &mut Meter, _: usize, logits: &[f32]) -> Result<Self::Reading> {
        let Generation { mut gauge, ref steering, .. } = self.request;
        let (prompt, answer) = self.tokens.split_at(self.prompt_length);
        let mask = self
            .constraint
            .as_ref()
            .map(|constraint| constraint.lock().expect("no worker panics").allowed_after(answer))
            .transpose()?;
        let mut history = History { prompt, answer, allowed: mask.as_deref(), banned: None };
        if steering.detour == Some(answer.len()) {
            history.banned = Some(
                meter.read_with(logits, gauge.temperature, &gauge.samplers, &history)?.leader(),
            );
        }
        let mut attempt = steering.attempt;
        if let Some(guard) = &self.guard {
            // Under a schema, the token that loops may be the only one allowed.
            history.banned = guard.banned().filter(|_| mask.is_none());
            gauge = guard.steer(gauge, meter, logits, &history, self.codec)?;
            attempt += guard.rewinds << 8;
        }
        let mut reading = meter.read_with(logits, gauge.temperature, &gauge.samplers, &history)?;
        let token = reading.draw(self.key.bits(answer.len(), Purpose::Token, attempt));
        Ok((Measured::new(&mut reading, token, gauge.head, self.codec), gauge))
    }

    fn accept(&mut self, (measured, gauge): Self::Reading) {
        let (id, position) = (measured.id, self.passage.tokens.len());
        self.passage.events.extend(Event::between(position, &self.request.gauge, &gauge));
        self.tokens.push(id);
        measured.append_to(&mut self.passage);
        self.watch.push(&self.passage.tokens[position]);
        match self.guard.as_mut().and_then(|guard| guard.review(&self.passage.tokens, &self.watch))
        {
            Some(event) => self.rewind(event),
            None => self.passage.finish = self.ending(id),
        }
        self.commit();
        let progress = self
            .passage
            .finish
            .map_or(position + 1, |_| self.request.max_tokens)
            .max(self.progress);
        self.observer.advance((progress - std::mem::replace(&mut self.progress, progress)) as u64);
    }

    fn finish(self) -> Passage {
        Passage { text: self.stream.text, ..self.passage }
    }

    fn shares_cache(&self) -> bool {
        !self.request.steering.uncached
    }
}
