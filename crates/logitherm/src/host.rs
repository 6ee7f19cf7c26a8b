//! For a program that runs commands within itself, as the Python package does.

use std::sync::Mutex;

use logitherm_core::{Observer, backend::Loader, source::Source};

/// A source that is loaded once and used by many commands, one at a time.
pub type Kept = Mutex<Box<dyn Source + Send>>;

#[derive(Clone, Copy, Default)]
pub struct Host<'a> {
    /// Gets progress and notices in place of the terminal.
    pub observer: Option<&'a dyn Observer>,
    /// Stands in for whatever model the command names.
    pub kept: Option<&'a Kept>,
    pub loader: Option<&'a (dyn Loader + Sync)>,
}

/// A command's result in both of its forms.
#[derive(Clone, Debug, Default)]
pub struct Shown {
    pub json: String,
    /// What the terminal would show, without colours.
    pub text: String,
}
