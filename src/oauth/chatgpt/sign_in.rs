//! Beginning and ending a sign-in.

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

use super::{Account, RESOURCE, credential, route};
use crate::config::Config;
use crate::http;
use crate::oauth::pkce::random_bytes;
use crate::oauth::{Callback, Locked, Pkce, SignOut, TokenError, post, random_text, request_tokens};

const IDENTITY_SCOPES: &str = "openid profile email offline_access resource.invoke";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
/// Stands in for a client id, and asks OpenAI to issue one.
const NEW_CLIENT: &str = "dynamic_agent_client";
const USUAL_PORT: u16 = 1455;
const CALLBACK_PATH: &str = "/auth/callback";
const AGAIN: &str = "Run `baton login openai` again.";

pub async fn sign_in(config: &Config, say: impl Fn(&str)) -> Result<()> {
    let account = credential(config).update(|locked| async move { read_or_create(&locked) }).await?;
    let callback = listen(&say).await?;
    if account.client_id.is_some() {
        say("To change the account, or what Baton may do with it, first run `baton login openai --logout`.");
    }
    let pkce = Pkce::new()?;
    let url = authorization_url(config, &account, callback.redirect_uri(), &pkce)?;
    let redirect = callback.authorize(&url, say).await?;
    let issued = redirect.get("client_id").filter(|id| *id != NEW_CLIENT);
    let client_id = issued.or(account.client_id.as_deref());
    let client_id = client_id.with_context(|| format!("OpenAI's redirect has no client id. {AGAIN}"))?;
    let form = [
        ("grant_type", "authorization_code"),
        ("client_id", client_id),
        ("code", redirect.code()),
        ("code_verifier", pkce.verifier.expose()),
        ("redirect_uri", callback.redirect_uri().as_str()),
        ("resource", RESOURCE),
    ];
    let tokens = request_tokens(http::client()?.post(route(config, "oauth/token")), &form).await;
    let tokens = tokens.map_err(|error| anyhow!("OpenAI gave no token: {error}. {AGAIN}"))?;
    let granted = tokens.scope.as_deref().or(redirect.get("scope"));
    if granted.is_some_and(|granted| !granted.split_whitespace().any(|scope| scope == PLAN_SCOPE)) {
        bail!(
            "The sign-in does not let Baton use your ChatGPT plan. Run `baton login openai` again and allow \
             that. If your plan does not offer it, `baton setup` takes an API key."
        );
    }
    let client_id = Some(client_id.to_owned());
    credential(config).save(&Account { client_id, tokens: Some(tokens), ..account }).await
}

/// Forgets the client id too, since it belongs to the account.
pub async fn sign_out(config: &Config) -> Result<SignOut> {
    let forget = |locked: Locked| async move {
        let account = read_or_create(&locked)?;
        locked.save(&Account { host_id: account.host_id, client_id: None, tokens: None })?;
        Ok(account.client_id.zip(account.tokens))
    };
    let Some((client_id, tokens)) = credential(config).update(forget).await? else {
        return Ok(SignOut::NotSignedIn);
    };
    let (kind, token) = match &tokens.refresh_token {
        Some(token) => ("refresh_token", token),
        None => ("access_token", &tokens.access_token),
    };
    let form = [("client_id", client_id.as_str()), ("token", token.expose()), ("token_type_hint", kind)];
    match post(http::client()?.post(route(config, "oauth/revoke")).form(&form)).await {
        // A success needs no body (RFC 7009).
        Ok(_) | Err(TokenError::Malformed(_)) => Ok(SignOut::Revoked),
        Err(error) => Ok(SignOut::NotRevoked(error.to_string())),
    }
}

async fn listen(say: impl Fn(&str)) -> Result<Callback> {
    if let Ok(callback) = Callback::bind(USUAL_PORT, CALLBACK_PATH).await {
        return Ok(callback);
    }
    say(&format!("Port {USUAL_PORT} is in use, so the browser will come back to another."));
    Callback::bind(0, CALLBACK_PATH).await.context("Cannot listen on 127.0.0.1 for the browser")
}

/// A damaged file is replaced: signing in again is its fix.
fn read_or_create(locked: &Locked) -> Result<Account> {
    if let Ok(Some(account)) = locked.read() {
        return Ok(account);
    }
    let account = Account { host_id: uuid_urn(random_bytes()?), client_id: None, tokens: None };
    locked.save(&account)?;
    Ok(account)
}

/// A version 4 UUID.
fn uuid_urn(mut random: [u8; 16]) -> String {
    random[6] = random[6] & 0x0f | 0x40;
    random[8] = random[8] & 0x3f | 0x80;
    let hex = format!("{:032x}", u128::from_be_bytes(random));
    format!("urn:uuid:{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn authorization_url(config: &Config, account: &Account, redirect_uri: &Url, pkce: &Pkce) -> Result<Url> {
    let client = match &account.client_id {
        Some(id) => vec![("client_id", id.as_str())],
        None => vec![("client_id", NEW_CLIENT), ("agent_name_hint", "Baton")],
    };
    let request = [
        ("ext_agent_host_id", account.host_id.as_str()),
        ("response_type", "code"),
        ("redirect_uri", redirect_uri.as_str()),
        ("resource", RESOURCE),
        ("scope", &format!("{IDENTITY_SCOPES} {PLAN_SCOPE}")),
        ("state", &random_text()?),
        // OpenAI requires it. It would tie the ID token to this attempt, but Baton does not use that token.
        ("nonce", &random_text()?),
    ];
    let query = client.into_iter().chain(request).chain(pkce.parameters());
    Ok(Url::parse_with_params(&route(config, "authorize"), query)?)
}
