//! `/listen` and `/voice`, which hold for one chat, whatever session it is on.

use anyhow::Result;
use baton_api::Button;
use baton_api::commands::Command;

use super::{Caller, CommandResult, switch};
use crate::misuse::misuse;
use crate::recovery;
use crate::store::Db;

pub fn listen(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let chat = caller
        .source
        .group()
        .ok_or_else(|| misuse!("Send /listen in the group or channel that it is for."))?;
    if let Some(on) = switch(argument, Command::Listen)? {
        db.set_listens(chat, on)?;
    }
    Ok(match db.chat(chat)?.listens {
        true => {
            let text = "Listening is on: Baton keeps what everyone here has lately said, for up to a day, and the \
                        model reads it with the next mention.";
            let mut result = with_button(text.into(), "/listen off", "Turn off");
            result.text += &format!("\n\n{}", chat.platform.spec().listening_needs);
            result
        }
        false => with_button(
            "Listening is off: Baton keeps only what is addressed to it.".into(),
            "/listen on",
            "Turn on",
        ),
    })
}

pub fn voice(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let chat = caller.source.chat().ok_or_else(|| misuse!("Send /voice in the chat that it is for."))?;
    if let Some(on) = switch(argument, Command::Voice)? {
        if caller.person.is_guest() {
            return Err(misuse!("Only those in `[users]` can change that, since speech is paid for."));
        } else if on {
            recovery::check_speech(&caller.config)?;
        }
        db.set_speaks(chat, on)?;
    }
    Ok(match db.chat(chat)?.speaks {
        true => with_button(
            "A voice note here is answered with text and with speech.".into(),
            "/voice off",
            "Turn off",
        ),
        false => with_button("A voice note here is answered with text alone.".into(), "/voice on", "Turn on"),
    })
}

fn with_button(text: String, command: &str, label: &str) -> CommandResult {
    CommandResult {
        buttons: vec![Button::new(label, command)],
        ..format!("{text} `{command}` changes that.").into()
    }
}
