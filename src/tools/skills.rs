//! The `skill` tool. The model sees skills' names and descriptions, and reads the rest when it needs it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::config::ToolGroup;
use crate::words;
use crate::workspace::{MAX_DESCRIPTION_CHARS, Overview, Skills};

/// A tool's result is cut a little above this.
const FULL_LIST_BYTES: usize = 36_000;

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
    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Host)
    }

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
            let Overview { skills, unreadable, .. } = scope.workspace.overview().await?;
            let left_out = unreadable
                .iter()
                .map(|file| format!("{} was left out: {}\n", file.path.display(), file.cause));
            let listed = lines(&skills, longest_description(&skills, FULL_LIST_BYTES));
            return Ok(Output::text(listed.into_iter().chain(left_out).collect::<String>()));
        };
        scope.workspace.read_skill(&name, file).await.map(Output::text)
    }
}

/// The part of the system prompt that names the skills and, if they had to shrink to fit, a notice.
pub fn listing(skills: &Skills, bytes: usize) -> (String, Option<String>) {
    if skills.is_empty() {
        return (String::new(), None);
    }
    let limit = longest_description(skills, bytes);
    let (mut shown, mut used) = (lines(skills, limit), 0);
    shown.retain(|line| {
        used += line.len();
        used <= bytes
    });
    let listing =
        format!("Skills. When one fits the task, first read it with the skill tool:\n{}", shown.concat());
    let (more, loss) = match (limit, skills.len() - shown.len()) {
        (MAX_DESCRIPTION_CHARS, _) => return (listing.trim_end().into(), None),
        (0, 0) => (String::new(), "only their names".into()),
        (0, more) => (format!("and {more} more. "), format!("only the names of {}", shown.len())),
        _ => (String::new(), format!("the first {limit} characters of each description")),
    };
    let notice = format!(
        "The list of {} does not fit its share of this model's window, so the prompt holds {loss}. Remove \
         some, or use a model with a larger `context_window`.",
        words::count(skills.len() as u64, "skill")
    );
    (format!("{listing}{more}The skill tool lists all, with longer descriptions."), Some(notice))
}

/// In characters, for a list of at most `bytes`.
fn longest_description(skills: &Skills, bytes: usize) -> usize {
    let fits = |limit: &usize| lines(skills, *limit).iter().map(String::len).sum::<usize>() <= bytes;
    [MAX_DESCRIPTION_CHARS, 600, 300, 200, 150, 100, 60].into_iter().find(fits).unwrap_or(0)
}

fn lines(skills: &Skills, limit: usize) -> Vec<String> {
    let line = |(name, description): (&String, &String)| match limit {
        0 => format!("- {name}\n"),
        _ => format!("- {name}: {}\n", words::one_line(description, limit)),
    };
    skills.iter().map(line).collect()
}
