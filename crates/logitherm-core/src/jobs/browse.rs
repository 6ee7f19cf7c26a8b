//! The samples of a run, to look through.

use std::{cmp::Ordering, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    evaluate::{Filter, frame::Frame},
    samples::SampleTable,
};
use crate::{
    Cell, Cells, Error, Feature, Observer, Result,
    creativity::CREATIVITY,
    measures::{COLLAPSE_KIND, COLLAPSE_POSITION, range},
    run::{EXACT, Key, RunFile},
    source::{Event, Token},
};

const PAGE: usize = 50;
const EXCERPT_LETTERS: usize = 160;
const USUAL_COLUMNS: [&str; 9] = [
    "id",
    "prompt",
    "temperature",
    "reading",
    "text",
    COLLAPSE_KIND,
    CREATIVITY,
    "n95_q.mean",
    "leak90.mean",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Words that the text or the prompt must have.
    pub search: String,
    #[serde(rename = "where")]
    pub filters: Vec<Filter>,
    /// A column, which is then shown too. Empty values come last either way.
    pub sort: Option<String>,
    pub descending: bool,
    pub offset: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Page {
    /// How many samples pass, on all pages.
    pub total: usize,
    pub page_size: usize,
    /// Every column that can be sorted or filtered by.
    pub columns: Vec<String>,
    /// Long texts are cut short.
    pub rows: Vec<Cells>,
}

pub fn list(path: &Path, query: &Query, observer: &dyn Observer) -> Result<Page> {
    let run = RunFile::open(path)?;
    let samples = run.sample_keys()?;
    let (frame, mut texts) = (Frame::read(&run, &samples, observer)?, (0..samples.len()).collect());
    query.filters.iter().try_for_each(|filter| filter.apply(&frame, &mut texts))?;
    let (words, search) = (
        ["text", "prompt"].map(|name| frame.column(name).ok()),
        query.search.trim().to_lowercase(),
    );
    texts.retain(|&text| {
        words
            .iter()
            .flatten()
            .any(|column| column.cells[text].to_string().to_lowercase().contains(&search))
    });
    let mut shown: Vec<_> =
        USUAL_COLUMNS.iter().filter_map(|name| frame.column(name).ok()).collect();
    if let Some(column) = query.sort.as_ref().map(|name| frame.column(name)).transpose()? {
        texts.sort_by(|&a, &b| order(&column.cells[a], &column.cells[b], query.descending));
        shown.extend(Some(column).filter(|column| !USUAL_COLUMNS.contains(&&*column.name)));
    }
    let cell = |name: &str, cell: &Cell| match cell {
        Cell::Text(text) if name != "id" && text.chars().nth(EXCERPT_LETTERS).is_some() => {
            Cell::Text(text.chars().take(EXCERPT_LETTERS).chain(['…']).collect())
        }
        other => other.clone(),
    };
    let row = |&text: &usize| {
        Cells(
            shown
                .iter()
                .map(|column| (column.name.clone(), cell(&column.name, &column.cells[text])))
                .collect(),
        )
    };
    Ok(Page {
        total: texts.len(),
        page_size: PAGE,
        columns: frame.columns.iter().map(|column| column.name.clone()).collect(),
        rows: texts.iter().skip(query.offset).take(PAGE).map(row).collect(),
    })
}

/// Numbers come before words.
fn order(a: &Cell, b: &Cell, descending: bool) -> Ordering {
    let number = |cell: &Cell| {
        cell.as_number().or_else(|| cell.to_string().parse().ok()).unwrap_or(f64::NAN)
    };
    let rising = number(a).total_cmp(&number(b)).then_with(|| a.to_string().cmp(&b.to_string()));
    (*a == Cell::Null).cmp(&(*b == Cell::Null)).then(if descending {
        rising.reverse()
    } else {
        rising
    })
}

/// One sample, token by token.
#[derive(Clone, Debug, Serialize)]
pub struct View {
    pub id: String,
    pub prompt: String,
    /// Its temperature, samplers and reading, in words.
    pub label: String,
    pub text: String,
    pub collapse_kind: Cell,
    /// None also where the position counts another model's tokens.
    pub collapse_position: Option<usize>,
    /// The score, then its parts.
    pub creativity: Cells,
    pub events: Vec<Event>,
    pub tokens: Vec<String>,
    /// For each token, as [`shown`] gives them.
    pub values: Vec<Vec<Shown>>,
}

/// A feature to three digits, or its two bounds.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Shown {
    Exact(Cell),
    Between([Cell; 2]),
}

/// In the order of [`Feature::ALL`].
pub fn shown(token: &Token) -> Vec<Shown> {
    let of = |feature: Feature| {
        let short = |value: f64| match feature.is_count() {
            true => Cell::measured(value, true),
            false => Cell::from(format!("{value:.2e}").parse().unwrap_or(value)),
        };
        match (token.features[feature], range(token, feature)) {
            (value, [low, high]) if value.is_nan() && !low.is_nan() => {
                Shown::Between([low, high].map(short))
            }
            (value, _) => Shown::Exact(short(value)),
        }
    };
    Feature::ALL.map(of).into()
}

pub fn view(path: &Path, id: &str) -> Result<View> {
    let run = RunFile::open(path)?;
    let key =
        run.find_sample(id)?.ok_or_else(|| Error::Usage(format!("there is no sample `{id}`")))?;
    View::of(&run, &SampleTable::new(&run)?, key)
}

impl View {
    pub(super) fn of(run: &RunFile, table: &SampleTable, key: Key) -> Result<Self> {
        let (sample, exact) = (run.sample(key)?, run.measurement_key(key, EXACT)?);
        let (measures, tokens) = (run.measures(exact)?, run.tokens(exact)?);
        // A character that takes several tokens goes with the last of them.
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let piece = |token: &Token| {
            let mut text = String::with_capacity(3 * token.bytes.len() + 8);
            let _ = decoder.decode_to_string(&token.bytes, &mut text, false);
            text
        };
        let is_bounded = tokens.iter().any(|token| token.bounds.is_some());
        let is_score = |(name, _): &&(String, Cell)| name.split('.').next() == Some(CREATIVITY);
        Ok(Self {
            prompt: run.prompt_text(&sample)?,
            label: table.condition(sample.condition)?.label(),
            collapse_kind: measures.get(COLLAPSE_KIND).cloned().into(),
            collapse_position: measures
                .number(COLLAPSE_POSITION)
                .filter(|_| !is_bounded)
                .map(|position| position as usize),
            creativity: Cells(measures.0.iter().filter(is_score).cloned().collect()),
            events: run.events(key)?,
            tokens: tokens.iter().map(piece).collect(),
            values: tokens.iter().map(shown).collect(),
            id: sample.id,
            text: sample.text,
        })
    }
}
