//! Each platform's table, and people's accounts. Their keys come from the platforms' specs.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use baton_api::{Adapter, Connection, Rate, SecretSpec};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{Error as _, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Config, values};
use crate::domain::Platform;
use crate::http::{self, Proxy};

#[derive(Debug, Default)]
pub struct PlatformSettings {
    /// By the key of their [`SecretSpec`].
    pub secrets: HashMap<&'static str, SecretString>,
    url: Option<String>,
    /// For a bot whose limit the platform has raised, or a server of one's own.
    sends_per_second: Option<NonZeroU32>,
    mention_only: bool,
    pub previews_off: bool,
    files_dir: Option<PathBuf>,
    pub proxy: Option<Proxy>,
}

/// The keys that every platform's table has.
const COMMON_KEYS: [&str; 5] = ["sends_per_second", "mention_only", "previews", "files_dir", "proxy"];

/// What is wrong with the settings, and the byte at which it is.
pub struct Problem {
    pub at: usize,
    pub message: String,
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Problem {
        Problem { at: error.span().map_or(0, |span| span.start), message: error.message().into() }
    }
}

/// Takes the platforms' tables out of the file, which leaves the keys that are always the same.
pub fn take_tables(file: &mut DeTable) -> Result<HashMap<Platform, PlatformSettings>, Problem> {
    let read = |platform: Platform| match file.remove(platform.key()) {
        Some(table) => Ok((platform, read_table(platform, table)?)),
        None => Ok((platform, PlatformSettings::default())),
    };
    Platform::all().map(read).collect()
}

fn read_table(platform: Platform, table: Spanned<DeValue>) -> Result<PlatformSettings, Problem> {
    let spec = platform.spec();
    let at = table.span().start;
    let DeValue::Table(table) = table.into_inner() else {
        return Err(Problem { at, message: "invalid type, expected a map".into() });
    };
    let mut settings = PlatformSettings::default();
    for (key, value) in table {
        let at = key.span().start;
        let value = value.into_deserializer();
        let secret = spec.secrets.iter().find(|secret| secret.key == key.get_ref());
        let read = match (&**key.get_ref(), secret) {
            (_, Some(secret)) => {
                SecretString::deserialize(value).map(|value| _ = settings.secrets.insert(secret.key, value))
            }
            (key, _) if key == spec.url.key => values::url(value).map(|url| settings.url = url),
            ("sends_per_second", _) => {
                Option::deserialize(value).map(|rate| settings.sends_per_second = rate)
            }
            ("mention_only", _) => bool::deserialize(value).map(|only| settings.mention_only = only),
            ("previews", _) => bool::deserialize(value).map(|on| settings.previews_off = !on),
            ("files_dir", _) => Option::deserialize(value).map(|folder| settings.files_dir = folder),
            ("proxy", _) => values::proxy(value).map(|proxy| settings.proxy = proxy),
            (key, _) => {
                let secrets = spec.secrets.iter().map(|secret| secret.key);
                let known: Vec<_> = secrets.chain([spec.url.key]).chain(COMMON_KEYS).collect();
                Err(toml::de::Error::custom(format!(
                    "unknown field `{key}`, expected `{}`",
                    known.join("`, `")
                )))
            }
        };
        read.map_err(|error| Problem { at, ..error.into() })?;
    }
    Ok(settings)
}

impl Config {
    pub fn platform(&self, platform: Platform) -> &PlatformSettings {
        &self.platforms[&platform]
    }

    /// From the platform's table or, failing that, from its variable.
    pub fn secret(&self, platform: Platform, secret: &SecretSpec) -> Option<SecretString> {
        let written = self.platform(platform).secrets.get(secret.key);
        let written = written.map(|value| value.expose_secret().trim().to_owned());
        written.filter(|value| !value.is_empty()).or_else(|| self.env(secret.variable)).map(Into::into)
    }

