//! JSONL, a JSON list, or an object that holds one list.

use std::{borrow::Cow, collections::HashSet, path::Path, sync::LazyLock};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};

use super::{
    Record,
    grid::limit_size,
    read_text, same_name,
    table::{at_line, limit_rows},
};
use crate::{Error, Observer, Result, error::InFile, reply::replies};

/// Each takes 72 bytes of memory or more, however short it is in the file.
const MAX_VALUES: usize = 32_000_000;

/// Strict JSON from what Python writes (`NaN`, `Infinity`) and people type (a comment, a comma
/// after the last item). Every line keeps its number.
fn strict(text: &str) -> Result<Cow<'_, str>, String> {
    // Strings are matched too, so that nothing within one is.
    static LIBERTIES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#""(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity|COMMENT|/\*|,(?:\s|COMMENT)*[\]}]"#;
        Regex::new(&pattern.replace("COMMENT", r"(?://|#).*(?:\n|$)|/\*(?:[^*]|\*+[^*/])*\*+/"))
            .expect("the pattern is valid")
    });
    if text.bytes().filter(|byte| b",[{".contains(byte)).count() > MAX_VALUES {
        return Err(format!("JSON has at most {MAX_VALUES} values; split it"));
    }
    let (mut mended, mut copied) = (String::new(), 0);
    for found in LIBERTIES.find_iter(text).filter(|found| !found.as_str().starts_with('"')) {
        mended.push_str(&text[copied..found.start()]);
        copied = found.end();
        match found.as_str() {
            "/*" => {
                return Err(
                    "this is not valid JSON: a comment that opens with /* never closes".into()
                );
            }
            "NaN" => mended.push_str("null"),
            "Infinity" => mended.push_str("\"inf\""),
            "-Infinity" => mended.push_str("\"-inf\""),
            dropped => {
                mended.extend(dropped.matches('\n'));
                // The bracket after a last comma stays.
                copied -= usize::from(dropped.starts_with(','));
            }
        }
    }
    Ok(if copied == 0 { text.into() } else { (mended + &text[copied..]).into() })
}

/// A text that is one JSON value.
pub(crate) fn document<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(&strict(text)?).map_err(|cause| match cause.is_data() {
        true => cause.to_string(),
        false => format!("this is not valid JSON: {cause}"),
    })
}

pub(crate) fn read_json(path: &Path, observer: &dyn Observer) -> Result<Value> {
    document(&read_text(path, observer)?).in_file(path)
}

/// Whether text with no telling file name is JSON. A prompt such as `[WP] A dragon` is not.
pub(super) fn starts(text: &str) -> bool {
    let opening = strict(&text[..text.floor_char_boundary(1 << 16)]).unwrap_or_default();
    let mut marks = opening.chars().filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), Some('"')) | (Some('['), Some('"' | '{')))
}

pub(super) fn records(path: &Path, text: &str, keys: &[&str]) -> Result<Vec<Record>> {
    let text = &*strict(text).in_file(path)?;
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut items, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = values.next() else { break };
        limit_rows(path, items.len() + 1)?;
        items.push((
            at_line(path, line),
            value.map_err(|cause| format!("this is not valid JSON: {cause}")).in_file(path)?,
        ));
    }
    if let [(_, whole)] = &mut items[..]
        && let Some(list) = the_list(whole, keys)
    {
        limit_rows(path, list.len())?;
        let place = |number| format!("{}, item {number}", path.display());
        items = (1..).map(place).zip(std::mem::take(list)).collect();
    }
    let record = |(place, value)| match value {
        Value::Object(fields) => Ok(Record { place, fields }),
        Value::String(_) => Ok(Record::single(place, keys[0], value)),
        _ => Err(Error::item(place, format!("expected an object with a `{}` field", keys[0]))),
    };
    let records = items.into_iter().map(record).collect::<Result<Vec<_>>>()?;
    // Jobs make a column of every name, whichever record has it.
    let mut names = HashSet::new();
    names.extend(records.iter().flat_map(|record| record.fields.keys()));
    limit_size(path, records.len(), names.len())?;
    Ok(records)
}

/// The records of a document that is a list, or an object around just one list. A server's reply
/// is one record, whatever list it holds.
fn the_list<'a>(document: &'a mut Value, keys: &[&str]) -> Option<&'a mut Vec<Value>> {
    if replies(document).is_some() {
        return None;
    }
    match document {
        Value::Array(list) => Some(list),
        Value::Object(fields)
            if !fields.keys().any(|field| keys.iter().any(|key| same_name(field, key))) =>
        {
            let mut lists = fields.values_mut().filter_map(Value::as_array_mut);
            lists.next().filter(|_| lists.next().is_none())
        }
        _ => None,
    }
}
