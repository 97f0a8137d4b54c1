//! The process of a server that speaks on standard input and output.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;

use super::settings;
use crate::config::{Config, McpSettings};
use crate::secrets;
use crate::store::Store;
use crate::workspace::process::{self, Tree};

const LAST_WORDS_BYTES: usize = 1000;

/// Dropping it kills the server.
pub struct Process {
    _tree: Tree,
    pub child: Child,
    /// The end of its standard error.
    last_words: watch::Receiver<Vec<u8>>,
}

impl Process {
    pub async fn start(
        config: &Config,
        name: &str,
        settings: &McpSettings,
        command: &str,
        store: &Store,
    ) -> Result<Process> {
        let line = settings::command_line(config, settings, command)?;
        let mut command = process::command(config, &line[0]);
        for (name, value) in &settings.env {
            match settings.clients_folder {
                Some(_) => command.env(name, value.expose_secret()),
                None => command.env(name, settings::expand(config, value.expose_secret())?),
            };
        }
        let workspace = settings.clients_folder.clone().unwrap_or_else(|| config.workspace());
        std::fs::create_dir_all(&workspace)
            .with_context(|| format!("Cannot create {}", workspace.display()))?;
        command
            .args(&line[1..])
            .current_dir(workspace)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (tree, mut child) = Tree::spawn(store, None, &format!("MCP server {name}"), command).await?;
        let (tail, last_words) = watch::channel(Vec::new());
        tokio::spawn(keep_tail(child.stderr.take().context("It has no pipes")?, tail));
        Ok(Process { _tree: tree, child, last_words })
    }

    pub fn pipes(&mut self) -> Result<(ChildStdout, ChildStdin)> {
        self.child.stdout.take().zip(self.child.stdin.take()).context("It has no pipes")
    }

    pub async fn last_words(&self) -> String {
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
