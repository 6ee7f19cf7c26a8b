//! Files that appear whole or not at all.

use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Result, error::InFile};

/// A hidden file beside `target`, to be renamed to it once it is complete.
pub(crate) fn draft(target: &Path) -> Result<NamedTempFile> {
    let folder = make_parent(target)?;
    // Unlike a temporary file, the result gets the permissions that any new file would.
    let create = |path: &Path| std::fs::File::create_new(path);
    tempfile::Builder::new().prefix(".logitherm-").make_in(folder, create).in_file(target)
}

/// Where writing to `path` would lead, even if no file is there yet.
pub(crate) fn behind_links(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |path: &PathBuf| Some(path.with_file_name(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

/// Creates the folder that `target` goes in.
pub(crate) fn make_parent(target: &Path) -> Result<&Path> {
    let folder =
        target.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).in_file(folder)?;
    Ok(folder)
}

pub(crate) fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write_whole(path, &(serde_json::to_string_pretty(value).in_file(path)? + "\n"))
}

/// Writes or replaces a file, which appears only once it is complete.
pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    let mut file = draft(path)?;
    std::io::Write::write_all(&mut file, text.as_bytes()).in_file(path)?;
    file.persist(path).map(drop).in_file(path)
}
