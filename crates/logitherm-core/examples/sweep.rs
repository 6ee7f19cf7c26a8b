//! Sweeps two prompts, and prints how much each temperature leaks.
//!
//! `cargo run --release --example sweep [MODEL]`

use logitherm_core::{
    LocalModel, ModelSettings, Prompts, Resources, Result, Silent,
    jobs::{Writing, sweep},
};

fn main() -> Result<()> {
    let named = ModelSettings { model: std::env::args().nth(1), ..Default::default() };
    let mut model = LocalModel::load(&named, &Resources::default(), &Silent)?;
    let prompts = Prompts::from_texts(["Describe a lighthouse.", "Invent a sport."])?;
    let writing = Writing { max_tokens: 40, ..Default::default() };
    let settings = sweep::Settings { writing, ..Default::default() };
    let outcome = sweep::run(&mut model, &prompts, &settings, None, &Silent)?;
    for condition in outcome.summary.conditions {
        if let Some((heat, leak)) = condition.temperature.zip(condition.means.number("leak90.mean"))
        {
            println!("T = {heat}: {:.1}% of the mass is implausible", 100.0 * leak);
        }
    }
    println!("Stored in {}", outcome.run.display());
    Ok(())
}
