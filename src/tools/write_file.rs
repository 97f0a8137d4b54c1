//! The `write_file` tool.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::config::ToolGroup;
use crate::workspace::Edit;

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    content: String,
    append: Option<bool>,
}

#[async_trait]
impl Tool for WriteFile {
    type Args = Args;

    fn name(&self) -> &str {
        "write_file"
    }

    fn description(&self) -> &str {
        "Create or replace a file, with its folders."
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
        let Args { path, content, append } = args;
        let edit = if append == Some(true) { Edit::Append(content) } else { Edit::Write(content) };
        scope.workspace.edit(&path, edit).await.map(Output::edited)
    }
}
