//! Ratings from a file: one a row, or a column for each criterion.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    path::Path,
};

use super::{
    Record, Table, mostly_numbers, numbers,
    record::{folded, letters},
};
use crate::{Cell, Error, Observer, Result, run::Rating};

const RATER: [&str; 6] = ["rater", "rater_id", "annotator", "annotator_id", "judge", "worker"];

/// The columns of the run's own export, which a sheet that was made from it still has.
pub(crate) struct RunColumns {
    pub ours: Vec<String>,
    /// Those that the user brought with the texts. Outside an export, they may be the ratings.
    pub carried: Vec<String>,
}

/// Who rated what, in one row.
struct Heading {
    id: String,
    panel: String,
    rater: Option<String>,
    criterion: Option<String>,
}

/// Each rating with the id of its sample. A rating left blank is left out.
pub(crate) fn read_ratings(
    path: &Path,
    run: &RunColumns,
    observer: &dyn Observer,
) -> Result<Vec<(String, Rating)>> {
    let Table { name, mut records, .. } = Table::read(path, &["id"], observer)?;
    let default_panel = path.file_stem().unwrap_or_default().to_string_lossy();
    let headings = records
        .iter_mut()
        .map(|record| heading(record, &default_panel))
        .collect::<Result<Vec<_>>>()?;
    let columns = value_columns(&mut records, run, observer)?;

    let (mut ratings, mut seen, mut anonymous) =
        (Vec::new(), HashMap::with_capacity(records.len()), HashMap::new());
    for (row, (record, Heading { id, panel, rater, criterion })) in
        records.iter().zip(&headings).enumerate()
    {
        let is_scored =
            columns.iter().any(|(column, values)| column == "score" && !values[row].is_nan());
        for (column, value) in columns.iter().map(|(column, values)| (column, values[row])) {
            let is_rank = column.rsplit(['_', ' ', '-']).next() == Some("rank");
            if value.is_nan() || column == "rank" && is_scored {
                continue;
            }
            if value.is_infinite() {
                return Err(record.error(format!("`{column}` is infinite")));
            }
            let is_long = column == "rank" || column == "score";
            let criterion = if is_long {
                criterion.as_deref().unwrap_or("overall")
            } else {
                &column[..column.len() - if is_rank { "_rank".len() } else { 0 }]
            };
            // Without names, the nth rating of a text counts as the nth rater's.
            let rater = rater.as_deref().map(Cow::from).unwrap_or_else(|| {
                let count = anonymous.entry((id, panel, criterion)).or_insert(0);
                *count += 1;
                format!("rater {count}").into()
            });
            match seen.insert((id, panel, rater.clone(), criterion), (value, &record.place)) {
                Some((earlier, _)) if earlier == value => continue,
                Some((earlier, place)) => return Err(record.error(format!("the rater `{rater}` gives `{id}` {value} for {criterion}, but {earlier} at {place}"))),
                None => {}
            }
            let (score, rank) = ((!is_rank).then_some(value), is_rank.then_some(value));
            ratings.push((
                id.clone(),
                Rating {
                    panel: panel.clone(),
                    rater: rater.into(),
                    criterion: criterion.into(),
                    score,
                    rank,
                    details: Default::default(),
                },
            ));
        }
    }
    if ratings.is_empty() {
        return Err(Error::item(
            name,
            "there are no ratings in it; beside `id` it needs `score`, `rank` or a column of numbers for each criterion",
        ));
    }
    Ok(ratings)
}

fn heading(record: &mut Record, default_panel: &str) -> Result<Heading> {
    let id = record.take_word("id")?.ok_or_else(|| record.error("`id` is missing or empty"))?;
    let rater = RATER.into_iter().find(|name| record.has(name)).unwrap_or(RATER[0]);
    let mut name =
        |column| Ok::<_, Error>(record.take_word(column)?.map(|name| folded(&name).into_owned()));
    Ok(Heading {
        id,
        panel: name("panel")?.unwrap_or_else(|| default_panel.to_owned()),
        rater: name(rater)?,
        criterion: name("criterion")?.map(|name| name.trim_end_matches(['.', ':']).to_lowercase()),
    })
}

/// `score` and `rank`, or else every column of numbers, by lower-case name.
fn value_columns(
    records: &mut [Record],
    run: &RunColumns,
    observer: &dyn Observer,
) -> Result<Vec<(String, Vec<f64>)>> {
    let matched = |name: &str| letters(name).collect::<String>();
    let (mut found, mut by_spelling, mut by_letters) = (Vec::new(), HashMap::new(), HashMap::new());
    let (rows, mut doubled) = (records.len(), HashMap::new());
    for (row, record) in records.iter_mut().enumerate() {
        for (name, value) in std::mem::take(&mut record.fields) {
            let place = *by_spelling.entry(name).or_insert_with_key(|name| {
                *by_letters.entry(matched(name)).or_insert_with(|| {
                    found.push((name.trim().to_lowercase(), vec![Cell::Null; rows]));
                    found.len() - 1
                })
            });
            let (name, cells) = &mut found[place];
            if std::mem::replace(&mut cells[row], value.into()) != Cell::Null {
                doubled.entry(name.clone()).or_insert(row);
            }
        }
    }
    let [ours, carried] = [&run.ours, &run.carried]
        .map(|names| names.iter().map(|name| matched(name)).collect::<HashSet<_>>());
    let is_export =
        found.iter().any(|(name, _)| name.contains('.') && ours.contains(&matched(name)));
    found.retain(|(name, _)| {
        let is_unnamed = name.starts_with("column ") || name.starts_with("unnamed: ");
        !(is_unnamed
            || ours.contains(&matched(name))
            || is_export && carried.contains(&matched(name)))
    });
    let names: Vec<&str> = found.iter().map(|(name, _)| name.as_str()).collect();
    if is_export {
        observer.notice(&format!(
            "these ratings are on an export, so only its new columns count: {}",
            names.join(", ")
        ));
    }
    let is_long = names.contains(&"score") || names.contains(&"rank");
    let mut columns = Vec::new();
    for (name, cells) in found {
        if let Some(&row) = doubled.get(&name) {
            return Err(records[row].error(format!("two columns could be the {name}; rename one")));
        }
        match (name == "score" || name == "rank", is_long, mostly_numbers(&cells)) {
            (true, ..) | (_, false, true) => {
                let values = numbers(&cells)
                    .map_err(|(row, cause)| records[row].error(format!("in `{name}`, {cause}")))?;
                columns.push((name, values));
            }
            (_, true, true) => observer.notice(&format!(
                "the column `{name}` is not used, since `score` or `rank` holds the ratings"
            )),
            (_, false, false) => observer
                .notice(&format!("the column `{name}` holds no numbers, so it is not a criterion")),
            (_, true, false) => {}
        }
    }
    Ok(columns)
}
