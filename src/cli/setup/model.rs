//! Choosing a provider and a model.

use anyhow::Result;
use reqwest::Client;
use toml_edit::Array;

use super::{ask, cause, complain, key, plan};
use crate::cli::say;
use crate::config::{self, Changes, Config, Paths};
use crate::provider::{self, Endpoint, PRESETS, Preset, Trait};
use crate::recovery::Check;
use crate::store::Store;
use crate::words;

const OTHER: &str = "other";
const MODELS_SHOWN: usize = 30;

pub async fn default(paths: &Paths, http: &Client) -> Result<()> {
    let config = Config::load(paths)?;
    if let Some(current) = &config.model.default {
        let works = answers(&Check { http, config: &config, key: None }, current).await;
        if !ask::confirm("Change the model or its key?", !works)? {
            return Ok(());
        }
    }
    let model = choose(paths, http, config.model.default.as_deref()).await?;
    Changes::default().set(&["model", "default"], &model).save(paths)?;
    say(&format!("✓ The model is {model}."));
    Ok(())
}

pub async fn fallback(paths: &Paths, http: &Client) -> Result<()> {
    let config = Config::load(paths)?;
    let mut chain = Vec::new();
    for model in &config.model.fallback_chain {
        if answers(&Check { http, config: &config, key: None }, model).await
            || ask::confirm("Keep it?", true)?
        {
            chain.push(model.clone());
        }
    }
    if ask::confirm("Add a model that takes over when the first is down?", false)? {
        let model = choose(paths, http, None).await?;
        if config.model.default.as_ref() == Some(&model) {
            say("That is the first model itself, so it was not added.");
        } else if !chain.contains(&model) {
            say(&format!("✓ {model} is a fallback."));
            chain.push(model);
        }
    }
    if chain != config.model.fallback_chain {
        Changes::default().set(&["model", "fallback_chain"], Array::from_iter(chain)).save(paths)?;
    }
    Ok(())
}

async fn answers(check: &Check<'_>, model: &str) -> bool {
    say(&format!("Trying {model}…"));
    let ledger = Store::open(&check.config.paths).ok();
    let outcome = check.reply(model, ledger.as_ref()).await;
    ledger.iter().for_each(Store::close);
    match &outcome {
        Ok(()) => say("✓ It answers."),
        Err(error) => complain(&cause(error)),
    }
    outcome.is_ok()
}

/// Saves the provider and its key, and gives `provider/model`.
async fn choose(paths: &Paths, http: &Client, current: Option<&str>) -> Result<String> {
    let saved = Config::load(paths)?;
    let names = provider_names(&saved);
    ask::menu(&names);
    say("No API key? openrouter and chatgpt (your ChatGPT plan) sign in with a browser.");
    let known = current.map(str::to_owned).or_else(|| provider::known_models(&saved).into_iter().next());
    let mut suggested = known.and_then(|model| Some(model.split_once('/')?.0.to_owned())).unwrap_or_default();
    loop {
        suggested = pick_provider(&names, &suggested)?;
        let mut changes = Changes::default();
        let name = locate(&saved, &suggested, &mut changes)?;
        let (config, endpoint) = match changes
            .preview(paths)
            .and_then(|config| Endpoint::named(&config, &name).map(|endpoint| (config, endpoint)))
        {
            Ok(found) => found,
            Err(error) => {
                complain(&error.to_string());
                continue;
            }
        };
        let connected = if endpoint.is(Trait::Subscription) {
            plan::connect(http, &config, &endpoint).await?
        } else {
            key::connect(http, &config, &endpoint).await?
        };
        let Some(connected) = connected else { continue };
        let check = Check { http, config: &config, key: connected.key.as_deref() };
        if let Some(model) = pick_model(&check, &endpoint, &connected.models, current).await? {
            match &connected.key {
                Some(key) if !connected.is_saved => key::save(&config, changes, &endpoint, key)?,
                _ => changes.save(paths)?,
            }
            return Ok(model);
        }
    }
}

/// Scripts choose by number, so the plan comes last, where it moves no other provider.
fn provider_names(config: &Config) -> Vec<String> {
    let presets = |is_plan: bool| {
        let wanted = PRESETS.iter().filter(move |preset| preset.is(Trait::Subscription) == is_plan);
        wanted.map(|preset| preset.name).filter(|name| !config.providers.contains_key(*name))
    };
    let tables = config.providers.keys().map(String::as_str);
    tables.chain(presets(false)).chain([OTHER]).chain(presets(true)).map(str::to_owned).collect()
}

