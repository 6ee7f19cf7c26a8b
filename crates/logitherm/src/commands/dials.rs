use std::path::PathBuf;

use logitherm_core::{
    Result, SourceSettings,
    jobs::dials::{self, Desk, DeskOutcome, Outcome, Split, Variety, Written},
};

use crate::{
    console::Console,
    display::{BOLD, DIM, excerpt, percent, printable, quoted, table, wrap},
};

const DRAWS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: no model, and an example desk]
    prompt: Option<String>,
    /// Compute exactly, on readings and outputs with given weights
    #[arg(long, value_name = "FILE", conflicts_with_all = ["prompt", "reading", "readings", "add", "more", "blend", "save", "output"])]
    desk: Option<PathBuf>,
    /// Print the example desk, to edit and pass to --desk
    #[arg(long, exclusive = true)]
    print_desk: bool,
    /// The run file for the outputs [default: under runs/]
    #[arg(short, long, value_name = "FILE", help_heading = "Output", requires = "prompt")]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: dials::Settings,
    #[command(flatten)]
    source: SourceSettings,
}

impl Arguments {
    pub fn run(self, console: &Console) -> Result<()> {
        if self.print_desk {
            return console.print(Desk::EXAMPLE);
        }
        self.settings.validate()?;
        let Some(prompt) = &self.prompt else {
            if self.settings.needs_model() {
                return Err(logitherm_core::Error::Usage(
                    "give the prompt that these readings are of".into(),
                ));
            }
            if self.desk.is_none() {
                logitherm_core::Observer::notice(
                    console,
                    "this is the example desk; give a prompt to use a model, or --desk FILE",
                );
            }
            let desk =
                self.desk.map_or_else(|| Ok(Desk::example()), |path| Desk::read(&path, console))?;
            let outcome = dials::on_desk(&desk, &self.settings.dials, self.settings.writing.seed)?;
            return console.show(&outcome, describe_desk);
        };
        let output = self.output.as_deref();
        super::asking::run(
            &self.source,
            console,
            |source| dials::run(source, prompt, &self.settings, output, console),
            describe,
        )
    }
}

fn describe_desk(outcome: &DeskOutcome) -> String {
    let DeskOutcome { read, write, variety, readings, outputs, one_dial, draws, .. } = outcome;
    let singles = one_dial.iter().map(|single| format!("One, T = {}", single.temperature));
    let mut rows = vec![
        ["Output", "Reading", "Two dials"].map(String::from).into_iter().chain(singles).collect(),
    ];
    for (index, output) in outputs.iter().enumerate() {
        let names: Vec<&str> = output.readings.iter().map(|&(z, _)| &*readings[z].name).collect();
        let shares = [output.probability]
            .into_iter()
            .chain(one_dial.iter().map(|single| single.probabilities[index]));
        let labels = [excerpt(&output.text, 44), excerpt(&names.join(", "), 20)];
        rows.push(labels.into_iter().chain(shares.map(|share| format!("{share:.4}"))).collect());
    }
    let all: Vec<Variety> =
        [*variety].into_iter().chain(one_dial.iter().map(|single| single.variety)).collect();
    let meanings = [
        ("Variety of readings", "I(Y;Z)"),
        ("Variety of wording", "H(Y|Z)"),
        ("All variety, in nats", "H(Y)"),
    ];
    rows.push(vec![String::new()]);
    for (index, (meaning, symbol)) in meanings.into_iter().enumerate() {
        let values =
            all.iter().map(|each| format!("{:.4}", [each.between, each.within, each.total][index]));
        rows.push([meaning.into(), symbol.into()].into_iter().chain(values).collect());
    }
    let drawn = draws
        .iter()
        .take(DRAWS_SHOWN)
        .map(|draw| vec![excerpt(&draw.text, 70), excerpt(&draw.reading, 20)]);
    let header = vec![format!("Draws ({} of {})", drawn.len(), draws.len()), "Reading".into()];
    format!(
        "{BOLD}Reading at T = {read}, writing at T = {write}{BOLD:#}, beside one temperature on the mixed distribution\n\n{}\n{}",
        table(rows, 2),
        table([header].into_iter().chain(drawn).collect(), 2)
    )
}

fn describe(Outcome { run, read, write, likeliest, readings, split, .. }: &Outcome) -> String {
    let section = |(index, reading): (usize, &Written)| {
        let remark = match reading.adds_nothing {
            Some(true) => "; a likelier reading could have written these",
            _ if reading.outputs.is_empty() => "; not drawn",
            _ => "",
        };
        let outputs =
            reading.outputs.iter().map(|output| wrap(&excerpt(&output.text, 600), "       "));
        format!(
            "  {:>2}. {BOLD}{}{BOLD:#} {DIM}({}{remark}){DIM:#}\n{}",
            index + 1,
            printable(&reading.name),
            percent(Some(reading.probability)),
            outputs.collect::<String>()
        )
    };
    let held = readings
        .iter()
        .position(|reading| reading.probability == 1.0)
        .filter(|held| held != likeliest);
    let (first, heading) = held
        .map_or((*likeliest, "The likeliest reading"), |held| (held, "The reading that you chose"));
    let mut text = format!("Reading at T = {read}, writing at T = {write}\n\n{heading}\n");
    text += &section((first, &readings[first]));
    if readings.len() > 1 {
        text += "\nOthers worth trying\n";
        text.extend(readings.iter().enumerate().filter(|(index, _)| *index != first).map(section));
    }
    let variety = match split {
        Some(Split { between, within, ceiling, .. }) => format!(
            "  Variety of readings  I(Y;Z) = {between} nats, of at most {ceiling:.3}\n  Variety of wording   H(Y|Z) = {within} nats\n"
        ),
        None => {
            "  This source gives no exact probabilities, so I(Y;Z) and H(Y|Z) are not estimated.\n"
                .into()
        }
    };
    format!(
        "{text}\n{variety}\nStored in {}\nNext: --hold 2, --blend 1,2, --add \"a reading\", --more 4 or -n 16",
        quoted(run)
    )
}
