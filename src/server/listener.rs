//! Accepting connections: on a port, or the one that SSH brings on standard input.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::{Extension, Router};
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::access::Peer;
use super::wire::{HEARTBEAT, SILENCE};
use super::{Server, routes};
use crate::misuse::misuse;

/// For the head of a request, and so also between two requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// For the head of a request, and for what a slow reader has yet to take.
const BUFFER_BYTES: usize = 64 << 10;
const AFTER_AN_ERROR: Duration = Duration::from_secs(1);
const TOO_MANY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\n\
    Content-Type: application/json\r\n\r\n\
    {\"error\":\"The server has as many connections as `server.max_connections` allows. Try again shortly.\"}";

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    if !address.ip().is_loopback() {
        tracing::warn!(
            "the API is plain HTTP, so anyone on the way to {address} can read tokens and conversations; \
             listen on loopback, and come in through SSH or a reverse proxy with TLS"
        );
    }
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(1024)
    };
    let listener =
        listen().map_err(|error| misuse!("Cannot listen on {address}: {error}. Change `server.listen`."))?;
    tracing::info!("serving the API on http://{}", listener.local_addr()?);
    Ok(listener)
}

/// Runs until it is dropped, and moves when `server.listen` changes.
pub async fn serve(server: Arc<Server>, mut listener: Option<TcpListener>) {
    let mut configs = server.settings.subscribe();
    let mut address = configs.borrow().server.listen;
    loop {
        let accept = async {
            match listener.take() {
                Some(listener) => serve_on(&server, listener).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = accept => {}
            Ok(config) = configs.wait_for(|config| config.server.listen != address) => address = config.server.listen,
        }
        listener =
            address.and_then(|address| bind(address).inspect_err(|error| tracing::error!("{error}")).ok());
    }
}

/// Runs until it is dropped, which closes its connections.
pub async fn serve_on(server: &Arc<Server>, listener: TcpListener) {
    let (router, mut connections) = (routes::router(server), JoinSet::new());
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _))
                if connections.len() >= server.settings.current().server.max_connections.get() =>
            {
                tokio::spawn(tokio::time::timeout(AFTER_AN_ERROR, turn_away(stream)));
            }
            Ok((stream, address)) => {
                tune(&stream);
                connections.spawn(serve_connection(router.clone(), stream, address));
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(AFTER_AN_ERROR).await;
            }
        }
    }
}

/// Closing with the request unread would reset the connection, and lose the answer.
async fn turn_away(mut stream: TcpStream) -> std::io::Result<u64> {
    stream.write_all(TOO_MANY).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream.take(BUFFER_BYTES as u64), &mut tokio::io::sink()).await
}

fn tune(stream: &TcpStream) {
    stream.set_nodelay(true).ok();
    // Drops a client that is gone or has stopped reading. It would count as watching its session.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(stream, HEAD_TIMEOUT.as_millis() as u32).ok();
}

async fn serve_connection(router: Router, stream: impl AsyncRead + AsyncWrite + Unpin, address: SocketAddr) {
    let router = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(Peer::Network(address));
        hyper::service::Service::call(&router, request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(BUFFER_BYTES);
    http.serve_connection(TokioIo::new(stream), service).await.ok();
}

/// Serves the owner over one pipe, until that closes or falls silent. HTTP/2 lets all requests share it.
pub async fn serve_pipe(server: &Arc<Server>, pipe: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
    let router = routes::router(server);
    let for_the_owner =
        router.clone().layer(Extension(Peer::Stdio)).layer(from_fn_with_state(router, take_forwarded));
    let service = TowerToHyperService::new(for_the_owner);
    let mut http = http2::Builder::new(TokioExecutor::new());
    http.timer(TokioTimer::new()).keep_alive_interval(HEARTBEAT).keep_alive_timeout(SILENCE);
    http.serve_connection(TokioIo::new(pipe), service).await.ok();
}

/// A `CONNECT` on the pipe brings a browser's connection to the other machine. Whatever address it names, it is
/// served here, as one from the network.
async fn take_forwarded(State(router): State<Router>, request: Request, next: Next) -> Response {
    if request.method() != Method::CONNECT {
        return next.run(request).await;
    }
    tokio::spawn(async move {
        if let Ok(stream) = hyper::upgrade::on(request).await {
            serve_connection(router, TokioIo::new(stream), (Ipv4Addr::LOCALHOST, 0).into()).await;
        }
    });
    Response::default()
}
