//! Which tokens keep an answer on its way to fitting a JSON Schema.

use std::sync::Arc;

use llguidance::{
    Matcher, ParserFactory,
    api::TopLevelGrammar,
    toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie},
};
use serde_json::json;

use super::Codec;
use crate::{Error, Result, Schema};

/// What is worked out once for a vocabulary.
pub(super) struct Grammars(ParserFactory);

pub(crate) struct Constraint {
    matcher: Matcher,
    consumed: Vec<u32>,
}

fn failure(cause: impl ToString) -> Error {
    let cause = cause.to_string();
    Error::Model(format!(
        "the schema cannot be enforced: {}",
        cause.lines().next().unwrap_or_default()
    ))
}

impl Grammars {
    pub fn new(codec: &Codec) -> Result<Self> {
        let ends: Vec<u32> =
            codec.end_tokens.iter().copied().filter(|&id| (id as usize) < codec.size).collect();
        let end = *ends.first().ok_or_else(|| failure("this model has no end token"))?;
        let word = |id: u32| match codec.is_text(id) {
            true => codec.bytes(id),
            false => [vec![TokTrie::SPECIAL_TOKEN_MARKER], codec.bytes(id)].concat(),
        };
        let words: Vec<Vec<u8>> = (0..codec.size as u32).map(word).collect();
        let trie =
            TokTrie::from(&TokRxInfo::new(codec.size as u32, end), &words).with_eos_tokens(&ends);
        let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new_simple(&environment).map_err(failure)?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn constraint(&self, schema: &Schema) -> Result<Constraint> {
        let mut definition = schema.definition().clone();
        if let Some(fields) = definition.as_object_mut() {
            // Free white space would let a hot model fill its budget with nothing.
            let layout = json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "coerce_one_of": true, "lenient": true});
            fields.entry("x-guidance").or_insert(layout);
        }
        let parser =
            self.0.create_parser(TopLevelGrammar::from_json_schema(definition)).map_err(failure)?;
        Ok(Constraint { matcher: Matcher::new(Ok(parser)), consumed: Vec::new() })
    }
}

impl Constraint {
    /// One bit for each token that may follow `answer`, which may have been rewound meanwhile.
    pub fn allowed_after(&mut self, answer: &[u32]) -> Result<Vec<u32>> {
        let shared = self.consumed.iter().zip(answer).take_while(|(a, b)| a == b).count();
        self.matcher.rollback(self.consumed.len() - shared).map_err(failure)?;
        self.matcher.consume_tokens(&answer[shared..]).map_err(failure)?;
        answer.clone_into(&mut self.consumed);
        Ok(self.matcher.compute_mask_or_eos().map_err(failure)?.as_slice().to_vec())
    }
}
