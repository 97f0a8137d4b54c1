//! Making the API's tokens.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};

use crate::config::Config;
use crate::domain::{Person, SERVER, is_lender_name};
use crate::misuse::misuse;
use crate::store::Db;

const PREFIX: &str = "baton_";

/// Gives the token, which is not kept.
pub fn create(db: &Db, config: &Config, name: &str, person: &Person) -> Result<String> {
    // Sessions know a machine by the name of its token.
    if !is_lender_name(name) {
        return Err(misuse!(
            "A token's name is up to 64 letters, digits, dots, hyphens and underscores, and is not `{SERVER}`. Try `laptop`."
        ));
    }
    if !config.has_user(person) {
        return Err(misuse!("There is no user {person}. Add `[users.{person}]` to bot.toml first."));
    }
    let token = format!("{PREFIX}{}", random()?);
    if !db.add_token(name, person, &hash(&token))? {
        return Err(misuse!(
            "There is a token {name} already. Choose another name, or run `baton token revoke {name}`."
        ));
    }
    Ok(token)
}

pub(super) fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// A token is too random to guess from its hash, so that need not be a slow one.
pub fn hash(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().to_vec()
}
