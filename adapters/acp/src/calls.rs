//! Tool calls, as the editor's `tool_call` and `tool_call_update`.

use std::path::Path;

use serde_json::{Value, json};

use crate::diff::{self, Diff, Hunk};

/// Those that have not ended.
#[derive(Default)]
pub struct Calls(Vec<Call>);

struct Call {
    /// The id in Baton's events, which a later call may have too.
    key: String,
    /// The editor's id, which is unique in its thread.
    id: String,
    name: String,
}

impl Calls {
    pub fn is_open(&self, key: &str) -> bool {
        self.0.iter().any(|call| call.key == key)
    }

    /// `detail` is all of the summary, which for a file tool is the path.
    pub fn begin(
        &mut self,
        id: String,
        key: &str,
        name: &str,
        summary: &str,
        detail: Option<&str>,
        root: &Path,
    ) -> Value {
        let mut update = json!({
            "sessionUpdate": "tool_call",
            "toolCallId": id,
            "title": format!("{name} {summary}").trim_end(),
            "kind": kind(name),
            "status": "in_progress",
        });
        let whole = detail.unwrap_or(summary);
        // Arguments that did not fit are shown as they came.
        if tool(name).ends_with("_file") && !whole.is_empty() && !whole.starts_with(['{', '~', '(']) {
            update["locations"] = json!([{"path": root.join(whole).to_string_lossy()}]);
        }
        if let Some(detail) = detail {
            update["rawInput"] = detail.into();
        }
        self.0.push(Call { key: key.into(), id, name: name.into() });
        update
    }

    pub fn output(&self, key: &str, printed: &str) -> Option<Value> {
        let mut update = status(&self.0.iter().find(|call| call.key == key)?.id, "in_progress");
        update["content"] = json!([text(&fenced("", printed))]);
        Some(update)
    }

    pub fn end(
        &mut self,
        key: &str,
        ok: bool,
        diff: Option<&str>,
        output: &str,
        root: &Path,
    ) -> Option<Value> {
        let call = self.0.remove(self.0.iter().position(|call| call.key == key)?);
        let mut update = status(&call.id, if ok { "completed" } else { "failed" });
        update["content"] = match diff.map(|diff| diff::parse(diff).ok_or(diff)) {
            Some(Ok(Diff { name, hunks })) => {
                let path = root.join(name).to_string_lossy().into_owned();
                update["locations"] = json!([{"path": path, "line": hunks.first().map(|hunk| hunk.line)}]);
                let change = |Hunk { old, new, .. }| json!({"type": "diff", "path": path, "oldText": old, "newText": new});
                hunks.into_iter().map(change).collect()
            }
            Some(Err(diff)) => json!([text(&fenced("diff", diff))]),
            None if output.is_empty() => json!([]),
            None => json!([text(&fenced("", output))]),
        };
        Some(update)
    }

    /// At the end of a turn, which may have been stopped.
    pub fn end_all(&mut self) -> Vec<Value> {
        self.0.drain(..).map(|call| status(&call.id, "failed")).collect()
    }

    /// The editor's id of the call that is running, if there is just one. A subagent's parent only waits.
    pub fn only_running(&self) -> Option<&str> {
        let mut running = self.0.iter().filter(|call| call.name != "delegate");
        running.next().filter(|_| running.next().is_none()).map(|call| &*call.id)
    }

    pub fn is_running(&self, id: &str) -> bool {
        self.0.iter().any(|call| call.id == id)
    }
}

pub fn status(id: &str, status: &str) -> Value {
    json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status})
}

/// A call's content, in Markdown.
pub fn text(markdown: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": markdown}})
}

/// Without the "subagent 1: " or "judge: " before it.
fn tool(name: &str) -> &str {
    name.rsplit(": ").next().unwrap_or(name)
}

fn kind(name: &str) -> &'static str {
    match tool(name) {
        "read_file" | "skill" | "attach" => "read",
        "write_file" | "edit_file" => "edit",
        "search_files" | "search_sessions" | "web_search" => "search",
        "shell" | "jobs" => "execute",
        "web_fetch" | "screenshot" => "fetch",
        "delegate" => "think",
        _ => "other",
    }
}

/// The fence is longer than any in the text, so that all of it stays text.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}
