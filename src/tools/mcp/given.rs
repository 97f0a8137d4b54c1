//! The servers that a client gives for one session. They are never stored, and end with the process.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use baton_api::McpCommand;
use futures_util::future::join_all;

use super::offer::fits_a_name;
use super::{Mcp, McpServer};
use crate::config::{Config, McpSettings};
use crate::domain::SessionId;
use crate::store::Store;
use crate::sync::lock;
use crate::{secrets, words};

impl Mcp {
    /// Ends the session's earlier servers, and starts these in `folder`. Gives a line for each that is left out.
    pub async fn set_for_session(
        &self,
        config: &Config,
        store: &Store,
        session: SessionId,
        folder: &Path,
        commands: Vec<McpCommand>,
    ) -> Vec<String> {
        let earlier = lock(&self.given).remove(&session).unwrap_or_default();
        join_all(earlier.iter().map(|server| server.close())).await;

        // Approvals go by a server's name, so two servers must not share one.
        let mut taken: HashSet<String> = config.mcp.keys().cloned().collect();
        let start = |command: McpCommand| {
            let name = usable_name(&command.name);
            let is_free = taken.insert(name.clone());
            async move {
                ensure!(
                    is_free,
                    "Another MCP server is called `{name}`, and is used instead. Rename one to use both."
                );
                let server = McpServer::given(store, name, settings(command, folder));
                server.start(config).await?;
                Ok(Arc::new(server))
            }
        };
        let outcomes: Vec<Result<_>> = join_all(commands.into_iter().map(start)).await;
        let mut problems = Vec::new();
        for outcome in outcomes {
            match outcome {
                Ok(server) => lock(&self.given).entry(session.clone()).or_default().push(server),
                Err(error) => problems.push(words::one_line(&secrets::mask(&format!("{error:#}")), 400)),
            }
        }
        problems
    }
}

/// A server's name is part of its tools' names, which providers restrict.
fn usable_name(name: &str) -> String {
    let name = if name.is_empty() { "server" } else { name };
    name.chars().map(|c| if fits_a_name(c) { c } else { '_' }).take(32).collect()
}

fn settings(McpCommand { program, args, env, .. }: McpCommand, folder: &Path) -> McpSettings {
    secrets::remember_variables(env.iter().map(|(name, value)| (&**name, &**value)));
    McpSettings {
        command: Some(program),
        args,
        env: env.into_iter().map(|(name, value)| (name, value.into())).collect(),
        clients_folder: Some(folder.into()),
        ..McpSettings::default()
    }
}
