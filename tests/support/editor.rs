//! An editor: a small client of the Agent Client Protocol, which runs `baton acp`.

use std::collections::HashSet;
use std::io::{PipeWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::world::{Process, World};
use super::{until, wait_for};

/// It answers no request by itself. Dropping it is a `kill -9`.
pub struct Editor {
    pub process: Process,
    input: PipeWriter,
    /// The project that it opens sessions in.
    pub folder: PathBuf,
    /// The `mcpServers` that it gives.
    pub servers: Value,
    /// The one that was opened last, which prompts go to.
    pub session: String,
    next_id: u64,
    /// The ids of the permission requests that `question` has given.
    seen: HashSet<String>,
}

impl World {
    /// An editor whose project is the workspace. `baton acp` itself starts in another folder.
    #[track_caller]
    pub fn editor(&self) -> Editor {
        self.editor_with(&["acp"])
    }

    #[track_caller]
    pub fn editor_with(&self, arguments: &[&str]) -> Editor {
        let (output, input) = std::io::pipe().unwrap();
        let mut command = self.command(arguments);
        command.current_dir("/").stdin(output);
        let mut editor = Editor {
            process: Process::start(command),
            input,
            folder: self.workspace.clone(),
            servers: json!([]),
            session: String::new(),
            next_id: 0,
            seen: HashSet::new(),
        };
        let offered = json!({"fs": {"readTextFile": true, "writeTextFile": true}, "terminal": true});
        editor.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": offered}));
        editor
    }
}

impl Editor {
    /// The id and the title of each session on the first page, in any folder.
    #[track_caller]
    pub fn list(&mut self) -> Vec<(String, String)> {
        let page = self.call("session/list", json!({}));
        let pair = |session: &Value| (text(&session["sessionId"]), text(&session["title"]));
        page["sessions"].as_array().unwrap().iter().map(pair).collect()
    }

    #[track_caller]
    pub fn new_session(&mut self) -> String {
        let opened = self.call("session/new", json!({"cwd": self.folder, "mcpServers": self.servers}));
        self.session = text(&opened["sessionId"]);
        self.session.clone()
    }

    #[track_caller]
    pub fn new_session_in(&mut self, folder: &Path) -> String {
        std::fs::create_dir_all(folder).unwrap();
        self.folder = folder.into();
        self.new_session()
    }

    /// Loads the session that is listed with this title.
    #[track_caller]
    pub fn load(&mut self, title: &str) {
        self.open("session/load", title);
    }

    #[track_caller]
    pub fn resume(&mut self, title: &str) {
        self.open("session/resume", title);
    }

    #[track_caller]
    fn open(&mut self, method: &str, title: &str) {
        let listed = self.list();
        let found = listed.iter().find(|(_, listed)| listed == title);
        self.session = found.unwrap_or_else(|| panic!("{title} is not among {listed:?}")).0.clone();
        self.call(method, json!({"sessionId": self.session, "cwd": self.folder, "mcpServers": self.servers}));
    }

    /// What Baton said between this prompt and its answer, which must be `end_turn`.
    #[track_caller]
    pub fn prompt(&mut self, words: &str) -> String {
        let before = self.said().len();
        let request = self.start(words);
        assert_eq!(self.stop_reason(&request), "end_turn");
        self.said()[before..].trim().into()
    }

    /// Sends a prompt, and gives the id of the request.
    pub fn start(&mut self, words: &str) -> Value {
        self.start_blocks(json!([{"type": "text", "text": words}]))
    }

    pub fn start_blocks(&mut self, blocks: Value) -> Value {
        self.request("session/prompt", json!({"sessionId": self.session, "prompt": blocks}))
    }

    #[track_caller]
    pub fn stop_reason(&self, request: &Value) -> String {
        text(&self.result(request)["stopReason"])
    }

    pub fn cancel(&mut self) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
    }

    /// Waits for the next permission request.
    #[track_caller]
    pub fn question(&mut self) -> Value {
        wait_for("a permission request", || {
            let mut asked = self.calls_of("session/request_permission").into_iter();
            asked.find(|request| self.seen.insert(request["id"].to_string()))
        })
    }

    /// Selects the first option of this kind.
    #[track_caller]
    pub fn choose(&mut self, question: &Value, kind: &str) {
        let options = question["params"]["options"].as_array().unwrap();
        let option = &options.iter().find(|option| option["kind"] == kind).unwrap()["optionId"];
        let outcome = json!({"outcome": "selected", "optionId": option});
        self.send(json!({"id": question["id"], "result": {"outcome": outcome}}));
    }

    /// All the agent's text in the session's thread.
    pub fn said(&self) -> String {
        self.chunks("agent_message_chunk")
    }

    /// All the people's text that Baton sent for it.
    pub fn heard(&self) -> String {
        self.chunks("user_message_chunk")
    }

    /// Chunks are joined as in an editor. A line break stands for a tool call, another speaker or a response.
    pub fn chunks(&self, kind: &str) -> String {
        let (mut joined, mut gap) = (String::new(), "");
        for message in self.messages() {
            let (update, is_own) =
                (&message["params"]["update"], message["params"]["sessionId"] == *self.session);
            match update["sessionUpdate"].as_str() {
                Some(found) if is_own && found == kind => {
                    joined += std::mem::take(&mut gap);
                    joined += &text(&update["content"]["text"]);
                }
                _ if joined.is_empty() => {}
                Some("tool_call" | "user_message_chunk" | "agent_message_chunk") if is_own => gap = "\n",
                None if message.get("method").is_none() => gap = "\n",
                _ => {}
            }
        }
        joined
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        until(&format!("{words:?} in the editor"), || self.said().contains(words));
    }

    /// The session's updates of one kind.
    pub fn updates(&self, kind: &str) -> Vec<Value> {
        self.all_updates().into_iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn all_updates(&self) -> Vec<Value> {
        let own = self
            .calls_of("session/update")
            .into_iter()
            .filter(|it| it["params"]["sessionId"] == *self.session);
        own.map(|mut message| message["params"]["update"].take()).collect()
    }

    /// The session's tool calls, each with its updates applied.
    pub fn tool_calls(&self) -> Vec<Value> {
        let mut calls: Vec<Value> = Vec::new();
        for update in self.all_updates() {
            let known = calls.iter_mut().find(|call| call["toolCallId"] == update["toolCallId"]);
            match (update["sessionUpdate"].as_str().unwrap(), known) {
                ("tool_call", None) => calls.push(update),
                ("tool_call_update", Some(call)) => {
                    call.as_object_mut().unwrap().extend(update.as_object().unwrap().clone())
                }
                ("tool_call" | "tool_call_update", _) => {
                    panic!("a call's id is unknown or used twice: {update}")
                }
                _ => {}
            }
        }
        calls
    }

    /// Baton's requests or notifications of one method.
    pub fn calls_of(&self, method: &str) -> Vec<Value> {
        self.messages().into_iter().filter(|message| message["method"] == method).collect()
    }

    /// All that Baton has sent. Anything but JSON-RPC fails the test, as does a call of `fs/*` or `terminal/*`.
    pub fn messages(&self) -> Vec<Value> {
        let read = |line: &str| {
            let message: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            let allowed = ["session/update", "session/request_permission", "$/cancel_request"];
            assert_eq!(message["jsonrpc"], "2.0", "{line}");
            assert!(message["method"].as_str().is_none_or(|method| allowed.contains(&method)), "{line}");
            message
        };
        self.process.stdout().split_inclusive('\n').filter(|line| line.ends_with('\n')).map(read).collect()
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let request = self.request(method, params);
        self.result(&request)
    }

    /// Ids start at 0.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = json!(self.next_id);
        self.next_id += 1;
        self.send(json!({"id": id, "method": method, "params": params}));
        id
    }

    #[track_caller]
    pub fn result(&self, request: &Value) -> Value {
        let response = self.response(request);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    /// The code and the message.
    #[track_caller]
    pub fn error(&self, request: &Value) -> (i64, String) {
        let response = self.response(request);
        let code = response["error"]["code"].as_i64().unwrap_or_else(|| panic!("{response}"));
        (code, text(&response["error"]["message"]))
    }

    #[track_caller]
    fn response(&self, request: &Value) -> Value {
        let answers = |message: &Value| message.get("id") == Some(request) && message.get("method").is_none();
        wait_for(&format!("the answer to request {request}"), || self.messages().into_iter().find(answers))
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(message.to_string().as_bytes());
    }

    pub fn send_line(&mut self, line: &[u8]) {
        self.input.write_all(&[line, b"\n"].concat()).unwrap();
    }

    /// Closes Baton's standard input.
    pub fn hang_up(self) -> Process {
        self.process
    }

    #[track_caller]
    pub fn quit(self) {
        self.hang_up().finish().ok();
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}
