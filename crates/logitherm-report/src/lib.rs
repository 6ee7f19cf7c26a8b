//! Runs as something to look at: a report in one file, and the lab. Every number in them comes
//! from a job of `logitherm-core`.

mod chart;
mod figures;
pub mod lab;
pub mod report;

use logitherm_core::Feature;

const STYLE: &str = include_str!("../assets/style.css");
/// What the report and the lab share: making elements, and showing a text token by token.
const TOKENS_SCRIPT: &str = include_str!("../assets/tokens.js");

/// Each feature's name and meaning, in the order of a token's values.
fn features() -> Vec<[&'static str; 2]> {
    Feature::ALL.iter().map(|feature| [feature.name(), feature.meaning()]).collect()
}
