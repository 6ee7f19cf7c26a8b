//! Records from lines, CSV, TSV, JSON or JSONL, as people and spreadsheets save them.

use std::{fs::File, io::Read, path::Path};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use serde_json::{Map, Value};

use super::{delimited, json};
use crate::{Cell, Error, Observer, Result, error::InFile};

const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct Table {
    /// What messages call the file.
    pub name: String,
    pub origin: Origin,
    pub records: Vec<Record>,
}

/// Recognises an input file later, so that no output overwrites it, without saying where it is.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub name: String,
    pub content_hash: String,
    pub path_hash: String,
}

pub(crate) struct Record {
    /// The file and the line or item, for messages.
    pub place: String,
    pub fields: Map<String, Value>,
}

impl Origin {
    pub fn new(path: &Path, content: blake3::Hash) -> Self {
        let whole = path.canonicalize().unwrap_or_default();
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            content_hash: content.to_string(),
            path_hash: blake3::hash(whole.as_os_str().as_encoded_bytes()).to_string(),
        }
    }
}

/// A column's name as it is matched: `Prompt ID`, `prompt-id` and `promptId` are `prompt_id`.
pub(crate) fn same_name(column: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars()
            .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
            .flat_map(char::to_lowercase)
    }
    letters(column).eq(letters(name))
}

impl Table {
    /// Reads a file, or standard input for `-`. A header is the first row that names one of
    /// `keys`, and a plain line or a bare JSON string is a value of the first of them.
    pub fn read(path: &Path, keys: &[&str], observer: &dyn Observer) -> Result<Self> {
        let (text, origin) = read_text(path, observer)?;
        let path = label(path);
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let records = match extension.as_str() {
            "json" | "jsonl" | "ndjson" => json::records(path, &text, keys)?,
            "csv" | "tsv" | "tab" => delimited::records(path, &text, keys)?,
            _ if json::starts(&text) => json::records(path, &text, keys)?,
            _ if delimited::starts(&text, keys) => delimited::records(path, &text, keys)?,
            _ => lines(path, &text, keys[0]),
        };
        Ok(Self { name: path.display().to_string(), origin, records })
    }
}

fn label(path: &Path) -> &Path {
    if path == Path::new("-") { Path::new("standard input") } else { path }
}

/// A file's text, or standard input's for `-`, with every line ending as `\n`.
pub(crate) fn read_text(path: &Path, observer: &dyn Observer) -> Result<(String, Origin)> {
    let is_stdin = path == Path::new("-");
    let reader: Box<dyn Read> = if is_stdin {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).in_file(path)?)
    };
    let path = label(path);
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).in_file(path)? as u64 > MAX_BYTES {
        return Err(Error::file(
            path,
            format!("an input is at most {} MiB; split it", MAX_BYTES >> 20),
        ));
    }
    Ok((decode_text(path, &bytes, observer)?, Origin::new(path, blake3::hash(&bytes))))
}

/// Bytes in any common encoding as text, with every line ending as `\n`. `path` is for messages.
pub fn decode_text(path: &Path, bytes: &[u8], observer: &dyn Observer) -> Result<String> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, encoding, damaged) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if damaged || text.contains('\0') {
        return Err(Error::file(
            path,
            "this is not text in a known encoding; save it as UTF-8 text, CSV or JSON",
        ));
    }
    if !encoding.name().starts_with("UTF") {
        observer.notice(&format!(
            "{} is not UTF-8, and was read as {}",
            path.display(),
            encoding.name()
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn lines(path: &Path, text: &str, key: &str) -> Vec<Record> {
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    lines.map(|(number, line)| Record::single(at_line(path, number), key, line.into())).collect()
}

pub(super) fn at_line(path: &Path, line: usize) -> String {
    format!("{}, line {line}", path.display())
}

impl Record {
    pub fn single(place: String, key: &str, value: Value) -> Self {
        Self { place, fields: Map::from_iter([(key.to_owned(), value)]) }
    }

    pub fn error(&self, cause: impl ToString) -> Error {
        Error::item(&self.place, cause)
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.keys().any(|column| same_name(column, name))
    }

    /// Removes a column, and returns its value unless that is null or blank.
    pub fn take(&mut self, name: &str) -> Result<Option<Value>> {
        let columns: Vec<String> =
            self.fields.keys().filter(|column| same_name(column, name)).cloned().collect();
        if let [first, second, ..] = &columns[..] {
            return Err(self
                .error(format!("both `{first}` and `{second}` could be the {name}; rename one")));
        }
        let value = columns.first().and_then(|column| self.fields.shift_remove(column));
        Ok(value.filter(|value| {
            !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
        }))
    }

    /// Removes a column that holds text, or a number that stands for it.
    pub fn take_text(&mut self, name: &str) -> Result<Option<String>> {
        match self.take(name)? {
            Some(Value::Array(_) | Value::Object(_)) => {
                Err(self.error(format!("`{name}` must be text, not a list or an object")))
            }
            value => Ok(value.map(|value| Cell::from(value).to_string())),
        }
    }

    /// Removes a column that holds an id or a name, around which spaces mean nothing.
    pub fn take_word(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self.take_text(name)?.map(|text| text.trim().to_owned()))
    }
}
