//! JSONL, a JSON list, or an object that holds one list.

use std::path::Path;

use serde_json::{Deserializer, Value};

use super::table::{Record, at_line, same_name};
use crate::{Error, Result, error::InFile};

/// Whether text with no telling file name is JSON. A prompt such as `[WP] A dragon` is not.
pub(super) fn starts(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), Some('"')) | (Some('['), Some('"' | '{')))
}

pub(super) fn records(path: &Path, text: &str, keys: &[&str]) -> Result<Vec<Record>> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut items, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = values.next() else { break };
        items.push((
            at_line(path, line),
            value.map_err(|cause| format!("this is not valid JSON: {cause}")).in_file(path)?,
        ));
    }
    if let [(_, whole)] = &mut items[..]
        && let Some(list) = the_list(whole, keys)
    {
        let place = |number| format!("{}, item {number}", path.display());
        items = (1..).map(place).zip(std::mem::take(list)).collect();
    }
    let record = |(place, value)| match value {
        Value::Object(fields) => Ok(Record { place, fields }),
        Value::String(_) => Ok(Record::single(place, keys[0], value)),
        _ => Err(Error::item(place, format!("expected an object with a `{}` field", keys[0]))),
    };
    items.into_iter().map(record).collect()
}

/// The records of a document that is a list, or an object around just one list.
fn the_list<'a>(document: &'a mut Value, keys: &[&str]) -> Option<&'a mut Vec<Value>> {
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
