//! `baton acp`, which an editor starts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use baton_api::{Aside, Client, ClientError, ClientKind};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::backend::Backend;
use super::signals::Signals;
use crate::config::Paths;
use crate::misuse::misuse;
use crate::remote::Target;
use crate::{client, secrets, store, workspace};

pub async fn run(paths: &Paths, server: Option<&str>) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let (report, asides) = mpsc::unbounded_channel();
    let mut clients = Clients { paths, server, report, backend: None, by_folder: HashMap::new() };
    let mut terminated = false;
    let closed = async {
        tokio::select! {
            _ = signals.terminate.recv() => terminated = true,
            _ = signals.interrupt.recv() => terminated = true,
            _ = signals.hangup.recv() => {}
        }
    };
    baton_acp::serve(tokio::io::stdin(), tokio::io::stdout(), &mut clients, asides, closed).await;
    match clients.backend {
        Some(backend) if terminated => backend.close().await,
        Some(backend) => backend.hand_over(&mut signals).await,
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}

struct Clients<'a> {
    paths: &'a Paths,
    server: Option<&'a str>,
    report: UnboundedSender<Aside>,
    /// Started by the first request that needs it. An editor shows a request's error, and not why a program exited.
    backend: Option<Backend>,
    by_folder: HashMap<Option<PathBuf>, Arc<dyn Client>>,
}

#[async_trait]
impl baton_acp::Clients for Clients<'_> {
    async fn in_folder(&mut self, folder: Option<&Path>) -> Result<Arc<dyn Client>, ClientError> {
        self.find_or_connect(folder.map(Into::into)).await.map_err(|error| {
            let text = secrets::mask(&store::explain(&error));
            if client::is_refusal(&error) { ClientError::Refused(text) } else { ClientError::Failed(text) }
        })
    }
}

impl Clients<'_> {
    async fn find_or_connect(&mut self, folder: Option<PathBuf>) -> Result<Arc<dyn Client>> {
        if let (Some(client), Some(backend)) = (self.by_folder.get(&folder), &self.backend) {
            // Opening would wait for a lost server, and hold up every other request.
            backend.check_connection().await?;
            return Ok(client.clone());
        }
        let backend = match &mut self.backend {
            Some(backend) => backend,
            none => {
                let server = Target::find(self.paths, self.server)?;
                let backend = none.insert(Backend::start(self.paths, server, true, self.report.clone())?);
                // Without one, each turn says so.
                backend.find_model(false).await.ok();
                backend
            }
        };
        if let Some(folder) = &folder
            && workspace::is_off_limits(&backend.config(), folder)
        {
            return Err(misuse!(
                "{} holds credentials or Baton's own state. Open another folder.",
                folder.display()
            ));
        }
        let client = backend.client_in(folder.clone(), ClientKind::Editor, true).await?;
        Ok(self.by_folder.entry(folder).or_insert(client).clone())
    }
}
