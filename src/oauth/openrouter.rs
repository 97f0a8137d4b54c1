//! OpenRouter's sign-in, which ends in an ordinary API key.

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use url::Url;

use super::{Callback, Pkce, Secret, post, random_text};
use crate::config::Config;
use crate::http;

/// The preset that the key is for.
pub const PROVIDER: &str = "openrouter";
const AUTH_URL: &str = "https://openrouter.ai";

pub async fn sign_in(config: &Config, say: impl Fn(&str)) -> Result<Secret> {
    let moved = config.providers.get(PROVIDER).and_then(|table| table.auth_url.as_deref());
    let root = moved.unwrap_or(AUTH_URL);
    // OpenRouter sends no `state` back, so a path that nobody can guess does its job.
    let path = format!("/callback/{}", random_text()?);
    let callback = Callback::bind(0, &path).await.context("Cannot listen on 127.0.0.1 for the browser")?;
    let pkce = Pkce::new()?;
    let query = [("callback_url", callback.redirect_uri().as_str())].into_iter().chain(pkce.parameters());
    let redirect = callback.authorize(&Url::parse_with_params(&format!("{root}/auth"), query)?, say).await?;
    let proof = json!({
        "code": redirect.code(),
        "code_verifier": pkce.verifier.expose(),
        "code_challenge_method": "S256",
    });
    let failed =
        |cause: &str| anyhow!("OpenRouter gave no key: {cause}. Run `baton login openrouter` again.");
    let answer = post(http::client()?.post(format!("{root}/api/v1/auth/keys")).json(&proof)).await;
    let answer = answer.map_err(|error| failed(&error.to_string()))?;
    let key = answer["key"].as_str().map(str::trim).filter(|key| !key.is_empty());
    Ok(key.ok_or_else(|| failed("its answer has none"))?.to_owned().into())
}
