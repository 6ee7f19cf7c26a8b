//! The command as users call it, on tiny models.

mod bad_input;
mod evaluate;
mod explain;
mod export;
mod hub;
mod judge;
mod prompt_files;
mod resume;
mod same_bits;
mod sandbox;
mod score;
mod sweep;