fn pick_provider(names: &[String], suggested: &str) -> Result<String> {
    loop {
        let typed = ask::pick("Provider, by number or name", names, suggested)?;
        let listed = names.iter().map(String::as_str).find(|name| name.eq_ignore_ascii_case(&typed));
        match listed.or(Preset::named(&typed).map(|preset| preset.name)) {
            Some(name) => return Ok(name.to_owned()),
            None => match words::nearest(&typed, names.iter().map(String::as_str)) {
                Some(nearest) => say(&format!("That is not on the list. Did you mean {nearest}?")),
                None => say(&format!("That is not on the list. `{OTHER}` takes any compatible server.")),
            },
        }
    }
}

/// Asks for the address of a provider that has no fixed one, and gives the provider's name.
fn locate(config: &Config, chosen: &str, changes: &mut Changes) -> Result<String> {
    let is_new = chosen == OTHER && !config.providers.contains_key(OTHER);
    let name = if is_new { new_name(config)? } else { chosen.to_owned() };
    let is_hosted = |preset: &Preset| !preset.is(Trait::Local) && !preset.base_url.is_empty();
    if Preset::named(&name).is_some_and(is_hosted) {
        return Ok(name);
    }
    let usual = Endpoint::named(config, &name).map(|known| known.base_url.to_string()).unwrap_or_default();
    let question = if usual.is_empty() { "Address, such as https://example.com/v1" } else { "Address" };
    let address = loop {
        match ask::text(question, &usual)? {
            address if config::is_web_address(&address) => break address,
            _ => say("An address starts with http:// or https://."),
        }
    };
    if address != usual {
        changes.set(&["providers", &name, "base_url"], address);
    }
    if is_new {
        let formats = ["openai", "responses", "anthropic"].map(String::from);
        let api = loop {
            let typed = ask::text("Its API: openai, responses or anthropic", &formats[0])?.to_lowercase();
            if formats.contains(&typed) {
                break typed;
            }
        };
        changes.set(&["providers", &name, "api"], api);
    }
    Ok(name)
}

fn new_name(config: &Config) -> Result<String> {
    loop {
        let name = ask::text("A short name for it", "custom")?.to_lowercase();
        if Endpoint::named(config, &name).is_ok() || Preset::named(&name).is_some() {
            say("That name is taken.");
        } else if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Ok(name);
        } else {
            say("Use letters, digits and dashes.");
        }
    }
}

/// The preset's model, or the listed one that is most like it.
pub fn usual_model<'a>(endpoint: &Endpoint, listed: &'a [String]) -> &'a str {
    let usual = endpoint.preset.and_then(|preset| preset.model).unwrap_or_default();
    provider::pick_model(listed.iter().map(String::as_str), usual).unwrap_or(usual)
}

/// `None` to start again from the provider.
async fn pick_model(
    check: &Check<'_>,
    endpoint: &Endpoint,
    listed: &[String],
    current: Option<&str>,
) -> Result<Option<String>> {
    let prefix = format!("{}/", endpoint.name);
    let current = current.filter(|model| !provider::is_retired(check.config, model));
    let current = current.and_then(|model| model.strip_prefix(&prefix));
    let suggested = current.unwrap_or_else(|| usual_model(endpoint, listed));
    let mut options = if listed.len() > MODELS_SHOWN { Vec::new() } else { listed.to_vec() };
    if listed.is_empty() {
        say("It gave no list of models, so type a model's name.");
    } else if options.is_empty() {
        say(&format!("It has {} models. Type a name, or a part of one to search.", listed.len()));
    }
    loop {
        ask::menu(&options);
        let typed = ask::pick("Model", &options, suggested)?;
        let is_like = |id: &&String| id.to_lowercase().contains(&typed.to_lowercase());
        let matches: Vec<_> = listed.iter().filter(is_like).take(MODELS_SHOWN).cloned().collect();
        // A name typed a second time is meant as it is: lists leave out aliases.
        if !matches.is_empty() && !listed.contains(&typed) && typed != suggested && matches != options {
            options = matches;
            continue;
        }
        let bare = typed.strip_prefix(&prefix).filter(|_| !listed.contains(&typed) && typed != suggested);
        let model = format!("{prefix}{}", bare.unwrap_or(&typed));
        let keep = answers(check, &model).await || ask::confirm("Use it anyway?", false)?;
        return Ok(keep.then_some(model));
    }
}
