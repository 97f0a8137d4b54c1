//! The two tokens: whether they work, and whose they are.

use baton_api::http::{backoff, header};
use baton_api::{Health, Host, Refusal, SendError};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::MANIFEST;
use crate::api::Api;
use crate::failure::{Failure, lacks_scope};

const BOT_TOKEN_FIX: &str = "Copy the Bot User OAuth Token (xoxb-) from OAuth & Permissions at \
    https://api.slack.com/apps into slack.token or SLACK_BOT_TOKEN.";
const APP_TOKEN_FIX: &str = "Under Basic Information at https://api.slack.com/apps, generate an app-level \
    token (xapp-) with the scope connections:write, and put it in slack.app_token or SLACK_APP_TOKEN.";

pub struct Identity {
    pub user: String,
    pub team: String,
    bot: String,
    introduction: String,
    /// Those of the manifest that the token lacks.
    missing_scopes: Vec<String>,
}

pub enum NotConnected {
    Refused(Refusal),
    /// Worth another try.
    Failed(SendError),
}

impl NotConnected {
    fn of(failure: Failure, token: &str, fix: &str) -> NotConnected {
        match failure.error.is_transient() && !failure.is_bad_token() {
            true => NotConnected::Failed(failure.error),
            false => {
                NotConnected::Refused(Refusal(format!("Slack refuses the {token} ({}). {fix}", failure.code)))
            }
        }
    }
}

impl From<NotConnected> for Refusal {
    fn from(cause: NotConnected) -> Refusal {
        match cause {
            NotConnected::Refused(refusal) => refusal,
            NotConnected::Failed(error) => Refusal(format!("{error}. Check the network and slack.api_url.")),
        }
    }
}

fn check_kinds(token: &str, app_token: &str) -> Result<(), Refusal> {
    Err(Refusal(match (token.starts_with("xoxb-"), app_token.starts_with("xapp-")) {
        (true, true) => return Ok(()),
        _ if token.starts_with("xapp-") && app_token.starts_with("xoxb-") => {
            "The two Slack tokens are swapped: slack.token takes the one with xoxb-, and slack.app_token the \
             one with xapp-."
                .into()
        }
        _ if token.starts_with("xoxp-") => {
            format!("slack.token is a user's token, not the bot's. {BOT_TOKEN_FIX}")
        }
        (false, _) => format!("slack.token is not a bot token. {BOT_TOKEN_FIX}"),
        (_, false) => format!("slack.app_token is not an app-level token. {APP_TOKEN_FIX}"),
    }))
}

fn missing_scopes(granted: &str) -> Vec<String> {
    let manifest: Value = serde_json::from_str(MANIFEST).unwrap_or_default();
    let needed = manifest["oauth_config"]["scopes"]["bot"].as_array().into_iter().flatten();
    let is_missing = |scope: &&str| granted.split(',').all(|given| given.trim() != *scope);
    needed.filter_map(Value::as_str).filter(is_missing).map(str::to_owned).collect()
}

pub async fn identify(api: &Api) -> Result<Identity, NotConnected> {
    check_kinds(api.token.expose_secret(), api.app_token.expose_secret()).map_err(NotConnected::Refused)?;
    let called = api.call_with(&api.token, "auth.test", json!({})).await;
    let (answer, headers) =
        called.map_err(|failure| NotConnected::of(failure, "bot token", BOT_TOKEN_FIX))?;
    let field = |name: &str| answer[name].as_str().unwrap_or_default().to_owned();
    let scopes: Option<String> = header(&headers, "x-oauth-scopes");
    Ok(Identity {
        user: field("user_id"),
        team: field("team_id"),
        bot: field("bot_id"),
        introduction: format!(
            "The bot is @{} in {}. Write to it under Apps in Slack's sidebar.",
            field("user"),
            field("team")
        ),
        missing_scopes: scopes.as_deref().map(missing_scopes).unwrap_or_default(),
    })
}

/// It works once. Until it is used, it takes no events from other sockets.
pub async fn socket_url(api: &Api) -> Result<String, NotConnected> {
    let called = api.call_with(&api.app_token, "apps.connections.open", json!({})).await;
    let (answer, _) =
        called.map_err(|failure| NotConnected::of(failure, "app-level token", APP_TOKEN_FIX))?;
    Ok(answer["url"].as_str().unwrap_or_default().into())
}

/// The socket would then open, and bring another app's events. The token reads `xapp-1-APP-…`.
async fn is_of_another_app(api: &Api, me: &Identity) -> bool {
    let Ok(info) = api.call("bots.info", json!({ "bot": me.bot })).await else { return false };
    let named = api.app_token.expose_secret().split('-').nth(2).filter(|app| app.starts_with('A'));
    named.zip(info["bot"]["app_id"].as_str()).is_some_and(|(named, own)| named != own)
}

pub async fn introduce(api: &Api) -> Result<String, Refusal> {
    let me = identify(api).await?;
    socket_url(api).await?;
    if is_of_another_app(api, &me).await {
        return Err(Refusal(format!("The two Slack tokens belong to different apps. {APP_TOKEN_FIX}")));
    }
    match &me.missing_scopes[..] {
        [] => Ok(me.introduction),
        scopes => Err(Refusal(format!("The tokens work, but {}.", lacks_scope(&scopes.join(", "))))),
    }
}

/// Waits out any outage. Without a scope, the bot still does all that needs none.
pub async fn sign_in(api: &Api, host: &dyn Host) -> Result<Identity, Refusal> {
    let mut failures = 0;
    let me = loop {
        match identify(api).await {
            Ok(me) => break me,
            Err(NotConnected::Refused(refusal)) => return Err(refusal),
            Err(NotConnected::Failed(error)) => {
                tracing::info!("signing in to Slack again in {:.1?}: {error}", backoff(failures));
                host.report(Health::Trouble(error.to_string()));
            }
        }
        tokio::time::sleep(backoff(failures)).await;
        failures += 1;
    };
    if !me.missing_scopes.is_empty() {
        tracing::warn!("{}", lacks_scope(&me.missing_scopes.join(", ")));
    }
    Ok(me)
}
