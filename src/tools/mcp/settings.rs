//! `[mcp.NAME]`: checking it, and filling in its `${VARIABLES}`.

use std::path::Path;

use anyhow::{Context, Result};
use reqwest::header::HeaderName;
use secrecy::ExposeSecret;

use super::offer::fits_a_name;
use crate::config::{Config, McpSettings, expand_home};
use crate::misuse::misuse;
use crate::store::blob_hash;
use crate::words;

pub fn check_mcp(config: &Config) -> Result<()> {
    match config.mcp.iter().find_map(|(name, settings)| Some((name, problem(name, settings)?))) {
        Some((name, problem)) => {
            Err(misuse!("{}, [mcp.{}]: {problem}", config.paths.config.display(), words::one_line(name, 40)))
        }
        None => Ok(()),
    }
}

pub fn named<'a>(config: &'a Config, name: &str) -> Result<&'a McpSettings> {
    config.mcp.get(name).ok_or_else(|| {
        let names: Vec<_> = config.mcp.keys().map(String::as_str).collect();
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        let (name, file) = (words::one_line(name, 40), config.paths.config.display());
        misuse!("There is no [mcp.{name}] in {file}. Its MCP servers: {known}.")
    })
}

fn problem(name: &str, settings: &McpSettings) -> Option<&'static str> {
    let is_web =
        |url: &str| url.starts_with("${") || url.starts_with("http://") || url.starts_with("https://");
    Some(match (&settings.command, &settings.url) {
        _ if name.is_empty() || name.len() > 32 || !name.chars().all(fits_a_name) => {
            "a server's name is up to 32 letters, digits, dashes and underscores."
        }
        (Some(_), Some(_)) | (None, None) => "give either a `command` to start or a `url` to connect to.",
        (Some(_), _) if !settings.headers.is_empty() => "`headers` go with a `url`. A `command` takes `env`.",
        (Some(_), _) if settings.oauth.is_set() => "`oauth` goes with a `url`. A `command` takes `env`.",
        _ if settings.oauth.is_set() && has_own_authorization(settings) => {
            "give either `oauth` or an `Authorization` header."
        }
        _ if settings.oauth.client_secret.is_some() && settings.oauth.client_id.is_none() => {
            "`oauth.client_secret` needs its `oauth.client_id`."
        }
        (_, Some(_)) if !settings.args.is_empty() || !settings.env.is_empty() => {
            "`args` and `env` go with a `command`. A `url` takes `headers`."
        }
        (_, Some(url)) if !is_web(url.trim()) => "`url` must start with http:// or https://.",
        _ if settings.headers.keys().any(|name| HeaderName::try_from(name).is_err()) => {
            "a header's name has no spaces or colons."
        }
        _ if settings.timeout.is_some_and(|timeout| timeout.is_zero()) => "`timeout` must be above zero.",
        _ => return None,
    })
}

pub fn has_own_authorization(settings: &McpSettings) -> bool {
    settings.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
}

pub fn url(config: &Config, settings: &McpSettings) -> Result<String> {
    expand(config, settings.url.as_deref().unwrap_or_default().trim())
}

/// Changes whenever the settings would reach another server.
pub fn fingerprint(config: &Config, settings: &McpSettings) -> String {
    let pairs = settings
        .env
        .iter()
        .chain(&settings.headers)
        .flat_map(|(name, value)| [&**name, value.expose_secret()]);
    let parts =
        settings.command.iter().chain(&settings.args).chain(&settings.url).map(|part| &**part).chain(pairs);
    let parts: Vec<String> = parts.map(|part| expand(config, part).unwrap_or_default()).collect();
    blob_hash(parts.join("\0").as_bytes())
}

/// Replaces each `${NAME}` from the environment or `.env`.
pub fn expand(config: &Config, text: &str) -> Result<String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece
            .split_once('}')
            .filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        {
            Some((name, rest)) => {
                expanded += &config
                    .env(name)
                    .with_context(|| format!("{name} is not set in the environment or .env"))?;
                expanded += rest;
            }
            None => expanded += &format!("${{{piece}"),
        }
    }
    Ok(expanded)
}

/// The program and its arguments. People often write the whole line in `command`.
pub fn command_line(config: &Config, settings: &McpSettings, command: &str) -> Result<Vec<String>> {
    if settings.clients_folder.is_some() {
        return Ok([command.to_owned()].into_iter().chain(settings.args.clone()).collect());
    }
    let is_a_file = expand_home(Path::new(command)).is_file();
    let words = shlex::split(command).filter(|words| !is_a_file && !words.is_empty());
    let words = words.unwrap_or_else(|| vec![command.to_owned()]);
    let fill = |word: &String| {
        let word = expand(config, word)?;
        Ok(if word.starts_with('~') {
            expand_home(Path::new(&word)).to_string_lossy().into_owned()
        } else {
            word
        })
    };
    words.iter().chain(&settings.args).map(fill).collect()
}
