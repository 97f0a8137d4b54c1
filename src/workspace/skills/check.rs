//! Whether a file that the model saves in the state folder's `skills/` will work as part of a skill.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::MAX_DESCRIPTION_CHARS;
use super::bundle::{MAIN_FILE, is_clutter};
use super::find::{MAX_DEPTH, MAX_NAME_CHARS, find, split};
use crate::workspace::Local;
use crate::workspace::links::real;

const FORMAT: &str = "A SKILL.md starts with these four lines, and the instructions follow:\n\
                      ---\nname: short-name\ndescription: What it does, and when to use it.\n---";

/// Gives the skill's name. `path` is free of links.
pub fn check(local: &Local, path: &Path, content: &str) -> Result<String> {
    let root = real(&local.config().paths.skills());
    let inside = path.strip_prefix(&root)?;
    ensure!(!inside.iter().any(is_clutter), "skills leave out hidden files and caches. Use another name.");
    let skills = find(local).0;
    let mut folders = skills.iter().map(|(name, skill)| (name, real(&skill.folder)));

    let folder = path.parent().unwrap_or(&root);
    let home_of_skill =
        folder.ancestors().filter(|above| above.starts_with(&root) && above.join(MAIN_FILE).is_file()).last();
    let is_main = path.ends_with(MAIN_FILE);
    match home_of_skill {
        Some(home) if home != folder && is_main => {
            bail!("{} is a skill already, and one cannot hold another.", home.display())
        }
        Some(home) if !is_main => {
            let name = folders.find(|(_, other)| other == home).map(|(name, _)| name.clone());
            return Ok(name.unwrap_or_else(|| home.file_name().unwrap_or_default().display().to_string()));
        }
        _ => ensure!(
            is_main && (2..=MAX_DEPTH + 1).contains(&inside.iter().count()),
            "a skill begins as {}/NAME/{MAIN_FILE}. Save that first, and its other files beside it.",
            root.display()
        ),
    }
    let name = name_in(content)?;
    for (other_name, other) in folders.filter(|(_, other)| other != folder) {
        ensure!(
            !other_name.eq_ignore_ascii_case(&name),
            "the skill {other_name} is in {}. Change it there, or choose another name.",
            other.join(MAIN_FILE).display()
        );
        ensure!(!other.starts_with(folder), "it would hide the skill {other_name}. Choose another folder.");
    }
    Ok(name)
}

fn name_in(content: &str) -> Result<String> {
    let (front, body) = split(content);
    let field = |value: Option<String>, key: &str, most: usize| {
        let value = value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let value = value.with_context(|| format!("the front matter has no `{key}`. {FORMAT}"))?;
        ensure!(value.chars().count() <= most, "`{key}` has at most {most} characters.");
        Ok(value)
    };
    let name = field(front.name, "name", MAX_NAME_CHARS)?;
    field(front.description, "description", MAX_DESCRIPTION_CHARS)?;
    ensure!(!body.trim().is_empty(), "the skill has no instructions. {FORMAT}");
    Ok(name)
}
