use logitherm_core::{Error, Result, SourceSettings, jobs::audit};

use crate::{
    console::Console,
    display::{BOLD, excerpt, table, wrap},
};

const OUTPUTS_SHOWN: usize = 10;
const TIES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    prompt: String,
    #[command(flatten)]
    settings: audit::Settings,
    #[command(flatten)]
    source: SourceSettings,
}

impl Arguments {
    pub fn run(self, console: &Console) -> Result<()> {
        self.settings.validate()?;
        if self.source.resources.batch.is_some_and(|batch| batch.get() == 1) {
            return Err(Error::Usage(
                "an audit runs the prompt among neighbours, so --batch must be above 1".into(),
            ));
        }
        super::asking::run(
            &self.source,
            console,
            |source| audit::run(source, &self.prompt, &self.settings, console),
            describe,
        )
    }
}

fn describe(outcome: &audit::Outcome) -> String {
    let audit::Outcome { runs, unique, unique_logprobs, outputs, near_ties, .. } = outcome;
    let verdict = match (unique, unique_logprobs) {
        (1, 0) => "1 unique output".to_owned(),
        (1, 1) => "1 unique output, with the same log probabilities bit for bit".to_owned(),
        (1, _) => {
            format!("1 unique output, but {unique_logprobs} different sets of log probabilities")
        }
        _ => format!("{unique} unique outputs: this is not deterministic"),
    };
    let mut text = format!(
        "{BOLD}{runs} runs at T = 0, among changing neighbours and batch sizes, gave {verdict}.{BOLD:#}\n\n"
    );
    for output in outputs.iter().take(OUTPUTS_SHOWN) {
        text += &match output.diverges_at.zip(output.divergence.as_ref()) {
            Some((position, from_there)) => wrap(
                &format!(
                    "{} runs differ from token {position}: {}",
                    output.count,
                    excerpt(from_there, 80)
                ),
                "  ",
            ),
            None => wrap(&format!("{} runs: {}", output.count, excerpt(&output.text, 400)), "  "),
        };
    }
    if *unique_logprobs == 0 {
        return text + "\nWithout logprobs, near ties cannot be found.";
    }
    if near_ties.is_empty() {
        return text
            + "\nNo position is nearly tied, so small numerical changes would not alter this output.";
    }
    let header = ["Token", "Lead", "It wrote", "The runner-up leads to"].map(String::from).to_vec();
    let rows = near_ties.iter().take(TIES_SHOWN).map(|tie| {
        vec![
            tie.position.to_string(),
            format!("{:.3}", tie.lead),
            excerpt(&tie.continuation, 36),
            tie.alternative
                .as_ref()
                .map_or("(a server cannot branch)".into(), |text| excerpt(text, 36)),
        ]
    });
    let note = format!(
        "{} positions are nearly tied. Another engine, precision or device could go the other way there. The closest, with the lead in logits:",
        near_ties.len()
    );
    format!("{text}\n{}\n{}", wrap(&note, ""), table([header].into_iter().chain(rows).collect(), 4))
}
