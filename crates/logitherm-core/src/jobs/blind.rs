//! Samples as raters may see them: in a shuffled order, under ids that tell nothing.

use std::collections::HashMap;

use logitherm_math::RandomStream;

use crate::{
    Result,
    input::content_id,
    run::{Key, RunFile, Sample},
};

pub(super) const CRITERIA: [&str; 3] = ["relevance", "coherence", "originality"];

/// A sample's own id may spell its temperature. This follows from the sample, so no key is kept.
pub(super) fn id(sample: &Sample) -> String {
    content_id('b', &serde_json::json!([sample.id, sample.text]))
}

/// Every sample by its blind id.
pub(super) fn samples(run: &RunFile) -> Result<HashMap<String, Key>> {
    run.sample_keys()?.into_iter().map(|key| Ok((id(&run.sample(key)?), key))).collect()
}

/// The samples of each prompt. The prompts and the samples are both in an order that `seed` gives.
pub(super) fn shuffled(run: &RunFile, seed: &str) -> Result<Vec<Vec<Key>>> {
    let (mut groups, mut random) =
        (run.samples_by_prompt()?, RandomStream::new(0, &format!("blind {seed}")));
    random.shuffle(&mut groups);
    groups.iter_mut().for_each(|group| random.shuffle(group));
    Ok(groups)
}
