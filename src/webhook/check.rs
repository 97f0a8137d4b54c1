//! Checking the `[[webhook]]` entries of `bot.toml`.

use anyhow::{Result, bail, ensure};
use secrecy::ExposeSecret;

use super::signature::Key;
use crate::config::{Config, WebhookSettings};
use crate::domain::Time;
use crate::misuse::misuse;
use crate::{cron, words};

const LONGEST_NAME: usize = 64;
/// In bytes, as it is written.
const SHORTEST_GOOD_SECRET: usize = 16;

pub fn check(config: &Config) -> Result<()> {
    for hook in &config.webhook {
        check_one(config, hook).map_err(|problem| {
            let (file, name) = (config.paths.config.display(), words::one_line(&hook.name, 40));
            misuse!("{file}, [[webhook]] \"{name}\": {problem}")
        })?;
    }
    Ok(())
}

fn check_one(config: &Config, hook: &WebhookSettings) -> Result<()> {
    let fits_a_path = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    ensure!(
        (1..=LONGEST_NAME).contains(&hook.name.len()) && hook.name.bytes().all(fits_a_path),
        "Its name is part of its address, so write 1 to {LONGEST_NAME} of a-z, 0-9, - and _."
    );
    let names = config.webhook.iter().map(|hook| &hook.name).chain(config.cron.iter().map(|job| &job.name));
    ensure!(
        names.filter(|name| name.trim().eq_ignore_ascii_case(&hook.name)).count() == 1,
        "Another webhook or a [[cron]] job has this name. Rename one."
    );
    match (&hook.secret, &hook.secret_env) {
        (None, None) => {
            bail!("It has no secret. Add `secret`, or `secret_env` with the name of a variable in .env.")
        }
        (Some(_), Some(_)) => bail!("It has both `secret` and `secret_env`. Keep one."),
        _ => {}
    }
    if let Some(secret) = config.webhook_secret(hook) {
        Key::new(hook.kind, &secret).map_err(anyhow::Error::msg)?;
    }
    let is_a_name =
        |event: &String| !event.is_empty() && event.trim() == event && !event.contains(['*', ',']);
    ensure!(
        hook.events.iter().all(is_a_name),
        "Each of its `events` is one name, with no `*`, such as [\"issues\", \"pull_request.opened\"]. \
         Leave `events` out to take them all."
    );
    cron::webhook::job(hook, Time::now())?;
    ensure!(
        config.server.listen.is_some(),
        "Nothing listens for its deliveries. Add listen = 7070 under [server], or remove the webhook."
    );
    Ok(())
}

/// A variable that is not set is no error, since only the gateway's environment needs it.
pub fn warnings(config: &Config) -> Vec<String> {
    let warning = |hook: &WebhookSettings| {
        let problem = match config.webhook_secret(hook) {
            None => format!(
                "{} is not set, so every delivery is refused. Set it in {}.",
                hook.secret_env.as_ref()?,
                config.paths.env_file().display()
            ),
            Some(secret) if secret.expose_secret().len() < SHORTEST_GOOD_SECRET => {
                "Its secret is short enough to guess. Make one with `openssl rand -base64 32`.".into()
            }
            Some(_) => return None,
        };
        Some(format!("bot.toml, [[webhook]] \"{}\": {problem}", hook.name))
    };
    config.webhook.iter().filter_map(warning).collect()
}
