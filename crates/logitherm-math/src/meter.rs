use fearless_simd::{Level, dispatch};

use crate::{
    Feature, Features, RowError, Temperature,
    distance::distances,
    distribution::{Distribution, Weights},
    ranking::{Histogram, Ranking, floor},
    row::{Row, top_tokens},
};

/// A set that holds exactly 90% must count as reaching 90%.
const SLACK: f64 = 1e-6;

/// Measures rows of logits. It holds only working memory; keep one per thread.
pub struct Meter {
    level: Level,
    p: Weights,
    q: Weights,
    histogram: Histogram,
}

/// One row before (p) and after (q) temperature.
pub struct Reading<'a> {
    level: Level,
    p: Distribution<'a>,
    q: Distribution<'a>,
    histogram: &'a mut Histogram,
}

impl Default for Meter {
    fn default() -> Self {
        Self::new()
    }
}

impl Meter {
    pub fn new() -> Self {
        Self::with_level(Level::new())
    }

    /// A meter on one of [`crate::lanes::levels`]. They all give the same bits.
    pub fn with_level(level: Level) -> Self {
        let (p, q, histogram) = Default::default();
        Self { level, p, q, histogram }
    }

    pub fn read<'a>(
        &'a mut self,
        logits: &'a [f32],
        temperature: Temperature,
    ) -> Result<Reading<'a>, RowError> {
        let level = self.level;
        let row = Row::new(level, logits)?;
        Ok(Reading {
            level,
            p: Distribution::new(level, row, Temperature::ONE, &row, &mut self.p),
            q: Distribution::new(level, row, temperature, &row, &mut self.q),
            histogram: &mut self.histogram,
        })
    }

    /// The features with p and q renormalised over the `size` likeliest tokens and `token`,
    /// as someone would compute them who kept only a top-K list.
    pub fn head_features(
        &mut self,
        logits: &[f32],
        temperature: Temperature,
        size: usize,
        token: Option<u32>,
    ) -> Result<Features, RowError> {
        let mut kept = top_tokens(logits, size);
        kept.extend(token);
        kept.sort_unstable();
        kept.dedup();
        let head: Vec<f32> = kept.iter().map(|&id| logits[id as usize]).collect();
        let token = token.map(|token| kept.partition_point(|&id| id < token) as u32);
        Ok(self.read(&head, temperature)?.features(token))
    }
}

impl Reading<'_> {
    /// Draws a token from q with 64 uniformly random bits.
    pub fn draw(&self, bits: u64) -> u32 {
        self.q.draw(bits)
    }

    /// The probability of `token` under p and under q.
    pub fn probabilities(&self, token: u32) -> [f64; 2] {
        [&self.p, &self.q].map(|side| libm::exp(side.log_probability(token as usize)))
    }

    /// Every feature. Those of the drawn or given token are undefined without one.
    ///
    /// # Panics
    /// If `token` is not in the row.
    pub fn features(&mut self, token: Option<u32>) -> Features {
        let Self { level, p, q, histogram } = self;
        let mut out = Features::UNDEFINED;

        let lowest = floor(p, 0.05).min(floor(q, 0.05));
        let mut ranking = Ranking::new(*level, &p.row, lowest, [p, q], histogram);
        let plausible = ranking.reach(0, 0.90 - SLACK);
        out[Feature::N90P] = plausible.count.into();
        out[Feature::N95P] = ranking.reach(0, 0.95 - SLACK).count.into();
        out[Feature::N90Q] = ranking.reach(1, 0.90 - SLACK).count.into();
        out[Feature::N95Q] = ranking.reach(1, 0.95 - SLACK).count.into();
        out[Feature::Dn95] = out[Feature::N95Q] - out[Feature::N95P];
        let (p_kept, q_kept) = (plausible.weights[0] / p.total, plausible.weights[1] / q.total);
        out[Feature::Leak90] = (1.0 - q_kept).max(0.0);
        out[Feature::ExcessLeak90] = p_kept - q_kept;

        let distances = dispatch!(*level, simd => distances(simd, p, q));
        out[Feature::Js] = distances.jensen_shannon;
        out[Feature::Tv] = distances.total_variation;
        out[Feature::Hellinger] = distances.hellinger;
        out[Feature::KlPq] = p.divergence_from(q);
        out[Feature::KlQp] = q.divergence_from(p);
        [out[Feature::EntropyP], out[Feature::EntropyQ]] = [p.entropy(), q.entropy()];
        [out[Feature::Top1P], out[Feature::Top1Q]] = [p.top(), q.top()];
        [out[Feature::MarginP], out[Feature::MarginQ]] = [p.margin(), q.margin()];

        if let Some(token) = token.map(|token| token as usize) {
            out[Feature::LogprobP] = p.log_probability(token);
            out[Feature::LogprobQ] = q.log_probability(token);
            out[Feature::Rank] = dispatch!(*level, _ => p.row.rank(token)) as f64;
        }
        out
    }
}
