//! An export may replace an earlier export, and nothing else.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use serde_json::{Map, Value};

use super::{Settings, Table, tables::View};
use crate::{Error, Result, Silent, creativity, error::InFile, input::Origin, run::RunFile};

const MAX_FIRST_LINE: u64 = 16 << 20;

pub(super) fn allow(run: &RunFile, path: &Path) -> Result<()> {
    let refuse = |what: &str| {
        Err(Error::file(path, format!("this is {what}, and an export never overwrites one")))
    };
    if RunFile::resembles(path) {
        return refuse("a run or another database");
    }
    let open = || File::open(path).in_file(path);
    let file =
        Origin::new(path, blake3::Hasher::new().update_reader(open()?).in_file(path)?.finalize());
    if run
        .inputs()?
        .iter()
        .any(|input| input.content_hash == file.content_hash || input.path_hash == file.path_hash)
    {
        return refuse("an input of the run");
    }
    let mut line = Vec::new();
    BufReader::new(open()?.take(MAX_FIRST_LINE)).read_until(b'\n', &mut line).in_file(path)?;
    if line.is_empty() || line.starts_with(b"PAR1") || is_plain_export(run, &line)? {
        return Ok(());
    }
    refuse("a file with content of its own, such as ratings")
}

/// Whether a first line has a table's columns, and none that someone has added since.
fn is_plain_export(run: &RunFile, line: &[u8]) -> Result<bool> {
    let names: Vec<String> = match serde_json::from_slice::<Map<String, Value>>(line) {
        Ok(fields) => fields.into_iter().map(|(name, _)| name).collect(),
        Err(_) => csv::Reader::from_reader(line)
            .headers()
            .iter()
            .flat_map(|header| header.iter())
            .map(str::to_owned)
            .collect(),
    };
    for table in [Table::Tokens, Table::Ratings, Table::Events, Table::Diversity, Table::Samples] {
        let settings = Settings { table, ..Settings::default() };
        let columns: Vec<String> = View::new(run, &settings, &Silent)?
            .columns
            .into_iter()
            .map(|column| column.name)
            .collect();
        // A colon marks a further measurement. That, or a score, is what another run may have had.
        let is_ours = |name: &String| {
            name.contains(':')
                || creativity::is_measure(name)
                || name == creativity::CREATIVITY
                    && names.iter().any(|name| name == creativity::FORMULA)
                || columns.iter().any(|column| column == name.trim_start_matches('\''))
        };
        if names.starts_with(&columns[..4]) && names.iter().all(is_ours) {
            return Ok(true);
        }
    }
    Ok(false)
}
