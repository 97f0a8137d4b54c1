//! Who may ask: the checks of the host, the origin, the protocol, and the token or the browser's sign-in.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::Server;
use super::cookie::Cookie;
use super::failure::Failure;
use super::wire::{PROTOCOL_HEADER, PROTOCOLS};
use crate::config::Config;
use crate::domain::{Address, Person};
use crate::session::tokens;
use crate::store::Token;
use crate::words;

pub const NEW_LINK: &str = "Run `baton web` for a new link, or send /web in a direct chat with the bot.";
const NEW_TOKEN: &str = "`baton token create NAME` on the server makes one.";
const KEY_HEADER: HeaderName = HeaderName::from_static("baton-key");
const WRONG_TOKENS_A_MINUTE: usize = 10;
/// How exact the time of a token's last use is.
const USE_NOTED_EVERY: Duration = Duration::from_mins(10);

/// Where a connection comes from.
#[derive(Clone, Copy)]
pub enum Peer {
    Network(SocketAddr),
    /// This process's standard input. Whoever started it has the state folder anyway.
    Stdio,
}

impl Peer {
    pub fn address(self) -> IpAddr {
        match self {
            Peer::Network(address) => address.ip(),
            Peer::Stdio => Ipv4Addr::LOCALHOST.into(),
        }
    }
}

#[derive(Clone)]
pub struct Who {
    pub person: Person,
    pub token: Option<Token>,
}

impl Who {
    pub fn is_browser(&self) -> bool {
        self.token.as_ref().is_some_and(Token::is_browser)
    }
}

