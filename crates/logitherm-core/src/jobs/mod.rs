//! One module for each command: its settings, its result, and `run`.

pub mod explain;
pub mod export;
pub mod merge;
mod summary;
pub mod sweep;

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
