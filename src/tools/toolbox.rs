//! The one door to every tool: which are offered, and what all of their results have in common.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::mcp::Mcp;
use super::tool::{Output, Scope, Tool};
use super::{
    edit_file, notes, processes, read_file, schedule, screenshot, search_files, search_sessions, send_file,
    shell, skills, web_fetch, write_file,
};
use crate::domain::{ToolCall, ToolSchema};
use crate::store::Store;
use crate::workspace::process;
use crate::{secrets, words};

/// In the order that the model sees them.
const BUILT_IN: &[&dyn Tool] = &[
    &shell::Shell,
    &processes::Processes,
    &read_file::ReadFile,
    &write_file::WriteFile,
    &edit_file::EditFile,
    &search_files::SearchFiles,
    &web_fetch::WebFetch,
    &search_sessions::SearchSessions,
    &notes::Notes,
    &send_file::SendFile,
    &schedule::Schedule,
    &screenshot::Screenshot,
    &skills::ReadSkill,
];

/// Tools that can page stay well under this.
const MAX_RESULT_BYTES: usize = 40_000;

pub struct Toolbox {
    mcp: Mcp,
}

impl Toolbox {
    pub fn new() -> Toolbox {
        Toolbox { mcp: Mcp::default() }
    }

    pub async fn schemas(&self, scope: &Scope) -> Vec<ToolSchema> {
        let of_servers = self.mcp.schemas(scope).await;
        offered(scope).map(|tool| tool.schema()).chain(of_servers).collect()
    }

    /// Whatever goes wrong becomes a failed output, for the model to read.
    pub async fn run(&self, scope: &Scope, call: &ToolCall) -> Output {
        let output = self.dispatch(scope, call).await;
        let output = output.unwrap_or_else(|error| Output::failure(format!("{error:#}")));
        let fit = |text: &str| words::head_and_tail(&secrets::mask(text), MAX_RESULT_BYTES);
        Output { text: fit(&output.text), diff: output.diff.as_deref().map(fit), ..output }
    }

    async fn dispatch(&self, scope: &Scope, call: &ToolCall) -> Result<Output> {
        if let Some(tool) = offered(scope).find(|tool| tool.schema().name == call.name) {
            return tool.run(scope, arguments(call)?).await;
        }
        if let Some((server, offer)) = self.mcp.find(scope, &call.name) {
            return server.call(scope, offer, arguments(call)?).await;
        }
        let names: Vec<_> = self.schemas(scope).await.into_iter().map(|schema| schema.name).collect();
        bail!("There is no tool `{}` here. The tools are: {}.", words::clip(&call.name, 80), names.join(", "))
    }

    /// Background jobs end with the Baton process that collects their output.
    pub async fn shut_down(&self, store: &Store) {
        self.mcp.shut_down().await;
        if let Err(error) = process::stop_own(store).await {
            tracing::warn!("cannot record the end of background jobs: {error:#}");
        }
    }
}

fn offered(scope: &Scope) -> impl Iterator<Item = &'static dyn Tool> {
    BUILT_IN.iter().copied().filter(|tool| tool.offered(scope))
}

fn arguments(call: &ToolCall) -> Result<Value> {
    if call.arguments.trim().is_empty() {
        return Ok(json!({}));
    }
    match serde_json::from_str(&call.arguments).context("Bad arguments: they are not valid JSON")? {
        object @ Value::Object(_) => Ok(object),
        _ => bail!("Bad arguments: they must be a JSON object."),
    }
}

/// One short line of a call's arguments, for showing progress.
pub fn summary(call: &ToolCall) -> String {
    const TELLING: [&str; 11] =
        ["action", "id", "name", "command", "pattern", "path", "glob", "url", "words", "add", "forget"];
    let arguments = arguments(call).unwrap_or_default();
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let values = TELLING.iter().map(|key| &arguments[key]).filter(|value| !value.is_null());
    let told: Vec<_> = values.map(plain).collect();
    let line =
        if told.is_empty() && arguments != json!({}) { call.arguments.clone() } else { told.join(" ") };
    words::one_line(&secrets::mask(&line).replace(char::is_control, " "), 100)
}

/// Tools that are not known to leave files alone, such as an MCP server's, may change them.
pub fn may_change_files(call: &ToolCall) -> bool {
    const HARMLESS: [&str; 10] = [
        "jobs",
        "read_file",
        "search_files",
        "web_fetch",
        "search_sessions",
        "notes",
        "send_file",
        "schedule",
        "screenshot",
        "skill",
    ];
    !HARMLESS.contains(&call.name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary_of(arguments: &str) -> String {
        summary(&ToolCall { id: "1".into(), name: "any".into(), arguments: arguments.into() })
    }

    #[test]
    fn a_summary_is_one_plain_line() {
        assert_eq!(summary_of(r#"{"command": "a\n\u001b[2Jb", "timeout_s": 5}"#), "a [2Jb");
        assert_eq!(summary_of(r#"{"path": "a.txt", "content": "long"}"#), "a.txt");
        assert_eq!(summary_of(r#"{"id": 3, "action": "kill"}"#), "kill 3");
        assert_eq!(summary_of("{broken"), "{broken");
        assert_eq!(summary_of(""), "");
    }
}
