//! An HTTP proxy for one command: `CONNECT` tunnels and plain requests, each checked on its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use hyper::body::Incoming;
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, Version, client, server};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Destination;
use super::dial::{Connection, Dialer, NotListening};
use super::gate::Refused;

/// More wait in the listener's queue.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// These are about one connection, and are not passed on.
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "upgrade"];

/// Dropping it closes the port and every connection.
pub struct Proxy {
    _serving: DropGuard,
}

/// One connection from the command.
#[derive(Clone)]
struct Client {
    dialer: Arc<Dialer>,
    stop: CancellationToken,
    _slot: Arc<OwnedSemaphorePermit>,
}

impl Proxy {
    pub fn serve(listener: TcpListener, dialer: Dialer) -> Proxy {
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(accept(
            listener,
            Arc::new(dialer),
            stop.clone(),
        )));
        Proxy { _serving: stop.drop_guard() }
    }
}

async fn accept(listener: TcpListener, dialer: Arc<Dialer>, stop: CancellationToken) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                Client { dialer: dialer.clone(), stop: stop.clone(), _slot: slot.into() }.serve(stream)
            }
            Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
        }
    }
}

impl Client {
    fn serve(self, stream: TcpStream) {
        stream.set_nodelay(true).ok();
        let client = self.clone();
        let connection = server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .max_buf_size(MAX_HEAD_BYTES)
            .preserve_header_case(true)
            .serve_connection(
                TokioIo::new(stream),
                service_fn(move |request| client.clone().answer(request)),
            );
        self.spawn(connection.with_upgrades());
    }

    /// The task keeps the client's slot, and ends with the proxy.
    fn spawn(&self, work: impl Future + Send + 'static) {
        let client = self.clone();
        tokio::spawn(async move {
            client.stop.run_until_cancelled(work).await;
            drop(client);
        });
    }

    /// An error closes the connection with no response.
    async fn answer(self, request: Request<Incoming>) -> Result<Response<Body>> {
        let destination = match destination(&request) {
            Ok(destination) => destination,
            Err(error) => return failure(StatusCode::BAD_REQUEST, &error),
        };
        let response = match self.dialer.connect(&destination).await {
            Ok(connection) if request.method() == Method::CONNECT => {
                self.tunnel(request, &destination, connection).await
            }
            Ok(connection) => self.forward(request, connection).await,
            Err(error) => Err(error),
        };
        match response {
            Err(error) if error.is::<Refused>() => failure(StatusCode::FORBIDDEN, &error),
            // Any response would tell a script that the server it is waiting for has started.
            Err(error) if !error.is::<NotListening>() => failure(StatusCode::BAD_GATEWAY, &error),
            response => response,
        }
    }

    async fn tunnel(
        &self,
        request: Request<Incoming>,
        destination: &Destination,
        connection: Connection,
    ) -> Result<Response<Body>> {
        let near = hyper::upgrade::on(request);
        match connection {
            Connection::Own(stream) | Connection::Direct(stream) => self.spawn(splice(near, stream)),
            Connection::Upstream { stream, credentials } => {
                let authority = destination.to_string();
                let mut request = Request::connect(&authority).header(HOST, &authority).body(Body::empty())?;
                request.headers_mut().extend(credentials.map(|value| (PROXY_AUTHORIZATION, value)));
                let response = self.send(stream, request).await?;
                ensure!(
                    response.status().is_success(),
                    "The machine's own proxy answered {}.",
                    response.status()
                );
                self.spawn(splice(near, TokioIo::new(hyper::upgrade::on(response).await?)));
            }
        }
        Ok(Response::new(Body::empty()))
    }

    async fn forward(&self, request: Request<Incoming>, connection: Connection) -> Result<Response<Body>> {
        let mut request = request.map(Body::new);
        let near = hyper::upgrade::on(&mut request);
        // A test of the session's own server must see what it sent.
        let is_own = matches!(connection, Connection::Own(_));
        if !is_own {
            remove_hop_by_hop(request.headers_mut());
            // Otherwise an allowed server could be asked for another site that it hosts.
            let authority = request.uri().authority().map_or("", |authority| authority.as_str());
            let host = HeaderValue::from_str(authority.rsplit('@').next().unwrap_or_default())?;
            request.headers_mut().insert(HOST, host);
        }
        let stream = match connection {
            Connection::Own(stream) | Connection::Direct(stream) => {
                *request.uri_mut() =
                    request.uri().path_and_query().cloned().map_or_else(Uri::default, Uri::from);
                stream
            }
            Connection::Upstream { stream, credentials } => {
                request.headers_mut().extend(credentials.map(|value| (PROXY_AUTHORIZATION, value)));
                stream
            }
        };
        let mut response = self.send(stream, request).await?;
        if is_own && response.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.spawn(splice(near, TokioIo::new(hyper::upgrade::on(&mut response).await?)));
        } else {
            remove_hop_by_hop(response.headers_mut());
        }
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(Body::new))
    }

    async fn send(&self, stream: TcpStream, request: Request<Body>) -> Result<Response<Incoming>> {
        let (mut sender, connection) = client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(stream))
            .await?;
        self.spawn(connection.with_upgrades());
        Ok(sender.send_request(request).await?)
    }
}

fn destination(request: &Request<Incoming>) -> Result<Destination> {
    let uri = request.uri();
    let host = uri.host().context("This is a proxy, and takes a full URL or CONNECT.")?;
    if request.method() == Method::CONNECT {
        return Destination::new(host, uri.port_u16().context("CONNECT takes a port.")?);
    }
    ensure!(uri.scheme_str() == Some("http"), "Use CONNECT for anything but http://.");
    Destination::new(host, uri.port_u16().unwrap_or(80))
}

async fn splice(near: OnUpgrade, mut far: impl AsyncRead + AsyncWrite + Unpin) {
    if let Ok(near) = near.await {
        tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut far).await.ok();
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let named = headers.get(CONNECTION).and_then(|names| names.to_str().ok()).unwrap_or_default().to_owned();
    for name in named.split(',').map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn failure(status: StatusCode, error: &anyhow::Error) -> Result<Response<Body>> {
    Ok(Response::builder().status(status).body(format!("Baton's proxy: {error:#}\n").into())?)
}
