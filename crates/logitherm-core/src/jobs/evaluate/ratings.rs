//! Ratings from the run and from files.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::{Settings, frame::Frame};
use crate::{
    Error, Observer, Result,
    error::require,
    input::read_ratings,
    jobs::blind,
    run::{Key, Rating, RunFile},
};

type SampleRating = (Key, Rating);

/// One rating of one text.
pub(super) struct Mark {
    pub panel: String,
    /// Tells apart the raters of all panels.
    pub rater: usize,
    pub rater_name: String,
    pub criterion: String,
    /// Higher is better, so a rank is negated.
    pub value: f64,
    is_rank: bool,
    /// Whether it is by a chosen panel, on a chosen criterion, and both.
    pub by_chosen_panel: bool,
    pub on_chosen_criterion: bool,
    pub is_target: bool,
}

pub(super) struct Ratings {
    /// For each text.
    pub marks: Vec<Vec<Mark>>,
    /// The chosen ones.
    pub criteria: Vec<String>,
    pub panels: Vec<String>,
}

/// The names among `known` that were asked for, in any letter case, or `usual` if none was.
fn choose(
    flag: &str,
    asked: &[String],
    known: BTreeSet<&String>,
    usual: Option<Vec<String>>,
) -> Result<Vec<String>> {
    if asked.is_empty() {
        return Ok(usual.unwrap_or_else(|| known.into_iter().cloned().collect()));
    }
    let find = |name: &String| {
        let found = known.get(name).or_else(|| {
            known.iter().find(|known| known.to_lowercase() == name.trim().to_lowercase())
        });
        let all = || known.iter().take(20).map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        found.map(|&name| name.clone()).ok_or_else(|| {
            Error::Usage(format!("{flag} `{name}` is not in the ratings, which have: {}", all()))
        })
    };
    asked.iter().map(find).collect()
}

/// Every rating with its sample, and the panels that came from files.
fn collect(
    run: &RunFile,
    frame: &Frame,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<(Vec<SampleRating>, BTreeSet<String>)> {
    let (mut all, mut brought) = (Vec::new(), BTreeSet::new());
    for keys in frame.samples.chunks(1024) {
        let stored =
            run.reading(|| keys.iter().map(|&key| run.ratings(key)).collect::<Result<Vec<_>>>())?;
        for (&key, ratings) in keys.iter().zip(stored) {
            all.extend(ratings.into_iter().map(|rating| (key, rating, None)));
        }
    }
    let (texts, mut blinded) = (frame.by_id(), HashMap::new());
    for path in &settings.ratings {
        let ratings = read_ratings(path, &frame.names(), observer)?;
        let (count, mut strangers) = (ratings.len(), Vec::new());
        for (id, rating) in ratings {
            let known = texts.get(&id).map(|&text| frame.samples[text]);
            if known.is_none() && blinded.is_empty() {
                blinded = blind::samples(run)?;
            }
            let Some(key) = known.or(blinded.get(&id).copied()) else {
                strangers.push(id);
                continue;
            };
            if !brought.contains(&rating.panel) {
                brought.insert(rating.panel.clone());
            }
            all.push((key, rating, Some(path)));
        }
        match strangers.first() {
            Some(id) if strangers.len() == count => return Err(Error::file(path, format!("none of its ids, such as `{id}`, names a sample of the run"))),
            Some(id) => observer.notice(&format!("{} of the {count} ratings in {} are left out, as the run has no such id; the first is `{id}`", strangers.len(), path.display())),
            None => {}
        }
    }
    fn subject<T>((key, rating, _): &(Key, Rating, T)) -> (Key, &str, &str, &str) {
        (*key, &rating.panel, &rating.rater, &rating.criterion)
    }
    all.par_sort_by(|a, b| subject(a).cmp(&subject(b)));
    let value = |rating: &Rating| (rating.score, rating.score.or(rating.rank));
    for [earlier, later] in all.array_windows() {
        if let (key, rating @ Rating { panel, rater, criterion, .. }, Some(path)) = later
            && subject(earlier) == subject(later)
            && value(&earlier.1) != value(rating)
        {
            let id = run.sample(*key)?.id;
            let cause = format!(
                "`{id}` already has another rating for {criterion} by `{rater}` of the panel `{panel}`"
            );
            return Err(Error::file(path, cause));
        }
    }
    all.dedup_by(|a, b| subject(a) == subject(b));
    let readable = all.into_iter().filter(|(_, rating, _)| value(rating).1.is_some());
    Ok((readable.map(|(key, rating, _)| (key, rating)).collect(), brought))
}

/// Collecting would sort them all first, and nearly all are repeats.
pub(super) fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> BTreeSet<&'a String> {
    let mut set = BTreeSet::new();
    set.extend(names);
    set
}

