//! Streams a hot answer under the guard, with the width of each draw, and then checks it.
//!
//! `cargo run --release --example guard [MODEL]`

use logitherm_core::{
    Feature, Features, Framing, LocalModel, ModelSettings, Observer, Resources, SamplerLists,
    Silent,
    jobs::{Writing, check, generate},
};

const PROMPT: &str = "Invent a sport.";

struct Widths;

impl Observer for Widths {
    fn text(&self, text: &str, features: &Features) {
        println!("{:>6} {text:?}", features[Feature::N95Q]);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let named = ModelSettings { model: std::env::args().nth(1), ..Default::default() };
    let mut model = LocalModel::load(&named, &Resources::default(), &Silent)?;
    let settings = generate::Settings {
        temperature: Some("1.5".parse()?),
        samplers: SamplerLists { guard: true, ..Default::default() },
        writing: Writing { max_tokens: 60, ..Default::default() },
        ..Default::default()
    };
    let answer = generate::run(&mut model, PROMPT, &settings, &Widths)?;
    let items = [check::Item::new(answer.text, Some(PROMPT))];
    let verdict = check::run(&mut model, &items, &Framing::default(), &Silent)?.remove(0)?;
    println!("collapsed: {}", verdict.collapsed);
    Ok(())
}
