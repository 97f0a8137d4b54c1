//! The editor's requests. Those about an open session go on to its thread.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use baton_api::{Client, ClientError, McpCommand, SessionChoice};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use crate::request::Request;
use crate::rpc::{self, Error, Message, Peer, params};
use crate::thread::{self, Folder, Followers, Input, Opening};
use crate::turn::stop;
use crate::{Clients, content, list, view};

/// How long a cancelled prompt waits for its turn to end. An editor sends no other prompt meanwhile.
const STOP_TIME: Duration = Duration::from_secs(5);

pub struct Agent<'a, C> {
    peer: Peer,
    clients: &'a mut C,
    /// By the `sessionId` that the editor knows.
    threads: HashMap<String, Open>,
    followers: Followers,
    tasks: JoinSet<()>,
    /// One for each cancelled prompt. Leaving does not wait for them.
    deadlines: JoinSet<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    New,
    Load,
    Resume,
}

struct Open {
    inputs: UnboundedSender<Input>,
    client: Arc<dyn Client>,
    prompts: Vec<Request>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<McpServer>,
}

/// Without a `command` it is on HTTP, which `initialize` does not offer.
#[derive(Deserialize)]
struct McpServer {
    name: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Prompt {
    session_id: String,
    prompt: Vec<content::Block>,
}

#[derive(Deserialize)]
struct List {
    cwd: Option<PathBuf>,
    cursor: Option<String>,
}

impl<'a, C: Clients> Agent<'a, C> {
    pub fn new(peer: Peer, clients: &'a mut C) -> Self {
        Agent {
            peer,
            clients,
            threads: HashMap::new(),
            followers: Followers::default(),
            tasks: JoinSet::new(),
            deadlines: JoinSet::new(),
        }
    }

    pub async fn hear(&mut self, message: Message) {
        while self.tasks.try_join_next().or_else(|| self.deadlines.try_join_next()).is_some() {}
        match message {
            Message::Request { id, method, params } => {
                if let Err(error) = self.take_request(id.clone(), &method, params).await {
                    self.peer.respond(id, Err(error));
                }
            }
            Message::Notification { method, params: given } => match &*method {
                "session/cancel" => {
                    if let Ok(Session { session_id }) = params(given) {
                        self.ensure_answers(|session, _| session == session_id);
                        self.pass_on(&session_id, Input::Cancel).ok();
                    }
                }
                "$/cancel_request" => {
                    self.ensure_answers(|_, request| *request == given["requestId"]);
                    self.pass_to_all(|| Input::CancelRequest(given["requestId"].clone()));
                }
                _ => {}
            },
            Message::Response { id, result } => {
                self.pass_to_all(|| Input::Response { id: id.clone(), result: result.clone() })
            }
            Message::Invalid { id, error } => self.peer.respond(id, Err(error)),
        }
    }

    pub fn tell_all(&self, text: &str) {
        self.pass_to_all(|| Input::Tell(text.into()));
    }

    /// Lets each thread finish what it was given.
    pub async fn leave(mut self) {
        self.threads.drain().for_each(|(_, open)| open.client.stop_reconnecting());
        while self.tasks.join_next().await.is_some() {}
    }

    /// Unless it fails, the request has been answered or will be by a thread.
    async fn take_request(&mut self, id: Value, method: &str, given: Value) -> Result<(), Error> {
        match method {
            "initialize" => self.peer.respond(id, Ok(capabilities())),
            "session/list" => self.peer.clone().respond(id, self.list(params(given)?).await),
            "session/new" => self.open(id, Method::New, given).await?,
            "session/load" => self.open(id, Method::Load, given).await?,
            "session/resume" => self.open(id, Method::Resume, given).await?,
            "session/prompt" => {
                let Prompt { session_id, prompt } = params(given)?;
                let request = Request::new(id);
                self.pass_on(&session_id, Input::Prompt(request.clone(), content::read(prompt)?))?;
                if let Some(open) = self.threads.get_mut(&session_id) {
                    open.prompts.retain(|earlier| !earlier.is_answered());
                    open.prompts.push(request);
                }
            }
            "session/close" => {
                let Session { session_id } = params(given)?;
                self.ensure_answers(|session, _| session == session_id);
                self.pass_on(&session_id, Input::Close(id))?;
                self.threads.remove(&session_id);
            }
            _ => return Err(Error(rpc::METHOD_NOT_FOUND, format!("Baton has no method {method:.100}."))),
        }
        Ok(())
    }

