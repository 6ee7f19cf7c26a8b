//! Records from lines, CSV, TSV, JSON, JSONL or a workbook, as people and spreadsheets save them.

use std::path::Path;

use super::{
    Origin, Record, decode_text, delimited,
    file::{label, read_bytes, unfenced},
    json, sheet,
};
use crate::{Error, Observer, Result};

/// A record takes far more memory than its text, so short ones reach this before the limit on size.
const MAX_ROWS: usize = 4_000_000;

pub(crate) struct Table {
    /// What messages call the file.
    pub name: String,
    pub origin: Origin,
    pub records: Vec<Record>,
}

impl Table {
    /// Reads a file, or standard input for `-`. A header is the first row that names one of
    /// `keys`, and a plain line or a bare JSON string is a value of the first of them.
    pub fn read(path: &Path, keys: &[&str], observer: &dyn Observer) -> Result<Self> {
        let ((bytes, origin), path) = (read_bytes(path)?, label(path));
        let records = records(path, bytes, keys, observer)?;
        Ok(Self { name: path.display().to_string(), origin, records })
    }
}

pub(super) fn records(
    path: &Path,
    bytes: Vec<u8>,
    keys: &[&str],
    observer: &dyn Observer,
) -> Result<Vec<Record>> {
    if sheet::starts(&bytes) {
        return sheet::records(path, &bytes, keys, observer);
    }
    let text = unfenced(decode_text(path, &bytes, observer)?);
    drop(bytes);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "json" | "jsonl" | "ndjson" => json::records(path, &text, keys),
        "csv" | "tsv" | "tab" => delimited::records(path, &text, keys, observer),
        _ if json::starts(&text) => json::records(path, &text, keys),
        _ if delimited::starts(&text, keys) => delimited::records(path, &text, keys, observer),
        _ => lines(path, &text, keys[0]),
    }
}

fn lines(path: &Path, text: &str, key: &str) -> Result<Vec<Record>> {
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    limit_rows(path, lines.clone().count())?;
    Ok(lines
        .map(|(number, line)| Record::single(at_line(path, number), key, line.into()))
        .collect())
}

pub(super) fn limit_rows(path: &Path, rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        return Err(Error::file(path, format!("an input has at most {MAX_ROWS} rows; split it")));
    }
    Ok(())
}

pub(super) fn at_line(path: &Path, line: usize) -> String {
    format!("{}, line {line}", path.display())
}
