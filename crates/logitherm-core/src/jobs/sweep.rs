//! Generates at several temperatures, measures every token, and stores a run.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Instant,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Summary;
use crate::{
    Error, Framing, Observer, Prompt, Prompts, Result, Shard, Temperatures, Unit,
    error::require,
    run::{Condition, EXACT, HEAD, Key, Measurement, RunFile, Sample, StoredPrompt},
    source::{Batch, Gauge, Generation, Passage, Source},
};

const DEFAULT_MAX_TOKENS: usize = 200;
const MAX_SAMPLES: usize = 100_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args), group(skip))]
#[serde(default)]
pub struct Settings {
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub temperatures: Temperatures,
    /// Samples for each prompt and temperature
    #[cfg_attr(feature = "clap", arg(short = 'n', long, value_name = "N", default_value_t = 1))]
    pub samples: u32,
    /// The most new tokens in a sample
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = DEFAULT_MAX_TOKENS))]
    pub max_tokens: usize,
    /// Go on writing after an end token
    #[cfg_attr(feature = "clap", arg(long))]
    pub ignore_eos: bool,
    /// The same seed gives the same samples, bit for bit
    #[cfg_attr(feature = "clap", arg(long, default_value_t = 0))]
    pub seed: u64,
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub framing: Framing,
    /// Use only the first N prompts
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub limit: Option<usize>,
    /// Do only part I of N, for `merge` to join
    #[cfg_attr(feature = "clap", arg(long, value_name = "I/N"))]
    pub shard: Option<Shard>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            temperatures: Temperatures::default(),
            samples: 1,
            max_tokens: DEFAULT_MAX_TOKENS,
            ignore_eos: false,
            seed: 0,
            framing: Framing::default(),
            limit: None,
            shard: None,
        }
    }
}

