use logitherm_math::{Meter, RowError};

use super::{
    Policy,
    measured::{Measured, passage},
};
use crate::{
    model::Codec,
    source::{Gauge, Passage},
};

/// Measures given tokens. A text longer than the context is read in windows that each start with
/// the prompt and overlap by half, so that every token is measured once.
pub(crate) struct Forced<'a> {
    text: String,
    gauge: Gauge,
    answer: Vec<u32>,
    /// The prompt, then the part of the answer in view.
    window: Vec<u32>,
    prompt_length: usize,
    /// Where in the answer the window starts, and how much of the answer fits in it.
    start: usize,
    room: usize,
    measured: Vec<Measured>,
    codec: &'a Codec,
}

impl<'a> Forced<'a> {
    pub fn new(
        text: String,
        gauge: Gauge,
        [prompt, answer]: [Vec<u32>; 2],
        context: usize,
        codec: &'a Codec,
    ) -> Self {
        let (prompt_length, measured) = (prompt.len(), Vec::new());
        let room = context - prompt_length;
        let mut forced = Self {
            text,
            gauge,
            answer,
            window: prompt,
            prompt_length,
            start: 0,
            room,
            measured,
            codec,
        };
        forced.slide_to(0);
        forced
    }

    fn slide_to(&mut self, start: usize) {
        self.start = start;
        self.window.truncate(self.prompt_length);
        self.window.extend(self.answer.iter().skip(start).take(self.room));
        // The last token in view is measured, but no row after it is wanted.
        self.window.pop_if(|_| !self.answer.is_empty());
    }
}

impl Policy for Forced<'_> {
    type Reading = Measured;
    type Reply = Passage;

    fn tokens(&self) -> &[u32] {
        &self.window
    }

    fn first_wanted(&self) -> usize {
        if self.measured.len() == self.answer.len() {
            return self.window.len();
        }
        self.prompt_length - 1 + self.measured.len() - self.start
    }

    fn read(
        &self,
        meter: &mut Meter,
        position: usize,
        logits: &[f32],
    ) -> Result<Measured, RowError> {
        let token = self.answer[self.start + position + 1 - self.prompt_length];
        Measured::new(meter, logits, self.gauge, |_| token)
    }

    fn accept(&mut self, measured: Measured) {
        self.measured.push(measured);
        let done = self.measured.len();
        if done == self.start + self.room && done < self.answer.len() {
            self.slide_to(done - self.room / 2);
        }
    }

    fn finish(self) -> Passage {
        passage(self.text, None, &self.measured, self.codec)
    }
}
