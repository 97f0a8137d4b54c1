//! The browser's step: sending the user to a URL, and waiting for the redirect that answers it.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use url::Url;

use super::browser;
use super::paste::Pasted;
use crate::{secrets, words};

const SIGN_IN_TIME: Duration = Duration::from_mins(10);
const REQUEST_TIME: Duration = Duration::from_secs(30);
/// A browser sends the cookies of every other server on this machine too.
const LONGEST_REQUEST: u64 = 256 << 10;

/// A listener on the loopback address.
pub struct Callback {
    listener: TcpListener,
    redirect_uri: Url,
}

/// The query of the redirect.
#[derive(Debug, PartialEq)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub fn code(&self) -> &str {
        self.get("code").unwrap_or_default()
    }

    /// Blank counts as missing.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

#[derive(Debug, PartialEq)]
enum Redirect {
    Granted(Parameters),
    Denied(String),
    /// From another attempt. It does not end the wait, or an old tab could spoil this one.
    WrongState,
    /// Such as a request for `/favicon.ico`.
    Stray,
}

#[derive(Clone)]
struct Expected {
    redirect_uri: Url,
    state: Option<String>,
}

impl Callback {
    /// Port 0 takes any free one.
    pub async fn bind(port: u16, path: &str) -> io::Result<Callback> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let mut redirect_uri = Url::parse(&origin).map_err(io::Error::other)?;
        redirect_uri.set_path(path);
        Ok(Callback { listener, redirect_uri })
    }

    pub fn redirect_uri(&self) -> &Url {
        &self.redirect_uri
    }

    /// Shows and opens `url`, and waits for a redirect with a code, from the browser or pasted on standard
    /// input. If `url` has a `state`, the redirect must repeat it.
    pub async fn authorize(&self, url: &Url, say: impl Fn(&str)) -> Result<Parameters> {
        // The URL may come from a server's metadata, and the opener would run any scheme's handler.
        if !matches!(url.scheme(), "http" | "https") {
            bail!("The sign-in page is not a web address: it starts with {}:.", url.scheme());
        }
        let lead = if browser::open(url) { "If no browser opens, go to" } else { "Open" };
        say(&format!("{lead} this address to sign in:\n\n{url}\n"));
        say("A browser on another machine ends on a page that does not load.");
        say("Paste that page's address here. Waiting; Ctrl-C cancels.");
        let state = url.query_pairs().find(|(name, _)| name == "state").map(|(_, state)| state.into_owned());
        let expected = Expected { redirect_uri: self.redirect_uri.clone(), state };
        self.wait(&expected, say).await
    }

    async fn wait(&self, expected: &Expected, say: impl Fn(&str)) -> Result<Parameters> {
        let deadline = Instant::now() + SIGN_IN_TIME;
        let mut pasted = Pasted::default();
        // Browsers open connections ahead of need, so a silent one must not hold up the rest.
        let mut requests = JoinSet::new();
        loop {
            let redirect = tokio::select! {
                accepted = self.listener.accept() => {
                    match accepted {
                        Ok((stream, _)) => _ = requests.spawn(timeout(REQUEST_TIME, answer(stream, expected.clone()))),
                        Err(_) => sleep(Duration::from_millis(100)).await,
                    }
                    continue;
                }
                Some(answered) = requests.join_next() => match answered {
                    Ok(Ok(Some(redirect))) if redirect != Redirect::Stray => redirect,
                    _ => continue,
                },
                line = pasted.next_line() => expected.read_pasted(&line),
                () = sleep_until(deadline) => {
                    bail!("The sign-in was not finished within {}. Start it again.", words::span(SIGN_IN_TIME))
                }
            };
            match redirect {
                Redirect::Granted(parameters) => return Ok(parameters),
                Redirect::Denied(cause) => bail!("The sign-in was refused: {cause}. Nothing was saved."),
                Redirect::WrongState => {
                    say("That answer is from another sign-in: its state differs. Use the address above.");
                }
                Redirect::Stray => say(&format!(
                    "That is not the address. Paste all of the one that starts with {}",
                    self.redirect_uri
                )),
            }
        }
    }
}

