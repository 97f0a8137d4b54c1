//! `/web`.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, usage};
use crate::domain::Source;
use crate::misuse::misuse;
use crate::session::sign_in::{self, AskedBy};
use crate::store::{self, Db};
use crate::words;

pub fn web(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    match argument.to_lowercase().as_str() {
        "" => link(db, caller),
        "revoke" => Ok(match db.revoke_browsers_of(&caller.person)? {
            0 => "You have no browser that is signed in. Any unused link has stopped working.".into(),
            count => {
                format!("Signed out {}. Any unused link has stopped working.", words::count(count, "browser"))
                    .into()
            }
        }),
        _ => Err(usage(Command::Web)),
    }
}

fn link(db: &Db, caller: &Caller) -> Result<CommandResult> {
    let asked_by = match &caller.source {
        Source::Chat { chat, .. } if chat.direct => AskedBy::Chat(chat),
        Source::Terminal { remote: None, .. } => AskedBy::ThisMachine,
        Source::Chat { .. } => {
            return Err(misuse!("Anyone here could use your link. Send /web in a direct chat with the bot."));
        }
        // This link would outlive the token that asked for it.
        Source::Terminal { .. } | Source::Job { .. } => {
            return Err(misuse!(
                "Run `baton web` for a sign-in link, or send /web in a direct chat with the bot."
            ));
        }
    };
    let link = sign_in::link(public_url(caller)?, &sign_in::new_code(db, &caller.person, asked_by)?);
    let lasts = sign_in::lifetime();
    Ok(format!(
        "<{link}>\n\nThis link signs one browser in as you, within {lasts}. Do not pass it on. \
         `/web revoke` signs all your browsers out."
    )
    .into())
}

fn public_url(Caller { config, person, .. }: &Caller) -> Result<&str> {
    const LISTEN: &str = "`listen = 7070`";
    const PUBLIC_URL: &str =
        "`public_url = \"https://baton.example.org\"`, the address that a browser reaches it at,";
    let set =
        |what: &str| format!("The web page has no public address. Set {what} under `[server]` in bot.toml.");
    let why = match (config.server.listen, &config.server.public_url) {
        (Some(_), Some(url)) if store::gateway_is_running(&config.paths) => return Ok(url.as_str()),
        _ if !person.is_owner() => {
            return Err(misuse!("The web page has no public address. Ask the owner to give it one."));
        }
        (Some(_), Some(_)) => {
            "The gateway serves the web page, and is not running. Start it with `baton gateway`.".into()
        }
        (Some(_), None) => set(PUBLIC_URL),
        (None, Some(_)) => set(LISTEN),
        (None, None) => set(&format!("{LISTEN} and {PUBLIC_URL}")),
    };
    Err(misuse!("{why} On Baton's own machine, `baton web` needs no set-up."))
}
