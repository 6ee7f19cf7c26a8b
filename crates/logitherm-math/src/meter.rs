use fearless_simd::{Level, dispatch};

use crate::{
    Feature, Features, History, RowError, Samplers, Temperature,
    distance::distances,
    distribution::{Distribution, Weights},
    ranking::{Histogram, Ranking, SLACK, floor},
    row::{Row, top_tokens},
    samplers::Room,
};

/// Measures rows of logits. It holds only working memory; keep one per thread.
pub struct Meter {
    level: Level,
    p: Weights,
    q: Weights,
    histogram: Histogram,
    /// The logits behind q, where samplers make them differ from p's.
    shaped: Vec<f32>,
    closeness: Vec<f32>,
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
        let (p, q, histogram, shaped, closeness) = Default::default();
        Self { level, p, q, histogram, shaped, closeness }
    }

    pub fn read<'a>(
        &'a mut self,
        logits: &'a [f32],
        temperature: Temperature,
    ) -> Result<Reading<'a>, RowError> {
        self.read_with(logits, temperature, &Samplers::default(), &History::default())
    }

    /// As [`Self::read`], where q is what is left after the samplers. p stays the model's own.
    pub fn read_with<'a>(
        &'a mut self,
        logits: &'a [f32],
        temperature: Temperature,
        samplers: &Samplers,
        history: &History,
    ) -> Result<Reading<'a>, RowError> {
        let Self { level, p, q, histogram, shaped, closeness } = self;
        let (level, row) = (*level, Row::new(*level, logits)?);
        let mut q_row = row;
        if !samplers.are_idle(history) {
            logits.clone_into(shaped);
            samplers.apply(
                shaped,
                temperature,
                history,
                Room { level, weights: q, histogram, closeness },
            )?;
            q_row = Row::new(level, shaped)?;
        }
        Ok(Reading::new(level, [row, q_row], temperature, [p, q], histogram))
    }
}

impl<'a> Reading<'a> {
    fn new(
        level: Level,
        [p_row, q_row]: [Row<'a>; 2],
        temperature: Temperature,
        [p, q]: [&'a mut Weights; 2],
        histogram: &'a mut Histogram,
    ) -> Self {
        // Where q drops tokens, KL(p‖q) is infinite and p's mean over q's logits is not needed.
        let beside_p = if q_row.live < p_row.live { &p_row } else { &q_row };
        let p = Distribution::new(level, p_row, Temperature::ONE, beside_p, p);
        Self { level, p, q: Distribution::new(level, q_row, temperature, &p_row, q), histogram }
    }

    /// The features with p and q renormalised over p's `size` likeliest tokens and `token`, as
    /// someone would compute them who kept only a top-K list. Undefined where q has none of them.
    pub fn head_features(&self, size: usize, token: Option<u32>) -> Features {
        let mut kept = top_tokens(self.p.row.logits, size);
        kept.extend(token);
        kept.sort_unstable();
        kept.dedup();
        let [p, q] = [&self.p, &self.q]
            .map(|side| kept.iter().map(|&id| side.row.logits[id as usize]).collect::<Vec<f32>>());
        let (Ok(p_row), Ok(q_row)) =
            (Row::new(self.level, &p), Row::new(self.level, if p == q { &p } else { &q }))
        else {
            return Features::UNDEFINED;
        };
        let (mut p, mut q, mut histogram) = Default::default();
        let token = token.map(|token| kept.partition_point(|&id| id < token) as u32);
        Reading::new(
            self.level,
            [p_row, q_row],
            self.q.temperature,
            [&mut p, &mut q],
            &mut histogram,
        )
        .features(token)
    }

    /// q's `leak90` alone, which costs less than all the features.
    pub fn leak(&mut self) -> f64 {
        let Self { level, p, q, histogram } = self;
        let plausible =
            Ranking::new(*level, &p.row, floor(p, 0.1), [p, q], histogram).reach(0, 0.90 - SLACK);
        1.0 - plausible.weights[1] / q.total
    }

    /// The token that q likes best.
    pub fn leader(&self) -> u32 {
        self.q.row.leader as u32
    }

    /// The log probability of `token` under p.
    pub fn log_probability(&self, token: u32) -> f64 {
        self.p.log_probability(token as usize)
    }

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

        let same_order = std::ptr::eq(p.row.logits, q.row.logits);
        let lowest = floor(p, 0.05).min(if same_order { floor(q, 0.05) } else { f32::MAX });
        let mut ranking = Ranking::new(*level, &p.row, lowest, [p, q], histogram);
        let plausible = ranking.reach(0, 0.90 - SLACK);
        out[Feature::N90P] = plausible.count.into();
        out[Feature::N95P] = ranking.reach(0, 0.95 - SLACK).count.into();
        if !same_order {
            ranking = Ranking::new(*level, &q.row, floor(q, 0.05), [p, q], histogram);
        }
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
