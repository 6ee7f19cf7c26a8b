//! Measured samples gain a creativity score.

use std::collections::HashSet;

use serde::Serialize;

use super::Settings;
use crate::{
    Cell, Cells, Formula, Framing, Observer, Prompt, Result, Unit,
    creativity::{BUILT_IN, CREATIVITY, Evidence, FORMULA, Signals, UNCALIBRATED, excerpts},
    run::{Key, RunFile},
    source::{Scoring, Source, Token, in_order},
};

/// Samples are read, and stored, this many at a time.
const TOGETHER: usize = 32;
/// A result shows this many texts from each end of the ranking.
const SHOWN: usize = 5;

/// The two ends of the ranking by creativity. The run has every score.
#[derive(Clone, Debug, Serialize)]
pub struct Creativity {
    /// The measurement that holds the scores.
    pub measurement: String,
    /// `built-in`, a file's name, or `uncalibrated`.
    pub formula: String,
    /// The best text first. Of a long list, only the two ends.
    pub texts: Vec<Appraisal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Appraisal {
    pub id: String,
    pub text: String,
    pub creativity: f64,
    /// The points that each signal adds to 50, and last the `gate` that multiplies the sum.
    pub parts: Cells,
}

pub(super) struct Appraiser<'a> {
    run: &'a RunFile,
    framing: &'a Framing,
    formula: Formula,
    /// What the run calls the formula.
    label: String,
    is_asked_for: bool,
    /// The conditions whose samples were measured under a reading, which is not in their prompt.
    under_readings: HashSet<Key>,
}

/// What is known of a sample before the model reads any of it again.
struct Case {
    measurement: Key,
    prompt: Prompt,
    text: String,
    /// None where the stored ones are not those that the text alone would be read in.
    tokens: Option<Vec<Token>>,
}

impl<'a> Appraiser<'a> {
    pub fn new(
        run: &'a RunFile,
        framing: &'a Framing,
        source: &dyn Source,
        settings: &Settings,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (model, own) = (source.identity(), settings.own_formula(observer)?);
        let file = settings.formula.as_ref().and_then(|path| path.file_name());
        let formula = own.unwrap_or_else(|| Formula::built_in(model));
        let mut label = file.map_or(BUILT_IN.into(), |name| name.to_string_lossy().into_owned());
        if !formula.suits(model) {
            label = UNCALIBRATED.into();
            observer.notice(&format!(
                "`creativity` is uncalibrated: its formula was fitted for {}, not for {}; `logitherm fit` fits one to your ratings",
                formula.model, model.name
            ));
        }
        let conditions = run.conditions()?.into_iter();
        let under_readings =
            conditions.filter_map(|(key, condition)| condition.reading.and(Some(key))).collect();
        Ok(Self { run, framing, formula, label, is_asked_for: file.is_some(), under_readings })
    }

    /// Scores each sample in its measurement `name`, and returns the tokens that this took.
    pub fn appraise(
        &self,
        samples: &[Key],
        name: &str,
        source: &mut dyn Source,
        observer: &dyn Observer,
    ) -> Result<usize> {
        let (run, mut unread) = (self.run, Vec::new());
        run.transaction(|| {
            for &sample in samples {
                let key = run.measurement_key(sample, name)?;
                let stored = run.measures(key)?;
                match Signals::from_cells(&stored) {
                    // A score stays as it is until another formula is asked for by name.
                    Some(_) if !self.is_asked_for => {}
                    Some(signals) => self.store(key, &signals)?,
                    None => unread.push((sample, key)),
                }
            }
            Ok(())
        })?;
        observer.begin("Weighing creativity", Unit::Items, unread.len() as u64);
        let mut reread = 0;
        for chunk in unread.chunks(TOGETHER) {
            let cases = chunk.iter().map(|&(sample, key)| self.case(sample, key, source));
            let cases = cases.collect::<Result<Vec<_>>>()?;
            let requests =
                cases.iter().map(|case| self.requests(case)).collect::<Result<Vec<_>>>()?;
            let passages =
                in_order(requests.into_iter().flatten(), observer, |batch| source.score(batch))?;
            reread += passages.iter().map(|passage| passage.tokens.len()).sum::<usize>();
            run.transaction(|| {
                for (case, [whole, opening, ending]) in cases.iter().zip(passages.as_chunks().0) {
                    let signals = Signals::of(&Evidence::new(
                        &case.prompt.text,
                        &case.text,
                        case.tokens.as_ref().unwrap_or(&whole.tokens),
                        [&opening.tokens, &ending.tokens],
                    ));
                    run.add_measures(case.measurement, &signals.cells())?;
                    self.store(case.measurement, &signals)?;
                }
                Ok(())
            })?;
            observer.advance(chunk.len() as u64);
        }
        Ok(reread)
    }

