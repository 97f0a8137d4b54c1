//! The Baton that `ssh://` starts on a server: the API, on standard input and output.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::core::Core;
use super::signals::Signals;
use super::{model, say};
use crate::config::Paths;
use crate::remote::GREETING;
use crate::server::{self, Server};
use crate::store::{self, Db};
use crate::workspace::process;

const IDLE_POLL: Duration = Duration::from_millis(250);

pub async fn run(paths: &Paths) -> Result<ExitCode> {
    let (core, mut signals) = (Core::for_terminal(paths)?, Signals::catch()?);
    process::clean_up(&core.store).await?;
    // Without one, each turn says so.
    model::find(&core.runner.services, false).await.ok();
    tokio::spawn(core.settings.clone().follow(|problem| tracing::error!("{problem}")));
    let server = Server::start(core.store.clone(), core.settings.clone(), Default::default());
    say(GREETING);
    let serve = async {
        server::serve_pipe(&server, tokio::io::join(tokio::io::stdin(), tokio::io::stdout())).await;
        // With no gateway to hand them to, this process finishes its turns.
        while !store::gateway_is_running(paths) && core.store.read(Db::has_work).unwrap_or(false) {
            tokio::time::sleep(IDLE_POLL).await;
        }
    };
    tokio::select! {
        () = serve => signals.hand_over(&core).await,
        _ = signals.terminate.recv() => { server.disconnect_lenders(); core.close().await }
    }
    Ok(ExitCode::SUCCESS)
}
