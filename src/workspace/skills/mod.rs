//! Agent Skills: folders with a `SKILL.md`.

mod built_in;
mod bundle;
mod check;
mod find;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Local, Unreadable};
use crate::words;
use bundle::{MAIN_FILE, Reader};
pub use check::check;
use find::{Skill, find, split};

const MAX_FILES_SHOWN: usize = 100;
/// The limit of the Agent Skills format.
pub const MAX_DESCRIPTION_CHARS: usize = 1024;

/// Descriptions, by name.
pub type Skills = BTreeMap<String, String>;

pub fn list(local: &Local) -> (Skills, Vec<Unreadable>) {
    let (found, unreadable) = find(local);
    let built_in = built_in::ALL.iter().map(|skill| (skill.name.into(), skill.description.into()));
    (built_in.chain(found.into_iter().map(|(name, skill)| (name, skill.description))).collect(), unreadable)
}

pub fn read(local: &Local, name: &str, file: Option<PathBuf>) -> Result<String> {
    let (skills, reader) = (find(local).0, Reader::new(local));
    let Some((_, Skill { folder, .. })) =
        skills.iter().find(|(other, _)| other.eq_ignore_ascii_case(name.trim()))
    else {
        if let Some(skill) = built_in::named(name) {
            return Ok(skill.instructions.into());
        }
        match words::nearest(name, skills.keys().map(|name| &**name)) {
            Some(nearest) => bail!("There is no such skill. Did you mean {nearest}?"),
            None => bail!("There is no such skill. Leave out `name` to list them."),
        }
    };
    if let Some(file) = file {
        return reader.text(folder, &file);
    }
    let (text, files) = (reader.text(folder, Path::new(MAIN_FILE))?, bundle::files(folder));
    let instructions = split(&text).1.trim();
    if files.is_empty() {
        return Ok(instructions.to_owned());
    }
    let names: Vec<_> = files.iter().take(MAX_FILES_SHOWN).map(|file| file.to_string_lossy()).collect();
    let reachable = reader.within_reach(folder, &files)?;
    let mut place = format!("Its files, in {}: {}", reachable.display(), names.join(", "));
    if reachable != *folder && local.person.is_owner() {
        place += &format!("\nThose are copies to run. The skill itself is in {}.", folder.display());
    }
    Ok(format!("{place}\n\n{instructions}"))
}
