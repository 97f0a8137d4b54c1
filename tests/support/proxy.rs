//! SOCKS5 and HTTP proxies that lead only to the tests' own servers.
//!
//! `NAME.test:PORT` stands for that port on loopback, so such an address works through a proxy alone.

use std::io::{Error, Result};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use super::server::RUNTIME;

pub const PASSWORD: &str = "tunnel/pass-4711";
const USER: &str = "kim";

type Client = BufReader<TcpStream>;

pub struct Proxy {
    /// `host:port`.
    pub address: String,
    scheme: &'static str,
    seen: Arc<Mutex<Seen>>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    /// `host:port`, for each connection.
    destinations: Vec<String>,
    /// All that the clients sent.
    sent: String,
}

impl Proxy {
    /// `scheme` is `http`, `socks5` or `socks5h`. It refuses whoever lacks the password.
    pub fn start(scheme: &'static str) -> Proxy {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, seen) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Seen>>::default());
        let shared = seen.clone();
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(client), scheme, shared.clone()));
            }
        });
        Proxy { address, scheme, seen, task }
    }

    /// With the user and the password.
    pub fn url(&self) -> String {
        format!("{}://{USER}:{}@{}", self.scheme, PASSWORD.replace('/', "%2F"), self.address)
    }

    pub fn destinations(&self) -> Vec<String> {
        self.seen.lock().unwrap().destinations.clone()
    }

    pub fn carried(&self, text: &str) -> bool {
        self.seen.lock().unwrap().sent.contains(text)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(mut client: Client, scheme: &str, seen: Arc<Mutex<Seen>>) -> Result<()> {
    let (destination, start) = match scheme {
        "http" => greet_http(&mut client).await?,
        _ => (greet_socks(&mut client).await?, Vec::new()),
    };
    seen.lock().unwrap().destinations.push(destination.clone());
    let (host, port) = destination.rsplit_once(':').unwrap();
    if host != "127.0.0.1" && !host.ends_with(".test") {
        return Err(Error::other("no such host"));
    }
    let (mut from_server, mut to_server) =
        TcpStream::connect(format!("127.0.0.1:{port}")).await?.into_split();
    let (from_client, mut to_client) = tokio::io::split(client);
    let upload = async {
        let (mut from_client, mut buffer) = (start.as_slice().chain(from_client), [0; 4096]);
        while let count @ 1.. = from_client.read(&mut buffer).await? {
            seen.lock().unwrap().sent += &String::from_utf8_lossy(&buffer[..count]);
            to_server.write_all(&buffer[..count]).await?;
        }
        Ok(())
    };
    tokio::select! {
        uploaded = upload => uploaded,
        downloaded = copy(&mut from_server, &mut to_client) => downloaded.map(drop),
    }
}

/// The destination and, unless it is a tunnel, the head of the request to pass on.
async fn greet_http(client: &mut Client) -> Result<(String, Vec<u8>)> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    let credentials = format!(": Basic {}\r\n", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    if !head.contains(&credentials) {
        client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n").await?;
        return Err(Error::other("wrong password"));
    }
    let target = head.split(' ').nth(1).unwrap().to_owned();
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
        return Ok((target, Vec::new()));
    }
    let url = url::Url::parse(&target).map_err(Error::other)?;
    Ok((format!("{}:{}", url.host_str().unwrap(), url.port_or_known_default().unwrap()), head.into_bytes()))
}

/// RFC 1928, with the password of RFC 1929.
async fn greet_socks(client: &mut Client) -> Result<String> {
    const BY_PASSWORD: u8 = 2;
    if client.read_u8().await? != 5 || !read_counted(client).await?.contains(&BY_PASSWORD) {
        client.write_all(&[5, 0xff]).await?;
        return Err(Error::other("no acceptable method"));
    }
    client.write_all(&[5, BY_PASSWORD]).await?;
    client.read_u8().await?;
    let given = (read_counted(client).await?, read_counted(client).await?);
    if given != (USER.into(), PASSWORD.into()) {
        client.write_all(&[1, 1]).await?;
        return Err(Error::other("wrong password"));
    }
    client.write_all(&[1, 0]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [5, 1, 0, 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [5, 1, 0, 3] => String::from_utf8_lossy(&read_counted(client).await?).into(),
        _ => return Err(Error::other("not supported")),
    };
    let port = client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{host}:{port}"))
}

async fn read_counted(client: &mut Client) -> Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
