//! The `screenshot` tool.

use anyhow::{Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};
use crate::domain::Image;
use crate::media::{self, Media};
use crate::workspace;

pub struct Screenshot;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// URL, localhost too, or file path
    url: String,
    width: Option<u32>,
    height: Option<u32>,
}

#[async_trait]
impl Tool for Screenshot {
    type Args = Args;

    fn name(&self) -> &str {
        "screenshot"
    }

    fn description(&self) -> &str {
        "See a web page or HTML file as a browser shows it (default 1280x800)."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[("path", "url")]
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_leave_sandbox() && scope.workspace.has_browser()
    }

    fn summary(&self, args: &Args) -> String {
        args.url.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { url, width, height } = args;
        let (width, height) =
            (width.unwrap_or(1280).clamp(200, 4000), height.unwrap_or(800).clamp(200, 8000));
        let workspace::Picture { png, hosts } =
            scope.workspace.screenshot(workspace::Screenshot { page: url.clone(), width, height }).await?;
        let picture = tokio::task::spawn_blocking(move || media::read("The screenshot", &png)).await??;
        let Media::Image { mime, bytes } = picture else { bail!("The browser wrote no picture.") };
        let hosts: String = hosts.iter().map(|line| format!("\n[{line}]")).collect();
        Ok(Output {
            images: vec![Image { mime, bytes }],
            ..Output::text(format!("{url} at {width}x{height}{hosts}"))
        })
    }
}