    pub fn report(&self, samples: &[Key], name: &str) -> Result<Creativity> {
        let measures = |sample: Key| self.run.measures(self.run.measurement_key(sample, name)?);
        let (mut ranking, mut formulas) = (Vec::new(), std::collections::BTreeSet::new());
        for &sample in samples {
            let measures = measures(sample)?;
            formulas.extend(measures.get(FORMULA).map(Cell::to_string));
            ranking.extend(measures.number(CREATIVITY).map(|score| (score, sample)));
        }
        ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
        if ranking.len() > 2 * SHOWN {
            ranking.drain(SHOWN..ranking.len() - SHOWN);
        }
        let appraisal = |(creativity, key): (f64, Key)| {
            let part = |(name, points): (String, Cell)| {
                Some((name.strip_prefix(CREATIVITY)?.strip_prefix('.')?.to_owned(), points))
            };
            let parts = Cells(measures(key)?.0.into_iter().filter_map(part).collect());
            let sample = self.run.sample(key)?;
            Ok(Appraisal { id: sample.id, text: sample.text, creativity, parts })
        };
        let texts = ranking.into_iter().map(appraisal).collect::<Result<_>>()?;
        Ok(Creativity {
            measurement: name.to_owned(),
            formula: Vec::from_iter(formulas).join(" and "),
            texts,
        })
    }

    fn case(&self, sample: Key, measurement: Key, source: &dyn Source) -> Result<Case> {
        let sample = self.run.sample(sample)?;
        let prompt = self.run.prompt_of(&sample)?;
        // The score depends on the text alone, and a sampler may have spelt it in other tokens.
        let (spelling, mut tokens) = (source.spell(&sample.text)?, self.run.tokens(measurement)?);
        tokens.truncate(spelling.len());
        let is_usable = !self.under_readings.contains(&sample.condition)
            && tokens.iter().map(|token| token.id).eq(spelling.into_iter().map(Some));
        Ok(Case {
            measurement,
            prompt: prompt.unwrap_or_default(),
            text: sample.text,
            tokens: is_usable.then_some(tokens),
        })
    }

    /// The whole text, its opening and its ending. What is not needed is empty, and costs nothing.
    fn requests(&self, Case { prompt, text, tokens, .. }: &Case) -> Result<[Scoring; 3]> {
        let (prompted, alone) =
            (self.framing.input(prompt)?, self.framing.input(&Prompt::default())?);
        let [opening, ending] = excerpts(text);
        let opening = if prompted == alone { "" } else { opening };
        let whole = if tokens.is_some() { "" } else { text };
        Ok([(prompted, whole), (alone.clone(), opening), (alone, ending)]
            .map(|(input, text)| Scoring::plain(input, text)))
    }

    fn store(&self, measurement: Key, signals: &Signals) -> Result<()> {
        let mut cells = self.formula.cells(signals);
        cells.push(FORMULA, Cell::Text(self.label.clone()));
        self.run.put_creativity(measurement, &cells)
    }
}
