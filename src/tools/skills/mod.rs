//! Agent Skills: folders with a `SKILL.md`. The model sees names and descriptions, and reads the
//! rest when it needs it.

mod bundle;
mod find;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::words;
use bundle::{MAIN_FILE, Reader};
use find::{Skill, Skills, find, split};

/// Of the system prompt.
const LISTING_BYTES: usize = 2000;
const MOST_FILES_SHOWN: usize = 100;

pub struct ReadSkill;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    name: Option<String>,
    file: Option<PathBuf>,
}

#[async_trait]
impl Tool for ReadSkill {
    type Args = Args;

    fn name(&self) -> &str {
        "skill"
    }

    fn description(&self) -> &str {
        "Read a skill's instructions, or one of its files. With no name, list all skills."
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    /// Even where there are no skills: a list of tools that changed with `/cd` would miss the provider's cache.
    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        given([args.name.as_deref(), args.file.as_deref().and_then(Path::to_str)])
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let scope = scope.clone();
        tokio::task::spawn_blocking(move || read(&scope, args)).await?.map(Output::text)
    }
}

fn read(scope: &Scope, Args { name, file }: Args) -> Result<String> {
    let (skills, reader) = (find(scope), Reader::new(scope));
    let file = file.filter(|file| !file.as_os_str().is_empty());
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        ensure!(file.is_none(), "Bad arguments: give the `name` of the skill that `file` belongs to.");
        return Ok(lines(&skills, 1024).concat());
    };
    let Some((_, Skill { folder, .. })) =
        skills.iter().find(|(other, _)| other.eq_ignore_ascii_case(name.trim()))
    else {
        match words::nearest(&name, skills.keys().map(|name| &**name)) {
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

/// The part of the system prompt that names the skills. Descriptions shrink until it fits.
pub fn listing(scope: &Scope) -> Option<String> {
    let skills =
        Some(scope).filter(|scope| scope.may_change_host()).map(find).filter(|skills| !skills.is_empty())?;
    let fits = |lines: &Vec<String>| lines.iter().map(String::len).sum::<usize>() <= LISTING_BYTES;
    let mut shown = [1024, 300, 150, 60]
        .into_iter()
        .map(|limit| lines(&skills, limit))
        .find(fits)
        .unwrap_or_else(|| lines(&skills, 0));
    while !fits(&shown) {
        shown.pop();
    }
    let more =
        Some(skills.len() - shown.len()).filter(|more| *more > 0).map(|more| format!("and {more} more."));
    Some(format!(
        "Skills. When one fits the task, first read it with the skill tool:\n{}{}",
        shown.concat(),
        more.unwrap_or_default()
    ))
}

fn lines(skills: &Skills, limit: usize) -> Vec<String> {
    let line = |(name, skill): (&String, &Skill)| match limit {
        0 => format!("- {name}\n"),
        _ => format!("- {name}: {}\n", words::one_line(&skill.description, limit)),
    };
    skills.iter().map(line).collect()
}
