//! rmcp's errors as plain causes, without the names of its types.

use anyhow::{Error, anyhow};
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use super::auth::Denied;
use super::http;
use crate::words;

/// The server answered a handshake with an error, so it may want the other one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(pub String);

pub fn of_handshake(error: ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(&error),
        ClientInitializeError::JsonRpcError(error) => Rejected(words::one_line(&error.message, 300)).into(),
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            let revisions: Vec<_> = server_supported.iter().map(|revision| revision.as_str()).collect();
            anyhow!("the server speaks only MCP {}", words::one_line(&revisions.join(", "), 300))
        }
        ClientInitializeError::ConnectionClosed(_) => anyhow!("the connection ended before it answered"),
        other => anyhow!("{}", words::one_line(&other.to_string(), 300)),
    }
}

pub fn of_request(error: ServiceError) -> Error {
    match error {
        ServiceError::McpError(error) => anyhow!("{}", error.message),
        ServiceError::TransportSend(error) => of_transport(&error),
        other => anyhow!("{other}"),
    }
}

fn of_transport(error: &DynamicTransportError) -> Error {
    match error.error.downcast_ref() {
        Some(http::Failure::Client(cause)) => match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(denied) => Denied::clone(denied).into(),
            None => anyhow!("{cause}"),
        },
        _ => anyhow!("{}", error.error),
    }
}
