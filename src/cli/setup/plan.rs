//! Signing in to a ChatGPT plan, in place of a key.

use anyhow::Result;
use reqwest::Client;

use super::key::Connected;
use super::{ask, cause, complain};
use crate::cli::say;
use crate::config::Config;
use crate::oauth::chatgpt;
use crate::provider::Endpoint;
use crate::recovery::Check;

pub async fn sign_in(config: &Config) -> Result<()> {
    chatgpt::sign_in(config, say).await?;
    say("✓ Signed in. The chatgpt models spend your ChatGPT plan, and answer only you.");
    Ok(())
}

/// Signs in if need be. `None` to start again from the provider.
pub async fn connect(http: &Client, config: &Config, endpoint: &Endpoint) -> Result<Option<Connected>> {
    let check = Check { http, config, key: None };
    let connected =
        |models: Result<_>| Connected { key: None, is_saved: true, models: models.unwrap_or_default() };
    if chatgpt::is_signed_in(config) {
        let listed = check.models(&endpoint.name).await.inspect_err(|error| complain(&cause(error)));
        if !ask::confirm("Sign in to ChatGPT again?", listed.is_err())? {
            return Ok(Some(connected(listed)));
        }
    }
    if let Err(error) = sign_in(config).await {
        complain(&format!("{error:#}"));
        return Ok(None);
    }
    Ok(Some(connected(check.models(&endpoint.name).await)))
}
