//! Every column of numbers against the ratings.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::{
    Study,
    frame::{Column, Frame, Provenance},
};
use crate::{
    Estimate, Observer,
    creativity::CREATIVITY,
    input::{mostly_numbers, numbers},
    measures::{
        COLLAPSE_KIND, COLLAPSE_POSITION, COLLAPSED, LOGPROBS, MEASURED_TOKENS, SERVER_VERSION,
    },
    stats::{Bootstrap, Groups, Ranked, defined, mean},
};

const BASELINES: [&str; 6] =
    ["perplexity", "entropy_p.mean", "margin_p.mean", "gzip_ratio", "tokens", "words"];
pub(super) const TEMPERATURE: &str = "temperature";
/// 1 for a text at the highest temperature and 0 for the rest: all that noticing collapse needs.
pub(super) const HOTTEST: &str = "is_hottest";
/// The usual rating at a text's temperature in the other prompts, which may rise and then fall.
const PROFILE: &str = "temperature_profile";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Feature,
    Baseline,
    /// Known without reading the text: its temperature.
    Control,
    /// Whether the text collapsed.
    Verdict,
    /// The user's own.
    Column,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub kind: Kind,
    /// The mean within-prompt Spearman ρ, and its 95% interval.
    pub rho: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub kendall: Option<f64>,
    /// The mean ρ when this column's ties are broken at random.
    pub ties_broken: Option<f64>,
    /// The mean ρ among the texts that did not collapse.
    pub uncollapsed: Option<f64>,
    /// The prompts where ρ is defined, and those where it is not.
    pub prompts: usize,
    pub undefined: usize,
    /// Its paired lead over the best baseline, with each taken in the direction that agrees.
    pub difference: Estimate,
}

impl Row {
    pub fn estimate(&self) -> Estimate {
        Estimate { value: self.rho, low: self.low, high: self.high, chance: 0.0 }
    }

    /// |ρ| with undefined prompts counted as 0, so that a few lucky prompts cannot win.
    fn strength(&self) -> f64 {
        self.rho.unwrap_or(0.0).abs() * self.prompts as f64
    }
}

#[derive(Clone)]
pub(super) struct Predictor {
    pub name: String,
    pub kind: Kind,
    pub values: Vec<f64>,
    /// Whether `--feature` names it.
    pub is_fixed: bool,
}

/// A predictor, and the sign with which it agrees with the ratings.
#[derive(Clone, Copy)]
pub(super) struct Signed<'a> {
    pub predictor: &'a Predictor,
    pub sign: f64,
}

impl Predictor {
    pub fn all(frame: &Frame, observer: &dyn Observer) -> Vec<Self> {
        frame.columns.iter().filter_map(|column| Self::of(column, observer)).collect()
    }

    fn of(Column { name, provenance, cells }: &Column, observer: &dyn Observer) -> Option<Self> {
        let (measurement, measure) = name.rsplit_once(':').unwrap_or(("", name));
        let kind = match (provenance, measure) {
            (Provenance::Fixed, TEMPERATURE) => Kind::Control,
            (Provenance::Fixed, _)
            | (
                Provenance::Measure,
                "size" | "q_temperature" | COLLAPSE_KIND | COLLAPSE_POSITION | LOGPROBS
                | MEASURED_TOKENS | SERVER_VERSION,
            ) => {
                return None;
            }
            (Provenance::Measure, COLLAPSED) => Kind::Verdict,
            // The score's parts only repeat its signals.
            (Provenance::Measure, _)
                if measure != CREATIVITY && measure.starts_with(CREATIVITY) =>
            {
                return None;
            }
            // These are the same under every measurement.
            (Provenance::Measure, "gzip_ratio" | "tokens" | "words") if !measurement.is_empty() => {
                return None;
            }
            (Provenance::Measure, _) if BASELINES.contains(&measure) => Kind::Baseline,
            (Provenance::Measure, _) => Kind::Feature,
            (Provenance::User, _) => Kind::Column,
        };
        if matches!(kind, Kind::Column | Kind::Control) && !mostly_numbers(cells) {
            return None;
        }
        let values = numbers(cells).map_err(|(_, cause)| {
            observer.notice(&format!("the column `{name}` is left out: {cause}"))
        });
        Some(Self { name: name.clone(), kind, values: values.ok()?, is_fixed: false })
    }
}

