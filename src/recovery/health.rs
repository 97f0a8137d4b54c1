//! What the store knows about providers, for `/status` and the API.

use std::collections::HashSet;

use anyhow::Result;

use super::advice;
use super::route::Route;
use crate::config::Config;
use crate::domain::{Moment, Quirk};
use crate::provider::Endpoint;
use crate::store::{Cooldown, Db, LastOutcomes, ToolFix};
use crate::{provider, words};

/// In tokens, from the settings or from what the provider has said.
pub fn window(db: &Db, config: &Config, model: &str) -> Result<Option<u64>> {
    if provider::check_model(config, model).is_err() {
        return Ok(None);
    }
    Ok(Route::open(db, config, model)?.window())
}

/// As far as is known.
pub fn takes_tools(db: &Db, config: &Config, model: &str) -> Result<bool> {
    Ok(provider::check_model(config, model).is_err() || Route::open(db, config, model)?.takes_tools())
}

/// A sentence of Markdown for each thing that keeps a model from its full work.
pub fn limitations(db: &Db, config: &Config, model: &str) -> Result<Vec<String>> {
    if provider::check_model(config, model).is_err() {
        return Ok(Vec::new());
    }
    let route = Route::open(db, config, model)?;
    let target = &route.target;
    let mut lines = Vec::new();
    if target.endpoint.quirks.contains(&Quirk::NoTools) || target.configured.tools == Some(false) {
        lines.push("It runs without tools, because bot.toml says `tools = false`.".into());
    } else if !route.takes_tools() {
        lines.push("It runs without tools, because its provider does not take them for it.".into());
    }
    let omitted = route.facts.tool_fixes.iter().filter(|(_, fix)| **fix == ToolFix::Omit);
    lines.extend(
        omitted.map(|(tool, _)| format!("It runs without {}, whose schema it refuses.", words::code(tool))),
    );
    lines.extend(advice::retirement(target, route.info()));
    Ok(lines)
}

/// What is on record about one provider.
pub struct ProviderRecord {
    pub name: String,
    pub cooldowns: Vec<Cooldown>,
    pub last: LastOutcomes,
}

impl ProviderRecord {
    /// In Markdown. `None` if it has none.
    pub fn describe_cooldowns(&self) -> Option<String> {
        let each: Vec<_> = self.cooldowns.iter().map(describe).collect();
        (!each.is_empty()).then(|| each.join("; "))
    }
}

/// Each provider that the settings use, that is on cooldown, or that was asked lately.
pub fn provider_records(db: &Db, config: &Config) -> Result<Vec<ProviderRecord>> {
    let cooldowns = db.cooldowns(Moment::now())?;
    let mut outcomes = db.last_outcomes()?;
    // The ledger also has search services, and providers that have left the settings.
    outcomes.retain(|(name, _)| Endpoint::named(config, name).is_ok());
    let models = provider::configured_models(config);
    let named = models.iter().filter_map(|(_, model)| provider::resolve(config, model).ok());
    let names = named
        .map(|(endpoint, _)| endpoint.name)
        .chain(cooldowns.iter().map(|cooldown| cooldown.provider.clone()))
        .chain(outcomes.iter().map(|(name, _)| name.clone()));
    let record = |name: String| ProviderRecord {
        cooldowns: cooldowns.iter().filter(|cooldown| cooldown.provider == name).cloned().collect(),
        last: outcomes.iter().find(|(asked, _)| *asked == name).map(|(_, last)| *last).unwrap_or_default(),
        name,
    };
    let mut seen = HashSet::new();
    Ok(names.filter(|name| seen.insert(name.clone())).map(record).collect())
}

/// A line of Markdown for each of those.
pub fn health(db: &Db, config: &Config) -> Result<Vec<String>> {
    let line = |record: &ProviderRecord| {
        format!("{}: {}", words::code(&record.name), record.describe_cooldowns().unwrap_or("ready".into()))
    };
    Ok(provider_records(db, config)?.iter().map(line).collect())
}

fn describe(cooldown: &Cooldown) -> String {
    let who = if cooldown.model.is_empty() { "a key".into() } else { words::code(&cooldown.model) };
    format!(
        "{who} is on cooldown for {} ({})",
        words::span(cooldown.until.remaining()),
        words::code(&cooldown.reason)
    )
}
