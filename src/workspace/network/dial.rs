//! Makes the proxy's connections: to the session's own servers, or through the gate to any other.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::select_ok;
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;

use super::{Destination, Gate};
use crate::workspace::sandbox::Namespace;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long one of a host's addresses is tried before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
#[error("Nothing listens on {0}.")]
pub struct NotListening(Destination);

pub struct Dialer {
    gate: Gate,
    namespace: Option<Arc<Namespace>>,
    /// The proxy that Baton's own environment names.
    upstream: Matcher,
}

pub enum Connection {
    /// To a server of the session's.
    Own(TcpStream),
    Direct(TcpStream),
    Upstream {
        stream: TcpStream,
        credentials: Option<HeaderValue>,
    },
}

impl Dialer {
    pub fn new(gate: Gate, namespace: Option<Arc<Namespace>>) -> Dialer {
        Dialer { gate, namespace, upstream: Matcher::from_env() }
    }

    pub async fn connect(&self, destination: &Destination) -> Result<Connection> {
        if destination.is_loopback() {
            if let Some(stream) = self.own_server(destination).await {
                return Ok(Connection::Own(stream));
            }
            // A test suite that waits for its server to start must not raise a question.
            ensure!(may_be_listening(destination.port), NotListening(destination.clone()));
        } else if let Some(upstream) = self.upstream_for(destination) {
            self.gate.allow(destination).await?;
            let stream = connect_upstream(&upstream).await.context("Cannot use the machine's own proxy")?;
            return Ok(Connection::Upstream { stream, credentials: upstream.basic_auth().cloned() });
        }
        let addresses = self.gate.resolve(destination).await?;
        let stream = connect_any(addresses).await.with_context(|| format!("Cannot reach {destination}"))?;
        Ok(Connection::Direct(stream))
    }

    async fn own_server(&self, destination: &Destination) -> Option<TcpStream> {
        let namespace = self.namespace.as_ref()?;
        for address in destination.known_addresses()? {
            if let Ok(socket) = namespace.socket(address.is_ipv6()).await
                && let Ok(stream) = socket.connect(address).await
            {
                return Some(stream);
            }
        }
        None
    }

    fn upstream_for(&self, destination: &Destination) -> Option<Intercept> {
        let scheme = if destination.port == 80 { "http" } else { "https" };
        self.upstream.intercept(&format!("{scheme}://{destination}").parse().ok()?)
    }
}

async fn connect_upstream(upstream: &Intercept) -> Result<TcpStream> {
    let uri = upstream.uri();
    ensure!(uri.scheme_str() == Some("http"), "only an http:// proxy is supported");
    let proxy = Destination::new(uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80))?;
    connect_any(proxy.resolve().await?).await
}

async fn connect_any(addresses: Vec<SocketAddr>) -> Result<TcpStream> {
    ensure!(!addresses.is_empty(), "it has no address");
    let attempts = (0..).zip(addresses).map(|(place, address)| {
        Box::pin(async move {
            tokio::time::sleep(HEAD_START * place).await;
            TcpStream::connect(address).await
        })
    });
    let first = tokio::time::timeout(CONNECT_TIMEOUT, select_ok(attempts)).await;
    let (stream, _) = first.map_err(|_| anyhow!("it does not answer"))??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Whether this machine has a server on the port, found without connecting to it.
fn may_be_listening(port: u16) -> bool {
    const LISTEN: &str = "0A";
    let Ok(ipv4) = std::fs::read_to_string("/proc/self/net/tcp") else { return true };
    let ipv6 = std::fs::read_to_string("/proc/self/net/tcp6").unwrap_or_default();
    let port = format!(":{port:04X}");
    ipv4.lines().chain(ipv6.lines()).any(|line| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTEN] if local.ends_with(&port))
    })
}
