//! Keeping the access token fresh, with refresh tokens that work once.

use anyhow::Result;

use super::{Account, RESOURCE, credential, route};
use crate::config::Config;
use crate::domain::Time;
use crate::http;
use crate::oauth::{Locked, Secret, TokenError, Tokens, request_tokens};

const NOT_SIGNED_IN: &str = "Baton is not signed in to ChatGPT";

/// Why there is no token that is known to work.
pub struct NoToken {
    pub problem: String,
    /// The last one, if the sign-in stands and only its refresh failed.
    pub stale: Option<Secret>,
}

enum Refresh {
    Done(Secret),
    SignedOut(String),
}

/// Refreshes first if the token is about to expire, or is the one that was `refused`.
pub async fn access_token(config: &Config, refused: Option<&str>) -> Result<Secret, NoToken> {
    let signed_out =
        |cause: &str| NoToken { problem: format!("{cause}. Run `baton login openai`."), stale: None };
    let account = credential(config).read::<Account>().map_err(|error| signed_out(&error.to_string()))?;
    let tokens = account.and_then(|account| account.tokens).ok_or_else(|| signed_out(NOT_SIGNED_IN))?;
    let was_refused = refused == Some(tokens.access_token.expose());
    if !was_refused && !tokens.is_due(Time::now()) {
        return Ok(tokens.access_token);
    }
    let url = route(config, "oauth/token");
    match credential(config).update(|locked| refresh(locked, url, tokens.clone())).await {
        Ok(Refresh::Done(token)) => Ok(token),
        Ok(Refresh::SignedOut(cause)) => Err(signed_out(&cause)),
        Err(error) => {
            let problem = format!("The ChatGPT sign-in is kept, but could not be refreshed: {error:#}.");
            tracing::warn!("{problem}");
            if was_refused || tokens.expires_at.is_some_and(|end| end <= Time::now()) {
                return Err(NoToken { problem, stale: Some(tokens.access_token) });
            }
            Ok(tokens.access_token)
        }
    }
}

/// Replaces the tokens that were `seen`, unless another process has. An error leaves the sign-in as it was.
async fn refresh(locked: Locked, url: String, seen: Tokens) -> Result<Refresh> {
    let Some(mut account) = locked.read::<Account>()? else {
        return Ok(Refresh::SignedOut(NOT_SIGNED_IN.into()));
    };
    let (Some(client_id), Some(old)) = (&account.client_id, &account.tokens) else {
        return Ok(Refresh::SignedOut(NOT_SIGNED_IN.into()));
    };
    if (old.issued_at, old.access_token.expose()) != (seen.issued_at, seen.access_token.expose()) {
        return Ok(Refresh::Done(old.access_token.clone()));
    }
    let Some(refresh_token) = &old.refresh_token else {
        return Ok(Refresh::SignedOut("The ChatGPT sign-in has expired".into()));
    };
    // A full disk must show before the refresh token is spent, not when the next one cannot be saved.
    locked.save(&account)?;
    let form = [
        ("grant_type", "refresh_token"),
        ("client_id", client_id),
        ("refresh_token", refresh_token.expose()),
        ("resource", RESOURCE),
    ];
    let outcome = match request_tokens(http::client()?.post(url), &form).await {
        Ok(new) => Refresh::Done(account.tokens.insert(new.after(old)).access_token.clone()),
        Err(error) if error.needs_sign_in() => {
            account.tokens = None;
            if blames_client(&error) {
                account.client_id = None;
            }
            Refresh::SignedOut(format!("The ChatGPT sign-in has ended: {error}"))
        }
        Err(error) => return Err(error.into()),
    };
    locked.save(&account)?;
    Ok(outcome)
}

/// The next sign-in must then ask for a new client id.
fn blames_client(error: &TokenError) -> bool {
    matches!(error, TokenError::Refused { code: Some(code), .. } if code.ends_with("_client"))
}
