//! CSV and its relatives. The separator is the one that makes a row name a known column, which
//! also finds the header below any title.

use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord};
use serde_json::{Map, Value};

use super::table::{Record, at_line, same_name};
use crate::{Error, Result, error::InFile};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Text never holds this byte, so with it every row is one cell.
const NO_SEPARATOR: u8 = 0;
const MAX_TITLE_ROWS: usize = 50;

/// Whether a spreadsheet would run this text. Some trim a cell before they look at it. An export
/// puts `'` before such a cell, and reading takes it off again.
pub(crate) fn is_formula(text: &str) -> bool {
    let opens =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    opens && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The separator, the header, and the byte at which the header starts.
fn find_header(text: &str, keys: &[&str]) -> Option<(u8, StringRecord, usize)> {
    let with = |separator| {
        let mut rows = reader(text, separator).into_records().take(MAX_TITLE_ROWS).flatten();
        let header = rows.find(|row| {
            row.iter()
                .any(|cell| keys.iter().any(|key| same_name(cell.trim().trim_matches('"'), key)))
        })?;
        let start = header.position()?.byte() as usize;
        Some((separator, header, start))
    };
    SEPARATORS
        .into_iter()
        .filter_map(with)
        .min_by_key(|(_, header, start)| (*start, usize::MAX - header.len()))
}

/// Whether text with no telling file name opens with a header, and not with a sentence.
pub(super) fn starts(text: &str, keys: &[&str]) -> bool {
    let first = text.trim_start().lines().next().unwrap_or_default();
    find_header(first, keys).is_some_and(|(_, header, _)| {
        header.iter().all(|cell| cell.split_whitespace().count() <= 2)
    })
}

pub(super) fn records(path: &Path, text: &str, keys: &[&str]) -> Result<Vec<Record>> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let missing =
        || Error::file(path, format!("no header row names a column `{}`", keys.join("` or `")));
    let (separator, header, start) = find_header(text, keys).ok_or_else(missing)?;
    let separator = if header.len() == 1 { NO_SEPARATOR } else { separator };
    let (mut line, mut counted) = (1, 0);
    let (mut names, mut records) = (None, Vec::new());
    for row in reader(&text[start..], separator).into_records() {
        let row = row.in_file(path)?;
        let raw = text[start + row.position().map_or(0, |position| position.byte() as usize)..]
            .trim_start_matches('\n');
        line += text[counted..text.len() - raw.len()].matches('\n').count();
        counted = text.len() - raw.len();
        let place = at_line(path, line);
        let cells = cells(&row, raw).map_err(|cause| Error::item(&place, cause))?;
        match &names {
            None => names = Some(column_names(&cells).map_err(|cause| Error::item(&place, cause))?),
            Some(_) if cells.iter().all(|cell| cell.trim().is_empty()) => {}
            Some(names) => records.push(record(place, names, &cells)?),
        }
    }
    Ok(records)
}

/// The cells of a row, checked against its `raw` text: the parser forgives a stray quote by
/// dropping it or by swallowing the rows below. Only unquoted cells are trimmed.
fn cells<'a>(row: &'a StringRecord, mut raw: &str) -> Result<Vec<&'a str>, String> {
    let mut cells = Vec::new();
    for cell in row {
        let quoted = raw.starts_with('"');
        let spelled = if quoted { &format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell };
        let Some(rest) = raw.strip_prefix(spelled) else {
            return Err(format!(
                "cell {} opens with a quote that does not close at the cell's end; quote the whole cell and double the quotes inside it",
                cells.len() + 1
            ));
        };
        raw = rest.get(1..).unwrap_or_default();
        let cell = if quoted { cell } else { cell.trim() };
        cells.push(cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell));
    }
    Ok(cells)
}

fn column_names(header: &[&str]) -> Result<Vec<String>, String> {
    let mut seen = std::collections::HashSet::new();
    let names = header.iter().map(|name| name.trim().trim_matches('"'));
    match names.clone().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => Err(format!("the header has two columns named `{name}`")),
        None => Ok(names.map(str::to_owned).collect()),
    }
}

fn record(place: String, names: &[String], cells: &[&str]) -> Result<Record> {
    let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
        let cause = format!(
            "the row has {} cells under a header of {width}; put quotes right around a cell that holds the separator",
            cells.len()
        );
        return Err(Error::item(place, cause));
    }
    let mut fields = Map::new();
    for (index, name) in names[..width].iter().enumerate() {
        let value = cells
            .get(index)
            .filter(|cell| !cell.is_empty())
            .map_or(Value::Null, |&cell| cell.into());
        if !name.is_empty() {
            fields.insert(name.clone(), value);
        } else if !value.is_null() {
            fields.insert(format!("column {}", index + 1), value);
        }
    }
    Ok(Record { place, fields })
}