    /// Whether the platform's server and all of its secrets are set.
    pub fn serves(&self, platform: Platform) -> bool {
        self.url(platform).is_some() && self.secrets(platform).is_some()
    }

    pub fn served_platforms(&self) -> Vec<Platform> {
        Platform::all().filter(|platform| self.serves(*platform)).collect()
    }

    /// The setting that keeps a platform off although it has a secret.
    pub fn missing_setting(&self, platform: Platform) -> Option<String> {
        let spec = platform.spec();
        let (set, unset): (Vec<_>, Vec<_>) =
            spec.secrets.iter().partition(|secret| self.secret(platform, secret).is_some());
        let key = unset
            .first()
            .map(|secret| secret.key)
            .or(self.url(platform).is_none().then_some(spec.url.key))?;
        (!set.is_empty()).then(|| format!("{}.{key}", spec.key))
    }

    /// `None` if a secret is missing.
    fn secrets(&self, platform: Platform) -> Option<Vec<SecretString>> {
        platform.spec().secrets.iter().map(|secret| self.secret(platform, secret)).collect()
    }

    pub fn url(&self, platform: Platform) -> Option<&str> {
        self.platform(platform).url.as_deref().or(platform.spec().url.default)
    }

    pub fn rate(&self, platform: Platform) -> Rate {
        let raised = self.platform(platform).sends_per_second;
        raised.map_or(platform.spec().capabilities.rate, |calls| Rate::per_second(calls.get()))
    }

    fn files_dir(&self, platform: Platform) -> Option<PathBuf> {
        self.platform(platform).files_dir.as_ref().map(|folder| self.resolve(folder))
    }

    /// The platform's own, or else the one that the variables name for its server.
    pub fn proxy(&self, platform: Platform) -> Option<&Proxy> {
        let own = self.platform(platform).proxy.as_ref();
        own.or_else(|| self.proxies.for_url(&self.url(platform)?.parse().ok()?))
    }

    /// `shared` serves a platform that has no proxy.
    pub fn client_for(
        &self,
        platform: Platform,
        shared: &reqwest::Client,
    ) -> anyhow::Result<reqwest::Client> {
        match (&self.platform(platform).proxy, self.proxy(platform)) {
            (Some(own), _) => http::client_through(own),
            // The shared client may hold connections from before the proxy was set.
            (None, Some(_)) => http::client(),
            (None, None) => Ok(shared.clone()),
        }
    }

    /// `None` unless Baton [serves](Config::serves) the platform.
    pub fn connection(&self, platform: Platform, http: &reqwest::Client) -> Option<Connection> {
        let settings = self.platform(platform);
        let secrets = self.secrets(platform)?;
        let http = self.client_for(platform, http);
        let http = http
            .inspect_err(|error| tracing::error!("cannot make a client for {platform}: {error:#}"))
            .ok()?;
        Some(Connection {
            secrets,
            url: self.url(platform)?.into(),
            mention_only: settings.mention_only,
            rate: self.rate(platform),
            files_dir: self.files_dir(platform),
            http,
        })
    }

    /// Changes whenever [`Config::connection`] would give another connection.
    pub fn connection_fingerprint(&self, platform: Platform) -> Option<blake3::Hash> {
        let settings = self.platform(platform);
        let secrets = self.secrets(platform)?;
        let parts = (
            secrets.iter().map(ExposeSecret::expose_secret).collect::<Vec<_>>(),
            self.url(platform)?,
            settings.mention_only,
            settings.sends_per_second,
            self.files_dir(platform),
            settings.proxy.is_some(),
            self.proxy(platform).map(|proxy| proxy.expose().as_str()),
        );
        Some(blake3::hash(format!("{parts:?}").as_bytes()))
    }

    pub fn adapter(&self, platform: Platform, http: &reqwest::Client) -> Option<Arc<dyn Adapter>> {
        self.connection(platform, http).map(platform.spec().connect)
    }
}
