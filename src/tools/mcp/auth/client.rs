//! Who Baton is to an authorization server: a configured client, or one that it registers (RFC 7591).

use anyhow::{Context, Result, anyhow};
use reqwest::RequestBuilder;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::{Url, form_urlencoded};

use super::discovery::{Authority, shown};
use crate::config::{Config, McpSettings};
use crate::oauth::{self, Secret, TokenError, Tokens};
use crate::tools::mcp::settings::expand;

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    secret: Option<Secret>,
    method: Method,
}

/// How the client proves who it is at the token endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Method {
    #[serde(rename = "none")]
    Public,
    #[serde(rename = "client_secret_basic")]
    Basic,
    #[serde(rename = "client_secret_post")]
    Post,
}

impl Method {
    /// The first of `wanted` that the server takes. RFC 8414 makes `Basic` the default.
    fn choose(wanted: &[Method], authority: &Authority) -> Method {
        let taken = authority.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default();
        let is_taken = |method: &Method| taken.iter().any(|name| json!(method) == **name);
        wanted.iter().copied().find(is_taken).unwrap_or(Method::Basic)
    }
}

impl Client {
    fn new(id: String, secret: Option<Secret>, method: Option<Method>, authority: &Authority) -> Client {
        let usual = || Method::choose(&[Method::Basic, Method::Post, Method::Public], authority);
        Client { id, secret, method: method.unwrap_or_else(usual) }
    }

    pub fn configured(
        config: &Config,
        settings: &McpSettings,
        authority: &Authority,
    ) -> Result<Option<Client>> {
        let Some(id) = &settings.oauth.client_id else { return Ok(None) };
        let secret =
            settings.oauth.client_secret.as_ref().map(|secret| expand(config, secret.expose_secret()));
        Ok(Some(Client::new(expand(config, id)?, secret.transpose()?.map(Secret::from), None, authority)))
    }

    /// Done at each sign-in. A server that has forgotten an earlier client would say so only to the browser.
    pub async fn register(http: &reqwest::Client, authority: &Authority, redirect: &Url) -> Result<Client> {
        let issuer = shown(&authority.issuer);
        let endpoint = authority.registration_endpoint.as_ref();
        let endpoint = endpoint.with_context(|| format!("{issuer} does not register clients"))?;
        let method = match authority.token_endpoint_auth_methods_supported {
            Some(_) => Method::choose(&[Method::Public, Method::Basic, Method::Post], authority),
            None => Method::Public,
        };
        let about = json!({
            "client_name": "Baton",
            "application_type": "native",
            "redirect_uris": [redirect.as_str()],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        let answer = oauth::post(http.post(endpoint).json(&about)).await;
        let answer = answer.map_err(|error| anyhow!("{issuer} did not register Baton: {error}"))?;
        let text = |name: &str| answer[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let id = text("client_id").with_context(|| format!("{issuer} gave no client id"))?;
        let method = Method::deserialize(&answer["token_endpoint_auth_method"]).ok();
        Ok(Client::new(id, text("client_secret").map(Secret::from), method, authority))
    }

    /// The URL of a metadata document names the same client to every authorization server.
    pub fn is_portable(&self) -> bool {
        self.secret.is_none() && self.id.starts_with("https://")
    }

    pub async fn request_tokens(
        &self,
        post: RequestBuilder,
        form: &[(&str, &str)],
    ) -> Result<Tokens, TokenError> {
        let (post, form) = self.authenticated(post, form);
        oauth::request_tokens(post, &form).await
    }

    pub async fn revoke(&self, post: RequestBuilder, token: &Secret) -> Result<(), TokenError> {
        let (post, form) = self.authenticated(post, &[("token", token.expose())]);
        match oauth::post(post.form(&form)).await {
            // A success needs no body (RFC 7009).
            Ok(_) | Err(TokenError::Malformed(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn authenticated<'a>(
        &'a self,
        post: RequestBuilder,
        form: &[(&'a str, &'a str)],
    ) -> (RequestBuilder, Vec<(&'a str, &'a str)>) {
        let mut form = form.to_vec();
        match (&self.secret, self.method) {
            (Some(secret), Method::Basic) => {
                // RFC 6749 has both parts encoded before they are joined.
                let encoded =
                    |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                return (post.basic_auth(encoded(&self.id), Some(encoded(secret.expose()))), form);
            }
            (Some(secret), Method::Post) => form.push(("client_secret", secret.expose())),
            _ => {}
        }
        form.push(("client_id", &self.id));
        (post, form)
    }
}
