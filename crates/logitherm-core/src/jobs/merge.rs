//! Joins the shards of a run.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::{
    Error, Observer, Result, Unit,
    creativity::CREATIVITY,
    error::{InFile, require},
    output::draft,
    run::{Key, Measurement, Rating, RunFile, Sample},
};

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub run: PathBuf,
    pub samples: usize,
    /// Prompts that the shards list and that none has a sample for: a shard is missing.
    pub prompts_without_samples: usize,
}

/// Writes a new run with every sample of `shards`. Without `output`, it goes under `runs/`.
pub fn run(shards: &[PathBuf], output: Option<&Path>, observer: &dyn Observer) -> Result<Outcome> {
    require(!shards.is_empty(), "give at least one run to merge")?;
    let (mut samples, mut hasher) = (0, blake3::Hasher::new());
    for path in shards {
        let shard = RunFile::open(path)?;
        for key in shard.sample_keys()? {
            samples += 1;
            hasher.update(format!("{:?}", shard.sample(key)?).as_bytes());
        }
    }
    let default =
        || Path::new("runs").join(format!("merged-{}.db", &hasher.finalize().to_hex()[..10]));
    let path = output.map_or_else(default, Path::to_owned);
    if path.exists() {
        return Err(Error::file(&path, "this file exists, and a merge only writes a new one"));
    }
    let file = draft(&path)?;
    let merged = RunFile::open_to_write(file.path())?.known_as(&path);
    observer.begin("Merging", Unit::Items, samples);
    let mut answered = HashSet::new();
    merged.transaction(|| {
        shards
            .iter()
            .try_for_each(|shard| absorb(&merged, &RunFile::open(shard)?, &mut answered, observer))
    })?;
    let prompts_without_samples = merged.prompt_keys()?.len() - answered.len();
    let samples = merged.sample_keys()?.len();
    drop(merged);
    file.persist_noclobber(&path).in_file(&path)?;
    if prompts_without_samples > 0 {
        observer.notice(&format!(
            "{prompts_without_samples} prompts have no samples in these runs; is a shard missing?"
        ));
    }
    Ok(Outcome { run: path, samples, prompts_without_samples })
}

/// A shard's keys, and what they became in the merged run.
struct Keys<'a>(&'a RunFile, HashMap<Key, Key>);

impl<'a> Keys<'a> {
    fn new(shard: &'a RunFile, pairs: impl Iterator<Item = Result<(Key, Key)>>) -> Result<Self> {
        Ok(Self(shard, pairs.collect::<Result<_>>()?))
    }

    fn get(&self, key: Key) -> Result<Key> {
        self.1.get(&key).copied().ok_or_else(|| self.0.damaged())
    }
}

fn absorb(
    merged: &RunFile,
    shard: &RunFile,
    answered: &mut HashSet<Key>,
    observer: &dyn Observer,
) -> Result<()> {
    let settings = shard.settings()?;
    if let Some(differences) = merged.differences(&settings)? {
        return Err(shard.error(format!(
            "the runs before this one were made with other settings: {differences}"
        )));
    }
    merged.bind_settings(&settings)?;
    shard.inputs()?.iter().try_for_each(|origin| merged.add_input(origin))?;
    let models = Keys::new(
        shard,
        shard.models()?.iter().map(|(key, model)| Ok((*key, merged.add_model(model)?))),
    )?;
    let conditions = Keys::new(
        shard,
        shard
            .conditions()?
            .iter()
            .map(|(key, condition)| Ok((*key, merged.add_condition(condition)?))),
    )?;
    let prompts = Keys::new(
        shard,
        shard
            .prompt_keys()?
            .into_iter()
            .map(|key| Ok((key, merged.add_prompt(&shard.stored_prompt(key)?)?))),
    )?;

    for key in shard.sample_keys()? {
        observer.check()?;
        let sample = shard.sample(key)?;
        let prompt = sample.prompt.map(|key| prompts.get(key)).transpose()?;
        let sample = Sample {
            prompt,
            // A generated sample follows its prompt, and a given text keeps its own place.
            input_row: sample.model.and(prompt).unwrap_or(sample.input_row),
            condition: conditions.get(sample.condition)?,
            model: sample.model.map(|key| models.get(key)).transpose()?,
            ..sample
        };
        answered.extend(prompt);
        let target = match merged.find_sample(&sample.id)? {
            None => {
                let target = merged.add_sample(&sample)?;
                merged.add_events(target, &shard.events(key)?)?;
                target
            }
            Some(known)
                if Sample { input_row: sample.input_row, ..merged.sample(known)? } == sample =>
            {
                known
            }
            Some(_) => {
                return Err(shard.error(format!(
                    "the sample `{}` differs from the one in an earlier run",
                    sample.id
                )));
            }
        };
        for (key, measurement) in shard.measurements(key)? {
            let Some(known) = merged.find_measurement(target, &measurement.name)? else {
                let model = models.get(measurement.model)?;
                merged.add_measurement(
                    target,
                    &Measurement { model, tokens: shard.tokens(key)?, ..measurement },
                )?;
                continue;
            };
            // Shards that scored one run all have its measurements, but each scored only a part.
            let (had, mut added) = (merged.measures(known)?, measurement.measures);
            added.0.retain(|(name, _)| had.get(CREATIVITY).is_none() && had.get(name).is_none());
            merged.add_measures(known, &added)?;
        }
        let known = merged.ratings(target)?;
        for rating in shard.ratings(key)?.iter().filter(|rating| !known.contains(rating)) {
            let Rating { panel, rater, criterion, .. } = rating;
            if known.iter().any(|other| {
                (&other.panel, &other.rater, &other.criterion) == (panel, rater, criterion)
            }) {
                return Err(shard.error(format!(
                    "{rater} rates `{}` otherwise on {criterion} in an earlier run",
                    sample.id
                )));
            }
            merged.put_rating(target, rating)?;
        }
        observer.advance(1);
    }
    Ok(())
}
