//! The one transaction that ends a turn: its last entries, its reply and its removal from the inbox.

use std::sync::Arc;

use anyhow::Result;
use baton_api::{Event, TurnOutcome};

use super::{reply, speech};
use crate::agent::{self, Said};
use crate::budget::{self, OverBudget};
use crate::commands::{self, Change};
use crate::config::Config;
use crate::domain::{Body, Source, Work};
use crate::goal::{self, Round};
use crate::log::{Stopped, TurnLog};
use crate::misuse::Misuse;
use crate::session::{self, TurnEnd};
use crate::store::{self, Db, Turn};
use crate::words;
use crate::workspace::lending::Away;

pub const MAX_ATTEMPTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
#[error("Baton was cut short {MAX_ATTEMPTS} times while working on this message, so it has been set aside.")]
pub struct SetAside;

/// What a turn's work came to. None of it is stored yet.
pub enum Completed {
    Answer(Said),
    Command(Change),
    Round(Round),
    Note(String),
    Speech(Vec<u8>),
}

pub async fn finish(
    log: &TurnLog,
    config: Arc<Config>,
    work: Result<Completed>,
    notice: Option<String>,
) -> Result<TurnOutcome> {
    let end = move |db: &Db, claimed: &Turn| {
        let turn = db.turn(claimed.id)?.ok_or(Stopped)?;
        let mut end = match work
            .as_ref()
            .map(|completed| db.atomically(|db| conclude(db, &config, &turn, completed)))
        {
            Ok(Ok(end)) => end,
            Ok(Err(error)) if store::is_transient(&error) => return Err(error),
            Ok(Err(error)) => fail(db, &config, &turn, &error)?,
            Err(error) => fail(db, &config, &turn, error)?,
        };
        end.entries.extend(notice.iter().map(|notice| Body::shown(Event::notice(notice))));
        budget::tell_of_milestones(db, &config, &turn)?;
        let ended = session::commit(db, turn, end)?;
        reply::send(db, &config, &ended)?;
        speech::queue(db, &ended).map(|()| ended.outcome)
    };
    // A chat's reply is synced by the write that comes just before it is sent.
    let ended = if log.turn.request.source.chat().is_some() {
        log.write(end).await
    } else {
        log.write_durably(end).await
    };
    match ended {
        // Another process has taken the turn over, or its session is deleted.
        Err(error) if error.is::<Stopped>() => Ok(TurnOutcome::Stopped),
        ended => ended,
    }
}

fn conclude(db: &Db, config: &Config, turn: &Turn, completed: &Completed) -> Result<TurnEnd> {
    match completed {
        Completed::Answer(said) => said.entries(db, &turn.session).map(TurnEnd::done),
        Completed::Command(change) => commands::apply(db, turn, change),
        Completed::Round(round) => goal::conclude(db, config, turn, round),
        Completed::Speech(sound) => speech::post(db, turn, sound).map(|()| TurnEnd::done(Vec::new())),
        Completed::Note(text) => {
            db.title_if_untitled(&turn.session, text)?;
            Ok(TurnEnd::done(vec![
                Body::Note { text: text.clone() },
                Body::shown(Event::notice(words::escape(text))),
            ]))
        }
    }
}

fn fail(db: &Db, config: &Config, turn: &Turn, error: &anyhow::Error) -> Result<TurnEnd> {
    let (request, mut why) = (&turn.request, store::explain(error));
    let (stopped, set_aside) = (error.is::<Stopped>(), error.is::<SetAside>());
    let in_history = match &request.work {
        Work::Message { text, .. } if !turn.logged && (stopped || set_aside) && !text.trim().is_empty() => {
            session::log_message(db, config, turn, request.message(text)).map(|()| true)?
        }
        Work::Command { line } => turn.logged && commands::is_retry(line),
        _ => turn.logged,
    };
    let is_unattended = request.work == Work::Goal || matches!(request.source, Source::Job { .. });
    let (refusal, mut offer) = (error.downcast_ref::<OverBudget>(), None);
    if let Some(refusal) = refusal {
        (why, offer) = budget::hold_back(db, config, turn, in_history, refusal)?;
    } else if in_history && !is_unattended {
        why += "\n\nUse /retry to try again.";
    }
    let failure = if in_history {
        agent::close_stopped_calls(db, turn)?;
        Body::Unfinished { why, stopped, held: refusal.is_some() }
    } else {
        Body::shown(Event::Failed { text: why })
    };
    let outcome = if stopped {
        TurnOutcome::Stopped
    } else if error.is::<Misuse>() {
        TurnOutcome::Refused
    } else {
        TurnOutcome::Failed
    };
    let mut end = match request.work {
        Work::Goal if let Some(Away(folder)) = error.downcast_ref().filter(|_| !turn.is_stopped()) => {
            goal::wait_for_folder(db, turn, folder)?
        }
        Work::Goal if refusal.is_some() && !turn.is_stopped() => goal::pause_at_cap(db, turn)?,
        Work::Goal => goal::interrupted(db, config, turn, stopped, set_aside)?,
        _ => TurnEnd { entries: Vec::new(), outcome, next: None },
    };
    end.entries.insert(0, failure);
    end.entries.extend(offer.map(Body::shown));
    Ok(end)
}
