//! The `search_files` tool: finds lines, or lists files.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool, given};
use crate::config::ToolGroup;
use crate::workspace::Search;

pub struct SearchFiles;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    pattern: Option<String>,
    path: Option<String>,
    /// Such as *.rs
    glob: Option<String>,
}

#[async_trait]
impl Tool for SearchFiles {
    type Args = Args;

    fn name(&self) -> &str {
        "search_files"
    }

    fn description(&self) -> &str {
        "Find lines that match a regular expression, or without a pattern list files. Skips git-ignored files."
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Host)
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_see_host()
    }

    fn summary(&self, args: &Args) -> String {
        given([args.pattern.as_deref(), args.path.as_deref(), args.glob.as_deref()])
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let [pattern, path, glob] =
            [args.pattern, args.path, args.glob].map(|text| text.filter(|text| !text.is_empty()));
        scope.workspace.search(Search { pattern, path, glob }).await.map(Output::text)
    }
}
