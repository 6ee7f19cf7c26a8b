//! The `logitherm` command: parse, call one job of `logitherm-core`, print.

mod commands;
mod console;
mod display;

use std::{ffi::OsString, io::ErrorKind};

use clap::Parser;
use logitherm_core::Error;

use crate::{commands::Command, console::Console};

/// See what sampling temperature does to a language model, token by token.
///
/// Start with `logitherm sweep`, or without a model with `logitherm explain 2,1,0.5`.
#[derive(Parser)]
#[command(name = "logitherm", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON value
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
}

/// Runs a command line, program name first, and returns the exit status: 0 for success, 2 for a
/// wrong call, 1 for any other failure, and 3 when `check` finds a collapse.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return message.exit_code() as u8;
        }
    };
    let console = Console::new(arguments.json);
    match arguments.command.run(&console) {
        Ok(status) => status,
        // The reader, such as `head`, has all that it wants.
        Err(Error::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            console.fail(&error);
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }
        }
    }
}
