//! One module for each command: its settings, its result, and `run`.

pub mod audit;
mod blind;
pub mod browse;
pub mod check;
pub mod cliff;
pub mod dials;
pub mod evaluate;
pub mod explain;
pub mod export;
pub mod fit;
pub mod generate;
pub mod judge;
pub mod merge;
pub mod rate;
mod recorder;
mod samples;
pub mod score;
mod summary;
pub mod survey;
pub mod sweep;
mod variety;

pub use recorder::Writing;
pub use samples::column_name;
pub use summary::{ConditionSummary, Summary};

/// A file under `runs/` named from the model and from all that defines the run, so that the same
/// command finds it again.
fn default_path(
    source: &dyn crate::source::Source,
    definition: impl Iterator<Item = serde_json::Value>,
) -> std::path::PathBuf {
    let mut hasher = blake3::Hasher::new();
    for part in definition {
        hasher.update(part.to_string().as_bytes());
    }
    std::path::Path::new("runs").join(format!(
        "{}-{}.db",
        source.identity().short_name(),
        &hasher.finalize().to_hex()[..10]
    ))
}

/// The indices of the items with each key, in order of first appearance. An item without a key
/// stands alone.
pub(crate) fn group_by<K: std::hash::Hash + Eq>(
    keys: impl IntoIterator<Item = Option<K>>,
) -> Vec<Vec<usize>> {
    let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), std::collections::HashMap::new());
    for (index, key) in keys.into_iter().enumerate() {
        let place = key.map_or(groups.len(), |key| *places.entry(key).or_insert(groups.len()));
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(index);
    }
    groups
}

/// The groups that `--limit` and `--shard` leave.
fn select<T>(
    groups: Vec<T>,
    limit: Option<usize>,
    shard: Option<crate::Shard>,
) -> impl Iterator<Item = T> {
    let groups = groups.into_iter().take(limit.unwrap_or(usize::MAX)).enumerate();
    groups
        .filter(move |(index, _)| shard.is_none_or(|shard| shard.holds(*index)))
        .map(|(_, group)| group)
}
