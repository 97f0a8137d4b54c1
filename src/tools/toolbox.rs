//! Which tools are offered, and what all of their calls and results have in common.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::mcp::Mcp;
use super::tool::{AnyTool, Effect, Output, Scope, Tool};
use super::{
    delegate, edit_file, notes, processes, read_file, screenshot, search_files, search_sessions, send_file,
    shell, skills, web_fetch, web_search, write_file,
};
use crate::domain::{ToolCall, ToolSchema};
use crate::{secrets, words};

/// Tools that can page stay well under this.
const MAX_RESULT_BYTES: usize = 40_000;

const DETAIL_BYTES: usize = 4000;

pub struct Toolbox {
    /// In the order that the model sees them.
    built_in: Vec<Arc<dyn AnyTool>>,
    /// Theirs, which all turns share: a copy is larger than the rest of a waiting turn.
    schemas: OnceLock<Vec<Arc<ToolSchema>>>,
    pub mcp: Arc<Mcp>,
}

/// A call that has been matched to its tool, and has not run yet.
pub struct Invocation {
    /// One short line, for showing progress.
    pub summary: String,
    /// More of it, if that line leaves something out.
    pub detail: Option<String>,
    target: Result<(Arc<dyn AnyTool>, Value)>,
}

impl Toolbox {
    pub fn new() -> Toolbox {
        Toolbox { built_in: Vec::new(), schemas: OnceLock::new(), mcp: Arc::default() }
            .with(shell::Shell)
            .with(processes::Processes)
            .with(read_file::ReadFile)
            .with(write_file::WriteFile)
            .with(edit_file::EditFile)
            .with(search_files::SearchFiles)
            .with(web_search::WebSearch)
            .with(web_fetch::WebFetch)
            .with(search_sessions::SearchSessions)
            .with(notes::Notes)
            .with(send_file::SendFile)
            .with(screenshot::Screenshot)
            .with(skills::ReadSkill)
            .with(delegate::Delegate)
    }

    pub fn with(mut self, tool: impl Tool + 'static) -> Toolbox {
        self.built_in.push(Arc::new(tool));
        self
    }

    pub async fn schemas(&self, scope: &Scope) -> Vec<Arc<ToolSchema>> {
        let of_servers = self.mcp.tools(scope).await;
        let of_servers = of_servers.iter().map(|tool| (tool, Arc::new(tool.schema())));
        let shared =
            self.schemas.get_or_init(|| self.built_in.iter().map(|tool| tool.schema().into()).collect());
        let all = self.built_in.iter().zip(shared.iter().cloned()).chain(of_servers);
        all.filter(|(tool, _)| tool.is_offered(scope)).map(|(_, schema)| schema).collect()
    }

    pub async fn prepare(&self, scope: &Scope, call: &ToolCall) -> Invocation {
        let target = self.find(scope, &call.name).await.and_then(|tool| {
            let arguments = tool.conform(arguments(call)?)?;
            Ok((tool, arguments))
        });
        let summary = target.as_ref().ok().and_then(|(tool, arguments)| tool.summarise(arguments));
        let whole = summary.as_deref().unwrap_or(&call.arguments);
        let (summary, detail) = (plain_line(whole), words::visible(&secrets::mask(whole)));
        let detail = (detail.trim() != summary).then(|| words::head_and_tail(&detail, DETAIL_BYTES));
        Invocation { summary, detail, target }
    }

    /// A call of a tool that is not on offer counts as one that changes things.
    pub fn effect(&self, scope: &Scope, call: &ToolCall) -> Effect {
        self.offered(scope, &call.name).map_or(Effect::Changes, |tool| tool.has_effect())
    }

    pub fn offers(&self, scope: &Scope, call: &ToolCall) -> bool {
        self.offered(scope, &call.name).is_some()
    }

    /// Whether a workspace that kept the call's result can give the tool's.
    pub fn can_pick_up(&self, scope: &Scope, call: &ToolCall) -> bool {
        self.offered(scope, &call.name).is_some_and(|tool| tool.can_be_picked_up())
    }

    fn offered(&self, scope: &Scope, name: &str) -> Option<Arc<dyn AnyTool>> {
        let built_in = self.built_in.iter().find(|tool| tool.is_named(name)).cloned();
        built_in.or_else(|| self.mcp.find(scope, name)).filter(|tool| tool.is_offered(scope))
    }

    async fn find(&self, scope: &Scope, name: &str) -> Result<Arc<dyn AnyTool>> {
        if let Some(tool) = self.offered(scope, name) {
            return Ok(tool);
        }
        let names: Vec<_> = self.schemas(scope).await.iter().map(|schema| schema.name.clone()).collect();
        Err(anyhow!(
            "There is no tool `{}` here. The tools are: {}.",
            words::clip(name, 80),
            names.join(", ")
        ))
    }

    pub async fn shut_down(&self) {
        self.mcp.shut_down().await;
    }
}

impl Invocation {
    /// Whatever goes wrong becomes a failed output, for the model to read.
    pub async fn run(self, scope: &Scope) -> Output {
        let output = match self.target {
            Ok((tool, arguments)) => tool.call(scope, arguments).await,
            Err(error) => Err(error),
        };
        let output = output.unwrap_or_else(|error| Output::failure(format!("{error:#}")));
        Output { text: fit(&output.text), diff: output.diff.as_deref().map(fit), ..output }
    }
}

/// A result's text as the model may have it.
pub fn fit(text: &str) -> String {
    words::head_and_tail(&secrets::mask(text), MAX_RESULT_BYTES)
}

fn arguments(call: &ToolCall) -> Result<Value> {
    if call.arguments.trim().is_empty() {
        return Ok(json!({}));
    }
    serde_json::from_str(&call.arguments).context("Bad arguments: they are not valid JSON")
}

fn plain_line(text: &str) -> String {
    words::one_line(&secrets::mask(text).replace(char::is_control, " "), 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_is_one_plain_line_of_the_telling_arguments() {
        let summary =
            |tool: &dyn AnyTool, arguments| tool.summarise(&arguments).map(|text| plain_line(&text));
        assert_eq!(
            summary(&shell::Shell, json!({"command": "a\n\u{1b}[2Jb", "timeout_s": 5})).unwrap(),
            "a [2Jb"
        );
        assert_eq!(
            summary(&write_file::WriteFile, json!({"path": "a.txt", "content": "long"})).unwrap(),
            "a.txt"
        );
        assert_eq!(summary(&processes::Processes, json!({"id": 3, "action": "kill"})).unwrap(), "kill 3");
        assert_eq!(summary(&shell::Shell, json!({})), None);
    }
}