impl Settings {
    /// [`run`] does this too. Call it first to fail before a model is loaded.
    pub fn validate(&self) -> Result<()> {
        require(self.samples > 0, "--samples must be at least 1")?;
        require(
            (1..=u32::MAX as usize).contains(&self.max_tokens),
            format!("--max-tokens must be from 1 to {}", u32::MAX),
        )?;
        require(self.limit != Some(0), "--limit must be at least 1")?;
        let mut seen = HashSet::new();
        for (typed, _) in self.temperatures.paired()? {
            require(
                seen.insert(typed.value.value().to_bits()),
                format!("the temperature {typed} is given twice; -n sets the number of samples"),
            )?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub run: PathBuf,
    pub model: String,
    /// How many samples were asked for. The run now has them all.
    pub samples: usize,
    /// How many of them it lacked before.
    pub new_samples: usize,
    pub generated_tokens: usize,
    /// From the model being loaded to the last sample being stored.
    pub seconds: f64,
    /// None when nothing was left to generate.
    pub tokens_per_second: Option<f64>,
    #[serde(flatten)]
    pub summary: Summary,
}

/// Does what the run at `output` still lacks. Without `output`, the run goes under `runs/`.
pub fn run(
    source: &mut dyn Source,
    prompts: &Prompts,
    settings: &Settings,
    output: Option<&Path>,
    observer: &dyn Observer,
) -> Result<Outcome> {
    let start = Instant::now();
    let plan = Plan::open(source, prompts, settings, output, observer)?;
    let mut missing = 0;
    for slot in plan.slots() {
        missing += usize::from(plan.run.find_sample(&plan.id(slot))?.is_none());
    }
    let mut finished = plan.len() - missing;
    if finished > 0 {
        observer.notice(&format!(
            "{} already has {finished} of the {} samples",
            plan.run.path.display(),
            plan.len()
        ));
    }

    observer.begin("Generating", Unit::Tokens, (missing * settings.max_tokens) as u64);
    let mut generated_tokens = 0;
    let requests = &mut plan.slots().filter_map(|slot| plan.request(slot).transpose());
    let done = &mut |passages: Vec<(usize, Passage)>| {
        plan.run.transaction(|| {
            passages.iter().try_for_each(|(slot, passage)| plan.store(*slot, passage))
        })?;
        finished += passages.len();
        generated_tokens += passages.iter().map(|(_, passage)| passage.tokens.len()).sum::<usize>();
        Ok(())
    };
    let outcome = source.generate(Batch { requests, done, observer });
    outcome.map_err(|cause| cause.unfinished(&plan.run.path, finished, "samples"))?;
    let seconds = start.elapsed().as_secs_f64();

    let keys = plan.slots().filter_map(|slot| plan.run.find_sample(&plan.id(slot)).transpose());
    Ok(Outcome {
        summary: Summary::of(&plan.run, keys.collect::<Result<Vec<_>>>()?)?,
        run: plan.run.path.clone(),
        model: source.identity().name.clone(),
        samples: plan.len(),
        new_samples: missing,
        generated_tokens,
        seconds,
        tokens_per_second: (generated_tokens > 0).then(|| generated_tokens as f64 / seconds),
    })
}

/// The samples of a sweep, numbered in slots by prompt, then condition, then sample.
struct Plan<'a> {
    run: RunFile,
    settings: &'a Settings,
    framing: Framing,
    model: Key,
    /// Only this shard's.
    prompts: Vec<(Key, &'a Prompt)>,
    conditions: Vec<(Key, Gauge)>,
}

impl<'a> Plan<'a> {
    fn open(
        source: &dyn Source,
        prompts: &'a Prompts,
        settings: &'a Settings,
        output: Option<&Path>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        settings.validate()?;
        let (chosen, temperatures) =
            (prompts.first(settings.limit), settings.temperatures.paired()?);
        let count = chosen
            .len()
            .saturating_mul(temperatures.len())
            .saturating_mul(settings.samples as usize);
        require(
            count <= MAX_SAMPLES,
            format!("a sweep is at most {MAX_SAMPLES} samples, and this one is {count}"),
        )?;
        let framing = settings.framing.on(source, observer)?;
        let prepare = |prompt: &Prompt| {
            observer.check()?;
            source
                .prepare(&framing.input(prompt)?)
                .map_err(|cause| Error::item(&prompt.place, cause))
        };
        // A bad prompt is found before any file is made.
        chosen.iter().try_for_each(|prompt| prepare(prompt).map(drop))?;

        let mut binding = Map::from_iter([("job".to_owned(), json!("sweep"))]);
        binding.extend(source.identity().fingerprint());
        binding.extend(framing.binding());
        let options = [
            ("seed", json!(settings.seed)),
            ("max-tokens", json!(settings.max_tokens)),
            ("ignore-eos", json!(settings.ignore_eos)),
        ];
        binding.extend(options.map(|(name, value)| (format!("--{name}"), value)));
        binding.extend(
            temperatures
                .iter()
                .map(|(typed, head)| (format!("--head at T = {}", typed.value), json!(head))),
        );
        let content = chosen
            .iter()
            .map(|prompt| json!([prompt.id, prompt.text, prompt.messages, prompt.columns]));
        let inputs = [Value::Object(binding.clone()), json!([settings.samples, settings.shard])]
            .into_iter()
            .chain(content);
        let run = RunFile::open_to_write(
            &output.map_or_else(|| super::default_path(source, inputs), Path::to_owned),
        )?;

        let (model, prompts, conditions) = run.transaction(|| {
            run.bind_settings(&binding)?;
            prompts.origin.iter().try_for_each(|origin| run.add_input(origin))?;
            // Every shard lists every prompt, so that a merge knows their order.
            let mut own = Vec::new();
            for (index, prompt) in chosen.iter().enumerate() {
                let key = run.add_prompt(&StoredPrompt {
                    prompt: prompt.clone(),
                    prepared: prepare(prompt)?,
                })?;
                own.extend(
                    settings.shard.is_none_or(|shard| shard.holds(index)).then_some((key, prompt)),
                );
            }
            let conditions = temperatures.iter().map(|&(typed, head)| {
                let key = run.add_condition(&Condition { temperature: Some(typed.clone()) })?;
                Ok((key, Gauge { temperature: typed.value, head }))
            });
            Ok((run.add_model(source.identity())?, own, conditions.collect::<Result<_>>()?))
        })?;
        Ok(Self { run, settings, framing, model, prompts, conditions })
    }

    fn len(&self) -> usize {
        self.prompts.len() * self.conditions.len() * self.settings.samples as usize
    }

    fn slots(&self) -> std::ops::Range<usize> {
        0..self.len()
    }

    fn at(&self, slot: usize) -> ((Key, &Prompt), (Key, Gauge), u32) {
        let (samples, conditions) = (self.settings.samples as usize, self.conditions.len());
        (
            self.prompts[slot / samples / conditions],
            self.conditions[slot / samples % conditions],
            (slot % samples) as u32,
        )
    }

    fn id(&self, slot: usize) -> String {
        let ((_, prompt), (_, gauge), number) = self.at(slot);
        format!("{}_t{}_{number}", prompt.id, gauge.temperature)
    }

    /// The slot's request, unless the run has its sample.
    fn request(&self, slot: usize) -> Result<Option<(usize, Generation)>> {
        if self.run.find_sample(&self.id(slot))?.is_some() {
            return Ok(None);
        }
        let ((_, prompt), (_, gauge), sample) = self.at(slot);
        let Settings { seed, max_tokens, ignore_eos, .. } = *self.settings;
        Ok(Some((
            slot,
            Generation {
                input: self.framing.input(prompt)?,
                gauge,
                seed,
                sample,
                max_tokens,
                ignore_eos,
            },
        )))
    }

    fn store(&self, slot: usize, passage: &Passage) -> Result<()> {
        let ((prompt, _), (condition, gauge), number) = self.at(slot);
        let key = self.run.add_sample(&Sample {
            id: self.id(slot),
            input_row: prompt,
            prompt: Some(prompt),
            condition,
            number,
            model: Some(self.model),
            text: passage.text.clone(),
            finish: passage.finish.map(|finish| finish.name().to_owned()),
            token_ids: passage.tokens.iter().map(|token| token.id).collect(),
            columns: Map::new(),
        })?;
        Measurement::of(passage, self.model, gauge, [EXACT, HEAD])
            .iter()
            .try_for_each(|measurement| self.run.add_measurement(key, measurement))
    }
}
