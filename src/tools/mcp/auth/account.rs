//! What is kept of one server's sign-in.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::challenge::{Challenge, Scopes};
use super::client::Client;
use crate::config::Paths;
use crate::oauth::{Credential, Locked, Tokens};
use crate::store::blob_hash;

#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    /// Of the server's URL, which may hold a key.
    url_hash: String,
    /// The server's latest demand for a sign-in.
    pub challenge: Challenge,
    /// What the server has found lacking since the last sign-in.
    pub missing: Scopes,
    pub grant: Option<Grant>,
}

/// All from one issuer. The endpoints are kept with it, so the client and the refresh token reach no other.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub resource: String,
    pub client: Client,
    pub asked: Scopes,
    /// `None` once the issuer has ended the sign-in.
    pub tokens: Option<Tokens>,
}

impl Account {
    pub fn tokens(&self) -> Option<&Tokens> {
        self.grant.as_ref()?.tokens.as_ref()
    }
}

/// A server's account. One that was made for another URL counts as empty, so a token never follows a changed `url`.
#[derive(Clone)]
pub struct AccountFile {
    credential: Credential,
    url_hash: String,
}

pub fn credential(paths: &Paths, server: &str) -> Credential {
    Credential::named(paths, &format!("mcp-{server}"))
}

impl AccountFile {
    pub fn new(paths: &Paths, server: &str, url: &str) -> AccountFile {
        AccountFile { credential: credential(paths, server), url_hash: blob_hash(url.as_bytes()) }
    }

    pub fn read(&self) -> Result<Account> {
        let stored = self.credential.read::<Account>()?.filter(|account| account.url_hash == self.url_hash);
        Ok(stored.unwrap_or_else(|| Account { url_hash: self.url_hash.clone(), ..Account::default() }))
    }

    /// Gives `work` the account as it stands under the lock. It runs to its end even if the caller is dropped.
    pub async fn update<T, F>(&self, work: impl FnOnce(Account, Locked) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let file = self.clone();
        self.credential.update(|locked| async move { work(file.read()?, locked).await }).await
    }

    pub async fn change(&self, change: impl FnOnce(&mut Account) + Send + 'static) -> Result<()> {
        let work = |mut account: Account, locked: Locked| async move {
            change(&mut account);
            locked.save(&account)
        };
        self.update(work).await
    }
}