    async fn list(&mut self, List { cwd, cursor }: List) -> Result<Value, Error> {
        let folder = cwd.as_deref().map(Folder::find).transpose()?;
        let sessions = self.clients.in_folder(None).await?.sessions().await?;
        list::page(sessions, folder.as_ref(), cursor.as_deref())
    }

    async fn open(&mut self, request: Value, method: Method, given: Value) -> Result<(), Error> {
        let wanted = match method {
            Method::New => None,
            Method::Load | Method::Resume => Some(params::<Session>(given.clone())?.session_id),
        };
        let Setup { cwd, mcp_servers } = params(given)?;
        let folder = Folder::find(&cwd)?;
        let client = self.clients.in_folder(Some(&folder.real)).await?;
        let status =
            match client.open(wanted.clone().map_or(SessionChoice::New, SessionChoice::Existing)).await {
                Err(ClientError::Refused(why)) if wanted.is_some() => return Err(Error(rpc::NOT_FOUND, why)),
                status => status?,
            };
        let history = if method == Method::Load { Some(client.history(&status.id).await?) } else { None };
        let result = if method == Method::New { json!({"sessionId": status.id}) } else { json!({}) };
        let id = wanted.unwrap_or_else(|| status.id.clone());
        let (servers, problems) = stdio_servers(mcp_servers);
        let opening =
            Opening { request, result, client: client.clone(), folder, status, history, servers, problems };
        // A thread that is open already starts again, so that its prompts stay open.
        if self.threads.contains_key(&id) {
            self.pass_on(&id, Input::Open(Box::new(opening)))
        } else {
            let (inputs, received) = mpsc::unbounded_channel();
            self.tasks.spawn(thread::run(
                self.peer.clone(),
                id.clone(),
                self.followers.clone(),
                opening,
                received,
            ));
            self.threads.insert(id, Open { inputs, client, prompts: Vec::new() });
            Ok(())
        }
    }

    /// Answers cancelled prompts even if their thread is waiting for a lost server or a slow MCP server.
    fn ensure_answers(&mut self, is_cancelled: impl Fn(&str, &Value) -> bool) {
        for (session, open) in &mut self.threads {
            for request in open.prompts.extract_if(.., |request| is_cancelled(session, &request.id)) {
                let (peer, session) = (self.peer.clone(), session.clone());
                let id = request.id.clone();
                let answer = move |text: &str| {
                    peer.update(&session, view::chunk("agent_message_chunk", text));
                    peer.respond(id, stop("cancelled"));
                };
                if request.withdraw() {
                    answer("\n\nThat message was not sent.");
                    continue;
                }
                self.deadlines.spawn(async move {
                    tokio::time::sleep(STOP_TIME).await;
                    if request.claim() {
                        answer("\n\nThe turn has not stopped yet. Baton keeps trying to stop it.");
                    }
                });
            }
        }
    }

    fn pass_on(&self, session: &str, input: Input) -> Result<(), Error> {
        self.threads.get(session).and_then(|open| open.inputs.send(input).ok()).ok_or_else(|| {
            Error(
                rpc::NOT_FOUND,
                format!("The session {session:.100} is not open. Load it, or start a new one."),
            )
        })
    }

    fn pass_to_all(&self, input: impl Fn() -> Input) {
        self.threads.values().for_each(|open| drop(open.inputs.send(input())));
    }
}

/// Version 1, whichever the editor asked for.
fn capabilities() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "baton", "title": "Baton", "version": env!("CARGO_PKG_VERSION")},
        "authMethods": [],
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        },
    })
}

/// Also gives a line for each of the others.
fn stdio_servers(given: Vec<McpServer>) -> (Vec<McpCommand>, Vec<String>) {
    let (mut servers, mut problems) = (Vec::new(), Vec::new());
    for McpServer { name, command, args, env } in given {
        let env = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
        match command {
            Some(program) => servers.push(McpCommand { name, program, args, env }),
            None => problems.push(format!(
                "The MCP server {name:?} is not connected, because it has no command. Add its URL to bot.toml."
            )),
        }
    }
    (servers, problems)
}
