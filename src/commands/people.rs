//! Commands about who is served.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, switch};
use crate::domain::Source;
use crate::misuse::misuse;
use crate::store::Db;

/// `/pair` anywhere but in a direct chat. Others may have read the code, so it is used up.
pub fn misplaced_code(db: &Db, code: &str) -> Result<CommandResult> {
    db.redeem_pair_code(code)?;
    Ok("`/pair` works only in a direct chat with the bot. Get a new code from `baton pair`, and send it there.".into())
}

pub fn open(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let Source::Chat { chat, space: Some(space), .. } = &caller.source else {
        return Err(misuse!("Send /open in the group or server that it is for."));
    };
    let open = switch(argument, Command::Open)?.unwrap_or(true);
    db.set_open(chat.platform, space, open)?;
    Ok(match open {
        true => "Everyone here is now served, as a guest: no commands or files on the host. `/open off` ends that.",
        false => "Only those in `[users]` are served here.",
    }
    .into())
}
