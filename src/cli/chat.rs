//! `baton` at a terminal.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use baton_api::{Client, SessionStatus};
use tokio::sync::mpsc;

use super::core::Core;
use super::signals::Signals;
use super::{Talk, model, tell};
use crate::config::Paths;

pub async fn run(paths: &Paths, talk: &Talk) -> Result<ExitCode> {
    let core = Core::for_terminal(paths)?;
    let (client, session, mut signals) = match open(&core, talk).await {
        Ok(opened) => opened,
        Err(error) => {
            core.close().await;
            return Err(error);
        }
    };
    let (report, problems) = mpsc::unbounded_channel();
    tokio::spawn(core.settings.clone().follow(move |problem| drop(report.send(problem))));
    let mut terminated = false;
    let closed = async {
        tokio::select! {
            _ = signals.terminate.recv() => terminated = true,
            _ = signals.hangup.recv() => {}
        }
    };
    let left = baton_terminal::chat(client, session, &paths.history(), problems, closed).await;
    if terminated {
        core.close().await
    } else {
        signals.hand_over(&core).await
    }
    if let Some(session) = left? {
        if session.turn.is_some() {
            tell("The work in hand continues in the gateway, or when you resume.");
        }
        tell(&format!("Resume with: baton -r {}", shlex::try_quote(session.handle())?));
    }
    Ok(ExitCode::SUCCESS)
}

async fn open(core: &Core, talk: &Talk) -> Result<(Arc<dyn Client>, SessionStatus, Signals)> {
    model::find(&core.runner.services, true).await?;
    let client = core.client(true).await?;
    let session = client.open(talk.session_choice()).await?;
    Ok((Arc::new(client), session, Signals::catch()?))
}
