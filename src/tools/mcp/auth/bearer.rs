//! Sending the access token with a request, refreshing it, and saying what to do when that is not enough.

use anyhow::{Context, Result};
use reqwest::{Response, StatusCode};

use super::account::{Account, AccountFile};
use super::challenge::{Challenge, spaced};
use super::discovery::shown;
use crate::config::Paths;
use crate::domain::Time;
use crate::oauth::{Locked, Tokens};

/// Bounds what a server can make Baton store.
const MAX_MISSING_SCOPES: usize = 100;

/// The request was not carried out, for want of a sign-in or a permission. The text says what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(String);

#[derive(Clone)]
pub struct Bearer {
    server: String,
    file: AccountFile,
    http: reqwest::Client,
}

impl Bearer {
    pub fn new(paths: &Paths, server: &str, url: &str, http: reqwest::Client) -> Bearer {
        Bearer { server: server.into(), file: AccountFile::new(paths, server, url), http }
    }

    /// Read for each request, since another process may have signed in, refreshed or signed out.
    pub async fn tokens(&self) -> Result<Option<Tokens>, Denied> {
        let account = self.file.read().map_err(|error| Denied(format!("{error}. {}.", self.command())))?;
        let Some(tokens) = account.tokens().cloned() else { return Ok(None) };
        if !tokens.is_due(Time::now()) || tokens.refresh_token.is_none() {
            return Ok(Some(tokens));
        }
        match self.refresh(&tokens).await {
            Err(error) if tokens.expires_at.is_some_and(|end| end > Time::now()) => {
                tracing::warn!("{error}");
                Ok(Some(tokens))
            }
            outcome => outcome,
        }
    }

    /// `None` if only a new sign-in can help.
    pub async fn refresh(&self, seen: &Tokens) -> Result<Option<Tokens>, Denied> {
        let http = self.http.clone();
        let seen = seen.clone();
        self.file.update(|account, locked| refresh(http, account, locked, seen)).await.map_err(|error| {
            Denied(format!(
                "The sign-in to the MCP server `{}` is kept, but could not be refreshed: {error:#}. Try again later.",
                self.server
            ))
        })
    }

    /// Fails if `response` asks for a sign-in or a scope, and notes which for the next sign-in.
    pub async fn check(&self, response: &Response) -> Result<(), Denied> {
        if !matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Ok(());
        }
        let challenge = Challenge::of(response.headers());
        let account = self.file.read().unwrap_or_default();
        let denied = self.explain(response.status(), &challenge, &account);
        if challenge != Challenge::default()
            && let Err(error) = self.file.change(|account| note(account, challenge)).await
        {
            tracing::warn!(server = self.server, "cannot note what an MCP server asks for: {error:#}");
        }
        Err(denied)
    }

    /// Each scope is asked for once, so a server that is never satisfied cannot keep the user signing in.
    fn explain(&self, status: StatusCode, challenge: &Challenge, account: &Account) -> Denied {
        let command = self.command();
        let scopes = shown(&spaced(&challenge.scopes));
        let problem = match &account.grant {
            None => {
                format!("needs a sign-in (HTTP {status}). {command}, or put the server's key in `headers`")
            }
            Some(grant) if grant.tokens.is_none() => format!("has ended the sign-in. {command}"),
            Some(grant) if challenge.lacks_scope && !challenge.scopes.is_subset(&grant.asked) => {
                format!("needs more permission for this: {scopes}. {command} to grant it")
            }
            Some(_) if challenge.lacks_scope && !scopes.is_empty() => format!(
                "wants the permission {scopes}, which the sign-in asked for already. The account may lack it"
            ),
            Some(_) if status == StatusCode::UNAUTHORIZED => {
                format!("does not accept the sign-in. {command}")
            }
            Some(_) => format!("does not let the signed-in account do this (HTTP {status})"),
        };
        Denied(format!("The MCP server `{}` {problem}.", self.server))
    }

    fn command(&self) -> String {
        format!("Run `baton mcp login {}`", self.server)
    }
}

fn note(account: &mut Account, challenge: Challenge) {
    let known = &mut account.challenge;
    known.resource_metadata = challenge.resource_metadata.or(known.resource_metadata.take());
    if challenge.lacks_scope {
        let room = MAX_MISSING_SCOPES.saturating_sub(account.missing.len());
        account.missing.extend(challenge.scopes.into_iter().take(room));
    } else if !challenge.scopes.is_empty() {
        known.scopes = challenge.scopes;
    }
}

/// An error leaves the sign-in as it was.
async fn refresh(
    http: reqwest::Client,
    mut account: Account,
    locked: Locked,
    seen: Tokens,
) -> Result<Option<Tokens>> {
    let Some((grant, old)) = account.grant.as_ref().zip(account.tokens()) else { return Ok(None) };
    // Another process has refreshed meanwhile.
    if (old.issued_at, old.access_token.expose()) != (seen.issued_at, seen.access_token.expose()) {
        return Ok(Some(old.clone()));
    }
    let Some(refresh_token) = &old.refresh_token else { return Ok(None) };
    // A full disk must show before the refresh token is spent.
    locked.save(&account)?;
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token.expose()),
        ("resource", &grant.resource),
    ];
    let tokens = match grant.client.request_tokens(http.post(&grant.token_endpoint), &form).await {
        Ok(new) => Some(new.after(old)),
        Err(error) if error.needs_sign_in() => None,
        Err(error) => return Err(error.into()),
    };
    account.grant.as_mut().context("The sign-in is gone")?.tokens = tokens.clone();
    locked.save(&account)?;
    Ok(tokens)
}
