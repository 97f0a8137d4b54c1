//! A platform's server and secrets.

use anyhow::Result;
use baton_api::{Login, SecretSpec, SignIn};
use reqwest::Client;
use secrecy::ExposeSecret;

use super::{ask, complain, saved_variable};
use crate::cli::{doctor, say, wrap};
use crate::config::{Changes, Config, Paths, is_web_address};
use crate::domain::Platform;
use crate::secrets;

type Secrets = Vec<(&'static SecretSpec, String)>;

/// A manifest fills the screen, so it is printed only for those who need it.
pub fn is_wanted(paths: &Paths, platform: Platform) -> Result<bool> {
    let is_short = platform.spec().manifest.is_none() || Config::load(paths)?.serves(platform);
    Ok(is_short || ask::confirm(&format!("Connect {platform}?"), false)?)
}

/// Whether the platform ends up with secrets that work.
pub async fn connect(paths: &Paths, http: &Client, platform: Platform) -> Result<bool> {
    let (config, spec) = (Config::load(paths)?, platform.spec());
    let in_table = |secret: &SecretSpec| config.platform(platform).secrets.contains_key(secret.key);
    let mut works = false;
    if let Some(current) = config.connection(platform, http) {
        works = introduce(&config, http, platform).await;
        for (secret, value) in spec.secrets.iter().zip(&current.secrets) {
            if works && !in_table(secret) && !config.env_file.contains_key(secret.variable) {
                save(paths, platform, secret, value.expose_secret(), false)?;
            }
        }
        if !ask::confirm("Change the token?", !works)? {
            return Ok(works);
        }
    } else {
        say(spec.setup);
    }
    if let Some(manifest) = spec.manifest {
        say(&format!("\n{}\n", manifest.trim_end()));
    }
    let mut url = config.url(platform).unwrap_or_default().to_owned();
    loop {
        let mut server = Changes::default();
        if spec.url.default.is_none() {
            let Some(typed) = ask_for_url(platform, &url)? else { return Ok(works) };
            url = typed;
            server.set(&[spec.key, spec.url.key], &url);
        }
        let typed = match spec.sign_in.zip(ask_for_user(platform)?) {
            Some((sign_in, user)) => {
                match with_password(&server.preview(paths)?, http, platform, sign_in, user).await? {
                    Some(token) => vec![(&spec.secrets[0], token)],
                    None => continue,
                }
            }
            None => match ask_for_secrets(platform)? {
                Some(typed) => typed,
                None => return Ok(works),
            },
        };
        let mut trial = server.clone();
        for (secret, value) in &typed {
            trial.set(&[spec.key, secret.key], value);
        }
        if introduce(&trial.preview(paths)?, http, platform).await {
            server.save(paths)?;
            for (secret, value) in &typed {
                save(paths, platform, secret, value, in_table(secret))?;
            }
            return Ok(true);
        }
    }
}

/// `None` if it is skipped. A bare host name is taken to speak HTTPS.
fn ask_for_url(platform: Platform, last: &str) -> Result<Option<String>> {
    let skips = if last.is_empty() { " (Enter skips)" } else { "" };
    loop {
        let url = match ask::text(&format!("{platform} {}{skips}", platform.spec().url.key), last)? {
            typed if typed.is_empty() => return Ok(None),
            typed if typed.contains("://") => typed,
            host => format!("https://{host}"),
        };
        if is_web_address(&url) {
            return Ok(Some(url));
        }
        complain("That is no web address. Write one such as https://example.org.");
    }
}

/// `None` where there are no passwords, or if a token is at hand.
fn ask_for_user(platform: Platform) -> Result<Option<String>> {
    if platform.spec().sign_in.is_none() {
        return Ok(None);
    }
    let user = ask::text("The bot's user name (Enter to paste a token instead)", "")?;
    Ok(Some(user).filter(|user| !user.is_empty()))
}

/// The token that the password is traded for. `None` if it is refused.
async fn with_password(
    config: &Config,
    http: &Client,
    platform: Platform,
    sign_in: SignIn,
    user: String,
) -> Result<Option<String>> {
    let password = ask::hidden("Its password (hidden; it is not kept)")?.into();
    let (url, http) = (config.url(platform).unwrap_or_default().into(), config.client_for(platform, http)?);
    match sign_in(Login { url, user, password, http }).await {
        Ok(token) => {
            secrets::remember(token.expose_secret());
            Ok(Some(token.expose_secret().into()))
        }
        Err(refusal) => {
            complain(&refusal.to_string());
            Ok(None)
        }
    }
}

/// `None` if one is skipped.
fn ask_for_secrets(platform: Platform) -> Result<Option<Secrets>> {
    let ask = |secret: &'static SecretSpec| {
        let typed = ask::secret(&format!("{platform} {} (hidden; Enter skips)", secret.label))?;
        Ok(typed.map(|value| (secret, value)))
    };
    platform.spec().secrets.iter().map(ask).collect()
}

async fn introduce(config: &Config, http: &Client, platform: Platform) -> bool {
    let Some(adapter) = config.adapter(platform, http) else { return false };
    let outcome = doctor::introduce(config, platform, &*adapter).await;
    match &outcome {
        Ok(introduction) => wrap::item("✓ ", introduction),
        Err(refusal) => complain(&refusal.to_string()),
    }
    outcome.is_ok()
}

fn save(paths: &Paths, platform: Platform, secret: &SecretSpec, token: &str, in_table: bool) -> Result<()> {
    if in_table {
        Changes::default().set(&[platform.key(), secret.key], token).save(paths)?;
        say(&format!("✓ Saved in {}, which only you can read.", paths.config.display()));
    } else {
        Changes::default().set_variable(secret.variable, token).save(paths)?;
        saved_variable(paths, secret.variable, token);
    }
    Ok(())
}
