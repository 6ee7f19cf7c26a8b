//! A desk: readings and their outputs with given weights, on which everything is exact.

use std::{collections::HashMap, path::Path};

use logitherm_math::RandomStream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Dials, Split,
    dial::{entropy, only, pick, spread_draws, turn},
    estimate::Scored,
    readings::{find, take_weight},
};
use crate::{
    Cell, Error, Observer, Result, Temperature, TypedTemperature,
    error::{InFile, require},
    input::{Record, read_text},
};

const MAX_READINGS: usize = 1000;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Desk {
    names: Vec<String>,
    weights: Vec<f64>,
    /// Each reading's outputs, as indices into `texts`, and their weights.
    writers: Vec<(Vec<usize>, Vec<f64>)>,
    texts: Vec<String>,
}

/// Entropies are in nats.
#[derive(Clone, Debug, Serialize)]
pub struct DeskOutcome {
    pub read: TypedTemperature,
    pub write: TypedTemperature,
    #[serde(flatten)]
    pub variety: Variety,
    pub readings: Vec<DeskReading>,
    pub outputs: Vec<DeskOutput>,
    /// What each of the two temperatures would do alone, on the mixed distribution.
    pub one_dial: Vec<OneDial>,
    pub draws: Vec<Draw>,
    /// What the estimator that models need makes of those draws.
    pub estimate: Split,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Variety {
    /// I(Y;Z).
    pub between: f64,
    /// H(Y|Z).
    pub within: f64,
    /// H(Y), their sum.
    pub total: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeskReading {
    pub name: String,
    pub probability: f64,
    /// Whether a heavier reading could as well have written its draws.
    pub adds_nothing: Option<bool>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeskOutput {
    pub text: String,
    pub probability: f64,
    /// How much of that comes from each reading that has this output, by the reading's index.
    pub readings: Vec<(usize, f64)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OneDial {
    pub temperature: TypedTemperature,
    #[serde(flatten)]
    pub variety: Variety,
    /// In the order of `outputs`.
    pub probabilities: Vec<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Draw {
    pub reading: String,
    pub text: String,
}

/// The items of the list `name`, as records. A bare string is the field `key` of one.
fn records(owner: &mut Record, name: &str, key: &str) -> Result<Vec<Record>> {
    let list = owner.take(name)?.and_then(|list| serde_json::from_value::<Vec<Value>>(list).ok());
    let list = list.filter(|list| !list.is_empty());
    let list =
        list.ok_or_else(|| owner.error(format!("`{name}` must be a list with at least one item")))?;
    let record = |(number, item): (usize, Value)| {
        let place = format!("{}, {} {number}", owner.place, name.trim_end_matches('s'));
        match item {
            Value::Object(fields) => Record { place, fields },
            other => Record::single(place, key, other),
        }
    };
    Ok((1..).zip(list).map(record).collect())
}

/// Each record's `key` and weight. Where none has a weight, they are all equal.
fn weighed(records: &mut [Record], key: &str) -> Result<(Vec<String>, Vec<f64>)> {
    let given = records.iter_mut().map(take_weight).collect::<Result<Vec<_>>>()?;
    let (mut names, mut weights) = (Vec::new(), Vec::new());
    let usual = given.iter().all(Option::is_none).then_some(1.0);
    for (record, weight) in records.iter_mut().zip(given) {
        names.push(
            record
                .take_word(key)?
                .ok_or_else(|| record.error(format!("`{key}` is missing or empty")))?,
        );
        weights.push(
            weight.or(usual).ok_or_else(|| {
                record.error("`weight` is missing, and others in its list have one")
            })?,
        );
    }
    if weights.iter().all(|&weight| weight == 0.0) {
        return Err(records[0].error("every weight in this list is 0"));
    }
    Ok((names, weights))
}

impl TryFrom<Value> for Desk {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        Self::parse(value, "the desk".into())
    }
}

impl Desk {
    /// A small desk to start from, as JSON.
    pub const EXAMPLE: &str = include_str!("desk.json");

    pub fn example() -> Self {
        serde_json::from_str(Self::EXAMPLE).expect("the example is valid")
    }

    pub fn read(path: &Path, observer: &dyn Observer) -> Result<Self> {
        let value = serde_json::from_str(&read_text(path, observer)?.0);
        let value = value.map_err(|cause| format!("a desk is JSON, and this is not: {cause}"));
        Self::parse(value.in_file(path)?, path.display().to_string())
    }

    fn parse(value: Value, place: String) -> Result<Self> {
        let mut whole = match value {
            Value::Object(fields) => Record { place, fields },
            list => Record::single(place, "readings", list),
        };
        let mut readings = records(&mut whole, "readings", "name")?;
        if readings.len() > MAX_READINGS {
            return Err(whole.error(format!("a desk has at most {MAX_READINGS} readings")));
        }
        let (names, weights) = weighed(&mut readings, "name")?;
        let (mut texts, mut places, mut writers) = (Vec::new(), HashMap::new(), Vec::new());
        for (index, reading) in readings.iter_mut().enumerate() {
            if names[..index].contains(&names[index]) {
                return Err(
                    reading.error(format!("an earlier reading is also named `{}`", names[index]))
                );
            }
            let (own, weights) = weighed(&mut records(reading, "outputs", "text")?, "text")?;
            let mut place = |text: String| {
                *places.entry(text).or_insert_with_key(|text| {
                    texts.push(text.clone());
                    texts.len() - 1
                })
            };
            let outputs: Vec<usize> = own.into_iter().map(&mut place).collect();
            let mut sorted = outputs.clone();
            sorted.sort_unstable();
            if let Some(twice) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(reading.error(format!(
                    "it has the output {} twice",
                    Cell::Json(texts[twice[0]].clone().into())
                )));
            }
            writers.push((outputs, weights));
        }
        Ok(Self { names, weights, writers, texts })
    }

    /// For each output, its joint probability with each reading that has it.
    fn joint(&self, prior: &[f64], writers: &[Vec<f64>]) -> Vec<Vec<(usize, f64)>> {
        let mut joint = vec![Vec::new(); self.texts.len()];
        for (reading, (outputs, _)) in self.writers.iter().enumerate() {
            for (&output, p) in outputs.iter().zip(&writers[reading]) {
                joint[output].push((reading, prior[reading] * p));
            }
        }
        joint
    }

    fn writers_at(&self, temperature: Temperature) -> Vec<Vec<f64>> {
        self.writers.iter().map(|(_, weights)| turn(weights, temperature)).collect()
    }

    /// A heated output keeps the readings that it had, in their proportions.
    fn one_dial(&self, temperature: &TypedTemperature) -> OneDial {
        let prior = turn(&self.weights, Temperature::ONE);
        let mut joint = self.joint(&prior, &self.writers_at(Temperature::ONE));
        let mixed = marginal(&joint);
        let probabilities = turn(&mixed, temperature.value);
        for (output, shares) in
            joint.iter_mut().enumerate().filter(|(output, _)| mixed[*output] > 0.0)
        {
            shares.iter_mut().for_each(|(_, p)| *p = *p / mixed[output] * probabilities[output]);
        }
        OneDial { temperature: temperature.clone(), variety: self.variety(&joint), probabilities }
    }

    fn variety(&self, joint: &[Vec<(usize, f64)>]) -> Variety {
        let mut readings = vec![0.0; self.names.len()];
        joint.iter().flatten().for_each(|&(reading, p)| readings[reading] += p);
        let pairs: Vec<f64> = joint.iter().flatten().map(|&(_, p)| p).collect();
        let total = entropy(&marginal(joint));
        let between = total - (entropy(&pairs) - entropy(&readings));
        // What is 0 on paper comes out as a rounding error, of either sign.
        let between = if between < 1e-12 { 0.0 } else { between.min(total) };
        Variety { between, within: total - between, total }
    }
}

fn marginal(joint: &[Vec<(usize, f64)>]) -> Vec<f64> {
    joint.iter().map(|shares| shares.iter().map(|(_, p)| p).sum()).collect()
}

/// Both dials are at 1 unless they are set.
pub fn on_desk(desk: &Desk, dials: &Dials, seed: u64) -> Result<DeskOutcome> {
    dials.validate()?;
    let [read, write] = dials.or([1.0, 1.0]);
    let prior = match &dials.hold {
        Some(name) => {
            let held = find(&desk.names, name)?;
            require(
                held.is_some(),
                format!("--hold `{name}` is none of the readings: {}", desk.names.join(", ")),
            )?;
            only(held.unwrap_or_default(), desk.names.len())
        }
        None => turn(&desk.weights, read.value),
    };
    let writers = desk.writers_at(write.value);
    let (joint, alone) =
        (desk.joint(&prior, &writers), desk.joint(&vec![1.0; prior.len()], &writers));

    let (mut random, mut draws, mut scored) =
        (RandomStream::new(seed, "outputs"), Vec::new(), Vec::new());
    for reading in spread_draws(&prior, dials.samples, seed) {
        let output = desk.writers[reading].0[pick(&writers[reading], random.fraction())];
        let mut likelihoods = vec![f64::NEG_INFINITY; prior.len()];
        alone[output].iter().for_each(|&(z, p)| likelihoods[z] = libm::log(p));
        scored.push(Scored { reading, surprise: -likelihoods[reading], likelihoods });
        draws.push(Draw { reading: desk.names[reading].clone(), text: desk.texts[output].clone() });
    }
    let estimate = Split::of(&prior, &scored, seed);
    let reading = |(z, name): (usize, &String)| DeskReading {
        name: name.clone(),
        probability: prior[z],
        adds_nothing: estimate.adds_nothing(z),
    };
    let output = |((text, probability), readings): ((&String, f64), &Vec<_>)| DeskOutput {
        text: text.clone(),
        probability,
        readings: readings.clone(),
    };
    let temperatures = [&read, &write].into_iter().take(1 + usize::from(read.value != write.value));
    Ok(DeskOutcome {
        variety: desk.variety(&joint),
        readings: desk.names.iter().enumerate().map(reading).collect(),
        outputs: desk.texts.iter().zip(marginal(&joint)).zip(&joint).map(output).collect(),
        one_dial: temperatures.map(|temperature| desk.one_dial(temperature)).collect(),
        draws,
        estimate,
        read,
        write,
    })
}
