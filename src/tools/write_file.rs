//! The `write_file` tool.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Target;
use super::tool::{Effect, Output, Scope, Tool};
use crate::words;
use crate::workspace::encoding::{Saved, with_line_ends_of};

pub struct WriteFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    content: String,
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
        Effect::ChangesFiles
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { path, content } = args;
        let target = Target::open(scope, &path)?;
        let old = target.old.as_deref().and_then(Saved::parse);
        let as_before = old.and_then(|old| old.encode(&with_line_ends_of(&old.text, &content)));
        let bytes = as_before.unwrap_or_else(|| content.into_bytes());
        let done = format!("Wrote {} to {}.", words::count(bytes.len() as u64, "byte"), target.name);
        target.save(scope, &bytes, done).await
    }
}
