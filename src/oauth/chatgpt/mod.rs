//! OpenAI's "Sign in with ChatGPT" for open-source apps, whose tokens spend the user's plan.

mod refresh;
mod sign_in;

use serde::{Deserialize, Serialize};

pub use refresh::{NoToken, access_token};
pub use sign_in::{sign_in, sign_out};

use super::{Credential, Tokens};
use crate::config::Config;

/// The preset that the tokens are for.
pub const PROVIDER: &str = "chatgpt";
const AUTH_URL: &str = "https://auth.openai.com";
const RESOURCE: &str = "https://api.openai.com/v1";

#[derive(Deserialize, Serialize)]
struct Account {
    /// Names this installation, so it outlasts a sign-out.
    host_id: String,
    client_id: Option<String>,
    tokens: Option<Tokens>,
}

pub fn is_signed_in(config: &Config) -> bool {
    matches!(credential(config).read(), Ok(Some(Account { tokens: Some(_), .. })))
}

fn credential(config: &Config) -> Credential {
    Credential::named(&config.paths, PROVIDER)
}

/// The command is `baton login openai`, so that provider's `auth_url` counts too.
fn route(config: &Config, path: &str) -> String {
    let moved = [PROVIDER, "openai"].iter().find_map(|name| config.providers.get(*name)?.auth_url.as_deref());
    format!("{}/api/accounts/{path}", moved.unwrap_or(AUTH_URL))
}
