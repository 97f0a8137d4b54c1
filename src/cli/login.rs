//! `baton login`: signing in to a provider with a browser, and out again.

use std::process::ExitCode;

use anyhow::Result;
use reqwest::Client;

use super::{say, setup};
use crate::config::{self, Changes, Config, Paths};
use crate::misuse::misuse;
use crate::oauth::openrouter;
use crate::oauth::{SignOut, chatgpt};
use crate::provider::{self, Endpoint, Preset, Trait};
use crate::recovery::Check;
use crate::words;

#[derive(clap::Args)]
pub struct Arguments {
    /// `openrouter`, or `openai` (also `chatgpt`) for a ChatGPT plan
    provider: String,
    /// Sign out instead
    #[arg(long)]
    logout: bool,
}

#[derive(Clone, Copy)]
enum Service {
    OpenRouter,
    ChatGpt,
}

const SERVICES: [(&str, Service); 3] = [
    (openrouter::PROVIDER, Service::OpenRouter),
    ("openai", Service::ChatGpt),
    (chatgpt::PROVIDER, Service::ChatGpt),
];

pub async fn run(paths: &Paths, Arguments { provider, logout }: Arguments) -> Result<ExitCode> {
    let config = Config::load(paths)?;
    let service = service_named(&config, &provider)?;
    paths.create_home()?;
    let http = crate::http::client()?;
    match (service, logout) {
        (Service::OpenRouter, false) => {
            let endpoint = Endpoint::named(&config, openrouter::PROVIDER)?;
            let key = openrouter::sign_in(&config, say).await?;
            let variable = key_variable(&endpoint);
            Changes::default().set_variable(&variable, key.expose()).save(paths)?;
            setup::saved_variable(paths, &variable, key.expose());
            put_to_use(&http, paths, &endpoint).await?;
        }
        (Service::ChatGpt, false) => {
            let endpoint = Endpoint::named(&config, chatgpt::PROVIDER)?;
            if !endpoint.is(Trait::Subscription) {
                return Err(misuse!(
                    "[providers.chatgpt] in bot.toml is a server of your own. Give it another name."
                ));
            }
            setup::sign_in_to_chatgpt(&config).await?;
            put_to_use(&http, paths, &endpoint).await?;
        }
        (Service::OpenRouter, true) => remove_key(&config)?,
        (Service::ChatGpt, true) => sign_out(&config).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn service_named(config: &Config, name: &str) -> Result<Service> {
    const OFFERED: &str = "`baton login` takes `openrouter`, or `openai` for a ChatGPT plan.";
    let preset = Preset::named(name);
    if let Some((_, service)) = SERVICES.iter().find(|(known, _)| preset.is_some_and(|it| it.name == *known))
    {
        return Ok(*service);
    }
    let quoted = words::code(&words::clip(name, 60));
    Err(match (preset, preset.and_then(|preset| preset.key_variable)) {
        (Some(preset), _) if preset.is(Trait::Local) => {
            misuse!("{} needs no sign-in. `baton setup` asks for its address.", preset.label)
        }
        (Some(preset), Some(variable)) => misuse!(
            "Baton has no sign-in for {}. Use an API key: run `baton setup`, or put it in {variable}, in {}.",
            preset.label,
            config.paths.env_file().display()
        ),
        _ => match words::nearest(name, SERVICES.map(|(name, _)| name)) {
            Some(nearest) => misuse!("There is no sign-in for {quoted}. Did you mean `{nearest}`?"),
            None => misuse!("There is no sign-in for {quoted}. {OFFERED} `baton setup` takes an API key."),
        },
    })
}

fn key_variable(endpoint: &Endpoint) -> String {
    endpoint.key_variable.clone().unwrap_or_else(|| config::key_variable_for(&endpoint.name))
}

/// Makes one of the provider's models the default if there is none, or else says how to use it.
async fn put_to_use(http: &Client, paths: &Paths, endpoint: &Endpoint) -> Result<()> {
    // The user may have edited the settings while the browser was open.
    let config = Config::load(paths)?;
    let name = &endpoint.name;
    if setup::has_key_in_table(&config, endpoint) {
        say(&format!("[providers.{name}] in bot.toml has a key of its own, which comes first. Remove it."));
    }
    let current = config.model.default.as_deref();
    let is_its = |model: &&str| provider::resolve(&config, model).is_ok_and(|(of, _)| of.name == *name);
    if let Some(current) = current.filter(is_its) {
        say(&format!("The model is {current}."));
        return Ok(());
    }
    let listed = Check { http, config: &config, key: None }.models(name).await.unwrap_or_default();
    let model = format!("{name}/{}", setup::usual_model(endpoint, &listed));
    match current {
        Some(current) => say(&format!(
            "The model is still {current}. To switch, send `/model {model}` in a session, or run `baton setup`."
        )),
        None => {
            Changes::default().set(&["model", "default"], &model).save(paths)?;
            say(&format!("✓ The model is {model}. Run `baton` to chat."));
        }
    }
    Ok(())
}

fn remove_key(config: &Config) -> Result<()> {
    let endpoint = Endpoint::named(config, openrouter::PROVIDER)?;
    let (variable, file) = (key_variable(&endpoint), config.paths.env_file());
    if config::read_variables(&file)?.get(&variable).is_some_and(|key| !key.is_empty()) {
        Changes::default().set_variable(&variable, "").save(&config.paths)?;
        say(&format!("✓ Removed the key from {}.", file.display()));
        say("It stays valid until you delete it at https://openrouter.ai/settings/keys.");
    } else {
        say(&format!("There is no {variable} in {}.", file.display()));
    }
    if std::env::var(&variable).is_ok_and(|key| !key.trim().is_empty()) {
        say(&format!("This shell still has {variable}. Unset it."));
    }
    if setup::has_key_in_table(config, &endpoint) {
        say(&format!("[providers.{}] in bot.toml still has a key. Remove it.", endpoint.name));
    }
    Ok(())
}

async fn sign_out(config: &Config) -> Result<()> {
    match chatgpt::sign_out(config).await? {
        SignOut::NotSignedIn => say("You are not signed in to ChatGPT."),
        SignOut::Revoked => say("✓ Signed out of ChatGPT."),
        SignOut::NotRevoked(cause) => say(&format!(
            "✓ Signed out on this machine. OpenAI did not confirm it: {cause}. Disconnect Baton in ChatGPT's settings."
        )),
    }
    let is_on_plan =
        |model: &str| provider::resolve(config, model).is_ok_and(|(it, _)| it.is(Trait::Subscription));
    if let Some(model) = config.model.default.as_deref().filter(|model| is_on_plan(model)) {
        say(&format!("The model is still {model}. `baton setup` picks another."));
    }
    Ok(())
}
