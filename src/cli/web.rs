//! `baton web`: a sign-in link to the web page, and a listener for it if there is none.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::WWW_AUTHENTICATE;
use tokio::net::TcpListener;

use super::core::Core;
use super::signals::Signals;
use super::{connect, model, say, tell};
use crate::config::Paths;
use crate::domain::Person;
use crate::oauth::browser;
use crate::remote::Target;
use crate::server::{self, Server};
use crate::session::sign_in::{self, AskedBy};
use crate::store::{self, Db};
use crate::workspace::process;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn run(paths: &Paths, server: Option<Target>, open: bool) -> Result<ExitCode> {
    match server {
        Some(target) => link_to_server(paths, target, open).await?,
        None => link_to_this_machine(paths, open).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn present(base: &str, code: &str, open: bool) {
    let link = sign_in::link(base, code);
    say(&link);
    let is_opened = open && link.parse().is_ok_and(|url| browser::open(&url));
    let lead = if is_opened { "If no browser opens, go to that link" } else { "Open that link in a browser" };
    let lasts = sign_in::lifetime();
    tell(&format!("{lead}. It works once, for {lasts}, and `baton web` prints another."));
}

async fn link_to_this_machine(paths: &Paths, open: bool) -> Result<()> {
    let core = Core::for_terminal(paths)?;
    let code = core.store.write(|db| sign_in::new_code(db, &Person::owner(), AskedBy::ThisMachine)).await?;
    if let Some(address) = running_listener(&core).await? {
        present(&format!("http://{address}"), &code, open);
        core.close().await;
        return Ok(());
    }
    let mut signals = Signals::catch()?;
    let config = core.settings.current();
    let reserved: Vec<_> =
        config.server.listen.iter().chain(&config.monitor.listen).map(SocketAddr::port).collect();
    let listener = listen(core.store.read(Db::web_port)?, &reserved).await?;
    let address = listener.local_addr()?;
    core.store.write(move |db| db.register_web_listener(address.port())).await?;
    present(&format!("http://{address}"), &code, open);
    tell("Serving the page until Ctrl-C.");

    process::clean_up(&core.store).await?;
    let runner = core.runner.clone();
    // Without one, each turn says so.
    tokio::spawn(async move { model::find(&runner.services, false).await.ok() });
    tokio::spawn(core.settings.clone().follow(|problem| tell(&problem)));
    let server = Server::start(core.store.clone(), core.settings.clone(), Default::default());
    let may_linger = tokio::select! {
        () = server::serve_on(&server, listener) => false,
        _ = signals.terminate.recv() => false,
        _ = signals.interrupt.recv() => true,
        _ = signals.hangup.recv() => true,
    };
    server.disconnect_lenders();
    if may_linger {
        signals.hand_over(&core).await;
    } else {
        core.close().await;
    }
    Ok(())
}

/// The gateway's, or else that of an earlier `baton web`.
async fn running_listener(core: &Core) -> Result<Option<SocketAddr>> {
    let config = core.settings.current();
    let gateway =
        if store::gateway_is_running(&config.paths) { config.server.listen.map(reachable) } else { None };
    let earlier = core.store.read(Db::live_web_port)?.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    for address in gateway.into_iter().chain(earlier) {
        if answers(address).await? {
            return Ok(Some(address));
        }
    }
    Ok(None)
}

fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

/// Whether something there asks for a token, as the API does.
async fn answers(address: SocketAddr) -> Result<bool> {
    let http = crate::http::builder()?.no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    let answer = http.get(format!("http://{address}/v1/about")).timeout(ANSWER_TIMEOUT).send().await;
    Ok(answer
        .is_ok_and(|answer| answer.headers().get(WWW_AUTHENTICATE).is_some_and(|scheme| scheme == "Bearer")))
}

/// On loopback. A page keeps its key and its drafts by port, so `usual` is tried first.
async fn listen(usual: Option<u16>, reserved: &[u16]) -> Result<TcpListener> {
    if let Some(port) = usual.filter(|port| !reserved.contains(port))
        && let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
    {
        return Ok(listener);
    }
    loop {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("Cannot listen on 127.0.0.1")?;
        if !reserved.contains(&listener.local_addr()?.port()) {
            return Ok(listener);
        }
    }
}

async fn link_to_server(paths: &Paths, target: Target, open: bool) -> Result<()> {
    let url = target.url.clone();
    url.warning().inspect(|warning| tell(warning));
    let connection = connect::without_retries(paths, target)?;
    let code = connection.sign_in_link().await?.code;
    if !url.is_ssh() {
        present(&url.to_string(), &code, open);
        return Ok(());
    }
    let listener = listen(Some(port_for(&connection.about().await?.identity)), &[]).await?;
    let mut signals = Signals::catch()?;
    present(&format!("http://{}", listener.local_addr()?), &code, open);
    tell(&format!("Forwarding the page from {url} until Ctrl-C."));
    tokio::select! {
        refusal = connection.forward(listener) => Err(refusal.into()),
        () = signals.any() => Ok(()),
    }
}

/// A connected machine has no store to remember a port in. These lie below those that the system hands out.
fn port_for(identity: &str) -> u16 {
    let [first, second, ..] = *blake3::hash(identity.as_bytes()).as_bytes();
    30_000 + u16::from_le_bytes([first, second]) % 2_700
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_on_every_address_is_reached_on_loopback() {
        for (listens, reached) in
            [("0.0.0.0:70", "127.0.0.1:70"), ("[::]:70", "[::1]:70"), ("192.0.2.1:70", "192.0.2.1:70")]
        {
            assert_eq!(reachable(listens.parse().unwrap()).to_string(), reached);
        }
    }
}