/// What else can be made of the temperature alone, among the texts of `groups`.
pub(super) fn temperature_controls(
    predictors: &[Predictor],
    groups: &Groups,
    target: &[f64],
) -> Vec<Predictor> {
    let Some(Predictor { values: temperatures, .. }) =
        predictors.iter().find(|predictor| predictor.kind == Kind::Control)
    else {
        return Vec::new();
    };
    let highest = groups.iter().flatten().map(|&text| temperatures[text]).fold(f64::NAN, f64::max);
    let hottest = temperatures
        .iter()
        .map(|&value| if value.is_nan() { value } else { f64::from(value == highest) });

    // For each temperature, the sum of the ratings' distances from their prompts' means, and the count.
    let tally = |group: &Vec<usize>| {
        let (centre, mut sums) =
            (mean(group.iter().map(|&text| target[text])), BTreeMap::<u64, [f64; 2]>::new());
        for &text in group.iter().filter(|&&text| !temperatures[text].is_nan()) {
            let [sum, count] = sums.entry(temperatures[text].to_bits()).or_default();
            (*sum, *count) = (*sum + target[text] - centre, *count + 1.0);
        }
        sums
    };
    let (own, mut all): (Vec<_>, BTreeMap<u64, [f64; 2]>) =
        (groups.iter().map(tally).collect(), BTreeMap::new());
    for (&level, [sum, count]) in own.iter().flatten() {
        all.entry(level)
            .and_modify(|total| *total = [total[0] + sum, total[1] + count])
            .or_insert([*sum, *count]);
    }
    let mut profile = vec![f64::NAN; target.len()];
    for (group, own) in groups.iter().zip(&own) {
        for &text in group {
            let level = temperatures[text].to_bits();
            if let Some((all, own)) =
                all.get(&level).zip(own.get(&level)).filter(|(all, own)| all[1] > own[1])
            {
                profile[text] = ((all[0] - own[0]) / (all[1] - own[1]) * 1e9).round();
            }
        }
    }
    let control = |(name, values): (&str, Vec<f64>)| Predictor {
        name: name.into(),
        kind: Kind::Control,
        values,
        is_fixed: false,
    };
    [(HOTTEST, hottest.collect()), (PROFILE, profile)].map(control).into()
}

impl Study<'_> {
    pub(super) fn against_target(&self, groups: &Groups, predictor: &Predictor) -> Vec<Ranked<2>> {
        Ranked::each(groups, [&predictor.values, &self.target])
    }

    /// The same groups without their collapsed texts, where the run has verdicts.
    pub(super) fn uncollapsed(&self, groups: &Groups) -> Option<Groups> {
        let collapsed =
            &self.predictors.iter().find(|predictor| predictor.name == COLLAPSED)?.values;
        Some(
            groups
                .iter()
                .map(|group| group.iter().copied().filter(|&text| collapsed[text] == 0.0).collect())
                .collect(),
        )
    }

    /// The eligible predictor that agrees best in `groups`, with undefined prompts counted as 0.
    pub(super) fn best(
        &self,
        groups: &Groups,
        eligible: impl Fn(&Predictor) -> bool + Sync,
    ) -> Option<Signed<'_>> {
        let total = |predictor| {
            let rhos = self
                .against_target(groups, predictor)
                .into_iter()
                .filter_map(|ranked| defined(ranked.spearman(None)));
            // Leaving a prompt out biases the profile against it, so a negative ρ means nothing.
            Some((
                predictor,
                rhos.reduce(|sum, rho| sum + rho)
                    .filter(|&total| total > 0.0 || predictor.name != PROFILE)?,
            ))
        };
        let totals: Vec<(&Predictor, f64)> = self
            .predictors
            .par_iter()
            .filter(|predictor| eligible(predictor))
            .filter_map(total)
            .collect();
        let (predictor, total) = totals
            .into_iter()
            .reduce(|best, next| if next.1.abs() > best.1.abs() + 1e-9 { next } else { best })?;
        // A score says which way is better, so disagreement must not pass for agreement.
        let is_score = predictor.is_fixed && predictor.name.ends_with(CREATIVITY);
        Some(Signed { predictor, sign: if total < 0.0 && !is_score { -1.0 } else { 1.0 } })
    }

    pub(super) fn rows(&self, bootstrap: &Bootstrap, baseline: Option<Signed>) -> Vec<Row> {
        let baseline = baseline
            .map(|Signed { predictor, sign }| (self.against_target(&self.groups, predictor), sign));
        let uncollapsed = self.uncollapsed(&self.groups).unwrap_or_default();
        let row = |predictor: &Predictor| {
            let ranked = self.against_target(&self.groups, predictor);
            let average =
                |statistic: fn(&Ranked<2>) -> f64| defined(mean(ranked.iter().map(statistic)));
            let sign = average(|ranked| ranked.spearman(None)).map_or(1.0, f64::signum);
            let [(rho, prompts), (difference, _)] = bootstrap.means::<2, 4>(|group, counts| {
                let rho = ranked[group].spearman(counts);
                let rival = baseline
                    .as_ref()
                    .map_or(f64::NAN, |(ranked, sign)| sign * ranked[group].spearman(counts));
                [rho, sign * rho - rival]
            });
            Row {
                name: predictor.name.clone(),
                kind: predictor.kind,
                rho: rho.value,
                low: rho.low,
                high: rho.high,
                kendall: average(Ranked::kendall),
                ties_broken: average(Ranked::spearman_with_ties_broken),
                uncollapsed: defined(mean(
                    self.against_target(&uncollapsed, predictor)
                        .iter()
                        .map(|ranked| ranked.spearman(None)),
                )),
                prompts,
                undefined: self.groups.len() - prompts,
                difference,
            }
        };
        let mut rows: Vec<Row> = self.predictors.par_iter().map(row).collect();
        rows.sort_by(|a, b| b.strength().total_cmp(&a.strength()));
        rows
    }
}
