//! Ratings from the run and from files, and how they become one number for each text.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Combine, Settings};
use crate::{
    Error, Observer, Result,
    error::require,
    input::{RunColumns, read_ratings},
    jobs::blind,
    run::{Key, Rating, RunFile},
    stats::{Groups, mean, midranks, round_off},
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
    value: f64,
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
    columns: &RunColumns,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<(Vec<SampleRating>, BTreeSet<String>)> {
    let (mut all, mut brought) = (BTreeMap::new(), BTreeSet::new());
    let mut add = |key: Key, rating: Rating| {
        all.insert(
            (key, rating.panel.clone(), rating.rater.clone(), rating.criterion.clone()),
            rating,
        )
    };
    for key in run.sample_keys()? {
        run.ratings(key)?.into_iter().for_each(|rating| drop(add(key, rating)));
    }
    let blinded = if settings.ratings.is_empty() { HashMap::new() } else { blind::samples(run)? };
    for path in &settings.ratings {
        let ratings = read_ratings(path, columns, observer)?;
        let (count, mut strangers) = (ratings.len(), Vec::new());
        for (id, rating) in ratings {
            let Some(key) = run.find_sample(&id)?.or(blinded.get(&id).copied()) else {
                strangers.push(id);
                continue;
            };
            brought.insert(rating.panel.clone());
            let value = (rating.score, rating.score.or(rating.rank));
            if let Some(Rating { panel, rater, criterion, .. }) =
                add(key, rating).filter(|old| (old.score, old.score.or(old.rank)) != value)
            {
                return Err(Error::file(
                    path,
                    format!(
                        "`{id}` already has another rating for {criterion} by `{rater}` of the panel `{panel}`"
                    ),
                ));
            }
        }
        match strangers.first() {
            Some(id) if strangers.len() == count => return Err(Error::file(path, format!("none of its ids, such as `{id}`, names a sample of the run"))),
            Some(id) => observer.notice(&format!("{} of the {count} ratings in {} are left out, as the run has no such id; the first is `{id}`", strangers.len(), path.display())),
            None => {}
        }
    }
    let readable = all.into_iter().filter(|(_, rating)| rating.score.or(rating.rank).is_some());
    Ok((readable.map(|((key, ..), rating)| (key, rating)).collect(), brought))
}

impl Ratings {
    /// The ratings of `samples`, which are the texts from here on.
    pub fn gather(
        run: &RunFile,
        samples: &[Key],
        columns: &RunColumns,
        settings: &Settings,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (mut all, brought) = collect(run, columns, settings, observer)?;
        if all.is_empty() {
            return Err(run.error(
                "it has no ratings; give --ratings FILE, or run `logitherm judge` on it first",
            ));
        }
        let raters = choose(
            "--rater",
            &settings.rater,
            all.iter().map(|(_, rating)| &rating.rater).collect(),
            None,
        )?;
        let raters: BTreeSet<String> = raters.into_iter().collect();
        all.retain(|(_, rating)| raters.contains(&rating.rater));
        let known: BTreeSet<&String> = all.iter().map(|(_, rating)| &rating.panel).collect();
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
            by_panels.map(|(_, rating)| &rating.criterion).collect(),
            None,
        )?;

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

    fn mixes_scores_and_ranks(&self, counts: impl Fn(&Mark) -> bool) -> bool {
        [true, false].iter().all(|&kind| {
            self.marks.iter().flatten().any(|mark| counts(mark) && mark.is_rank == kind)
        })
    }

    /// The marks that count within one group, by rater and criterion, as (place in group, value).
    fn sheets<'a>(
        &'a self,
        group: &[usize],
        counts: &impl Fn(&Mark) -> bool,
        as_ranks: bool,
    ) -> BTreeMap<(usize, &'a str), Vec<(usize, f64)>> {
        let mut sheets = BTreeMap::<_, Vec<_>>::new();
        for (place, &text) in group.iter().enumerate() {
            for mark in self.marks[text].iter().filter(|mark| counts(mark)) {
                sheets
                    .entry((mark.rater, mark.criterion.as_str()))
                    .or_default()
                    .push((place, mark.value));
            }
        }
        for sheet in sheets.values_mut().filter(|_| as_ranks) {
            let (ranks, size) = (
                midranks(&sheet.iter().map(|entry| entry.1).collect::<Vec<_>>()),
                sheet.len() as f64,
            );
            sheet.iter_mut().zip(ranks).for_each(|(entry, rank)| entry.1 = rank / (size + 1.0));
        }
        sheets
    }

    /// For each group, each rater's mean over the criteria of each of its texts.
    pub fn by_rater(&self, groups: &Groups, counts: impl Fn(&Mark) -> bool) -> Vec<Vec<Vec<f64>>> {
        let as_ranks = self.mixes_scores_and_ranks(&counts);
        let of_group = |group: &Vec<usize>| {
            let mut raters =
                average(self.sheets(group, &counts, as_ranks), group.len(), |&(rater, _)| rater);
            raters.iter_mut().flatten().for_each(|value| *value = round_off(*value));
            raters
        };
        groups.iter().map(of_group).collect()
    }

    /// One number for each text, from the marks that count. NaN where none does.
    pub fn consensus(
        &self,
        groups: &Groups,
        combine: Combine,
        counts: impl Fn(&Mark) -> bool,
    ) -> Vec<f64> {
        let values: Vec<Vec<f64>> = match combine {
            Combine::Mean => {
                let as_ranks = self.mixes_scores_and_ranks(&counts);
                let of_group = |group: &Vec<usize>| {
                    let by_criterion = average(
                        self.sheets(group, &counts, as_ranks),
                        group.len(),
                        |&(_, criterion)| criterion,
                    );
                    (0..group.len())
                        .map(|place| {
                            round_off(mean(by_criterion.iter().map(|values| values[place])))
                        })
                        .collect()
                };
                groups.iter().map(of_group).collect()
            }
            Combine::Majority => self
                .by_rater(groups, counts)
                .iter()
                .zip(groups)
                .map(|(raters, group)| majority(raters, group.len()))
                .collect(),
        };
        let mut column = vec![f64::NAN; self.marks.len()];
        groups
            .iter()
            .flatten()
            .zip(values.concat())
            .for_each(|(&text, value)| column[text] = value);
        column
    }
}