impl Ratings {
    /// The ratings of the frame's samples, which are the texts from here on.
    pub fn gather(
        run: &RunFile,
        frame: &Frame,
        settings: &Settings,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (mut all, brought) = collect(run, frame, settings, observer)?;
        if all.is_empty() {
            return Err(run.error(
                "it has no ratings; give --ratings FILE, or run `logitherm judge` on it first",
            ));
        }
        let raters = choose(
            "--rater",
            &settings.rater,
            distinct(all.iter().map(|(_, rating)| &rating.rater)),
            None,
        )?;
        let raters: BTreeSet<String> = raters.into_iter().collect();
        all.retain(|(_, rating)| raters.contains(&rating.rater));
        let known = distinct(all.iter().map(|(_, rating)| &rating.panel));
        let brought: Vec<String> =
            brought.into_iter().filter(|panel| known.contains(panel)).collect();
        let panels = choose(
            "--panel",
            &settings.panel,
            known,
            Some(brought).filter(|panels| !panels.is_empty()),
        )?;
        let by_panels = all.iter().filter(|(_, rating)| panels.contains(&rating.panel));
        let criteria = choose(
            "--criteria",
            &settings.criteria,
            distinct(by_panels.map(|(_, rating)| &rating.criterion)),
            None,
        )?;

        let samples = &frame.samples;
        let texts: HashMap<Key, usize> = samples.iter().copied().zip(0..).collect();
        let (mut marks, mut numbers) =
            (samples.iter().map(|_| Vec::new()).collect::<Vec<Vec<Mark>>>(), HashMap::new());
        for (key, Rating { panel, rater, criterion, score, rank, .. }) in all {
            // A job that is still running may have added a sample meanwhile.
            let Some(&text) = texts.get(&key) else { continue };
            let (by_chosen_panel, on_chosen_criterion, next) =
                (panels.contains(&panel), criteria.contains(&criterion), numbers.len());
            marks[text].push(Mark {
                rater_name: rater.clone(),
                rater: *numbers.entry((panel.clone(), rater)).or_insert(next),
                value: rank.map(|rank| -rank).or(score).unwrap_or(f64::NAN),
                is_rank: rank.is_some(),
                is_target: by_chosen_panel && on_chosen_criterion,
                panel,
                criterion,
                by_chosen_panel,
                on_chosen_criterion,
            });
        }
        let ratings = Self { marks, criteria, panels };
        require(
            ratings.rater_count() > 0,
            "no rating is left after --panel, --rater and --criteria",
        )?;
        if ratings.mixes_scores_and_ranks(|mark| mark.is_target) {
            observer.notice(
                "the ratings mix scores and ranks, so all are turned into ranks within each prompt",
            );
        }
        let has_ranks = ratings.marks.iter().flatten().any(|mark| mark.is_target && mark.is_rank);
        require(
            !(settings.pooled && has_ranks),
            "--pooled needs scores, since a rank means something only within its prompt",
        )?;
        Ok(ratings)
    }

    pub fn rater_count(&self) -> usize {
        self.marks
            .iter()
            .flatten()
            .filter(|mark| mark.is_target)
            .map(|mark| mark.rater)
            .collect::<BTreeSet<_>>()
            .len()
    }

    pub fn mixes_scores_and_ranks(&self, counts: impl Fn(&Mark) -> bool) -> bool {
        [true, false].iter().all(|&kind| {
            self.marks.iter().flatten().any(|mark| counts(mark) && mark.is_rank == kind)
        })
    }
}
