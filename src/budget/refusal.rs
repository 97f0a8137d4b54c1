//! A turn that a cap refused: what its person is told, and how the owner is asked for more.

use anyhow::Result;
use baton_api::{Button, Event};

use super::caps::{self, Cap, describe_raise};
use crate::config::Config;
use crate::domain::{Source, Work};
use crate::recovery::Quote;
use crate::session::access;
use crate::store::{Db, OutboundMessage, Turn};
use crate::words;

#[derive(Clone, Debug, thiserror::Error)]
#[error("The cap `budget.{}` is reached", cap.id.setting)]
pub struct OverBudget {
    cap: Cap,
    raise: u64,
    standing: String,
}

impl OverBudget {
    pub(super) fn new(cap: &Cap, quote: &Quote) -> OverBudget {
        OverBudget { cap: cap.clone(), raise: cap.raise_for(quote), standing: cap.standing_before(quote) }
    }
}

/// Keeps the turn's work for when the cap is raised. Gives the reason that it ended and, for the owner,
/// a notice with the button.
pub fn hold_back(
    db: &Db,
    config: &Config,
    turn: &Turn,
    in_history: bool,
    refusal: &OverBudget,
) -> Result<(String, Option<Event>)> {
    let (OverBudget { cap, standing, .. }, request) = (refusal, &turn.request);
    let is_job = matches!(request.source, Source::Job { .. });
    let raise = db.offer_raise(&cap.id, refusal.raise)?;
    let (more, command) = (describe_raise(&raise), format!("/budget more {}", raise.id));
    let effect = if is_job { "for the job's next runs too" } else { "and continues what was held back" };
    let offer = format!("`{command}` allows {more}, {effect}.");
    let buttons = vec![Button::new(format!("Allow {more}"), command)];
    // A job's next run comes by itself.
    if !is_job {
        db.add_hold(raise.id, turn, in_history)?;
    }
    let owner_is_here = request.person.is_owner() && !is_job;
    if !owner_is_here
        && let Some(chat) = access::owners_chat(db, config, None)?
        && db.mark_raise_told(raise.id)?
    {
        let what = match request.source {
            Source::Job { webhook: Some(_), .. } => "A webhook",
            Source::Job { .. } => "A scheduled job",
            _ => "A message",
        };
        let person = words::code(&request.person.0);
        let text = format!("{what} of {person} was not answered. {refusal}: {standing}.\n\n{offer}");
        db.post(&chat, &OutboundMessage { buttons: buttons.clone(), ..OutboundMessage::markdown(text) })?;
    }

    // What everyone has spent is for the owner's eyes.
    let is_private = request.person.is_owner() && !is_job && !db.is_shared(&turn.session)?;
    let mut why = match is_private || cap.id.person.is_some() {
        true => format!("{refusal}, so the model was not asked: {standing}."),
        false => format!("{refusal} for {}, so the model was not asked.", caps::when(&cap.id)),
    };
    if !is_job && matches!(request.work, Work::Message { .. }) {
        why += " Your message is kept.";
    }
    if !request.person.is_owner() {
        why += " The owner can allow more with /budget.";
    }
    Ok((why, owner_is_here.then_some(Event::Notice { text: offer, buttons })))
}