impl Expected {
    /// An address bar may leave out the scheme, and people add quotes.
    fn read_pasted(&self, line: &str) -> Redirect {
        let address = line.trim_matches(['"', '\'', '<', '>']);
        let scheme = if address.starts_with("http") { "" } else { "http://" };
        Url::parse(&format!("{scheme}{address}")).map_or(Redirect::Stray, |url| self.read(&url))
    }

    fn read(&self, url: &Url) -> Redirect {
        let query = Parameters(url.query_pairs().into_owned().collect());
        if url.path() != self.redirect_uri.path() || query.get("code").or(query.get("error")).is_none() {
            return Redirect::Stray;
        }
        if self.state.as_deref().is_some_and(|state| query.get("state") != Some(state)) {
            return Redirect::WrongState;
        }
        secrets::remember(query.code());
        let cause = match (query.get("error"), query.get("error_description")) {
            (None, _) => return Redirect::Granted(query),
            (Some(error), None) => error.to_owned(),
            (Some(error), Some(description)) => format!("{} ({error})", description.trim_end_matches('.')),
        };
        Redirect::Denied(words::one_line(&cause, 300))
    }
}

/// Serves one request. The page is written before the wait ends, so that the browser always gets it.
async fn answer(mut stream: TcpStream, expected: Expected) -> Option<Redirect> {
    let mut lines = BufReader::new((&mut stream).take(LONGEST_REQUEST)).split(b'\n');
    let first = String::from_utf8(lines.next_segment().await.ok()??).ok()?;
    // Closing a socket with unread headers would reset the connection.
    while !lines.next_segment().await.ok()??.trim_ascii().is_empty() {}
    let target = first.strip_prefix("GET ").and_then(|rest| rest.split(' ').next());
    let url = target.and_then(|target| expected.redirect_uri.join(target).ok());
    let redirect = url.map_or(Redirect::Stray, |url| expected.read(&url));
    let (status, text) = match redirect {
        Redirect::Granted(_) => {
            ("200 OK", "Baton has the answer. Close this tab, and return to the terminal.")
        }
        Redirect::Denied(_) => ("200 OK", "The sign-in was refused. The terminal says why."),
        Redirect::WrongState => {
            ("400 Bad Request", "This answer is from another sign-in. Use the address in the terminal.")
        }
        Redirect::Stray => ("404 Not Found", "Not found."),
    };
    let page = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n{text}",
        text.len()
    );
    stream.write_all(page.as_bytes()).await.ok();
    Some(redirect)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_wait_ends_at_its_time_limit() {
        let callback = Callback::bind(0, "/back").await.unwrap();
        let expected = Expected { redirect_uri: callback.redirect_uri.clone(), state: None };
        let began = Instant::now();
        assert!(callback.wait(&expected, |_| {}).await.is_err());
        assert_eq!(began.elapsed().as_secs(), SIGN_IN_TIME.as_secs());
    }

    #[test]
    fn only_this_attempts_redirect_counts() {
        let redirect_uri = Url::parse("http://127.0.0.1:9/back").unwrap();
        let expected = Expected { redirect_uri, state: Some("s".into()) };
        for good in ["http://127.0.0.1:9/back?code=a%2Fb&state=s", "'localhost:9/back?state=s&code=a/b#'"] {
            assert!(matches!(expected.read_pasted(good), Redirect::Granted(query) if query.code() == "a/b"));
        }
        for (line, redirect) in [
            ("127.0.0.1:9/back?code=c&state=t", Redirect::WrongState),
            ("127.0.0.1:9/back?code=c", Redirect::WrongState),
            ("127.0.0.1:9/back?error=no&state=t", Redirect::WrongState),
            ("127.0.0.1:9/back?error=no&code=c&state=s", Redirect::Denied("no".into())),
            ("127.0.0.1:9/back?code=&state=s", Redirect::Stray),
            ("127.0.0.1:9/other?code=c&state=s", Redirect::Stray),
            ("what now?", Redirect::Stray),
        ] {
            assert_eq!(expected.read_pasted(line), redirect, "{line}");
        }
    }
}
