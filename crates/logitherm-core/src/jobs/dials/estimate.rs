//! I(Y;Z) and H(Y|Z) from outputs that were each scored under every reading.

use serde::Serialize;

use super::dial::entropy;
use crate::{
    Estimate,
    stats::{Bootstrap, mean},
};

const RESAMPLES: usize = 1000;
/// A reading adds nothing if its outputs are under e times as likely as with the other readings.
const LEAST_ADDED: f64 = 1.0;

pub(super) struct Scored {
    /// The reading that it was written under.
    pub reading: usize,
    /// The log probability of the output, or of its start, under each reading.
    pub likelihoods: Vec<f64>,
    /// Of the whole output, under its own reading.
    pub surprise: f64,
}

/// In nats, with 95% intervals.
#[derive(Clone, Debug, Serialize)]
pub struct Split {
    /// I(Y;Z): the variety that comes from the choice of reading.
    pub between: Estimate,
    /// H(Y|Z): the variety that comes from the wording.
    pub within: Estimate,
    /// H(Z), the entropy of the readings, which `between` cannot pass.
    pub ceiling: f64,
    /// For each reading, the mean log ratio by which it makes its own outputs likelier than the
    /// other readings do. None without outputs or others; infinite if no other could write them.
    #[serde(skip)]
    pub(super) added: Vec<Option<f64>>,
}

impl Scored {
    /// The log of the probability of the output and of a reading that passes `counts`.
    fn log_joint(&self, prior: &[f64], counts: impl Fn(usize) -> bool) -> f64 {
        let terms = || {
            (0..prior.len())
                .filter(|&z| counts(z))
                .map(|z| libm::log(prior[z]) + self.likelihoods[z])
        };
        let best = terms().fold(f64::NEG_INFINITY, f64::max);
        if best.is_finite() {
            best + libm::log(terms().map(|term| libm::exp(term - best)).sum())
        } else {
            best
        }
    }

    /// H(Z | this output).
    fn doubt(&self, prior: &[f64]) -> f64 {
        let total = self.log_joint(prior, |_| true);
        let posterior =
            |(p, likelihood): (&f64, &f64)| libm::exp(libm::log(*p) + likelihood - total);
        entropy(&prior.iter().zip(&self.likelihoods).map(posterior).collect::<Vec<_>>())
    }
}

impl Split {
    /// It takes I(Y;Z) as H(Z) less the mean H(Z|y). That is unbiased, and has no noise at all
    /// where the writers are all the same, or share nothing.
    pub(super) fn of(prior: &[f64], outputs: &[Scored], seed: u64) -> Self {
        let ceiling = entropy(prior);
        let each = (0..outputs.len()).map(|output| vec![output]).collect();
        let [(between, _), (within, _)] = Bootstrap::new(each, false, RESAMPLES, seed)
            .means::<2, 4>(|at, _| [ceiling - outputs[at].doubt(prior), outputs[at].surprise]);
        let [value, low, high] = [between.value, between.low, between.high]
            .map(|value| value.map(|value| if value < 1e-12 { 0.0 } else { value }));
        let added = |z: usize| {
            let others = libm::log(1.0 - prior[z]);
            let own = outputs.iter().filter(|output| output.reading == z && prior[z] < 1.0);
            let ratio = mean(
                own.map(|y| y.likelihoods[z] - (y.log_joint(prior, |other| other != z) - others)),
            );
            (!ratio.is_nan()).then_some(ratio)
        };
        let added = (0..prior.len()).map(added).collect();
        Self { between: Estimate { value, low, high, ..between }, within, ceiling, added }
    }

    pub(super) fn adds_nothing(&self, reading: usize) -> Option<bool> {
        self.added[reading].map(|added| added < LEAST_ADDED)
    }
}
