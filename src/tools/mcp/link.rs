//! One connection to a server, and the process behind it if Baton started one.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, Implementation, JsonObject,
    ProtocolVersion,
};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError, ServiceExt};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::watch;
use tokio::time::timeout;

use super::catalog::Catalog;
use super::{http, settings};
use crate::config::{Config, McpSettings};
use crate::secrets;
use crate::workspace::process::{self, Tree};

const LAST_WORDS_BYTES: usize = 1000;

pub struct Link {
    service: RunningService<RoleClient, Listener>,
    process: Option<Process>,
}

struct Process {
    _tree: Tree,
    child: Child,
    /// The end of its standard error.
    last_words: watch::Receiver<Vec<u8>>,
}

/// Keeps the catalog in step with the server.
struct Listener(Catalog);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let baton = Implementation::new("baton", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), baton)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        self.0.fetch(&context.peer).await.ok();
    }
}

impl Link {
    pub async fn open(
        config: &Config,
        name: &str,
        settings: &McpSettings,
        catalog: &Catalog,
    ) -> Result<Link> {
        let listener = Listener(catalog.clone());
        let link = match &settings.command {
            None => Link {
                service: listener.serve(http::transport(config, settings)?).await.map_err(http::explain)?,
                process: None,
            },
            Some(command) => {
                let mut process = Process::start(config, name, settings, command, catalog).await?;
                let pipes =
                    process.child.stdout.take().zip(process.child.stdin.take()).context("It has no pipes")?;
                match listener.serve(pipes).await {
                    Ok(service) => Link { service, process: Some(process) },
                    Err(error) => return Err(anyhow!("{error}{}", process.last_words().await)),
                }
            }
        };
        catalog.fetch(link.peer()).await?;
        Ok(link)
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// The result as the protocol writes it. A call is never sent twice.
    pub async fn call(&self, tool: String, arguments: JsonObject) -> Result<Value> {
        match self.service.call_tool(CallToolRequestParams::new(tool).with_arguments(arguments)).await {
            Ok(result) => Ok(serde_json::to_value(result)?),
            Err(ServiceError::McpError(error)) => Err(anyhow!("{}", error.message)),
            Err(error) => {
                self.service.cancellation_token().cancel();
                let last_words = match &self.process {
                    Some(process) => process.last_words().await,
                    None => String::new(),
                };
                Err(anyhow!(
                    "The MCP server failed, and whether the call took effect is unknown. The next call starts it \
                     again. {}{last_words}",
                    http::explain(error)
                ))
            }
        }
    }

    /// A server that is merely slow over one call keeps its state.
    pub async fn end_if_hung(&self) {
        let ping = self.service.send_request(ClientRequest::PingRequest(Default::default()));
        if timeout(Duration::from_secs(2), ping).await.is_err() {
            self.service.cancellation_token().cancel();
        }
    }

    /// Gives the server a moment to leave by itself.
    pub async fn close(mut self) {
        let leave = async {
            self.service.close().await.ok();
            if let Some(process) = &mut self.process {
                process.child.wait().await.ok();
            }
        };
        timeout(Duration::from_millis(500), leave).await.ok();
    }
}

impl Process {
    async fn start(
        config: &Config,
        name: &str,
        settings: &McpSettings,
        command: &str,
        catalog: &Catalog,
    ) -> Result<Process> {
        let line = settings::command_line(config, settings, command)?;
        let mut command = process::command(config, &line[0]);
        for (name, value) in &settings.env {
            command.env(name, settings::expand(config, value.expose_secret())?);
        }
        let workspace = config.workspace();
        std::fs::create_dir_all(&workspace)
            .with_context(|| format!("Cannot create {}", workspace.display()))?;
        command
            .args(&line[1..])
            .current_dir(workspace)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (tree, mut child) =
            Tree::spawn(&catalog.store, None, &format!("MCP server {name}"), command).await?;
        let (tail, last_words) = watch::channel(Vec::new());
        tokio::spawn(keep_tail(child.stderr.take().context("It has no pipes")?, tail));
        Ok(Process { _tree: tree, child, last_words })
    }

    async fn last_words(&self) -> String {
        let mut tail = self.last_words.clone();
        timeout(Duration::from_millis(500), tail.wait_for(|_| false)).await.ok();
        match secrets::mask(String::from_utf8_lossy(&tail.borrow()).trim()) {
            words if words.is_empty() => words,
            words => format!("\nIts standard error ended with:\n{words}"),
        }
    }
}

/// Unread, the pipe would fill and stall the server.
async fn keep_tail(mut stderr: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut chunk = vec![0; 4096];
    while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
        tail.send_modify(|tail| {
            tail.extend(&chunk[..read]);
            tail.drain(..tail.len().saturating_sub(LAST_WORDS_BYTES));
        });
    }
}
