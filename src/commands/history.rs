//! `/retry`, `/undo` and `/compress`. None of them deletes an entry.

use anyhow::Result;
use baton_api::commands::{Command, Spec};

use super::usage;
use crate::agent::{Agent, Context, Keep};
use crate::domain::{Body, Entry, Seq, SessionId};
use crate::misuse::misuse;
use crate::store::{Db, Turn};
use crate::words;

fn is_undoable(body: &Body) -> bool {
    body.starts_turn() || *body == Body::Reset
}

/// Puts the head where the model is to continue. A turn that did not finish keeps its tools'
/// results, so that nothing is done twice. Any other starts again from its message.
pub fn rewind_for_retry(db: &Db, turn: &Turn) -> Result<()> {
    let session = &turn.session;
    let Some(Entry { seq: asked, body: Body::User(request), .. }) = db.latest(session, is_undoable)? else {
        return Err(misuse!("There is no message to retry."));
    };
    // Otherwise one person's words would run with another's rights.
    if request.person != turn.request.person {
        return Err(misuse!("The last message is someone else's, and only they can retry it."));
    }
    let steps = db.history_after(session, asked)?;
    let unfinished = steps.iter().any(|entry| matches!(entry.body, Body::Unfinished { .. }));
    let last_result = steps.iter().rfind(|entry| unfinished && matches!(entry.body, Body::ToolResult { .. }));
    // A failure's advice may have been to `/compress` first.
    let is_kept = |body: &Body| match body {
        Body::Summary { keep_from, .. } => unfinished && keep_from.is_some(),
        body => matches!(body, Body::User(_) | Body::Note { .. }),
    };
    rewind(db, session, Some(last_result.map_or(asked, |entry| entry.seq)), is_kept)?;
    db.mark_logged(turn.id)
}

pub fn undo(db: &Db, turn: &Turn) -> Result<String> {
    let session = &turn.session;
    let Some(last) = db.latest(session, is_undoable)? else { return Ok("There is nothing to undo.".into()) };
    let used_tools = db
        .history_after(session, last.seq)?
        .iter()
        .any(|entry| matches!(entry.body, Body::ToolResult { .. }));
    // What a note tells, such as a rollback, has happened all the same.
    rewind(db, session, last.parent, |body| matches!(body, Body::Note { .. }))?;
    let Body::User(request) = last.body else { return Ok("Took back the reset.".into()) };
    let what = match request.own_words() {
        Some(words) => format!("“{}” and its reply", words::escape(&words::one_line(words, 80))),
        None => "the last turn, which Baton began itself".into(),
    };
    Ok(format!(
        "Took back {what}.{}",
        if used_tools { " Files stay as they are; see /rollback." } else { "" }
    ))
}

/// Moves the head back, and adds again those of the later entries that `is_kept` picks.
fn rewind(db: &Db, session: &SessionId, head: Option<Seq>, is_kept: impl Fn(&Body) -> bool) -> Result<()> {
    let later = db.history_after(session, head.unwrap_or(Seq(0)))?;
    db.move_head(session, head)?;
    for Entry { origin, mut body, .. } in later.into_iter().filter(|entry| is_kept(&entry.body)) {
        if let Body::User(message) = &mut body {
            message.repeated = true;
        }
        db.append(session, &origin, body)?;
    }
    Ok(())
}

pub async fn compress(agent: &Agent<'_>, spec: &Spec, argument: &str) -> Result<String> {
    let size = || agent.log.store.read(|db| Context::load(db, &agent.turn().session));
    let before = size()?;
    let by_default = usize::from(before.entries.iter().filter(|entry| entry.body.starts_turn()).count() > 1);
    let (word, rest) = words::first_word(argument);
    // In other agents `/compact` takes plain words. An option such as `--preview` or a count is no topic.
    let is_topic = spec.is_alias() && !argument.starts_with('-') && argument.contains(char::is_alphabetic);
    let (exchanges, focus) = match (word.as_str(), rest, rest.parse()) {
        ("", ..) => (by_default, None),
        ("here", "", _) => (2, None),
        ("here", _, Ok(exchanges)) => (exchanges, None),
        ("focus", topic, _) if !topic.is_empty() => (by_default, Some(topic)),
        _ if is_topic => (by_default, Some(argument)),
        _ => return Err(usage(Command::Compress)),
    };
    let compressed = agent.compress(Keep::Exchanges(exchanges), focus, u64::MAX).await;
    if compressed.map_err(|error| error.context("Nothing was changed, because the summary failed"))?.is_none()
    {
        return Ok("There is nothing older to summarise.".into());
    }
    let [before, after] = [before, size()?].map(|context| words::grouped(context.estimate()));
    Ok(format!(
        "Summarised: the conversation went from about {before} to {after} tokens. The transcript keeps every word."
    ))
}
