//! What the jobs that generate into a run have in common.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Error, Framing, Observer, Prompt, Prompts, Result, Sampling, TypedTemperature,
    decode::GUARD_VERSION,
    error::require,
    run::{Condition, EXACT, HEAD, Key, Measurement, RunFile, Sample, StoredPrompt},
    source::{Batch, Gauge, Generation, Input, Passage, Source, Steering},
};

const DEFAULT_MAX_TOKENS: usize = 200;
const GUARD: &str = "guard version";

/// How every answer of a job is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct Writing {
    /// The most new tokens in an answer
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = DEFAULT_MAX_TOKENS))]
    pub max_tokens: usize,
    /// Go on writing after an end token
    #[cfg_attr(feature = "clap", arg(long))]
    pub ignore_eos: bool,
    /// The same seed gives the same answers, bit for bit
    #[cfg_attr(feature = "clap", arg(long, default_value_t = 0))]
    pub seed: u64,
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub framing: Framing,
}

impl Default for Writing {
    fn default() -> Self {
        Self {
            max_tokens: DEFAULT_MAX_TOKENS,
            ignore_eos: false,
            seed: 0,
            framing: Framing::default(),
        }
    }
}

impl Writing {
    pub(super) fn validate(&self) -> Result<()> {
        require(
            (1..=u32::MAX as usize).contains(&self.max_tokens),
            format!("--max-tokens must be from 1 to {}", u32::MAX),
        )
    }

    pub(super) fn request(
        &self,
        input: Input,
        gauge: Gauge,
        sample: u32,
        steering: Steering,
    ) -> Generation {
        let Self { seed, max_tokens, ignore_eos, .. } = *self;
        Generation { input, gauge, seed, sample, max_tokens, ignore_eos, steering }
    }
}

/// A condition as the run has it.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    key: Key,
    pub gauge: Gauge,
    sampling: Sampling,
    reading: Option<&'a str>,
}

/// One sample to be had: an index into the prompts, a setting, and a sample number.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub prompt: usize,
    pub setting: Setting<'a>,
    pub number: u32,
}

impl<'a> Setting<'a> {
    pub fn add(
        run: &RunFile,
        temperature: &TypedTemperature,
        sampling: Sampling,
        head: Option<usize>,
        reading: Option<&'a str>,
    ) -> Result<Self> {
        let key = run.add_condition(&Condition {
            temperature: Some(temperature.clone()),
            sampling,
            reading: reading.map(str::to_owned),
        })?;
        Ok(Self {
            key,
            gauge: Gauge { temperature: temperature.value, samplers: sampling.samplers, head },
            sampling,
            reading,
        })
    }
}

/// Generates the samples that a run lacks, and stores them.
pub(super) struct Recorder<'a> {
    pub run: RunFile,
    writing: &'a Writing,
    pub framing: Framing,
    model: Key,
    prompts: Vec<(Key, &'a Prompt)>,
    pub stop_at_gibberish: bool,
}

/// What tells one job's run from another's.
pub(super) struct Definition<'a> {
    /// Settings that the run must keep to.
    pub binding: Map<String, Value>,
    /// What else goes into the default file name.
    pub naming: Value,
    pub is_guarded: bool,
    pub output: Option<&'a Path>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub samples: usize,
    pub tokens: usize,
}

