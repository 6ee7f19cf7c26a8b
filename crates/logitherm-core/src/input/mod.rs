//! The files that users bring. Every table, whatever it holds, is read by [`Table`].

mod delimited;
mod json;
mod npy;
mod prompts;
mod table;

pub(crate) use npy::LogitsFile;
pub use prompts::{Prompt, Prompts};
pub(crate) use table::{Origin, Record, Table};
