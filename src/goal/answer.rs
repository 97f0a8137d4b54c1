//! A message that answers a paused goal's question, and so becomes its next iteration.

use anyhow::Result;
use baton_api::Event;

use crate::config::Config;
use crate::domain::{Attached, Body, Request, Source, Work};
use crate::store::{Db, Turn};
use crate::{session, words};

/// Claims the front row. If it answers the goal's question, it is claimed as an iteration.
///
/// This is decided here and not on arrival, so that a late forward or an edit counts.
pub fn claim(db: &Db, config: &Config, front: &Turn) -> Result<Option<Turn>> {
    let Some(answer) = take_answer(db, front)? else { return session::claim(db, config, front) };
    let claimed = session::claim(db, config, front)?;
    if let Some(turn) = &claimed {
        db.append_to(turn, Body::shown(front.request.as_event(&answer)))?;
        db.append_to(turn, Body::shown(Event::notice("The goal continues with your answer.")))?;
    }
    Ok(claimed)
}

/// Moves the message into the goal, and gives its text.
fn take_answer(db: &Db, front: &Turn) -> Result<Option<String>> {
    let Request { person, source, work: Work::Message { text, attachments, files, context } } =
        &front.request
    else {
        return Ok(None);
    };
    if front.has_begun() || front.is_stopped() || matches!(source, Source::Job { .. }) {
        return Ok(None);
    }
    let goal = db.goal(&front.session)?;
    let Some(mut goal) = goal.filter(|goal| goal.is_answered_by(person, front.id)) else { return Ok(None) };
    // The row was read outside this transaction, and may have grown or changed hands.
    if db.turn(front.id)?.as_ref() != Some(front) {
        return Ok(None);
    }
    let answer = if text.trim().is_empty() { "(attached)" } else { text };
    goal.resume_with(answer.into());
    goal.unread.extend(Attached::new(source, attachments, files));
    goal.material = words::paragraphs(std::iter::once(&goal.material).chain(context));
    goal.source = source.clone();
    goal.session_tokens = db.tokens_used(&front.session)?;
    db.save_goal(&front.session, &goal)?;
    db.replace_request(front.id, &Request { work: Work::Goal, ..front.request.clone() })?;
    Ok(Some(answer.into()))
}
