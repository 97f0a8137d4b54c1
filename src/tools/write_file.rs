//! The `write_file` tool.

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::change::Target;
use super::tool::{Output, Scope, Tool, parse, schema};
use crate::domain::ToolSchema;
use crate::words;
use crate::workspace::encoding::{Saved, with_line_ends_of};

pub struct WriteFile;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for WriteFile {
    fn schema(&self) -> ToolSchema {
        let properties = json!({"path": {"type": "string"}, "content": {"type": "string"}});
        schema("write_file", "Create or replace a file, with its folders.", properties, &["path", "content"])
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_change_host()
    }

    async fn run(&self, scope: &Scope, arguments: Value) -> Result<Output> {
        let Arguments { path, content } = parse(arguments)?;
        let target = Target::open(scope, &path)?;
        let old = target.old.as_deref().and_then(Saved::parse);
        let as_before = old.and_then(|old| old.encode(&with_line_ends_of(&old.text, &content)));
        let bytes = as_before.unwrap_or_else(|| content.into_bytes());
        let done = format!("Wrote {} to {}.", words::count(bytes.len() as u64, "byte"), target.name);
        target.save(scope, &bytes, done).await
    }
}
