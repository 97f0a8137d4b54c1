//! Hermes's ways to name a model, as Baton's `provider/model` and the table that it needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Hermes;
use crate::config::{self, Api, Changes, Config};
use crate::provider::{PRESETS, Preset, Trait};
use crate::secrets;

/// A preset, Hermes's other names for it, and the other prefixes of its `_API_KEY` and `_BASE_URL`.
const ALIASES: [(&str, &[&str], &[&str]); 7] = [
    ("openai", &["openai-api"], &[]),
    ("anthropic", &["claude"], &[]),
    ("gemini", &["google"], &["GOOGLE"]),
    ("zai", &["glm", "zhipu"], &["GLM", "Z_AI"]),
    ("moonshot", &["kimi", "kimi-coding"], &["KIMI", "KIMI_CODING"]),
    ("qwen", &["alibaba", "dashscope"], &[]),
    ("lmstudio", &[], &["LM"]),
];
const LOGINS: [&str; 5] = ["openai-codex", "copilot", "copilot-acp", "bedrock", "vertex"];

/// Collects the tables and keys that the mapped models need.
pub struct Routes<'a> {
    hermes: &'a Hermes,
    config: &'a Config,
    pub changes: Changes,
    /// What the changes add, for the report.
    pub added: Vec<String>,
    /// The variables of Hermes that were looked at.
    pub used: BTreeSet<String>,
    pub lacking_keys: BTreeSet<String>,
    /// The address and key of each provider mapped so far.
    mapped: BTreeMap<String, (String, Option<String>)>,
    variables_set: BTreeSet<String>,
}

struct Server {
    name: String,
    url: String,
    api: &'static str,
    key: Option<String>,
}

