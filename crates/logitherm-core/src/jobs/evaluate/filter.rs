use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use crate::{Error, Result, error::require, input::numbers};

/// Longer spellings first, so that `<=` is not taken for `<`.
const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    ("=", &[Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

/// A test on a column, such as `system!=Human` or `temperature<1`. `=` and `!=` take a list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter {
    column: String,
    operator: usize,
    value: String,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.find(['!', '<', '>', '=']).and_then(|at| {
            let (column, rest) = text.split_at(at);
            let operator = OPERATORS.iter().position(|(spelling, _)| rest.starts_with(spelling))?;
            Some(Self {
                column: column.trim().to_owned(),
                operator,
                value: rest[OPERATORS[operator].0.len()..].trim().to_owned(),
            })
        });
        parsed.ok_or_else(|| {
            format!("a test is a column, one of = != < <= > >=, and a value, not '{text}'")
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}{}", self.column, OPERATORS[self.operator].0, self.value)
    }
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        filter.to_string()
    }
}

impl Filter {
    /// Keeps the `texts` that pass.
    pub(in crate::jobs) fn apply(&self, frame: &Frame, texts: &mut Vec<usize>) -> Result<()> {
        let (cells, (spelling, passing)) =
            (&frame.column(&self.column)?.cells, OPERATORS[self.operator]);
        let values = numbers(cells);
        if spelling.starts_with(['<', '>']) {
            let values =
                values.map_err(|(_, cause)| Error::Usage(format!("in '{self}', {cause}")))?;
            let bound: f64 = self.value.parse().map_err(|_| {
                Error::Usage(format!("in '{self}', '{}' is not a number", self.value))
            })?;
            texts.retain(|&text| {
                values[text].partial_cmp(&bound).is_some_and(|order| passing.contains(&order))
            });
        } else {
            let equals = |text: usize, word: &str| {
                let as_number =
                    values.as_ref().is_ok_and(|values| word.parse() == Ok(values[text]));
                as_number || cells[text].to_string().trim().to_lowercase() == word.to_lowercase()
            };
            let is_listed = |text| {
                self.value.split(',').chain([&*self.value]).any(|word| equals(text, word.trim()))
            };
            // A slip in `system!=Humna` would otherwise leave every text in, without a word.
            require(
                (0..cells.len()).any(is_listed),
                format!("in '{self}', no text has that value"),
            )?;
            texts.retain(|&text| is_listed(text) == passing.contains(&Ordering::Equal));
        }
        Ok(())
    }
}
