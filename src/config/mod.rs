//! `bot.toml` and `.env`: reading, checking and editing them.

mod budget;
mod edit;
pub mod env_file;
mod explain;
mod live;
mod mcp;
mod models;
mod pasted;
mod paths;
mod platforms;
mod proxies;
mod search;
mod server;
mod settings;
mod users;
mod values;
mod webhook;
mod write;
mod zones;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

pub use budget::BudgetSettings;
pub use edit::{Changes, edit, set, table_at};
pub use live::Settings;
pub use mcp::McpSettings;
pub use models::ModelOverrides;
pub use paths::{Paths, can_write, cargo_home, expand_home};
pub use platforms::PlatformSettings;
pub use search::{SearchProvider, SearchSettings};
pub use server::{LendSettings, ServerSettings};
pub use settings::*;
pub use users::{User, check_user_name};
pub use values::is_web_address;
pub use webhook::{STANDARD_SECRET_PREFIX, ToolGroup, WebhookKind, WebhookSettings};
pub use write::write_private;
pub use zones::ZoneSource;

use crate::misuse::misuse;
use crate::{http, secrets, text};

impl Config {
    /// A missing `bot.toml` in the home folder means the defaults. The process's HTTP clients take up its proxies.
    pub fn load(paths: &Paths) -> Result<Config> {
        let text = match read_text(&paths.config)? {
            None if paths.config != paths.home.join("bot.toml") => {
                return Err(misuse!(
                    "{} does not exist. Check the path after --config.",
                    paths.config.display()
                ));
            }
            text => text.unwrap_or_default(),
        };
        let config = Config::parse(&pasted::repair(text), paths)?;
        http::set_proxies(config.proxies.clone());
        Ok(config)
    }

    pub fn parse(text: &str, paths: &Paths) -> Result<Config> {
        let file = paths.config.display();
        let mut config = Config::deserialize_file(text)
            .map_err(|problem| misuse!("{file}, {}", explain::explain(&problem, text)))?;
        config.index_users().map_err(|problem| misuse!("{file}: {problem}"))?;
        config.paths = paths.clone();
        config.env_file = read_env_file(paths)?;
        config.remember_secrets();
        config.remember_search_secrets();
        config.remember_webhook_secrets();
        config.proxies = config.read_proxies();
        Ok(config)
    }

    fn deserialize_file(text: &str) -> Result<Config, platforms::Problem> {
        let mut file = toml::de::DeTable::parse(text)?;
        let platforms = platforms::take_tables(file.get_mut())?;
        Ok(Config { platforms, ..Config::deserialize(toml::de::Deserializer::from(file))? })
    }

    /// A variable from the environment or, failing that, from `.env`. Blank counts as unset.
    pub fn env(&self, name: &str) -> Option<String> {
        let from_file = self.env_file.get(name).map(|value| value.expose_secret().to_owned());
        let values = std::env::var(name).ok().into_iter().chain(from_file);
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    /// A path from the settings, where `~` is the user's home and the rest is relative to the file.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.paths.config.parent().unwrap_or(Path::new("/")).join(expand_home(path))
    }

    /// The working directory of sessions begun in a chat.
    pub fn workspace(&self) -> PathBuf {
        self.resolve(&self.tools.workspace)
    }

    fn remember_secrets(&self) {
        let keys =
            self.providers.values().flat_map(|provider| provider.api_key.iter().chain(&provider.api_keys));
        let tokens = self.platforms.values().flat_map(|platform| platform.secrets.values());
        keys.chain(tokens).for_each(|secret| secrets::remember(secret.expose_secret()));
        let is_credential =
            |name: &str| secrets::is_secret_name(name) || name.to_lowercase().ends_with("authorization");
        // A server may take its key in a header of any name.
        let is_standard =
            |name: &str| matches!(&*name.to_lowercase(), "accept" | "content-type" | "user-agent");
        let headers =
            self.mcp.values().flat_map(|server| &server.headers).filter(|(name, _)| !is_standard(name));
        let provider_headers = self.providers.values().flat_map(|provider| &provider.headers);
        for (name, value) in headers.chain(provider_headers.filter(|(name, _)| is_credential(name))) {
            match is_credential(name) {
                true => secrets::remember(value.expose_secret()),
                false => secrets::remember_unless_ordinary(value.expose_secret()),
            }
        }
        let variables = self.mcp.values().flat_map(|server| &server.env).chain(&self.env_file);
        secrets::remember_variables(variables.map(|(name, value)| (name.as_str(), value.expose_secret())));
        for url in
            self.providers.values().filter_map(|provider| url::Url::parse(provider.base_url.as_ref()?).ok())
        {
            let pairs = url.query_pairs().filter(|(name, _)| secrets::is_secret_name(name));
            pairs.for_each(|(_, value)| secrets::remember(&value));
        }
        for name in self.providers.values().filter_map(|provider| provider.api_key_env.as_ref()) {
            secrets::remember(&self.env(name).unwrap_or_default());
        }
        let inherited: Vec<_> = std::env::vars_os().collect();
        secrets::remember_variables(
            inherited.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())),
        );
    }
}

/// Where the key of a provider without a preset is kept.
pub fn key_variable_for(provider: &str) -> String {
    format!("{}_API_KEY", provider.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// Reads `.env` as it is now.
pub fn read_env_file(paths: &Paths) -> Result<BTreeMap<String, SecretString>> {
    Ok(read_variables(&paths.env_file())?.into_iter().map(|(name, value)| (name, value.into())).collect())
}

pub fn read_variables(file: &Path) -> Result<BTreeMap<String, String>> {
    let text = read_text(file)?.unwrap_or_default();
    let assignments = env_file::parse(&text)
        .map_err(|(at, fix)| misuse!("{}, line {}: {fix}", file.display(), explain::line_at(&text, at)))?;
    Ok(assignments.into_iter().map(|assignment| (assignment.name, assignment.value)).collect())
}

/// A small text file of settings, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    const LARGEST: u64 = 4 << 20;
    if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
        return Err(misuse!(
            "{} is over 4 MiB, so it is not a settings file. Check the path.",
            path.display()
        ));
    }
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) if error.kind() == ErrorKind::IsADirectory => {
            return Err(misuse!(
                "{} is a folder, not a file. Check the path: Docker makes a folder when a file to mount is missing.",
                path.display()
            ));
        }
        Err(error) => return Err(misuse!("Cannot read {}: {error}. Check its permissions.", path.display())),
    };
    let text = text::decode(&bytes, Some(settings_encoding(&bytes))).text;
    Ok(Some(if text.contains('\n') { text } else { text.replace('\r', "\n") }))
}

/// The encoding of a settings file with no byte order mark. Release 1 loaded all of these, so they still must.
fn settings_encoding(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    match bytes {
        [1..=127, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=127, ..] => encoding_rs::UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ => encoding_rs::WINDOWS_1252,
    }
}
