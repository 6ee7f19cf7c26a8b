//! How several ratings become one number for each text.

use std::collections::BTreeMap;

use super::{
    Combine,
    ratings::{Mark, Ratings},
};
use crate::stats::{Groups, mean, midranks, round_off};

/// Places in a group, rising, each with a value. In a crowd, a rater has seen few of the texts.
pub(super) type Sheet = Vec<(usize, f64)>;

impl Ratings {
    /// The marks that count within one group, by rater and criterion.
    fn sheets<'a>(
        &'a self,
        group: &[usize],
        counts: &impl Fn(&Mark) -> bool,
        as_ranks: bool,
    ) -> BTreeMap<(usize, &'a str), Sheet> {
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
    pub fn by_rater(&self, groups: &Groups, counts: impl Fn(&Mark) -> bool) -> Vec<Vec<Sheet>> {
        let as_ranks = self.mixes_scores_and_ranks(&counts);
        let of_group = |group: &Vec<usize>| {
            let mut raters = average(self.sheets(group, &counts, as_ranks), |&(rater, _)| rater);
            raters.iter_mut().flatten().for_each(|(_, value)| *value = round_off(*value));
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
                    let by_criterion =
                        average(self.sheets(group, &counts, as_ranks), |&(_, criterion)| criterion);
                    let by_criterion: Vec<_> =
                        by_criterion.iter().map(|sheet| spread(sheet, group.len())).collect();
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

/// A value for each of `size` places, with NaN where the sheet has none.
pub(super) fn spread(sheet: &Sheet, size: usize) -> Vec<f64> {
    let mut values = vec![f64::NAN; size];
    sheet.iter().for_each(|&(place, value)| values[place] = value);
    values
}

/// For each value of `key`, the mean of its sheets.
fn average<Name, K: Ord>(sheets: BTreeMap<Name, Sheet>, key: impl Fn(&Name) -> K) -> Vec<Sheet> {
    let mut joined = BTreeMap::<K, Sheet>::new();
    sheets
        .into_iter()
        .for_each(|(name, sheet)| joined.entry(key(&name)).or_default().extend(sheet));
    let of_sheet = |mut sheet: Sheet| {
        sheet.sort_by_key(|&(place, _)| place);
        let of_place = |same: &[(usize, f64)]| (same[0].0, mean(same.iter().map(|entry| entry.1)));
        sheet.chunk_by(|a, b| a.0 == b.0).map(of_place).collect()
    };
    joined.into_values().map(of_sheet).collect()
}

/// The pairs that each text wins less those that it loses, where more raters decide each pair.
fn majority(raters: &[Sheet], size: usize) -> Vec<f64> {
    let (mut verdicts, mut votes) = (vec![Vec::new(); size], vec![0; size]);
    for sheet in raters {
        sheet.iter().for_each(|&(place, value)| verdicts[place].push((value, sheet)));
    }
    let record = |verdicts: &Vec<(f64, &Sheet)>| {
        for &(own, sheet) in verdicts {
            for &(other, value) in sheet {
                votes[other] += i32::from(own > value) - i32::from(own < value);
            }
        }
        let others = verdicts.iter().flat_map(|(_, sheet)| *sheet);
        let wins = others.map(|&(other, _)| std::mem::take(&mut votes[other]).signum());
        wins.reduce(|sum, win| sum + win).map_or(f64::NAN, f64::from)
    };
    verdicts.iter().map(record).collect()
}
