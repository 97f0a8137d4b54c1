//! The `write_file` tool.

use anyhow::Result;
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
        let (bytes, note) = match Saved::parse(&target.name, target.old.as_deref().unwrap_or_default()) {
            Ok(old) => (old.encode(&with_line_ends_of(&old.text, &content)), ""),
            // The model saw this character for what did not decode, and is copying it back.
            Err(error) if content.contains(char::REPLACEMENT_CHARACTER) => return Err(error),
            Err(_) => (content.into_bytes(), " It is UTF-8 now, which it was not."),
        };
        let done = format!("Wrote {} to {}.{note}", words::count(bytes.len() as u64, "byte"), target.name);
        Ok(Output::changed(done, scope.workspace.write(target, bytes).await?))
    }
}

fn appended(name: &str, old: &[u8], content: &str) -> Result<Vec<u8>> {
    let saved = Saved::parse(name, old)?;
    Ok(saved.encode(&format!("{}{}", saved.text, with_line_ends_of(&saved.text, content))))
}
