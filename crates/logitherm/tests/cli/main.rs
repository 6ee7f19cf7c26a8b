//! The command as users call it, on tiny models.

mod audit;
mod bad_input;
mod check;
mod cliff;
mod evaluate;
mod explain;
mod export;
mod generate;
mod hub;
mod judge;
mod prompt_files;
mod resume;
mod same_bits;
mod sandbox;
mod score;
mod sweep;
