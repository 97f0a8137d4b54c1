//! The `write_file` tool.

use anyhow::{Context, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::encoding::{Saved, with_line_ends_of};
use super::tool::{Effect, Output, Scope, Tool};
use crate::words;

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

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    fn summary(&self, args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { path, content, append } = args;
        let target = scope.workspace.open(&path).await?;
        if let (Some(true), Some(old @ [_, ..])) = (append, target.old.as_deref()) {
            let bytes = appended(&target.name, old, &content)?;
            let added = words::count(bytes.len().saturating_sub(old.len()) as u64, "byte");
            let done = format!("Appended {added} to {}.", target.name);
            return Ok(Output::changed(done, scope.workspace.write(target, bytes).await?));
        }
        let old = target.old.as_deref().and_then(Saved::parse);
        let as_before = old.and_then(|old| old.encode(&with_line_ends_of(&old.text, &content)));
        let bytes = as_before.unwrap_or_else(|| content.into_bytes());
        let done = format!("Wrote {} to {}.", words::count(bytes.len() as u64, "byte"), target.name);
        Ok(Output::changed(done, scope.workspace.write(target, bytes).await?))
    }
}

fn appended(name: &str, old: &[u8], content: &str) -> Result<Vec<u8>> {
    let saved = Saved::parse(old).with_context(|| {
        format!("{name} is binary or of mixed encodings, so adding text would damage it.")
    })?;
    let text = format!("{}{}", saved.text, with_line_ends_of(&saved.text, content));
    saved.encode(&text).with_context(|| {
        format!("{name} is saved as {}, which lacks a character of the new text.", saved.encoding.name())
    })
}
