//! Accounts: reading their ids, signing the bot in, and checking its token and its homeserver's address.

use baton_api::{Id, Login, Refusal};
use reqwest::{Method, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::api::{self, Api, Failure};

/// Transaction ids count for one device, so every sign-in is as the same one.
const DEVICE: &str = "BATON";

pub fn parse(text: &str) -> Result<Id, &'static str> {
    let parts = text.strip_prefix('@').and_then(|rest| rest.split_once(':'));
    let is_whole = parts.is_some_and(|(name, server)| !name.is_empty() && !server.is_empty());
    match is_whole && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(text.into()),
        false => Err("an account is its full Matrix id, such as \"@kim:example.org\""),
    }
}

pub async fn whoami(api: &Api) -> Result<String, Failure> {
    api::field(&api.get(&["account", "whoami"]).await?, "user_id")
}

pub async fn introduce(api: &Api) -> Result<String, Refusal> {
    check_address(api).await?;
    match whoami(api).await {
        Ok(me) => Ok(format!("The Matrix bot is {me}, at https://matrix.to/#/{me}")),
        Err(failure) => Err(explain(api, failure).await),
    }
}

pub async fn sign_in(Login { url, user, password, http }: Login) -> Result<SecretString, Refusal> {
    let api = Api::new(http, &url, None);
    // First, so that the password goes to nothing but a homeserver.
    check_address(&api).await?;
    let login = json!({
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": user},
        "password": password.expose_secret(),
        "device_id": DEVICE,
        "initial_device_display_name": "Baton",
    });
    let token = api.post(&["login"], &login).await.and_then(|answer| api::field(&answer, "access_token"));
    token.map(Into::into).map_err(|failure| {
        let fix = match failure.status() {
            Some(401 | 403) => "Check the bot's user name and password",
            Some(400..500) => "If this server takes no passwords, get a token from it and set matrix.token",
            _ => "Try again shortly",
        };
        Refusal(format!("The bot was not signed in: {failure}. {fix}."))
    })
}

/// Why the homeserver would not say who the bot is.
pub async fn explain(api: &Api, failure: Failure) -> Refusal {
    match failure.refusal() {
        Some(refusal) => refusal,
        None => check_address(api).await.err().unwrap_or_else(|| {
            Refusal(format!(
                "The bot's account could not be checked: {failure}. Check matrix.token, then try again."
            ))
        }),
    }
}

/// A domain may name another host for its client API. That one gets no token until the owner sets it.
async fn check_address(api: &Api) -> Result<(), Refusal> {
    let versions = api.without_token().request(Method::GET, "_matrix/client/versions", &[]);
    let failure = match api::json::<Value>(versions).await {
        Ok(answer) if answer["versions"].is_array() => return Ok(()),
        Ok(_) => Failure::Garbled,
        Err(failure) => failure,
    };
    let known = api.well_known().await.unwrap_or_default();
    let named = known["m.homeserver"]["base_url"].as_str().and_then(|url| Url::parse(url).ok());
    Err(Refusal(match named.as_ref().map(|url| url.as_str().trim_end_matches('/')) {
        Some(url) if url != api.url => {
            format!("That domain has its homeserver elsewhere. Set matrix.homeserver to {url}")
        }
        _ => format!("No Matrix homeserver was found: {failure}. Check the network and matrix.homeserver."),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_needs_its_name_and_its_server() {
        for text in ["@kim:example.org", "@k/i=m:localhost:8448", "@kim:[::1]"] {
            assert_eq!(parse(text), Ok(text.into()));
        }
        for text in ["kim", "@kim", "kim:example.org", "@:example.org", "@kim:", "@kim :a.org", "1001"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
