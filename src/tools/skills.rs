//! The `skill` tool. The model sees skills' names and descriptions, and reads the rest when it needs it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::words;
use crate::workspace::Skills;

/// Of the system prompt.
const LISTING_BYTES: usize = 2000;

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
        let file = args.file.filter(|file| !file.as_os_str().is_empty());
        let Some(name) = args.name.filter(|name| !name.is_empty()) else {
            ensure!(file.is_none(), "Bad arguments: give the `name` of the skill that `file` belongs to.");
            return Ok(Output::text(lines(&scope.workspace.overview().await?.skills, 1024).concat()));
        };
        scope.workspace.read_skill(&name, file).await.map(Output::text)
    }
}

/// The part of the system prompt that names the skills. Descriptions shrink until it fits.
pub fn listing(skills: &Skills) -> Option<String> {
    if skills.is_empty() {
        return None;
    }
    let fits = |lines: &Vec<String>| lines.iter().map(String::len).sum::<usize>() <= LISTING_BYTES;
    let mut shown = [1024, 300, 150, 60]
        .into_iter()
        .map(|limit| lines(skills, limit))
        .find(fits)
        .unwrap_or_else(|| lines(skills, 0));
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
    let line = |(name, description): (&String, &String)| match limit {
        0 => format!("- {name}\n"),
        _ => format!("- {name}: {}\n", words::one_line(description, limit)),
    };
    skills.iter().map(line).collect()
}
