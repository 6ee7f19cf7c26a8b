//! Has this text collapsed? Nothing is stored.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::{
    CollapseKind, Error, Framing, Observer, Prompt, Result,
    collapse::Watch,
    input::{Record, Table, document},
    source::{Passage, Scoring, Source, in_order},
};

const EXCERPT_TOKENS: usize = 16;

/// A text, and the prompt that it answers if that is known.
#[derive(Clone, Debug, Default)]
pub struct Item {
    pub id: Option<Value>,
    pub text: String,
    pub prompt: Prompt,
}

impl Item {
    pub fn new(text: String, prompt: Option<&str>) -> Self {
        let prompt = Prompt {
            text: prompt.unwrap_or_default().to_owned(),
            place: "the prompt".into(),
            ..Prompt::default()
        };
        Self { id: None, text, prompt }
    }

    /// From one line of JSONL with `text`, and perhaps `id` and `prompt` or `messages`.
    /// `place` is what errors call the line.
    pub fn parse(line: &str, place: String, usual_prompt: Option<&str>) -> Result<Self> {
        let fields = document(line)
            .map_err(|cause| Error::item(&place, format!("this is not a JSON object: {cause}")))?;
        Self::take(Record { place, fields }, usual_prompt)
    }

    /// Each row of a table with those columns, or the reason why that one cannot be read.
    pub fn read(
        path: &Path,
        usual_prompt: Option<&str>,
        observer: &dyn Observer,
    ) -> Result<Vec<Result<Self>>> {
        let Table { name, records, .. } = Table::read(path, &["text"], observer)?;
        if records.is_empty() {
            return Err(Error::item(name, "there are no texts in it"));
        }
        Ok(records.into_iter().map(|record| Self::take(record, usual_prompt)).collect())
    }

    fn take(mut record: Record, usual_prompt: Option<&str>) -> Result<Self> {
        let text =
            record.take_text("text")?.ok_or_else(|| record.error("`text` is missing or empty"))?;
        let item = Self::new(text, usual_prompt);
        Ok(Self {
            id: record.take("id")?,
            prompt: Prompt::take(&mut record, None)?.unwrap_or(item.prompt),
            text: item.text,
        })
    }
}

/// Whether one text has collapsed, and where.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub collapsed: bool,
    pub collapse_kind: Option<CollapseKind>,
    /// The token at which it began, and the same place in bytes of the text.
    pub collapse_position: Option<usize>,
    pub collapse_offset: Option<usize>,
    /// The text from there.
    pub excerpt: Option<String>,
    pub tokens: usize,
}

/// A verdict for each item, or the reason why that one cannot be read.
pub fn run(
    source: &mut dyn Source,
    items: &[Item],
    framing: &Framing,
    observer: &dyn Observer,
) -> Result<Vec<Result<Verdict>>> {
    let framing = framing.on(source, &crate::Silent)?;
    let request = |item: &Item| {
        let input = framing.input(&item.prompt)?;
        source.prepare(&input).map_err(|cause| Error::item(&item.prompt.place, cause))?;
        Ok(Scoring::plain(input, &item.text))
    };
    let requests: Vec<Result<Scoring>> = items.iter().map(request).collect();
    let mut passages =
        in_order(requests.iter().flatten().cloned(), observer, |batch| source.score(batch))?
            .into_iter();
    let answer = |(item, request): (&Item, Result<Scoring>)| {
        request.map(|_| verdict(item, &passages.next().unwrap_or_default()))
    };
    Ok(items.iter().zip(requests).map(answer).collect())
}

fn verdict(item: &Item, Passage { tokens, text, .. }: &Passage) -> Verdict {
    let collapse = Watch::over(tokens).verdict;
    let offset = |position: usize| {
        text.floor_char_boundary(tokens.iter().take(position).map(|token| token.bytes.len()).sum())
    };
    let position = collapse.map(|collapse| collapse.position);
    Verdict {
        id: item.id.clone(),
        collapsed: collapse.is_some(),
        collapse_kind: collapse.map(|collapse| collapse.kind),
        collapse_position: position,
        collapse_offset: position.map(offset),
        excerpt: position
            .map(|position| text[offset(position)..offset(position + EXCERPT_TOKENS)].to_owned()),
        tokens: tokens.len(),
    }
}
