//! What maps of `config.yaml` and `.env`. A setting that Baton has already is kept.

use std::collections::BTreeSet;

use anyhow::Result;
use baton_api::{SecretSpec, UrlSpec};
use secrecy::ExposeSecret;
use serde_json::Value;
use toml_edit::Array;

use super::routes::Routes;
use super::{Hermes, Report, people, text};
use crate::config::{Config, Paths, ZoneSource, is_web_address};
use crate::domain::{OWNER, Person, Platform, Zone};

const MAPPED_SECTIONS: [&str; 8] = [
    "model",
    "providers",
    "custom_providers",
    "fallback_providers",
    "fallback_model",
    "mcp_servers",
    "timezone",
    "_config_version",
];

/// Gives the names of Hermes's variables that were looked at.
pub fn import(hermes: &Hermes, paths: &Paths, report: &mut Report) -> Result<BTreeSet<String>> {
    let config = Config::load(paths)?;
    let mut mapper = Mapper { hermes, routes: Routes::new(hermes, &config), report };
    let settings = &hermes.settings;
    mapper.model(&["model", "default"], &settings["model"], config.model.default.as_deref());
    mapper.fallbacks(&config);
    for (theirs, ours, task) in
        [("compression", "compress", &config.tasks.compress), ("goal_judge", "judge", &config.tasks.judge)]
    {
        let entry = &settings["auxiliary"][theirs];
        mapper.model(&["tasks", ours, "model"], &hermes.on_main_provider(entry), task.model.as_deref());
    }
    if let (Some(most @ 1..), None) = (settings["model"]["max_tokens"].as_i64(), config.model.max_tokens) {
        mapper.set(&["model", "max_tokens"], most);
    }
    mapper.zone(&config);
    for platform in Platform::all() {
        if mapper.server(&config, platform) {
            platform.spec().secrets.iter().for_each(|secret| mapper.token(&config, platform, secret));
        }
    }
    let Mapper { mut routes, report, .. } = mapper;
    routes.spare_keys();
    routes.changes.save(paths)?;
    report.added.append(&mut routes.added);
    let lacking = routes
        .lacking_keys
        .iter()
        .map(|name| format!("Hermes had no {name}. `baton setup` asks for the key."));
    report.to_do.extend(lacking);
    Ok(routes.used)
}

impl Hermes {
    /// A side task that names no provider uses the main model's.
    fn on_main_provider(&self, entry: &Value) -> Value {
        let is_main = self.setting(entry, &["provider"]).is_none_or(|name| name == "auto" || name == "main");
        if !is_main || text(&entry["base_url"]).is_some() {
            return entry.clone();
        }
        let mut main = self.settings["model"].as_object().cloned().unwrap_or_default();
        main.retain(|key, _| !MODEL_KEYS.contains(&&**key));
        main.insert("model".into(), entry["model"].clone());
        main.into()
    }
}

const MODEL_KEYS: [&str; 3] = ["default", "model", "name"];

struct Mapper<'a> {
    hermes: &'a Hermes,
    routes: Routes<'a>,
    report: &'a mut Report,
}

