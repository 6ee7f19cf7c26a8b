//! The command as users call it, on tiny models.

mod bad_input;
mod explain;
mod export;
mod hub;
mod prompt_files;
mod resume;
mod same_bits;
mod sandbox;
mod sweep;
