//! Replies that were saved from a server, as texts to score.

use serde_json::{Map, Value};

use super::Record;
use crate::{
    Observer, Result,
    reply::{Reply, replies},
};

/// Where a line may keep the response: as it is, in a batch's output, or in a log of calls.
const RESPONSES: [&str; 5] = ["", "/response/body", "/response", "/reply", "/completion"];
const REQUESTS: [&str; 4] = ["", "/request/body", "/request", "/body"];
/// The response's own fields, which say nothing about the text.
const DROPPED: [&str; 7] = ["id", "custom_id", "object", "created", "response", "content", "done"];

/// Each record with the reply that it was made from, if any. A response may hold several.
pub(super) fn unpack(
    records: Vec<Record>,
    observer: &dyn Observer,
) -> Result<Vec<(Record, Option<Reply>)>> {
    let (mut all, mut failed) = (Vec::new(), Vec::new());
    for record in records {
        if record.has("text") {
            all.push((record, None));
            continue;
        }
        let line = Value::Object(record.fields.clone());
        let found = RESPONSES
            .iter()
            .find_map(|path| line.pointer(path).and_then(|body| Some((body, replies(body)?))));
        let Some((body, replies)) = found.filter(|(_, replies)| !replies.is_empty()) else {
            match RESPONSES.iter().any(|path| {
                line.pointer(&format!("{path}/error")).is_some_and(|error| !error.is_null())
            }) {
                true => failed.push(record.place),
                false => all.push((record, None)),
            }
            continue;
        };
        let is_own = |(name, value): &(String, Value)| {
            !value.is_object() && !value.is_array() && !DROPPED.contains(&&**name)
        };
        let mut fields: Map<String, Value> = record.fields.into_iter().filter(is_own).collect();
        for name in ["prompt", "messages", "temperature"] {
            fields.extend(
                REQUESTS
                    .iter()
                    .find_map(|path| line.pointer(path)?.get(name))
                    .map(|value| (name.into(), value.clone())),
            );
        }
        fields.extend(body.get("model").map(|model| ("model".into(), model.clone())));
        let id =
            [&line["custom_id"], &line["id"], &body["id"]].into_iter().find(|id| !id.is_null());
        let count = replies.len();
        for (index, reply) in replies.into_iter().enumerate() {
            let mut fields = fields.clone();
            let suffix = if count > 1 { format!("_{index}") } else { String::new() };
            fields.extend(id.map(|id| {
                ("id".into(), format!("{}{suffix}", crate::Cell::from(id.clone())).into())
            }));
            fields.insert("text".into(), reply.text.clone().into());
            all.push((Record { place: record.place.clone(), fields }, Some(reply)));
        }
    }
    if let Some(first) = failed.first() {
        observer.notice(&format!(
            "{} of the lines are errors, not replies, and are left out; the first is at {first}",
            failed.len()
        ));
    }
    Ok(all)
}