impl<'a> Routes<'a> {
    pub fn new(hermes: &'a Hermes, config: &'a Config) -> Routes<'a> {
        let (changes, added, used, lacking_keys, mapped, variables_set) = Default::default();
        Routes { hermes, config, changes, added, used, lacking_keys, mapped, variables_set }
    }

    pub fn variable(&mut self, name: &str) -> Option<String> {
        self.used.insert(name.to_owned());
        self.hermes.variable(name)
    }

    /// Sets a variable that Baton's `.env` lacks.
    pub fn offer(&mut self, name: &str, value: &str) {
        secrets::remember(value);
        if !self.config.env_file.contains_key(name) && self.variables_set.insert(name.to_owned()) {
            self.changes.set_variable(name, value);
            self.added.push(format!("{name}, in .env"));
        }
    }

    /// The keys of presets that no model names. A key meant for another address stays behind.
    pub fn spare_keys(&mut self) {
        for preset in PRESETS.iter().filter(|preset| preset.model.is_some()) {
            let is_at_home = self.of_preset(preset, "BASE_URL").is_none_or(|url| is_home_of(preset, &url));
            if let (true, Some(name)) = (is_at_home, preset.key_variable)
                && let Some(key) = self.of_preset(preset, "API_KEY")
            {
                self.offer(name, &key);
            }
        }
    }

    /// `entry` has a `provider`, and perhaps a `base_url`, a key and an `api_mode`.
    pub fn model(&mut self, entry: &Value, model: &str) -> Result<String, String> {
        let hermes = self.hermes;
        let provider = hermes.setting(entry, &["provider"]).unwrap_or("auto".into()).to_lowercase();
        if LOGINS.contains(&&*provider) || provider.ends_with("-oauth") {
            return Err(format!("{provider} signs in, and Baton uses API keys"));
        }
        let name = slug(provider.trim_start_matches("custom:"));
        let table = self.declared(&name).unwrap_or(&Value::Null);
        let setting = |keys: &[&str]| hermes.setting(entry, keys).or_else(|| hermes.setting(table, keys));
        let mut url = setting(&["base_url", "url", "api"]).filter(|url| config::is_web_address(url));
        let named_key = setting(&["key_env", "api_key_env"]).and_then(|name| self.variable(&name));
        let mut key = setting(&["api_key"]).or(named_key);
        let at_url = url.as_ref().and_then(|url| PRESETS.iter().find(|preset| is_home_of(preset, url)));
        let preset = at_url.or(match &*name {
            "auto" | "custom" if url.is_some() => None,
            "auto" => self.likely_preset(model),
            "custom" => {
                (url, key) = (self.variable("OPENAI_BASE_URL"), key.or(self.variable("OPENAI_API_KEY")));
                None
            }
            _ => preset_named(&name),
        });
        let (url, key) = match preset {
            Some(preset) => {
                (url.or(self.of_preset(preset, "BASE_URL")), key.or(self.of_preset(preset, "API_KEY")))
            }
            None if url.is_some() && url == self.variable("OPENAI_BASE_URL") => {
                (url, key.or(self.variable("OPENAI_API_KEY")))
            }
            None if name == "huggingface" => (url, key.or(self.variable("HF_TOKEN"))),
            None => (url, key.or(self.variable(&config::key_variable_for(&name)))),
        };
        let (provider, model) = match (preset, url) {
            (Some(preset), url)
                if !preset.base_url.is_empty() && url.as_ref().is_none_or(|url| is_home_of(preset, url)) =>
            {
                (self.use_preset(preset, key), native_name(preset, model))
            }
            (_, Some(url)) if config::is_web_address(&url) => {
                let api = api(setting(&["api_mode", "transport"]).as_deref(), &url, preset);
                let name = if name == "auto" || name.is_empty() { "custom".into() } else { name };
                (
                    self.use_server(Server { name, url: url.trim_end_matches('/').into(), api, key }),
                    model.to_owned(),
                )
            }
            _ => return Err(format!("Baton has no address for {provider}; `baton setup` adds one")),
        };
        Ok(format!("{provider}/{model}"))
    }

    /// An entry of `providers` or `custom_providers`.
    fn declared(&self, name: &str) -> Option<&'a Value> {
        let settings = &self.hermes.settings;
        let keyed =
            settings["providers"].as_object().into_iter().flatten().map(|(key, table)| (&**key, table));
        let listed = settings["custom_providers"].as_array().into_iter().flatten().map(|table| ("", table));
        let is_named = |(key, table): &(&str, &Value)| {
            [*key, table["name"].as_str().unwrap_or_default()].map(slug).contains(&name.to_owned())
        };
        keyed.chain(listed).find(is_named).map(|(_, table)| table)
    }

    /// With no provider named, Hermes goes by the keys that it has, OpenRouter's first.
    fn likely_preset(&mut self, model: &str) -> Option<&'static Preset> {
        let vendor = model.split('/').next().and_then(preset_named);
        let mut candidates = Preset::named("openrouter").into_iter().chain(vendor).chain(PRESETS);
        candidates.find(|preset| self.of_preset(preset, "API_KEY").is_some())
    }

    fn of_preset(&mut self, preset: &Preset, suffix: &str) -> Option<String> {
        let own = preset.key_variable.and_then(|name| name.strip_suffix("_API_KEY"));
        let others =
            ALIASES.iter().filter(|(name, ..)| *name == preset.name).flat_map(|(.., prefixes)| *prefixes);
        own.iter().chain(others).find_map(|prefix| self.variable(&format!("{prefix}_{suffix}")))
    }

    fn use_preset(&mut self, preset: &Preset, key: Option<String>) -> String {
        match (preset.key_variable, key) {
            (Some(name), Some(key)) => self.offer(name, &key),
            (Some(name), None) if !preset.is(Trait::Local) && self.config.env(name).is_none() => {
                self.lacking_keys.insert(name.to_owned());
            }
            _ => {}
        }
        preset.name.to_owned()
    }

    /// Takes the first name that is free, or that already stands for this server.
    fn use_server(&mut self, server: Server) -> String {
        let Server { name: stem, url, api, key } = server;
        let identity = (url.clone(), key.clone());
        let (mut name, mut number) = (stem.clone(), 1);
        loop {
            let variable = config::key_variable_for(&name);
            let written = self.config.providers.get(&name).and_then(|table| table.base_url.as_ref());
            if written == Some(&url) || self.mapped.get(&name) == Some(&identity) {
                return name;
            }
            let is_taken = self.mapped.contains_key(&name)
                || self.config.providers.contains_key(&name)
                || Preset::named(&name).is_some_and(|preset| preset.model.is_some())
                || self.config.env(&variable).is_some_and(|other| Some(other) != key);
            if !is_taken {
                self.changes
                    .set(&["providers", &name, "base_url"], &url)
                    .set(&["providers", &name, "api"], api);
                self.added.push(format!("[providers.{name}], in bot.toml"));
                if let Some(key) = &key {
                    self.changes.set(&["providers", &name, "api_key_env"], &variable);
                    self.offer(&variable, key);
                }
                self.mapped.insert(name.clone(), identity);
                return name;
            }
            number += 1;
            name = format!("{stem}-{number}");
        }
    }
}

fn slug(name: &str) -> String {
    name.trim().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-").trim_matches('-').to_owned()
}

fn preset_named(name: &str) -> Option<&'static Preset> {
    let alias = ALIASES.iter().find(|(_, aliases, _)| aliases.contains(&name));
    Preset::named(alias.map_or(name, |(preset, ..)| preset))
}

/// Hermes writes some addresses without the end of their path.
fn is_home_of(preset: &Preset, url: &str) -> bool {
    let rest = preset.base_url.strip_prefix(url.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) && !preset.is(Trait::Local)
}

fn api(mode: Option<&str>, url: &str, preset: Option<&Preset>) -> &'static str {
    let speaks_anthropic = url.trim_end_matches('/').ends_with("/anthropic")
        || preset.is_some_and(|preset| preset.api == Api::Anthropic);
    match mode {
        Some("codex_responses") => "responses",
        Some("anthropic_messages") => "anthropic",
        None if speaks_anthropic => "anthropic",
        _ => "openai",
    }
}

/// Hermes takes OpenRouter's spelling of a model at its vendor too.
fn native_name(preset: &Preset, model: &str) -> String {
    let own = |(vendor, _): &(&str, &str)| {
        preset.name != "openrouter" && preset_named(vendor).is_some_and(|vendor| vendor.name == preset.name)
    };
    let bare = model.split_once('/').filter(own).map_or(model, |(_, bare)| bare);
    if preset.api == Api::Anthropic { bare.replace('.', "-") } else { bare.to_owned() }
}
