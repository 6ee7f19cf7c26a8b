use std::path::Path;

use serde_json::{Map, Value, json};

use super::{
    Origin, Prompt, Record, Table,
    numbers::is_missing,
    prompts::content_id,
    record::folded,
    unique::{Identified, Unique},
};
use crate::{Observer, Result, Temperature, TypedTemperature, reply::Reply};

pub(crate) struct Text {
    pub id: String,
    pub text: String,
    /// An index into [`Texts::prompts`].
    pub prompt: Option<usize>,
    pub temperature: Option<TypedTemperature>,
    pub columns: Map<String, Value>,
    pub place: String,
    /// What a server said of it, where it comes from a saved reply.
    pub reply: Option<Reply>,
}

/// At least one text to score, each with an id of its own.
pub struct Texts {
    pub(crate) texts: Vec<Text>,
    pub(crate) prompts: Vec<Prompt>,
    pub(crate) origin: Origin,
}

impl Identified for Text {
    fn id_and_place(&self) -> (&str, &str) {
        (&self.id, &self.place)
    }

    fn has_same_content(&self, other: &Self) -> bool {
        (&self.text, self.prompt, self.own_temperature())
            == (&other.text, other.prompt, other.own_temperature())
    }
}

impl Text {
    pub fn own_temperature(&self) -> Option<Temperature> {
        self.temperature.as_ref().map(|typed| typed.value)
    }

    fn take(
        mut record: Record,
        reply: Option<Reply>,
        prompts: &mut Unique<Prompt>,
    ) -> Result<Self> {
        if !record.has("text") {
            return Err(record.error("there is no `text`"));
        }
        let text = record.take_text("text")?.unwrap_or_default();
        let prompt_id = record.take_word("prompt_id")?;
        // An id alone still says which texts belong together.
        let unworded = prompt_id.clone().map(|id| Prompt {
            id,
            place: record.place.clone(),
            ..Prompt::default()
        });
        let prompt = Prompt::take(&mut record, prompt_id)?.or(unworded);
        // No temperature is in the thousands, so a comma is a decimal one.
        let temperature = record.take_text("temperature")?.filter(|text| !is_missing(text));
        let temperature = temperature
            .map(|text| folded(&text).replace(',', ".").parse::<TypedTemperature>())
            .transpose()
            .map_err(|cause| record.error(cause))?;
        let content = json!([text, prompt.as_ref().map(|prompt| &prompt.id), temperature]);
        let id = record.take_word("id")?.unwrap_or_else(|| content_id('t', &content));
        let prompt = prompt.map(|prompt| prompts.add(prompt)).transpose()?;
        Ok(Self {
            id,
            text,
            prompt,
            temperature,
            columns: record.fields,
            place: record.place,
            reply,
        })
    }
}

impl Texts {
    /// Whether they are saved replies that bring their own logprobs.
    pub fn have_logprobs(&self) -> bool {
        self.texts
            .iter()
            .any(|text| text.reply.as_ref().is_some_and(|reply| !reply.steps.is_empty()))
    }

    /// Texts that are known only by their place in a file.
    pub(crate) fn numbered(count: usize, origin: Origin) -> Self {
        let text = |index: usize| Text {
            id: index.to_string(),
            text: String::new(),
            prompt: None,
            temperature: None,
            columns: Map::new(),
            place: format!("{}, text {index}", origin.name),
            reply: None,
        };
        Self { texts: (0..count).map(text).collect(), prompts: Vec::new(), origin }
    }

    /// Reads lines, CSV, TSV, JSON, JSONL or .xlsx from a file, or from standard input for `-`.
    pub fn read(path: &Path, observer: &dyn Observer) -> Result<Self> {
        let Table { name, origin, records } = Table::read(path, &["text"], observer)?;
        Self::from_records(records, &name, origin, observer)
    }

    /// One text, and perhaps the prompt that it answers.
    pub fn single(text: &str, prompt: Option<&str>) -> Result<Self> {
        let mut record = Record::single("the text".into(), "text", text.into());
        record.fields.insert("prompt".into(), prompt.into());
        let origin =
            Origin::new(Path::new(""), blake3::hash(json!(record.fields).to_string().as_bytes()));
        Self::from_records(vec![record], "the text", origin, &crate::Silent)
    }

    pub(super) fn from_records(
        records: Vec<Record>,
        name: &str,
        origin: Origin,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (mut texts, mut prompts) = (Unique::new("text"), Unique::new("prompt"));
        for (record, reply) in super::replies::unpack(records, observer)? {
            texts.add(Text::take(record, reply, &mut prompts)?)?;
        }
        let mut empty = texts.items.iter().filter(|text| text.text.is_empty());
        if let Some(first) = empty.next() {
            observer.notice(&format!(
                "{} of the texts are empty, and get no measures; the first is at {}",
                1 + empty.count(),
                first.place
            ));
        }
        if texts.repeats > 0 {
            observer.notice("without its duplicates, diversity is overstated; give each text an `id` of its own to keep them");
        }
        Ok(Self { texts: texts.finish(name, observer)?, prompts: prompts.items, origin })
    }
}
