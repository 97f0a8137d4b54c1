//! Agent Skills: folders with a `SKILL.md`.

mod bundle;
mod find;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Local;
use crate::words;
use bundle::{MAIN_FILE, Reader};
use find::{Skill, find, split};

const MOST_FILES_SHOWN: usize = 100;

/// Descriptions, by name.
pub type Skills = BTreeMap<String, String>;

pub fn list(local: &Local) -> Skills {
    find(local).into_iter().map(|(name, skill)| (name, skill.description)).collect()
}

pub fn read(local: &Local, name: &str, file: Option<PathBuf>) -> Result<String> {
    let (skills, reader) = (find(local), Reader::new(local));
    let Some((_, Skill { folder, .. })) =
        skills.iter().find(|(other, _)| other.eq_ignore_ascii_case(name.trim()))
    else {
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
    let names: Vec<_> = files.iter().take(MOST_FILES_SHOWN).map(|file| file.to_string_lossy()).collect();
    let folder = reader.within_reach(folder, &files)?;
    Ok(format!("Its files, in {}: {}\n\n{instructions}", folder.display(), names.join(", ")))
}
