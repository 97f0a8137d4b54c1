//! `baton` at a terminal.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use baton_api::{Client, SessionStatus};
use baton_terminal::Left;
use tokio::sync::mpsc;

use super::backend::Backend;
use super::signals::Signals;
use super::{ChatFlags, tell};
use crate::config::Paths;
use crate::remote::Target;

pub async fn run(paths: &Paths, server: Option<Target>, flags: &ChatFlags) -> Result<ExitCode> {
    let (report, asides) = mpsc::unbounded_channel();
    let mut backend = Backend::start(paths, server, true, report)?;
    let (client, session, mut signals) = match open(&mut backend, flags).await {
        Ok(opened) => opened,
        Err(error) => {
            backend.close().await;
            return Err(error);
        }
    };
    let mut terminated = false;
    let closed = async {
        tokio::select! {
            _ = signals.terminate.recv() => terminated = true,
            _ = signals.hangup.recv() => {}
        }
    };
    let left = baton_terminal::chat(client, session, &paths.history(), asides, closed).await;
    if terminated {
        backend.close().await
    } else {
        backend.hand_over(&mut signals).await
    }
    let Left { session, unsent } = left?;
    for text in unsent {
        tell(&format!("This may not have been sent:\n{text}"));
    }
    if let Some(session) = session {
        match backend {
            _ if session.turn.is_none() => {}
            Backend::Local(_) => tell("The work in hand continues in the gateway, or when you resume."),
            Backend::Remote { .. } => {
                tell("The work in hand continues on the server. `baton lend` keeps this folder in its reach.")
            }
        }
        tell(&format!("Resume with: baton -r {}", shlex::try_quote(session.handle())?));
    }
    Ok(ExitCode::SUCCESS)
}

async fn open(backend: &mut Backend, flags: &ChatFlags) -> Result<(Arc<dyn Client>, SessionStatus, Signals)> {
    backend.find_model(true).await?;
    let client = backend.client(true).await?;
    let session = client.open(flags.session_choice()).await?;
    Ok((client, session, Signals::catch()?))
}
