//! Names such as `openai/gpt-6.1-sol`: those that the settings hold, and whether they are sound.

use std::collections::BTreeSet;

use anyhow::Result;

use super::models::Listed;
use super::{Endpoint, PRESETS, Preset, Target, Trait};
use crate::config::Config;
use crate::misuse::misuse;
use crate::words;

/// The provider and the model's own name, which may hold more slashes.
pub fn resolve(config: &Config, name: &str) -> Result<(Endpoint, String)> {
    let Some((provider, model)) = halves(name) else {
        let known = known_models(config);
        let well_formed = known.iter().map(String::as_str).filter(|known| halves(known).is_some());
        let example = words::nearest(name, well_formed).unwrap_or("openai/gpt-6.1-sol");
        let name = words::code(&words::clip(name, 60));
        return Err(misuse!("{name} is not of the form provider/model, such as `{example}`."));
    };
    Ok((Endpoint::named(config, provider)?, model.to_owned()))
}

pub fn halves(name: &str) -> Option<(&str, &str)> {
    let (provider, model) = name.split_once('/')?;
    Some((provider.trim(), model.trim())).filter(|(_, model)| !model.is_empty())
}

pub fn check_model(config: &Config, model: &str) -> Result<()> {
    resolve(config, model).map(drop)
}

pub fn is_retired(config: &Config, model: &str) -> bool {
    // The error for a malformed name lists the known models, and so would come back here.
    halves(model).is_some()
        && Target::named(config, model).is_ok_and(|target| target.catalogued.retired_on().is_some())
}

/// The ids in a provider's list, without the retired models that it still names.
pub fn current_models(config: &Config, endpoint: &Endpoint, list: Vec<Listed>) -> Vec<String> {
    let is_current = |model: &Listed| match model.info.ends {
        Some(_) => model.info.retired_on().is_none(),
        None => !is_retired(config, &format!("{}/{}", endpoint.name, model.id)),
    };
    list.into_iter().filter(is_current).map(|model| model.id).collect()
}

/// Each setting that names a model, and the name.
pub fn configured_models(config: &Config) -> Vec<(String, &str)> {
    let tasks = &config.tasks;
    let tasks = [
        ("judge", &tasks.judge.model, &tasks.judge.fallback_chain),
        ("compress", &tasks.compress.model, &tasks.compress.fallback_chain),
        ("cron", &tasks.cron.model, &tasks.cron.fallback_chain),
        ("transcribe", &tasks.transcribe.model, &tasks.transcribe.fallback_chain),
        ("speak", &tasks.speak.model, &tasks.speak.fallback_chain),
    ];
    let mut named: Vec<_> =
        config.model.default.iter().map(|model| ("model.default".into(), &**model)).collect();
    named.extend(config.model.fallback_chain.iter().map(|model| ("model.fallback_chain".into(), &**model)));
    for (task, first, chain) in tasks {
        named.extend(first.iter().map(|model| (format!("tasks.{task}.model"), &**model)));
        named.extend(chain.iter().map(|model| (format!("tasks.{task}.fallback_chain"), &**model)));
    }
    named
}

pub fn check(config: &Config) -> Result<()> {
    let file = config.paths.config.display();
    for (name, settings) in &config.providers {
        if name.contains('/') {
            return Err(misuse!(
                "{file}: the provider name `{name}` has a slash. Use letters, digits and dashes."
            ));
        }
        if settings.context_window.is_some_and(|window| window < 512) {
            return Err(misuse!(
                "{file}: providers.{name}.context_window is in tokens, and must be 512 or more."
            ));
        }
        Endpoint::named(config, name).map_err(|problem| misuse!("{file}: {problem}"))?;
    }
    if config.model.max_tokens == Some(0) {
        return Err(misuse!(
            "{file}: model.max_tokens must be 1 or more. Remove it to use the model's own limit."
        ));
    }
    if config.model.compress_at.is_some_and(|tokens| tokens < 4000) {
        return Err(misuse!("{file}: model.compress_at is in tokens, and must be 4000 or more."));
    }
    for (name, overrides) in &config.models {
        let table = format!("{file}, [models.{name:?}]");
        check_model(config, name).map_err(|problem| misuse!("{table}: {problem}"))?;
        if let Some(problem) = overrides.problem() {
            return Err(misuse!("{table}: {problem}"));
        }
    }
    if let Some(problem) = config.search.problem() {
        return Err(misuse!("{file}, [search]: {problem}"));
    }
    if let Some(model) = &config.search.model {
        check_model(config, model).map_err(|problem| misuse!("{file}, search.model: {problem}"))?;
    }
    configured_models(config).into_iter().try_for_each(|(setting, model)| {
        check_model(config, model).map_err(|problem| misuse!("{file}, {setting}: {problem}"))
    })
}

/// The chat models that the settings name, then the usual one of each preset that has a key. None is retired.
pub fn known_models(config: &Config) -> Vec<String> {
    let is_for_audio = |setting: &str| setting.contains("transcribe") || setting.contains("speak");
    let named = configured_models(config).into_iter().filter(|(setting, _)| !is_for_audio(setting));
    let has_key = |preset: &&Preset| {
        let in_environment = preset.key_variable.and_then(|variable| config.env(variable)).is_some();
        config.providers.contains_key(preset.name) || (in_environment && !preset.is(Trait::Variant))
    };
    let usual = PRESETS
        .iter()
        .filter(has_key)
        .filter_map(|preset| Some(format!("{}/{}", preset.name, preset.model?)));
    let mut seen = BTreeSet::new();
    let all = named.map(|(_, model)| model.to_owned()).chain(usual);
    all.filter(|model| !is_retired(config, model) && seen.insert(model.clone())).collect()
}
