//! Carrying a browser's connections to a server that only SSH reaches.
//!
//! Each is copied, unread, into a stream of its own. The server takes that as a connection from the network, so
//! nothing that a browser sends can pass for a request of the pipe's owner.

use std::sync::Arc;
use std::time::Duration;

use baton_api::ClientError;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::Connection;
use super::transport::Fault;

const AFTER_AN_ERROR: Duration = Duration::from_secs(1);

impl Connection {
    /// Runs until the server refuses. The page tries again after any other fault, which dials again.
    pub async fn forward(self: Arc<Self>, listener: TcpListener) -> ClientError {
        let mut carried = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        stream.set_nodelay(true).ok();
                        let connection = self.clone();
                        carried.spawn(async move { connection.transport.carry(stream).await });
                    }
                    Err(_) => tokio::time::sleep(AFTER_AN_ERROR).await,
                },
                Some(ended) = carried.join_next() => {
                    if let Ok(Err(refusal @ Fault::Refused(_))) = ended {
                        return self.transport.explain(refusal);
                    }
                }
            }
        }
    }
}
