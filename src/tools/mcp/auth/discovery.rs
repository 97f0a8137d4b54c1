//! Finding the authorization server of an MCP server (RFC 9728 and RFC 8414).

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::challenge::Scopes;
use crate::oauth::{self, TokenError};
use crate::words;

#[derive(Deserialize)]
pub struct Resource {
    /// Sent back exactly as the server wrote it.
    #[serde(rename = "resource")]
    pub id: String,
    authorization_servers: Vec<String>,
    pub scopes_supported: Option<Scopes>,
}

#[derive(Default, Deserialize)]
pub struct Authority {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Scopes>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    authorization_response_iss_parameter_supported: Option<bool>,
}

/// `named` is where the server's refusal said that its metadata is.
pub async fn discover(
    http: &reqwest::Client,
    server: &Url,
    named: Option<&str>,
) -> Result<(Resource, Authority)> {
    secure(server.origin().ascii_serialization().as_str(), server)?;
    let places = match named {
        Some(named) => vec![secure(named, server)?],
        None => resource_places(server),
    };
    let Some(resource) = first_found::<Resource>(http, places).await? else {
        ensure!(named.is_none(), "The server's OAuth metadata is not where the server says that it is.");
        return discover_at_origin(http, server).await;
    };
    ensure!(
        covers(&resource.id, server),
        "The server's OAuth metadata is for {}, which is not its `url`.",
        shown(&resource.id)
    );
    let issuer = resource.authorization_servers.first();
    let issuer = issuer.context("The server's OAuth metadata names no authorization server.")?;
    let authority = first_found::<Authority>(http, authority_places(&secure(issuer, server)?)).await?;
    let authority = authority.with_context(|| format!("{} publishes no OAuth metadata.", shown(issuer)))?;
    authority.check(issuer, server)?;
    Ok((resource, authority))
}

/// In revision 2025-03-26 the server's own host is the authorization server, and metadata is optional.
async fn discover_at_origin(http: &reqwest::Client, server: &Url) -> Result<(Resource, Authority)> {
    let origin = server.origin().ascii_serialization();
    let found = first_found(http, authority_places(&Url::parse(&origin)?)).await?;
    let authority = found.unwrap_or_else(|| Authority {
        issuer: origin.clone(),
        authorization_endpoint: format!("{origin}/authorize"),
        token_endpoint: format!("{origin}/token"),
        registration_endpoint: Some(format!("{origin}/register")),
        code_challenge_methods_supported: Some(vec!["S256".into()]),
        ..Authority::default()
    });
    authority.check(&origin, server)?;
    let id = format!("{origin}{}", path_of(server));
    Ok((Resource { id, authorization_servers: vec![origin], scopes_supported: None }, authority))
}

impl Authority {
    fn check(&self, issuer: &str, server: &Url) -> Result<()> {
        // With or without a last slash, an issuer has its metadata in the same place.
        ensure!(
            self.issuer.trim_end_matches('/') == issuer.trim_end_matches('/'),
            "The OAuth metadata of {} names another issuer, {}.",
            shown(issuer),
            shown(&self.issuer)
        );
        ensure!(
            self.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256"),
            "{} does not offer PKCE with S256, which MCP requires.",
            shown(issuer)
        );
        let optional = self.registration_endpoint.iter().chain(&self.revocation_endpoint);
        let mut endpoints = [&self.authorization_endpoint, &self.token_endpoint].into_iter().chain(optional);
        endpoints.try_for_each(|endpoint| secure(endpoint, server).map(drop))
    }

    /// Keeps one authorization server's code from being sent to another (RFC 9207).
    pub fn check_redirect(&self, iss: Option<&str>) -> Result<()> {
        let issuer = shown(&self.issuer);
        match iss {
            Some(iss) if iss != self.issuer => {
                bail!("The browser's answer is from {}, not from {issuer}. Nothing was saved.", shown(iss))
            }
            None if self.authorization_response_iss_parameter_supported == Some(true) => {
                bail!("The browser's answer lacks the `iss` that {issuer} always sends. Nothing was saved.")
            }
            _ => Ok(()),
        }
    }
}

/// `None` only if every place answered that it has nothing.
async fn first_found<T: DeserializeOwned>(http: &reqwest::Client, places: Vec<Url>) -> Result<Option<T>> {
    let mut failure = None;
    for place in places {
        match oauth::post(http.get(place)).await.map(serde_json::from_value) {
            Ok(Ok(found)) => return Ok(Some(found)),
            Ok(Err(error)) => failure = Some(words::one_line(&error.to_string(), 200)),
            Err(TokenError::Malformed(_)) => {}
            Err(TokenError::Refused { status, .. }) if !status.is_server_error() => {}
            Err(error) => failure = Some(error.to_string()),
        }
    }
    match failure {
        Some(cause) => bail!("Cannot read the OAuth metadata: {cause}."),
        None => Ok(None),
    }
}

fn resource_places(server: &Url) -> Vec<Url> {
    const NAME: &str = "/.well-known/oauth-protected-resource";
    places(server, [format!("{NAME}{}", path_of(server)), NAME.into()])
}

fn authority_places(issuer: &Url) -> Vec<Url> {
    let path = path_of(issuer);
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    places(issuer, paths)
}

fn places(host: &Url, paths: impl IntoIterator<Item = String>) -> Vec<Url> {
    let origin = host.origin().ascii_serialization();
    let urls = paths.into_iter().filter_map(|path| Url::parse(&format!("{origin}{path}")).ok());
    let mut urls: Vec<_> = urls.collect();
    urls.dedup();
    urls
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

/// Otherwise a server could have the user fetch it a token for another.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        resource.origin() == server.origin()
            && format!("{}/", path_of(server)).starts_with(&format!("{}/", path_of(&resource)))
    })
}

/// Plain HTTP is only for a server on this machine, and only such a server may name addresses on it.
fn secure(address: &str, server: &Url) -> Result<Url> {
    let url = Url::parse(address).ok().with_context(|| format!("{} is not a URL.", shown(address)))?;
    match (url.scheme(), is_loopback(&url)) {
        (_, true) if !is_loopback(server) => {
            bail!("The server's sign-in points at this machine: {}.", shown(address))
        }
        ("https", _) | ("http", true) => Ok(url),
        _ => bail!("A sign-in needs https, which {} lacks.", shown(address)),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// For text that a server chose.
pub fn shown(text: &str) -> String {
    words::one_line(&text.replace(char::is_control, " "), 200)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_resource_covers_only_urls_at_or_under_it() {
        let server = url("https://a.example/team/mcp?key=1");
        for resource in ["https://a.example", "https://A.example:443/team/", "https://a.example/team/mcp"] {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in ["https://b.example", "http://a.example", "https://a.example/te", "a.example", ""] {
            assert!(!covers(resource, &server), "{resource}");
        }
    }

    #[test]
    fn plain_http_stays_on_this_machine() {
        let far = url("https://a.example/mcp");
        let near = url("http://localhost:9/mcp");
        assert!(secure("https://b.example", &far).is_ok() && secure("https://b.example", &near).is_ok());
        assert!(secure("http://[::1]:8/token", &near).is_ok());
        assert!(secure("http://b.example", &near).is_err());
        for address in ["http://b.example", "http://127.0.0.1:8", "https://localhost", "file:///a", "b"] {
            assert!(secure(address, &far).is_err(), "{address}");
        }
    }

    #[test]
    fn metadata_is_sought_without_the_urls_key() {
        let places = resource_places(&url("https://me:word@a.example/?key=1"));
        assert_eq!(places, [url("https://a.example/.well-known/oauth-protected-resource")]);
    }
}
