//! Reading the files that instruct the model: `SOUL.md`, `AGENTS.md` and skills.

use std::path::Path;

use anyhow::{Context, Result};

use super::disk;
use super::links::real;
use crate::config::Paths;
use crate::media;

const MAX_BYTES: u64 = 1 << 20;

/// Blank if there is none.
pub fn read_soul(paths: &Paths) -> Result<String> {
    Ok(read_text(&paths.checked_soul()?)?.unwrap_or_default().trim().into())
}

/// The text of a file that no bounds apply to, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    is_present(path).then(|| read(&real(path))).transpose()
}

/// A link that leads nowhere counts, so that it gets reported.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// `path` is free of links.
pub fn read(path: &Path) -> Result<String> {
    decode(&disk::read(path, MAX_BYTES)?)
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    media::decode_text(bytes).context("it is not text. Save it as UTF-8")
}
