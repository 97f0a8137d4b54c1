//! Baton in an editor, over version 1 of the Agent Client Protocol.
//!
//! `agent` answers the editor's requests, and gives each open session to a `thread`. That sends prompts to a
//! [`Client`], and has a `view` turn the session's events into updates.
//!
//! This crate is an implementation detail of the `baton` binary. It promises no stable API.
#![doc(hidden)]

mod agent;
mod calls;
mod content;
mod diff;
mod history;
mod list;
mod request;
mod rpc;
mod thread;
mod turn;
mod view;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use baton_api::{Aside, Client, ClientError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::{sleep, timeout};

/// For each step of leaving. Only a lost server, a slow MCP server or an editor that has stopped reading needs it all.
const GRACE: Duration = Duration::from_secs(5);

#[async_trait]
pub trait Clients {
    /// A client whose new sessions work in `folder`, which is free of links. Listing sessions needs none.
    async fn in_folder(&mut self, folder: Option<&Path>) -> Result<Arc<dyn Client>, ClientError>;
}

/// Returns once the input has ended or `closed` is ready. Running turns are not stopped.
pub async fn serve(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin + Send + 'static,
    clients: &mut impl Clients,
    mut asides: UnboundedReceiver<Aside>,
    closed: impl Future<Output = ()>,
) {
    let (peer, writing) = rpc::Peer::start(output);
    let mut agent = agent::Agent::new(peer, clients);
    let (received, mut messages) = mpsc::unbounded_channel();
    let read = async {
        rpc::read(input, received).await;
        sleep(GRACE).await;
    };
    let answer = async {
        loop {
            tokio::select! {
                message = messages.recv() => match message {
                    Some(message) => agent.hear(message).await,
                    None => return,
                },
                Some(Aside::Problem(text) | Aside::News(text)) = asides.recv() => agent.tell_all(&text),
            }
        }
    };
    tokio::select! {
        () = read => {}
        () = answer => {}
        () = closed => {}
    }
    timeout(GRACE, agent.leave()).await.ok();
    timeout(GRACE, writing).await.ok();
}