impl<'a> Recorder<'a> {
    pub fn open(
        source: &dyn Source,
        all: &'a Prompts,
        limit: Option<usize>,
        writing: &'a Writing,
        definition: Definition,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (chosen, framing) = (all.first(limit), writing.framing.on(source, observer)?);
        let prepare = |prompt: &Prompt| {
            observer.check()?;
            source
                .prepare(&framing.input(prompt)?)
                .map_err(|cause| Error::item(&prompt.place, cause))
        };
        // A bad prompt is found before any file is made.
        chosen.iter().try_for_each(|prompt| prepare(prompt).map(drop))?;

        let Definition { mut binding, naming, is_guarded, output } = definition;
        binding.extend(is_guarded.then(|| (GUARD.to_owned(), json!(GUARD_VERSION))));
        binding.extend(source.identity().fingerprint());
        binding.extend(framing.binding());
        let options = [
            ("--seed", json!(writing.seed)),
            ("--max-tokens", json!(writing.max_tokens)),
            ("--ignore-eos", json!(writing.ignore_eos)),
        ];
        binding.extend(options.map(|(name, value)| (name.to_owned(), value)));
        let content = chosen
            .iter()
            .map(|prompt| json!([prompt.id, prompt.text, prompt.messages, prompt.columns]));
        let name = [Value::Object(binding.clone()), naming].into_iter().chain(content);
        let run = RunFile::open_for(
            source,
            &output.map_or_else(|| super::default_path(source, name), Path::to_owned),
        )?;

        let has_guard = run.conditions()?.iter().any(|(_, condition)| condition.sampling.guard);
        if is_guarded && has_guard && !run.settings()?.contains_key(GUARD) {
            return Err(run.error(
                "its samples are from another version of the guard, so use another output file",
            ));
        }

        let (model, prompts) = run.transaction(|| {
            run.bind_settings(&binding)?;
            all.origin.iter().try_for_each(|origin| run.add_input(origin))?;
            let add = |prompt: &'a Prompt| {
                Ok((
                    run.add_prompt(&StoredPrompt {
                        prompt: prompt.clone(),
                        prepared: prepare(prompt)?,
                    })?,
                    prompt,
                ))
            };
            Ok((run.add_model(source.identity())?, chosen.iter().map(add).collect::<Result<_>>()?))
        })?;
        Ok(Self { run, writing, framing, model, prompts, stop_at_gibberish: false })
    }

    fn id(&self, Slot { prompt, setting, number }: Slot) -> String {
        let samplers: String = setting
            .sampling
            .flags()
            .iter()
            .map(|flag| format!("_{}", flag[2..].replace(' ', "")))
            .collect();
        let reading = setting
            .reading
            .map(|reading| format!("_r{}", &blake3::hash(reading.as_bytes()).to_hex()[..8]))
            .unwrap_or_default();
        format!(
            "{}_t{}{samplers}{reading}_{number}",
            self.prompts[prompt].1.id, setting.gauge.temperature
        )
    }

    pub fn find(&self, slot: Slot) -> Result<Option<Key>> {
        self.run.find_sample(&self.id(slot))
    }

    /// Fills those of the slots `slot(0)` to `slot(count - 1)` that are empty, and adds to `tally`.
    pub fn fill<'s>(
        &self,
        source: &mut dyn Source,
        count: usize,
        slot: impl Fn(usize) -> Slot<'s>,
        tally: &mut Tally,
        observer: &dyn Observer,
    ) -> Result<()> {
        let request = |tag| {
            let Slot { prompt, setting, number } = slot(tag);
            if self.find(slot(tag))?.is_some() {
                return Ok(None);
            }
            let steering = Steering {
                guard: setting.sampling.guard,
                stop_at_gibberish: self.stop_at_gibberish,
                ..Steering::default()
            };
            Ok(Some((
                tag,
                self.writing.request(
                    self.framing.input_under(self.prompts[prompt].1, setting.reading)?,
                    setting.gauge,
                    number,
                    steering,
                ),
            )))
        };
        let done = &mut |passages: Vec<(usize, Passage)>| {
            self.run.transaction(|| {
                passages.iter().try_for_each(|(tag, passage)| self.store(slot(*tag), passage))
            })?;
            tally.samples += passages.len();
            tally.tokens += passages.iter().map(|(_, passage)| passage.cost()).sum::<usize>();
            Ok(())
        };
        let requests = &mut (0..count).filter_map(|tag| request(tag).transpose());
        source.generate(Batch { requests, done, observer }).map_err(|cause| {
            let stored = self.run.sample_keys().map_or(tally.samples, |keys| keys.len());
            cause.unfinished(&self.run.path, stored, "samples")
        })
    }

    fn store(&self, slot: Slot, passage: &Passage) -> Result<()> {
        let (prompt, _) = self.prompts[slot.prompt];
        let key = self.run.add_sample(&Sample {
            id: self.id(slot),
            input_row: prompt,
            prompt: Some(prompt),
            condition: slot.setting.key,
            number: slot.number,
            model: Some(self.model),
            text: passage.text.clone(),
            finish: passage.finish.map(|finish| finish.name().to_owned()),
            token_ids: passage.tokens.iter().map(|token| token.id).collect(),
            columns: Map::new(),
        })?;
        self.run.add_events(key, &passage.events)?;
        let measurements = Measurement::of(passage, self.model, slot.setting.gauge, [EXACT, HEAD]);
        measurements.iter().try_for_each(|measurement| self.run.add_measurement(key, measurement))
    }
}
