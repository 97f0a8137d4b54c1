//! The settings of one webhook.

use std::num::NonZeroU32;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{Config, values};
use crate::secrets;

/// What a Standard Webhooks secret has before its base64.
pub const STANDARD_SECRET_PREFIX: &str = "whsec_";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub name: String,
    pub kind: WebhookKind,
    pub secret: Option<SecretString>,
    #[serde(default, deserialize_with = "variable_name")]
    pub secret_env: Option<String>,
    pub prompt: String,
    pub deliver: Option<String>,
    /// If there are none, every event runs the prompt.
    #[serde(default)]
    pub events: Vec<String>,
    pub gate: Option<String>,
    #[serde(default)]
    pub tools: Vec<ToolGroup>,
    #[serde(default = "default_max_per_hour")]
    pub max_per_hour: NonZeroU32,
    #[serde(default, deserialize_with = "values::some_duration")]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookKind {
    Standard,
    Github,
}

/// Tools that a webhook's settings can grant together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolGroup {
    Host,
    Web,
    Mcp,
}

impl ToolGroup {
    pub fn name(self) -> &'static str {
        match self {
            ToolGroup::Host => "host",
            ToolGroup::Web => "web",
            ToolGroup::Mcp => "mcp",
        }
    }
}

fn default_max_per_hour() -> NonZeroU32 {
    const { NonZeroU32::new(60).unwrap() }
}

fn variable_name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let fix =
        "expected the name of a variable, such as \"ALERTS_SECRET\". The secret itself goes in `secret`";
    values::variable_name(input).map_err(|_| D::Error::custom(fix))
}

impl Config {
    pub fn webhook_named(&self, name: &str) -> Option<&WebhookSettings> {
        self.webhook.iter().find(|hook| hook.name.eq_ignore_ascii_case(name))
    }

    /// `None` if its variable is not set.
    pub fn webhook_secret(&self, hook: &WebhookSettings) -> Option<SecretString> {
        hook.secret.clone().or_else(|| self.env(hook.secret_env.as_ref()?).map(SecretString::from))
    }

    pub(super) fn remember_webhook_secrets(&self) {
        for secret in self.webhook.iter().filter_map(|hook| self.webhook_secret(hook)) {
            let secret = secret.expose_secret().trim();
            secrets::remember(secret);
            secrets::remember(secret.trim_start_matches(STANDARD_SECRET_PREFIX).trim_end_matches('='));
        }
    }
}
