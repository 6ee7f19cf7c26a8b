//! Keeps hot generation coherent. docs/collapse.md gives the method and what it achieves.

use logitherm_math::{History, Meter, Samplers};
use serde_json::json;

use crate::{
    CollapseKind, Feature, Result, Temperature,
    collapse::Watch,
    source::{Event, Token},
};

/// The most of a draw that may fall outside the plausible set.
const MAX_LEAK: f64 = 0.25;
const COOLING_STEP: f64 = 0.88;
/// The surprise that a text may spend on each token, in nats. What it overspends is its debt, and
/// it pays that off in cool tokens, which knit the surprise into the sentence.
const ALLOWANCE: f64 = 2.6;
/// With this much debt, a step is fully cooled, to this temperature.
const FULL_DEBT: f64 = 4.0;
const COOL: f64 = 0.6;
/// It rewinds at this share of the evidence for a verdict.
const SUSPICION: f64 = 0.5;
/// It rewinds at most this far, so all before that can be streamed.
const REACH: usize = 48;
/// The tokens that it may take back in all, as a share of the most that it may write.
const REWIND_BUDGET: f64 = 0.25;
/// For this many tokens after rewinding a loop, it is at least this warm.
const WARM_TOKENS: usize = 8;
const WARM: f64 = 1.0;

pub(super) struct Guard {
    /// The debt after each token.
    debts: Vec<f64>,
    /// Tokens before this are never taken back.
    pub committed: usize,
    budget: usize,
    pub rewinds: u32,
    /// What the latest rewind was for, where it went back to, and until where its cure lasts.
    cure: Option<(CollapseKind, usize, usize)>,
    looped_token: Option<u32>,
}

impl Guard {
    pub fn new(max_tokens: usize) -> Self {
        let budget = ((max_tokens as f64 * REWIND_BUDGET) as usize).max(REACH);
        Self { debts: Vec::new(), committed: 0, budget, rewinds: 0, cure: None, looped_token: None }
    }

    /// The token that would only start the same loop again.
    pub fn banned(&self) -> Option<u32> {
        self.looped_token.filter(|_| self.cure.is_some_and(|(_, from, _)| from == self.debts.len()))
    }

    /// The temperature of the next draw.
    pub fn temperature(
        &self,
        asked: Temperature,
        meter: &mut Meter,
        logits: &[f32],
        samplers: &Samplers,
        history: &History,
    ) -> Result<Temperature> {
        // No leak survives from hotter than this, and infinity could not be cooled by steps.
        const HOTTEST: f64 = 10.0;
        let (hot, cool) = (asked.value().min(HOTTEST), asked.value().min(COOL));
        let debt = (self.debts.last().unwrap_or(&0.0) / FULL_DEBT).min(1.0);
        let mut value = match self.cure.filter(|&(.., until)| self.debts.len() < until) {
            Some((CollapseKind::Gibberish, ..)) => cool,
            Some((CollapseKind::Loop, ..)) => hot.max(WARM),
            None => hot + (cool - hot) * debt,
        };
        let at = |value| Temperature::new(value).expect("it lies between two temperatures");
        while value > 1.0
            && meter.read_with(logits, at(value), samplers, history)?.leak() > MAX_LEAK
        {
            value = (value * COOLING_STEP).max(1.0);
        }
        Ok(at(value))
    }

    /// Takes in the latest of `tokens`. Where it wants to go back, it returns the event.
    pub fn review(&mut self, tokens: &[Token], watch: &Watch) -> Option<Event> {
        let (length, surprise) = (tokens.len(), -tokens.last()?.features[Feature::LogprobP]);
        self.debts.push((self.debts.last().unwrap_or(&0.0) + surprise - ALLOWANCE).max(0.0));
        self.committed = self.committed.max(length.saturating_sub(REACH));
        let collapse = watch.suspicion(SUSPICION)?;
        let position = collapse.position.max(self.committed);
        self.budget = self.budget.checked_sub(length - position)?;
        let until =
            if collapse.kind == CollapseKind::Loop { position + WARM_TOKENS } else { length };
        self.cure = Some((collapse.kind, position, until));
        self.looped_token = tokens[position].id.filter(|_| collapse.kind == CollapseKind::Loop);
        self.debts.truncate(position);
        self.rewinds += 1;
        Some(Event {
            position,
            kind: "rewind".into(),
            details: json!({"cause": collapse.kind, "tokens": length - position}),
        })
    }
}