impl Mapper<'_> {
    fn set(&mut self, path: &[&str], value: impl Into<toml_edit::Value>) {
        let value = value.into();
        self.report.added.push(format!("{} = {value}", path.join(".")));
        self.routes.changes.set(path, value);
    }

    fn name_in(&self, entry: &Value) -> Option<String> {
        self.hermes.setting(entry, &MODEL_KEYS).or_else(|| text(entry))
    }

    fn route(&mut self, entry: &Value, name: &str) -> Option<String> {
        let route = self.routes.model(entry, name);
        route.map_err(|why| self.report.left_out.push(format!("the model {name}: {why}"))).ok()
    }

    fn model(&mut self, path: &[&str], entry: &Value, current: Option<&str>) {
        let Some(name) = self.name_in(entry) else { return };
        match current {
            Some(current) => self.keep(&name, &[current], &path.join(".")),
            None => {
                if let Some(model) = self.route(entry, &name) {
                    self.set(path, model);
                }
            }
        }
    }

    fn fallbacks(&mut self, config: &Config) {
        let lists = ["fallback_providers", "fallback_model"].map(|key| &self.hermes.settings[key]);
        let entries = lists
            .into_iter()
            .flat_map(|list| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice));
        let current: Vec<_> = config.model.fallback_chain.iter().map(String::as_str).collect();
        let mut chain = Vec::new();
        for entry in entries {
            let Some(name) = self.name_in(entry) else { continue };
            if !current.is_empty() {
                self.keep(&name, &current, "model.fallback_chain");
            } else if let Some(model) = self.route(entry, &name).filter(|model| !chain.contains(model)) {
                chain.push(model);
            }
        }
        if !chain.is_empty() {
            self.set(&["model", "fallback_chain"], Array::from_iter(chain));
        }
    }

    /// Says nothing of a model that an earlier run brought over.
    fn keep(&mut self, theirs: &str, ours: &[&str], setting: &str) {
        let bare = |model: &str| model.rsplit('/').next().unwrap_or(model).replace('.', "-");
        if ours.iter().all(|model| bare(model) != bare(theirs)) {
            self.report.left_out.push(format!("the model {theirs}: {setting} is set already"));
        }
    }

    fn zone(&mut self, config: &Config) {
        let written = self.routes.variable("HERMES_TIMEZONE").or(text(&self.hermes.settings["timezone"]));
        let Some(written) = written else { return };
        match (Zone::chosen(&written), config.zone_for(&Person::owner())) {
            (Ok(theirs), (ours, _)) if theirs == ours => {}
            (Ok(theirs), (_, ZoneSource::System)) => self.set(&["users", OWNER, "timezone"], theirs.name()),
            (Ok(theirs), _) => {
                self.report.left_out.push(format!("the time zone {}: Baton has another", theirs.name()));
            }
            (Err(error), _) => self.report.to_do.push(format!("Set your time zone with /timezone. {error}")),
        }
    }

    /// Whether the platform's tokens would go to the server that issued them.
    fn server(&mut self, config: &Config, platform: Platform) -> bool {
        let UrlSpec { key, default: None } = platform.spec().url else { return true };
        let theirs = self.routes.variable(&format!("{}_{key}", platform.key()).to_uppercase());
        let Some(theirs) = theirs.filter(|url| is_web_address(url)) else { return false };
        match config.url(platform) {
            Some(ours) if ours != theirs.trim_end_matches('/') => {
                self.report.left_out.push(format!("the {platform} {key} and token: Baton has another {key}"));
                return false;
            }
            Some(_) => {}
            None => self.set(&[platform.key(), key], theirs),
        }
        true
    }

    fn token(&mut self, config: &Config, platform: Platform, secret: &SecretSpec) {
        let (name, settings) = (secret.variable, &self.hermes.settings);
        let written = self.hermes.setting(&settings["platforms"][platform.key()], &[secret.key]);
        let Some(token) = self.routes.variable(name).or(written) else { return };
        match config.secret(platform, secret) {
            Some(ours) if ours.expose_secret() != token => {
                self.report.left_out.push(format!("the {platform} token: Baton has another"));
            }
            Some(_) if config.platform(platform).secrets.contains_key(secret.key) => {}
            _ => self.routes.offer(name, &token),
        }
    }
}

pub fn report_unmapped(hermes: &Hermes, config: &Config, used: &BTreeSet<String>, report: &mut Report) {
    let is_filled = |value: &Value| match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        other => other.is_boolean() || text(other).is_some(),
    };
    let sections = hermes.settings.as_object().into_iter().flatten();
    let sections = sections.filter(|(name, value)| is_filled(value) && !MAPPED_SECTIONS.contains(&&***name));
    let sections: Vec<_> = sections.map(|(name, _)| &**name).collect();
    let lists: Vec<_> = Platform::all().map(people::allow_list).collect();
    let is_unmapped = |name: &&String| {
        let is_new = |value: String| config.env_file.values().all(|ours| ours.expose_secret() != value);
        hermes.variable(name).is_some_and(is_new) && !used.contains(*name) && !lists.contains(name)
    };
    let variables: Vec<_> = hermes.variables.keys().filter(is_unmapped).map(String::as_str).collect();
    for (file, names) in [("config.yaml", sections), (".env", variables)] {
        if !names.is_empty() {
            report.left_out.push(format!("the rest of {file}: {}", names.join(", ")));
        }
    }
}
