//! Asking for a provider's key, and saving it.

use anyhow::Result;
use reqwest::Client;

use super::{ask, cause, complain, saved_variable};
use crate::cli::say;
use crate::config::{self, Changes, Config};
use crate::oauth::openrouter;
use crate::provider::Endpoint;
use crate::recovery::{Check, Refused};

/// Typed in place of an OpenRouter key.
const LOGIN: &str = "login";

/// A provider that did not refuse.
pub struct Connected {
    /// `None` leaves it to the configured keys.
    pub key: Option<String>,
    pub is_saved: bool,
    pub models: Vec<String>,
}

/// `None` to start again from the provider.
pub async fn connect(http: &Client, config: &Config, endpoint: &Endpoint) -> Result<Option<Connected>> {
    let mut key = ask_first(config, endpoint)?;
    loop {
        let signs_in =
            can_sign_in(endpoint) && key.as_ref().is_some_and(|key| key.eq_ignore_ascii_case(LOGIN));
        if signs_in {
            let Some(issued) = sign_in(config, endpoint).await? else { return Ok(None) };
            key = Some(issued);
        }
        let error = match (Check { http, config, key: key.as_deref() }).models(&endpoint.name).await {
            Ok(models) => return Ok(Some(Connected { key, is_saved: signs_in, models })),
            Err(error) => error,
        };
        let blame =
            error.downcast_ref::<Refused>().map(|refused| (refused.blames_key, refused.blames_address));
        if blame == Some((false, false)) {
            // Not every server has a list.
            return Ok(Some(Connected { key, is_saved: signs_in, models: Vec::new() }));
        }
        complain(&cause(&error));
        if blame == Some((false, true)) {
            return Ok(None);
        }
        key = ask::secret("API key (hidden; Enter goes back)")?;
        if key.is_none() {
            return Ok(None);
        }
    }
}

fn can_sign_in(endpoint: &Endpoint) -> bool {
    endpoint.name == openrouter::PROVIDER
}

/// `None` keeps things as they are.
fn ask_first(config: &Config, endpoint: &Endpoint) -> Result<Option<String>> {
    let variable = endpoint.key_variable.as_ref();
    let known = variable.and_then(|name| config.env(name));
    let (hint, on_enter) = match (variable, known) {
        (Some(name), Some(_)) if config.env_file.contains_key(name) => (format!("; Enter uses {name}"), None),
        // A key that only this shell has is saved too, or the service would lack it.
        (Some(name), Some(key)) => (format!("; Enter uses {name}"), Some(key)),
        _ if has_key_in_table(config, endpoint) => ("; Enter keeps the current one".into(), None),
        // A script's empty line means that the key comes later.
        _ if can_sign_in(endpoint) && ask::is_at_a_terminal() => {
            ("; Enter signs in with a browser".into(), Some(LOGIN.to_owned()))
        }
        _ if endpoint.needs_key() => (String::new(), None),
        _ => ("; Enter for none".into(), None),
    };
    if can_sign_in(endpoint) && on_enter.as_deref() != Some(LOGIN) {
        say(&format!("For a new key from your browser, type `{LOGIN}`."));
    }
    Ok(ask::secret(&format!("API key (hidden{hint})"))?.or(on_enter))
}

/// Saves the key at once: nobody has seen it, so it could not be typed again. `None` if the sign-in failed.
async fn sign_in(config: &Config, endpoint: &Endpoint) -> Result<Option<String>> {
    match openrouter::sign_in(config, say).await {
        Ok(key) => {
            save(config, Changes::default(), endpoint, key.expose())?;
            Ok(Some(key.expose().to_owned()))
        }
        Err(error) => {
            complain(&format!("{error:#}"));
            Ok(None)
        }
    }
}

pub fn has_key_in_table(config: &Config, endpoint: &Endpoint) -> bool {
    config.providers.get(&endpoint.name).is_some_and(|table| {
        table.api_key.is_some() || !table.api_keys.is_empty() || table.api_key_command.is_some()
    })
}

/// Saves `changes` too.
pub fn save(config: &Config, mut changes: Changes, endpoint: &Endpoint, key: &str) -> Result<()> {
    let (name, paths) = (&endpoint.name, &config.paths);
    if has_key_in_table(config, endpoint) && endpoint.key_variable.is_none() {
        changes.set(&["providers", name, "api_key"], key).save(paths)?;
        say(&format!("✓ Saved in {}, which only you can read.", paths.config.display()));
        return Ok(());
    }
    let variable = endpoint.key_variable.clone().unwrap_or_else(|| config::key_variable_for(name));
    if endpoint.key_variable.is_none() {
        changes.set(&["providers", name, "api_key_env"], &variable);
    }
    changes.set_variable(&variable, key).save(paths)?;
    saved_variable(paths, &variable, key);
    Ok(())
}
