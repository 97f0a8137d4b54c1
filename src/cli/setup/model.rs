//! Choosing a provider, its key and a model.

use anyhow::Result;
use reqwest::Client;
use toml_edit::Array;

use super::{ask, complain, saved_variable};
use crate::cli::say;
use crate::config::{self, Changes, Config, Paths};
use crate::provider::{self, Endpoint, PRESETS, Preset, Trait};
use crate::recovery::{Check, Refused};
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
    let outcome = check.reply(model).await;
    match &outcome {
        Ok(()) => say("✓ It answers."),
        Err(error) => complain(&cause(error)),
    }
    outcome.is_ok()
}

/// The fix for a bad key is to type another here, not to edit a file.
fn cause(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Refused>() {
        Some(refused) if refused.blames_key => format!("The key was refused: {}", refused.cause),
        _ => error.to_string(),
    }
}

/// Saves the provider and its key, and gives `provider/model`.
async fn choose(paths: &Paths, http: &Client, current: Option<&str>) -> Result<String> {
    let saved = Config::load(paths)?;
    let mut names: Vec<String> = saved.providers.keys().cloned().collect();
    let presets =
        PRESETS.iter().map(|preset| preset.name).filter(|name| !saved.providers.contains_key(*name));
    names.extend(presets.chain([OTHER]).map(str::to_owned));
    ask::menu(&names);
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
        let Some((key, listed)) = connect(http, &config, &endpoint).await? else { continue };
        let check = Check { http, config: &config, key: key.as_deref() };
        if let Some(model) = pick_model(&check, &endpoint, &listed, current).await? {
            save(paths, changes, &endpoint, key.as_deref(), &config)?;
            return Ok(model);
        }
    }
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

fn has_key_in_table(config: &Config, endpoint: &Endpoint) -> bool {
    config.providers.get(&endpoint.name).is_some_and(|table| {
        table.api_key.is_some() || !table.api_keys.is_empty() || table.api_key_command.is_some()
    })
}

/// `None` keeps things as they are.
fn ask_key(config: &Config, endpoint: &Endpoint) -> Result<Option<String>> {
    let variable = endpoint.key_variable.as_ref();
    let known = variable.and_then(|name| config.env(name));
    let hint = match (variable, &known) {
        (Some(name), Some(_)) => format!("; Enter uses {name}"),
        _ if has_key_in_table(config, endpoint) => "; Enter keeps the current one".into(),
        _ if endpoint.needs_key() => String::new(),
        _ => "; Enter for none".into(),
    };
    // A key that only this shell has is saved too, or the service would lack it.
    let unsaved = known.filter(|_| variable.is_some_and(|name| !config.env_file.contains_key(name)));
    Ok(ask::secret(&format!("API key (hidden{hint})"))?.or(unsaved))
}

/// The key to save, if any, and the provider's models. `None` to start again from the provider.
async fn connect(
    http: &Client,
    config: &Config,
    endpoint: &Endpoint,
) -> Result<Option<(Option<String>, Vec<String>)>> {
    let mut key = ask_key(config, endpoint)?;
    loop {
        let error = match (Check { http, config, key: key.as_deref() }).models(&endpoint.name).await {
            Ok(listed) => return Ok(Some((key, listed))),
            Err(error) => error,
        };
        let blame =
            error.downcast_ref::<Refused>().map(|refused| (refused.blames_key, refused.blames_address));
        if blame == Some((false, false)) {
            // Not every server has a list.
            return Ok(Some((key, Vec::new())));
        }
        complain(&cause(&error));
        key = if blame == Some((false, true)) {
            None
        } else {
            ask::secret("API key (hidden; Enter goes back)")?
        };
        if key.is_none() {
            return Ok(None);
        }
    }
}

/// `None` to start again from the provider.
async fn pick_model(
    check: &Check<'_>,
    endpoint: &Endpoint,
    listed: &[String],
    current: Option<&str>,
) -> Result<Option<String>> {
    let prefix = format!("{}/", endpoint.name);
    let usual = endpoint.preset.and_then(|preset| preset.model).unwrap_or_default();
    let current = current.and_then(|model| model.strip_prefix(&prefix));
    let suggested =
        current.or(provider::pick_model(listed.iter().map(String::as_str), usual)).unwrap_or(usual);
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

fn save(
    paths: &Paths,
    mut changes: Changes,
    endpoint: &Endpoint,
    key: Option<&str>,
    config: &Config,
) -> Result<()> {
    let name = &endpoint.name;
    let Some(key) = key else { return changes.save(paths) };
    if has_key_in_table(config, endpoint) && endpoint.key_variable.is_none() {
        changes.set(&["providers", name, "api_key"], key).save(paths)?;
        say(&format!("✓ Saved in {}, which only you can read.", paths.config.display()));
        return Ok(());
    }
    let variable = endpoint.key_variable.clone().unwrap_or_else(|| config::key_variable_for(name));
    if endpoint.key_variable.is_none() {
        changes.set(&["providers", name, "api_key_env"], &variable);
    }
    changes.set_variable(&variable, key).save(paths)?;
    saved_variable(paths, &variable, key);
    Ok(())
}
