use std::path::Path;

use serde_json::{Map, Value};

use super::{
    Origin, Record, Table, same_name,
    unique::{Identified, Unique},
};
use crate::{Observer, Result, Silent, source::Message};

const BUILT_IN: [&str; 4] = [
    "Write a short story about a lighthouse keeper who finds a door at the bottom of the sea.",
    "Suggest some unusual uses for a broken umbrella.",
    "Describe the smell of rain to someone who has always lived on the Moon.",
    "Invent a holiday, and explain how people celebrate it.",
];

/// One thing to ask a model: a text, or a conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    /// The user's, or else made from the content.
    pub id: String,
    /// For a conversation, what the user said last.
    pub text: String,
    pub messages: Option<Vec<Message>>,
    /// The input's other columns, which exports carry along.
    pub columns: Map<String, Value>,
    /// Where it came from, for messages.
    pub place: String,
}

/// At least one prompt, each with an id of its own.
#[derive(Clone, Debug)]
pub struct Prompts {
    prompts: Vec<Prompt>,
    pub(crate) origin: Option<Origin>,
}

/// An id that depends only on `content`. The letter keeps spreadsheets from reading a number.
pub(crate) fn content_id(letter: char, content: &Value) -> String {
    format!("{letter}{}", &blake3::hash(content.to_string().as_bytes()).to_hex()[..14])
}

impl Prompt {
    /// Takes `prompt` or `messages` out of a record, if it has either.
    pub(crate) fn take(record: &mut Record, id: Option<String>) -> Result<Option<Self>> {
        let (prompt, messages) = match (record.take("prompt")?, record.take("messages")?) {
            // Chat data sets often keep the conversation under `prompt`.
            (Some(list @ Value::Array(_)), None) => (None, Some(list)),
            pair => pair,
        };
        let messages = messages
            .map(|list| conversation(list).map_err(|cause| record.error(cause)))
            .transpose()?;
        let last_said = messages.iter().flatten().rfind(|message| message.role == "user");
        let text = match prompt {
            Some(Value::Array(_) | Value::Object(_)) => {
                return Err(record.error("`prompt` must be text"));
            }
            Some(text) => crate::Cell::from(text).to_string(),
            None if messages.is_some() => {
                last_said.map(|message| message.content.clone()).unwrap_or_default()
            }
            None => return Ok(None),
        };
        let id = id.unwrap_or_else(|| content_id('p', &serde_json::json!([text, messages])));
        Ok(Some(Self { id, text, messages, columns: Map::new(), place: record.place.clone() }))
    }
}

impl Identified for Prompt {
    fn id_and_place(&self) -> (&str, &str) {
        (&self.id, &self.place)
    }

    fn has_same_content(&self, other: &Self) -> bool {
        (&self.text, &self.messages) == (&other.text, &other.messages)
    }
}

fn conversation(list: Value) -> Result<Vec<Message>, String> {
    let shape = "`messages` must be a list of objects, each with a `role` and text `content`";
    let list = match list {
        // In a CSV cell the list is JSON text.
        Value::String(text) => super::document(&text).map_err(|_| shape)?,
        other => other,
    };
    let message = |item: &Value| {
        let content = match &item["content"] {
            Value::Array(parts) => {
                parts.iter().map(|part| part["text"].as_str()).collect::<Option<String>>()?
            }
            text => text.as_str()?.to_owned(),
        };
        Some(Message { role: item["role"].as_str()?.trim().to_lowercase(), content })
    };
    let messages: Option<Vec<Message>> =
        list.as_array().and_then(|items| items.iter().map(message).collect());
    let messages = messages.filter(|messages| !messages.is_empty()).ok_or(shape)?;
    // A template may pass over a role that it does not know, and leave the model no question.
    let is_unknown =
        |message: &&Message| !["system", "developer", "assistant"].contains(&&*message.role);
    match messages.iter().find(is_unknown) {
        Some(Message { role, .. }) if messages.iter().all(|message| message.role != "user") => {
            Err(format!("no message has the role `user`, and one has `{role}`"))
        }
        _ => Ok(messages),
    }
}

impl Prompts {
    /// A few open-ended prompts, for a first look at a model.
    pub fn built_in() -> Self {
        Self::from_texts(BUILT_IN).expect("the built-in prompts are valid")
    }

    /// Ids come from the content, so a text that is given twice counts once.
    pub fn from_texts<Text: Into<String>>(texts: impl IntoIterator<Item = Text>) -> Result<Self> {
        let record = |(number, text): (usize, Text)| {
            Record::single(format!("prompt {number}"), "prompt", text.into().into())
        };
        Self::from_records((1..).zip(texts).map(record).collect(), "the list", &Silent)
    }

    /// Reads lines, CSV, TSV, JSON, JSONL or .xlsx from a file, or from standard input for `-`.
    pub fn read(path: &Path, observer: &dyn Observer) -> Result<Self> {
        let Table { name, origin, records } = Table::read(path, &["prompt", "messages"], observer)?;
        Ok(Self { origin: Some(origin), ..Self::from_records(records, &name, observer)? })
    }

    /// The prompts of a file, or the built-in ones without a file.
    pub fn read_or_built_in(path: Option<&Path>, observer: &dyn Observer) -> Result<Self> {
        path.map_or_else(|| Ok(Self::built_in()), |path| Self::read(path, observer))
    }

    fn from_records(records: Vec<Record>, name: &str, observer: &dyn Observer) -> Result<Self> {
        let mut unique = Unique::new("prompt");
        for mut record in records {
            let id = match record.take_word("prompt_id")? {
                Some(id) => Some(id),
                None => record.take_word("id")?,
            };
            let is_named = id.is_some();
            let prompt = Prompt::take(&mut record, id)?
                .ok_or_else(|| record.error("`prompt` is missing or empty"))?;
            // The same words at another call site are another prompt.
            let site = record
                .fields
                .iter()
                .find(|(name, site)| same_name(name, "site") && !site.is_null())
                .filter(|_| !is_named);
            let id = site.map_or_else(
                || prompt.id.clone(),
                |(_, site)| content_id('p', &serde_json::json!([prompt.id, site])),
            );
            unique.add(Prompt { id, columns: record.fields, ..prompt })?;
        }
        Ok(Self { prompts: unique.finish(name, observer)?, origin: None })
    }

    /// The first `limit` prompts, or all of them.
    pub fn first(&self, limit: Option<usize>) -> &[Prompt] {
        &self.prompts[..limit.unwrap_or(usize::MAX).min(self.prompts.len())]
    }
}
