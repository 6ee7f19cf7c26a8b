//! A run's conditions side by side, for someone who has not met the features before.

use logitherm_core::jobs::{ConditionSummary, Summary};

use crate::display::{BOLD, DIM, excerpt, number, percent, table, wrap};

fn label(condition: &ConditionSummary) -> String {
    condition
        .temperature
        .as_ref()
        .map_or_else(|| "T unknown".into(), |temperature| format!("T = {temperature}"))
}

pub fn comparison(summary: &Summary) -> String {
    if summary.conditions.is_empty() {
        return String::new();
    }
    let row = |meaning: &str, feature: &str, show: fn(Option<f64>) -> String| {
        let values: Vec<_> = summary
            .conditions
            .iter()
            .map(|condition| condition.means.number(&format!("{feature}.mean")))
            .collect();
        let labels = [meaning.to_owned(), feature.to_owned()];
        values
            .iter()
            .any(Option::is_some)
            .then(|| labels.into_iter().chain(values.into_iter().map(show)).collect())
    };
    let header = ["Average per token".to_owned(), "feature".to_owned()]
        .into_iter()
        .chain(summary.conditions.iter().map(label));
    let rows = [
        Some(header.collect()),
        row("Choices before temperature", "n95_p", number),
        row("Choices after temperature", "n95_q", number),
        row("  seen through a top-K head", "head:n95_q", number),
        row("Chance of an implausible token", "leak90", percent),
        row("  seen through a top-K head", "head:leak90", percent),
        row("Randomness of the draw, in nats", "entropy_q", number),
        row("Log probability of what was written", "logprob_p", number),
    ];
    let legend = "Choices are the fewest tokens that hold 95% of the probability. A token is implausible when it lies \
        outside the model's own top 90%, so up to 10% is normal at T = 1; well above that, text falls apart.";
    format!(
        "{}\n{DIM}{}{DIM:#}",
        table(rows.into_iter().flatten().collect(), 2),
        wrap(legend, "  ")
    )
}

pub fn examples(summary: &Summary) -> String {
    let mut text = summary
        .example_prompt
        .as_ref()
        .map(|prompt| wrap(&format!("Prompt: {}", excerpt(prompt, 180)), "") + "\n")
        .unwrap_or_default();
    for condition in &summary.conditions {
        if let Some(example) = &condition.example {
            text += &format!(
                "  {BOLD}{}{BOLD:#}\n{}\n",
                label(condition),
                wrap(&excerpt(example, 260), "  ")
            );
        }
    }
    text
}