/// For each value of `key`, the mean of its sheets at each of `size` places.
fn average<Sheet, K: Ord>(
    sheets: BTreeMap<Sheet, Vec<(usize, f64)>>,
    size: usize,
    key: impl Fn(&Sheet) -> K,
) -> Vec<Vec<f64>> {
    let mut sums = BTreeMap::new();
    for (name, sheet) in sheets {
        let sums = sums.entry(key(&name)).or_insert_with(|| vec![[0.0; 2]; size]);
        sheet.into_iter().for_each(|(place, value)| {
            sums[place] = [sums[place][0] + value, sums[place][1] + 1.0]
        });
    }
    sums.into_values()
        .map(|sums| sums.into_iter().map(|[sum, count]| sum / count).collect())
        .collect()
}

/// The pairs that each text wins less those that it loses, where more raters decide each pair.
fn majority(raters: &[Vec<f64>], size: usize) -> Vec<f64> {
    let votes = |a: usize, b: usize| {
        raters
            .iter()
            .filter_map(|values| values[a].partial_cmp(&values[b]))
            .map(|order| order as i32)
            .sum::<i32>()
    };
    let is_rated = |place: usize| raters.iter().any(|values| !values[place].is_nan());
    let record = |place| (0..size).map(|other| f64::from(votes(place, other).signum())).sum();
    (0..size).map(|place| if is_rated(place) { record(place) } else { f64::NAN }).collect()
}
