//! One module for each command: its arguments, and its result in words.

mod explain;
mod export;
mod merge;
mod summary;
mod sweep;

use logitherm_core::Result;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Generate at several temperatures, measure every token and store the run
    Sweep(sweep::Arguments),
    /// Draw one distribution before and after temperature
    Explain(explain::Arguments),
    /// Write a table of a run as CSV, JSONL or Parquet
    Export(export::Arguments),
    /// Join the shards of a run
    Merge(merge::Arguments),
}

impl Command {
    pub fn run(self, console: &Console) -> Result<()> {
        match self {
            Self::Sweep(arguments) => arguments.run(console),
            Self::Explain(arguments) => arguments.run(console),
            Self::Export(arguments) => arguments.run(console),
            Self::Merge(arguments) => arguments.run(console),
        }
    }
}
