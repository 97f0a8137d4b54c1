//! The `edit_file` tool: replaces exact text and leaves every other byte alone.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::config::ToolGroup;
use crate::workspace::Edit;

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    old: String,
    new: String,
    all: Option<bool>,
}

#[async_trait]
impl Tool for EditFile {
    type Args = Args;

    fn name(&self) -> &str {
        "edit_file"
    }

    fn description(&self) -> &str {
        "Replace the exact text `old` with `new`. It must occur once, unless `all` is set."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[
            ("old_string", "old"),
            ("old_str", "old"),
            ("old_text", "old"),
            ("new_string", "new"),
            ("new_str", "new"),
            ("new_text", "new"),
            ("replace_all", "all"),
        ]
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Host)
    }

    fn is_one_workspace_call(&self) -> bool {
        true
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { path, old, new, all } = args;
        let edit = Edit::Replace { old, new, all: all.unwrap_or(false) };
        scope.workspace.edit(&path, edit).await.map(Output::edited)
    }
}
