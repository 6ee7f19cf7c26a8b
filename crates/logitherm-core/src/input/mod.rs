//! The files that users bring. Every table, whatever it holds, is read by [`Table`].

mod array;
mod delimited;
mod json;
mod numbers;
mod prompts;
mod ratings;
mod replies;
mod table;
mod texts;
mod unique;

pub(crate) use array::Array;
pub(crate) use delimited::is_formula;
pub(crate) use numbers::{mostly_numbers, numbers};
pub(crate) use prompts::content_id;
pub use prompts::{Prompt, Prompts};
pub(crate) use ratings::{RunColumns, read_ratings};
pub use table::decode_text;
pub(crate) use table::{Origin, Record, Table, read_text, same_name};
pub(crate) use texts::Text;
pub use texts::Texts;
pub(crate) use unique::Identified;
