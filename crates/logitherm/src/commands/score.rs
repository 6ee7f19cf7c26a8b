use std::path::PathBuf;

use logitherm_core::{
    Error, LocalModel, ModelSettings, Resources, Result, Texts,
    jobs::{merge, score},
};

use super::summary;
use crate::{
    console::Console,
    display::{BOLD, DIM, excerpt, printable, quoted, table, wrap},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run, whose own model is then the default; or texts: one a line, or CSV, TSV, JSON or JSONL
    /// with `text` and perhaps `id`, `prompt`, `prompt_id` and `temperature`; or -
    #[arg(value_name = "TEXTS|RUN")]
    input: PathBuf,
    /// The run file for texts [default: under runs/], or a copy to make of a run and add to
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: score::Settings,
    #[command(flatten)]
    model: ModelSettings,
    #[command(flatten)]
    resources: Resources,
}

impl Arguments {
    pub fn run(self, console: &Console) -> Result<()> {
        self.settings.validate()?;
        let outcome = if score::is_run(&self.input) {
            let settings = score::model_of(&self.input, &self.model)?;
            let copy = self.output.as_ref().filter(|path| **path != self.input);
            if let Some(path) = copy.filter(|path| path.exists()) {
                return Err(Error::Usage(format!(
                    "{0} exists; to carry on there, run `score {0}`",
                    quoted(path)
                )));
            }
            let mut model = LocalModel::load(&settings, &self.resources, console)?;
            if let Some(path) = copy {
                merge::run(std::slice::from_ref(&self.input), Some(path), &logitherm_core::Silent)?;
            }
            score::of_run(&mut model, copy.unwrap_or(&self.input), &self.settings, console)?
        } else {
            let texts = Texts::read(&self.input, console)?;
            let mut model = LocalModel::load(&self.model, &self.resources, console)?;
            score::of_texts(&mut model, &texts, &self.settings, self.output.as_deref(), console)?
        };
        console.show(&outcome, describe)
    }
}

fn describe(outcome: &score::Outcome) -> String {
    let (model, run) = (printable(&outcome.model), quoted(&outcome.run));
    let work = summary::work(outcome.scored_tokens + outcome.reread_tokens, outcome.seconds);
    let names = &outcome.measurements;
    let comparison =
        summary::comparison(&outcome.summary, &names[0], names.get(1).map_or("", String::as_str));
    let ranking = outcome.creativity.as_ref().map(ranking).unwrap_or_default();
    format!(
        "{BOLD}{model}{BOLD:#}: {} texts, {work}\n\n{comparison}\n{ranking}\
         Stored in {run}, as the measurement {}\n\n\
         {BOLD}What to try next{BOLD:#}\n  \
         Get every number      logitherm export {run} -o samples.csv\n  \
         Compare with ratings  logitherm evaluate {run} --ratings ratings.csv",
        outcome.samples,
        printable(&names.join(" and ")),
    )
}

fn ranking(score::Creativity { formula, texts, .. }: &score::Creativity) -> String {
    const PARTS_SHOWN: usize = 3;
    let row = |score::Appraisal { id, text, creativity, parts }: &score::Appraisal| {
        let points = parts.0.iter().filter(|(name, _)| name != "gate");
        let mut points: Vec<_> =
            points.filter_map(|(name, cell)| Some((name, cell.as_number()?))).collect();
        points.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let gate = parts
            .number("gate")
            .filter(|&gate| gate < 1.0)
            .map(|gate| format!("collapsed ×{gate:.2}"));
        let largest = points.iter().map(|(name, points)| format!("{name} {points:+.0}"));
        let reasons: Vec<String> = gate.into_iter().chain(largest).take(PARTS_SHOWN).collect();
        vec![format!("{creativity:5.1}"), excerpt(id, 15), excerpt(text, 24), reasons.join(", ")]
    };
    let header = ["Score", "id", "Text", "Its largest parts"].map(String::from).to_vec();
    let legend = format!(
        "The highest and lowest in creativity, by the {} formula: 50 plus the parts, cut down if the \
         text collapsed. Compare texts that answer one prompt. The export has every text and part.",
        printable(formula)
    );
    let table = table([header].into_iter().chain(texts.iter().map(row)).collect(), 4);
    format!("{table}\n{DIM}{}{DIM:#}\n", wrap(&legend, "  "))
}
