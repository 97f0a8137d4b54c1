//! The `web_search` tool.

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Role, Scope, Tool};
use crate::config::{Network, ToolGroup};
use crate::provider::{Findings, Link};
use crate::recovery::Backend;
use crate::workspace::network::Destination;
use crate::{secrets, words};

/// The most that Brave and Tavily take.
const MAX_QUERY_CHARS: usize = 400;
const MAX_LINKS: usize = 12;
const MAX_SUMMARY_CHARS: usize = 8000;

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    query: String,
}

#[async_trait]
impl Tool for WebSearch {
    type Args = Args;

    fn name(&self) -> &str {
        "web_search"
    }

    fn description(&self) -> &str {
        "Search the web. In your answer, link the pages that you used."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[("q", "query")]
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn group(&self) -> Option<ToolGroup> {
        Some(ToolGroup::Web)
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.role == Role::Worker
            && scope.config.tools.network != Network::Off
            && scope.searcher.backends(&scope.config).is_ok_and(|backends| !backends.is_empty())
    }

    fn summary(&self, args: &Args) -> String {
        args.query.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let query = secrets::mask(args.query.trim());
        ensure!(!query.is_empty(), "Bad arguments: `query` is empty.");
        ensure!(
            query.chars().count() <= MAX_QUERY_CHARS,
            "Bad arguments: `query` is over {MAX_QUERY_CHARS} characters. Use a few keywords."
        );
        let mut failures = Vec::new();
        for backend in scope.searcher.backends(&scope.config)? {
            allow(scope, &backend).await?;
            match scope.searcher.search(&scope.config, &backend, &query).await {
                Ok(findings) => return Ok(Output::text(report(&findings))),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        failures.dedup();
        ensure!(!failures.is_empty(), "Web search is no longer set up.");
        bail!(failures.join("\n"))
    }
}

/// The owner chose the back end, so its address may be a private one, for members too.
async fn allow(scope: &Scope, backend: &Backend) -> Result<()> {
    let (tools, destination) = (&scope.config.tools, Destination::of(backend.url())?);
    match tools.network {
        Network::Open => Ok(()),
        Network::Ask if destination.is_in(&tools.network_hosts) => Ok(()),
        Network::Ask | Network::Off => scope.gate().allow(&destination).await,
    }
}

fn report(Findings { summary, links, warning }: &Findings) -> String {
    let mut parts = vec![words::clip(summary.trim(), MAX_SUMMARY_CHARS)];
    parts.extend(links.iter().take(MAX_LINKS).zip(1..).map(|(link, number)| entry(number, link)));
    if links.is_empty() {
        parts.push("[The search found no pages. Try other words.]".into());
    }
    parts.extend(warning.iter().map(|warning| format!("[{warning}]")));
    words::paragraphs(parts)
}

fn entry(number: usize, Link { url, title, excerpt, date }: &Link) -> String {
    let date = if date.is_empty() { String::new() } else { format!(" ({})", words::one_line(date, 30)) };
    let heading = format!("{number}. {}{date}", words::one_line(title, 200));
    let lines = [heading.trim_end(), &words::one_line(url, 2000), &words::one_line(excerpt, 600)];
    lines.join("\n").trim_end().to_owned()
}
