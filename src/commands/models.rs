//! Moving a session to another model, or to a chat.

use anyhow::Result;
use baton_api::Button;

use super::{Caller, CommandResult};
use crate::domain::Platform;
use crate::misuse::misuse;
use crate::session::{access, recap};
use crate::store::{self, Db, OutboundMessage, Session};
use crate::{provider, words};

pub fn model(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    if !argument.is_empty() {
        return switch_model(db, caller, argument);
    }
    let model = db
        .model_for(&db.session(&caller.session)?, &caller.person)?
        .or_else(|| caller.settings.default_model())
        .map_or("whichever is found first".into(), |model| words::code(&model));
    let buttons = provider::known_models(&caller.config)
        .into_iter()
        .map(|model| Button::new(words::clip(&model, 60), format!("/model {model}")));
    let buttons =
        buttons.filter(|button| button.command.len() <= Button::MAX_COMMAND_BYTES).take(10).collect();
    Ok(CommandResult {
        buttons,
        ..format!(
            "The model is {model}. `/model PROVIDER/MODEL` picks another, and `/model default` goes back."
        )
        .into()
    })
}

fn switch_model(db: &Db, caller: &Caller, model: &str) -> Result<CommandResult> {
    let session = caller.managed(db)?;
    if model.eq_ignore_ascii_case("default") {
        pick(db, caller, &session, None)?;
        return Ok(match db.model_for(&db.session(&session.id)?, &caller.person)? {
            Some(model) => format!("This session uses the owner's choice again, {}.", words::code(&model)),
            None => "This session uses the default model again.".into(),
        }
        .into());
    }
    let config = match caller.person.is_owner() {
        true => caller.settings.current_with(|config| provider::check_model(config, model).is_ok()),
        false => caller.config.clone(),
    };
    // The owner pays, so members choose among the models that the settings name.
    let known = provider::known_models(&config);
    if !caller.person.is_owner() && !known.iter().any(|known| known == model) {
        return Err(misuse!("You can choose among the models that /model offers."));
    }
    provider::check_model(&config, model)?;
    pick(db, caller, &session, Some(model))?;
    let except =
        if session.shared && !caller.person.is_owner() { ", except for the owner's turns" } else { "" };
    Ok(format!("This session now goes to {}{except}.", words::code(model)).into())
}

/// In a group's own session the owner picks for everyone, and a member for members alone.
fn pick(db: &Db, caller: &Caller, session: &Session, model: Option<&str>) -> Result<()> {
    if session.owner.is_group() && !caller.person.is_owner() {
        return db.set_members_model(&session.id, model);
    }
    db.set_members_model(&session.id, None)?;
    db.set_model(&session.id, model)
}

pub fn handoff(db: &Db, caller: &Caller, target: &str) -> Result<CommandResult> {
    let Some(platform) = Platform::named(target) else { return switch_model(db, caller, target) };
    let session = db.session(&caller.session)?;
    if session.owner != caller.person {
        return Err(misuse!(
            "This session is not your own, so it cannot move to your direct chat. `/fork NAME` makes a copy that is."
        ));
    }
    let chat = access::direct_chat(&caller.config, &caller.person.0, platform).ok_or_else(|| {
        misuse!("You have no {platform} chat with Baton yet. `baton setup` connects and pairs it.")
    })?;
    db.bind(&chat, &session.id)?;
    db.post(
        &chat,
        &OutboundMessage {
            session: Some(session.id.clone()),
            ..OutboundMessage::markdown(recap(db, &session)?)
        },
    )?;
    let queue = db.queue(&session.id)?;
    for turn in
        queue.iter().filter(|turn| turn.request.person == caller.person && !turn.request.work.is_chore())
    {
        db.hand_off(turn.id, &chat)?;
    }
    if let Some(approval) = db.open_approval_in(&session.id)?
        && caller.person.is_owner()
    {
        db.post(&chat, &OutboundMessage::asking(&approval, &session.id))?;
    }
    let waits = if store::gateway_is_running(&caller.config.paths) {
        ""
    } else {
        " It arrives once `baton gateway` is running."
    };
    Ok(format!("Sent **{}**{} to {platform}.{waits}", words::escape(session.label()), session.mark()).into())
}