/// For every request. A web page can make a browser send one, even to loopback.
pub async fn screen(
    State(server): State<Arc<Server>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let headers = request.headers();
    if let Peer::Network(_) = peer {
        let origin = headers.get(ORIGIN).map(|origin| origin.to_str().unwrap_or_default());
        check_site(
            text_of(headers, HOST).unwrap_or_default(),
            origin,
            &server.settings.current().server.names(),
        )
        .map_err(|why| Failure(StatusCode::FORBIDDEN, why))?;
    }
    if let Some(theirs) = text_of(headers, HeaderName::from_static(PROTOCOL_HEADER)) {
        check_protocol(theirs.parse().unwrap_or(u32::MAX)).map_err(Failure::bad_request)?;
    }
    Ok(next.run(request).await)
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A stranger can point a name of theirs at this machine, but not an address or `localhost`.
fn check_site(host: &str, origin: Option<&str>, names: &[String]) -> Result<(), String> {
    let is_listed = |url: &Url| url.host_str().is_some_and(|name| names.iter().any(|listed| listed == name));
    let is_known =
        |url: &Url| !matches!(url.host(), Some(Host::Domain(name)) if name != "localhost") || is_listed(url);
    if !Url::parse(&format!("http://{host}")).is_ok_and(|url| is_known(&url)) {
        let host = words::code(&words::clip(host, 100));
        return Err(format!(
            "This server does not go by {host}. Add the name to `server.hosts` in its bot.toml."
        ));
    }
    let is_own = |origin: &str| {
        Url::parse(origin).is_ok_and(|url| url.authority().eq_ignore_ascii_case(host) || is_listed(&url))
    };
    if origin.is_none_or(is_own) {
        Ok(())
    } else {
        Err("Pages of other sites may not use this API. If the page is this server's own, set `server.public_url` to its address.".into())
    }
}

fn check_protocol(theirs: u32) -> Result<(), String> {
    if PROTOCOLS.contains(&theirs) {
        return Ok(());
    }
    let older = if theirs < *PROTOCOLS.start() { "this machine" } else { "the server" };
    Err(format!(
        "The server runs Baton {}, which cannot work with the version on this machine. Upgrade Baton on {older}.",
        env!("CARGO_PKG_VERSION")
    ))
}

/// For every route that is not public.
pub async fn authenticate(
    State(server): State<Arc<Server>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let who = match peer {
        Peer::Stdio => Who { person: Person::owner(), token: None },
        Peer::Network(address) => server.identify(request.headers(), address.ip()).await?,
    };
    let _slot = server.requests.take(&who.person)?;
    request.extensions_mut().insert(who);
    Ok(next.run(request).await)
}

/// A sign-in that came through a chat ends when that account is no longer its person's.
fn is_served(config: &Config, person: &Person, chat: Option<&Address>) -> bool {
    config.has_user(person)
        && chat.is_none_or(|chat| config.person_with(chat.platform, &chat.id) == Some(&person.0))
}

impl Server {
    async fn identify(&self, headers: &HeaderMap, address: IpAddr) -> Result<Who, Failure> {
        let authorization = text_of(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = match (bearer, text_of(headers, KEY_HEADER)) {
            (Some((_, given)), _) => self.bearer_token(given.trim(), address)?,
            (None, Some(key)) => self.browser_token(key, headers).await?,
            (None, None) => {
                let why = format!("Send a token, as `Authorization: Bearer TOKEN`. {NEW_TOKEN}");
                return Err(Failure(StatusCode::UNAUTHORIZED, why));
            }
        };
        if token.used_at.is_none_or(|at| at.elapsed() > USE_NOTED_EVERY) {
            let name = token.name.clone();
            self.store.write_detached(move |db| db.mark_token_used(&name));
        }
        Ok(Who { person: token.person.clone(), token: Some(token) })
    }

    fn bearer_token(&self, given: &str, address: IpAddr) -> Result<Token, Failure> {
        let known = self.store.read(|db| db.token_with(&tokens::hash(given)))?;
        known
            .filter(|token| !token.is_browser() && self.serves(&token.person, token.chat.as_ref()))
            .ok_or_else(|| {
                self.count_wrong(
                    "token",
                    address,
                    format!("That token is not valid, or has been revoked. {NEW_TOKEN}"),
                )
            })
    }

    /// A refusal is neither counted nor logged, since a page that was signed out may go on asking.
    async fn browser_token(&self, key: &str, headers: &HeaderMap) -> Result<Token, Failure> {
        if let Some(token) = self.store.read(|db| db.token_with(&tokens::hash(key)))? {
            let cookies = Cookie::of(&self.store).await?.values_in(headers);
            let has_cookie = cookies.iter().any(|cookie| token.cookie_hash == Some(tokens::hash(cookie)));
            if has_cookie && self.serves(&token.person, token.chat.as_ref()) {
                return Ok(token);
            }
        }
        Err(Failure(StatusCode::UNAUTHORIZED, format!("This browser is not signed in. {NEW_LINK}")))
    }

    /// They may have been added a moment ago.
    pub(super) fn serves(&self, person: &Person, chat: Option<&Address>) -> bool {
        is_served(&self.settings.current_with(|config| is_served(config, person, chat)), person, chat)
    }

    /// Gives the refusal. Wrong ones never lock a right one out: behind a proxy, everyone has the same address.
    pub(super) fn count_wrong(&self, what: &str, address: IpAddr, why: String) -> Failure {
        if self.wrong_tokens.count(&address) > WRONG_TOKENS_A_MINUTE {
            let why = format!(
                "That {what} is not valid, and too many such have come from this address. Wait a minute."
            );
            return Failure(StatusCode::TOO_MANY_REQUESTS, why);
        }
        tracing::warn!(%address, "a request had a wrong {what}");
        Failure(StatusCode::UNAUTHORIZED, why)
    }

    /// `false` once the token is revoked, or its person removed.
    pub(super) fn has_access(&self, Who { person, token }: &Who) -> bool {
        let is_revoked = |token: &Token| matches!(self.store.read(|db| db.token_with(&token.hash)), Ok(None));
        let chat = token.as_ref().and_then(|token| token.chat.as_ref());
        !token.as_ref().is_some_and(is_revoked) && is_served(&self.settings.current(), person, chat)
    }

    pub(super) async fn loses_access(self: Arc<Self>, who: Who) {
        let mut changes = self.access.subscribe();
        while self.has_access(&who) && changes.changed().await.is_ok() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_servers_own_names_and_pages_pass() {
        let names = ["baton.example.org".to_owned()];
        for (host, origin, passes) in [
            ("127.0.0.1:7070", None, true),
            ("[::1]:7070", Some("http://[::1]:7070"), true),
            ("LOCALHOST:7070", Some("http://localhost:7070"), true),
            ("Baton.Example.org", Some("https://baton.example.org"), true),
            ("127.0.0.1:7070", Some("https://baton.example.org"), true),
            ("", None, false),
            ("example.org:7070", None, false),
            ("localhost.example.org", None, false),
            ("localhost:7070", Some("http://localhost:3000"), false),
            ("localhost:7070", Some("null"), false),
            ("baton.example.org", Some("https://baton.example.org.example.com"), false),
        ] {
            assert_eq!(check_site(host, origin, &names).is_ok(), passes, "{host} {origin:?}");
        }
    }
}
