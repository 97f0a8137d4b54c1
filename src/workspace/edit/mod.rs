//! What the file tools do to a file's bytes. Its encoding and line ends are kept.

mod encoding;
mod replace;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::words;
use encoding::{Saved, with_line_ends_of};

#[derive(Clone, Serialize, Deserialize)]
pub enum Edit {
    Write(String),
    Append(String),
    Replace { old: String, new: String, all: bool },
}

#[derive(Serialize, Deserialize)]
pub struct Edited {
    /// What was done, for the model.
    pub text: String,
    /// Unified.
    pub diff: String,
}

impl Edit {
    /// Gives the new bytes, and says what was done. `before` is `None` if there is no such file.
    pub fn apply(self, name: &str, before: Option<&[u8]>) -> Result<(Vec<u8>, String)> {
        let size = |bytes: usize| words::count(bytes as u64, "byte");
        match (self, before) {
            (Edit::Replace { old, new, all }, before) => {
                let saved = Saved::parse(
                    name,
                    before.with_context(|| format!("{name} does not exist. Use write_file."))?,
                )?;
                let (text, places) = replace::replace(&saved.text, &old, &new, all)?;
                Ok((
                    saved.encode(&text),
                    format!("Edited {name} in {}.", words::count(places as u64, "place")),
                ))
            }
            (Edit::Append(content), Some(before @ [_, ..])) => {
                let saved = Saved::parse(name, before)?;
                let bytes =
                    saved.encode(&format!("{}{}", saved.text, with_line_ends_of(&saved.text, &content)));
                let done = format!("Appended {} to {name}.", size(bytes.len().saturating_sub(before.len())));
                Ok((bytes, done))
            }
            (Edit::Write(content) | Edit::Append(content), before) => {
                let (bytes, note) = match Saved::parse(name, before.unwrap_or_default()) {
                    Ok(saved) => (saved.encode(&with_line_ends_of(&saved.text, &content)), ""),
                    // The model saw this character for what did not decode, and is copying it back.
                    Err(error) if content.contains(char::REPLACEMENT_CHARACTER) => return Err(error),
                    Err(_) => (content.into_bytes(), " It is UTF-8 now, which it was not."),
                };
                let done = format!("Wrote {} to {name}.{note}", size(bytes.len()));
                Ok((bytes, done))
            }
        }
    }
}
