//! `baton token`: who may use the API.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use super::{say, table, tell};
use crate::config::{Config, Paths};
use crate::domain::{OWNER, Person, Time};
use crate::misuse::misuse;
use crate::session::tokens;
use crate::store::{Db, Store, Token};
use crate::words;

#[derive(Subcommand)]
pub enum Action {
    /// Print a new token. It is shown this once
    Create {
        /// What it is for, such as `laptop`. A machine that connects with it goes by this name
        name: String,
        /// Whose sessions it opens
        #[arg(long, default_value = OWNER)]
        user: String,
    },
    /// List the tokens, and the browsers that are signed in
    List,
    /// Make a token stop working, on open connections too
    Revoke { name: String },
}

pub async fn run(paths: &Paths, action: Action) -> Result<ExitCode> {
    let store = Store::open(paths)?;
    match action {
        Action::Create { name, user } => {
            let config = Config::load(paths)?;
            let listens = config.server.listen.is_some();
            say(&store.write(move |db| tokens::create(db, &config, &name, &Person(user))).await?);
            if !listens {
                tell(
                    "The API is off. Set `listen = 7070` under `[server]` in bot.toml, and run the gateway.",
                );
            }
        }
        Action::List => list(store.read(Db::tokens)?),
        Action::Revoke { name } => {
            let shown = words::one_line(&name, 20);
            if !store.write(move |db| db.revoke_token(&name)).await? {
                return Err(misuse!("There is no token named {shown}. `baton token list` shows the names."));
            }
            say("Revoked.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(tokens: Vec<Token>) {
    if tokens.is_empty() {
        return tell("There are no tokens. `baton token create NAME` makes one.");
    }
    let row = |Token { name, person, created_at, used_at, .. }| {
        [name, person.0, created_at.ago(), used_at.map_or("never".into(), Time::ago)]
    };
    table::print(["NAME", "USER", "CREATED", "LAST USED"], tokens.into_iter().map(row));
}
