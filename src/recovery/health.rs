//! What the store knows about providers, for `/status`.

use anyhow::Result;

use super::advice;
use super::route::Route;
use crate::config::Config;
use crate::domain::{Moment, Quirk};
use crate::store::{Cooldown, Db, ToolFix};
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
    let (target, mut lines) = (&route.target, Vec::new());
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

/// A line of Markdown for each provider that the settings use or that is on cooldown.
pub fn health(db: &Db, config: &Config) -> Result<Vec<String>> {
    let cooldowns = db.cooldowns(Moment::now())?;
    let models = provider::configured_models(config);
    let named = models.iter().filter_map(|(_, model)| provider::resolve(config, model).ok());
    let mut providers: Vec<String> = Vec::new();
    for name in named
        .map(|(endpoint, _)| endpoint.name)
        .chain(cooldowns.iter().map(|cooldown| cooldown.provider.clone()))
    {
        if !providers.contains(&name) {
            providers.push(name);
        }
    }
    let line = |name: &String| {
        let own: Vec<_> =
            cooldowns.iter().filter(|cooldown| cooldown.provider == *name).map(describe).collect();
        format!("{}: {}", words::code(name), if own.is_empty() { "ready".into() } else { own.join("; ") })
    };
    Ok(providers.iter().map(line).collect())
}

fn describe(cooldown: &Cooldown) -> String {
    let who = if cooldown.model.is_empty() { "a key".into() } else { words::code(&cooldown.model) };
    format!(
        "{who} is on cooldown for {} ({})",
        words::span(cooldown.until.remaining()),
        words::code(&cooldown.reason)
    )
}
