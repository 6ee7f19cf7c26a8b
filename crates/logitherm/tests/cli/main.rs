//! The command as users call it, on tiny models.

mod audit;
mod bad_input;
mod check;
mod cliff;
mod creativity;
mod dials;
mod evaluate;
mod explain;
mod export;
mod generate;
mod hub;
mod judge;
mod mock;
mod prompt_files;
mod released;
mod resume;
mod same_bits;
mod sandbox;
mod saved;
mod score;
mod server;
mod sweep;
