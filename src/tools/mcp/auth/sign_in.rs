//! Signing in to a server with a browser, and out again.

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

use super::account::{self, Account, AccountFile, Grant};
use super::challenge::{Scopes, spaced};
use super::client::Client;
use super::discovery::{Authority, Resource, discover, shown};
use crate::config::Config;
use crate::http;
use crate::misuse::misuse;
use crate::oauth::{Callback, Locked, Pkce, SignOut, Tokens, random_text};
use crate::tools::mcp::settings;

const CALLBACK_PATH: &str = "/callback";
const OFFLINE_ACCESS: &str = "offline_access";

/// Refuses a server that has no sign-in, and removes an account that cannot be read.
pub async fn prepare_sign_in(config: &Config, name: &str) -> Result<()> {
    let settings = settings::named(config, name)?;
    if settings.command.is_some() {
        return Err(misuse!("Only a server with a `url` has a sign-in. `{name}` takes its keys from `env`."));
    }
    if settings::has_own_authorization(settings) {
        return Err(misuse!(
            "Remove `Authorization` from `mcp.{name}.headers` first. A sign-in replaces it."
        ));
    }
    let credential = account::credential(&config.paths, name);
    if credential.read::<Account>().is_err() {
        credential.remove().await?;
    }
    Ok(())
}

pub async fn sign_in(config: &Config, name: &str, say: impl Fn(&str)) -> Result<()> {
    let settings = settings::named(config, name)?;
    let url = settings::url(config, settings)?;
    let file = AccountFile::new(&config.paths, name, &url);
    let account = file.read()?;
    let http = http::client()?;
    let server = Url::parse(&url).with_context(|| format!("`mcp.{name}.url` is not a URL"))?;
    let (resource, authority) =
        discover(&http, &server, account.challenge.resource_metadata.as_deref()).await?;

    let port = settings.oauth.port.unwrap_or(0);
    let callback = Callback::bind(port, CALLBACK_PATH).await;
    let callback = callback.with_context(|| format!("Cannot listen on 127.0.0.1:{port} for the browser"))?;
    let client = match Client::configured(config, settings, &authority)? {
        Some(client) => {
            check_issuer(name, &account, &client, &authority)?;
            client
        }
        None => Client::register(&http, &authority, callback.redirect_uri()).await.map_err(|error| {
            anyhow!(
                "{error}. Register a client there, and put its id in `mcp.{name}.oauth.client_id`. If the \
                 server takes a key instead, put that in `headers`."
            )
        })?,
    };

    let asked = scopes_to_ask(settings.oauth.scopes.as_deref(), &account, &resource, &authority);
    let mut grant = Grant {
        issuer: authority.issuer.clone(),
        token_endpoint: authority.token_endpoint.clone(),
        revocation_endpoint: authority.revocation_endpoint.clone(),
        resource: resource.id,
        client,
        asked,
        tokens: None,
    };
    grant.tokens = Some(authorize(&http, &authority, &grant, &callback, say).await?);
    let keep = |account: &mut Account| {
        account.missing.clear();
        account.grant = Some(grant);
    };
    file.change(keep).await
}

/// A configured client belongs to the issuer that it was first used with. Another must not learn its secret.
fn check_issuer(name: &str, account: &Account, client: &Client, authority: &Authority) -> Result<()> {
    if let Some(grant) = &account.grant
        && grant.client.id == client.id
        && grant.issuer != authority.issuer
        && !client.is_portable()
    {
        bail!(
            "The server now signs in at {}, but `mcp.{name}.oauth.client_id` belongs to {}. Set a client of the \
             new one. If this client is valid there too, run `baton mcp logout {name}` first.",
            shown(&authority.issuer),
            shown(&grant.issuer)
        );
    }
    Ok(())
}

/// What the settings or else the server name, and what the same issuer was asked for or found lacking before.
fn scopes_to_ask(
    configured: Option<&[String]>,
    account: &Account,
    resource: &Resource,
    authority: &Authority,
) -> Scopes {
    let mut scopes = match configured {
        Some(configured) => configured.iter().cloned().collect(),
        None if account.challenge.scopes.is_empty() => resource.scopes_supported.clone().unwrap_or_default(),
        None => account.challenge.scopes.clone(),
    };
    match &account.grant {
        Some(grant) if grant.issuer != authority.issuer => {}
        grant => scopes.extend(grant.iter().flat_map(|grant| &grant.asked).chain(&account.missing).cloned()),
    }
    // Some issuers give a refresh token only for this scope. Alone, it would replace their default scopes.
    if !scopes.is_empty() && authority.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE_ACCESS)
    {
        scopes.insert(OFFLINE_ACCESS.into());
    }
    scopes
}

async fn authorize(
    http: &reqwest::Client,
    authority: &Authority,
    grant: &Grant,
    callback: &Callback,
    say: impl Fn(&str),
) -> Result<Tokens> {
    let pkce = Pkce::new()?;
    let both = [("redirect_uri", callback.redirect_uri().as_str()), ("resource", &grant.resource)];
    let request = [("response_type", "code"), ("client_id", &grant.client.id), ("state", &random_text()?)];
    let query = request.into_iter().chain(both).chain(pkce.parameters());
    let mut page = Url::parse_with_params(&authority.authorization_endpoint, query)?;
    if !grant.asked.is_empty() {
        page.query_pairs_mut().append_pair("scope", &spaced(&grant.asked));
    }
    let redirect = callback.authorize(&page, say).await?;
    authority.check_redirect(redirect.get("iss"))?;
    let proof = [
        ("grant_type", "authorization_code"),
        ("code", redirect.code()),
        ("code_verifier", pkce.verifier.expose()),
    ];
    let form = [&proof[..], &both].concat();
    let tokens = grant.client.request_tokens(http.post(&grant.token_endpoint), &form).await;
    tokens.map_err(|error| anyhow!("{} gave no token: {error}.", shown(&grant.issuer)))
}

/// Works for a server that is no longer in the settings, too.
pub async fn sign_out(config: &Config, name: &str) -> Result<SignOut> {
    let forget = |locked: Locked| async move {
        let account = locked.read::<Account>().ok().flatten();
        locked.remove()?;
        Ok(account.and_then(|account| account.grant))
    };
    let grant = account::credential(&config.paths, name).update(forget).await?;
    let Some(Grant { tokens: Some(tokens), client, revocation_endpoint, .. }) = grant else {
        return settings::named(config, name).map(|_| SignOut::NotSignedIn);
    };
    let Some(endpoint) = revocation_endpoint else {
        return Ok(SignOut::NotRevoked("the server offers no revocation".into()));
    };
    let token = tokens.refresh_token.unwrap_or(tokens.access_token);
    Ok(match client.revoke(http::client()?.post(endpoint), &token).await {
        Ok(()) => SignOut::Revoked,
        Err(error) => SignOut::NotRevoked(error.to_string()),
    })
}
