//! The commands that change a session between its turns. None of them deletes an entry.

use std::path::Path;

use anyhow::Result;
use baton_api::commands::Command;

use super::usage;
use crate::agent::{Agent, Context, Keep};
use crate::config::expand_home;
use crate::domain::Body;
use crate::misuse::misuse;
use crate::session::ending::{Ending, Finish};
use crate::session::{App, turn};
use crate::store::{Db, Turn};
use crate::tools::Scope;
use crate::words;

fn is_undoable(body: &Body) -> bool {
    body.starts_turn() || *body == Body::Reset
}

pub async fn retry(app: &App, agent: &Agent<'_>) -> Result<Finish> {
    let turn = agent.turn.clone();
    let rewind = move |db: &Db| {
        let last = db.latest(&turn.session, is_undoable)?;
        let Some((seq, Body::User { person, .. })) = last.map(|entry| (entry.seq, entry.body)) else {
            return Err(misuse!("There is no message to retry."));
        };
        // Otherwise one person's words would run with another's rights.
        if person != turn.request.person {
            return Err(misuse!("The last message is someone else's, and only they can retry it."));
        }
        let steering = db
            .latest(&turn.session, |body| matches!(body, Body::User { .. }))?
            .filter(|entry| entry.seq != seq);
        let steering = if steering.is_some() { db.history(&turn.session)? } else { Vec::new() };
        db.move_head(&turn.session, Some(seq))?;
        for entry in
            steering.into_iter().filter(|entry| entry.seq > seq && matches!(entry.body, Body::User { .. }))
        {
            db.append(&turn.session, &entry.origin, entry.body)?;
        }
        db.mark_logged(turn.id)
    };
    if !agent.turn.logged {
        app.store.write_lazily_retrying(rewind).await?;
    }
    turn::reply(agent).await
}

pub fn undo(turn: &Turn) -> Finish {
    let session = turn.session.clone();
    Box::new(move |db| {
        let Some(last) = db.latest(&session, is_undoable)? else {
            return Ok(Ending::Notice("There is nothing to undo.".into()));
        };
        let used_tools =
            db.latest(&session, |body| is_undoable(body) || matches!(body, Body::ToolResult { .. }))?;
        db.move_head(&session, last.parent)?;
        let files = if used_tools.is_some_and(|entry| entry.seq != last.seq) {
            " Files stay as they are; see /rollback."
        } else {
            ""
        };
        Ok(Ending::Notice(match last.body.speech() {
            Some(text) => {
                format!("Took back “{}” and its reply.{files}", words::escape(&words::one_line(text, 80)))
            }
            None => "Took back the reset.".into(),
        }))
    })
}

pub fn reset(turn: &Turn) -> Finish {
    let (session, origin) = (turn.session.clone(), turn.request.source.label());
    Box::new(move |db| {
        db.append(&session, &origin, Body::Reset)?;
        Ok(Ending::Notice(
            "The model starts afresh. The transcript is kept, and /undo brings it back.".into(),
        ))
    })
}

pub async fn compress(agent: &Agent<'_>, argument: &str) -> Result<String> {
    let size = || agent.scope.store.read(|db| Context::load(db, &agent.scope.session));
    let before = size()?;
    let by_default = usize::from(before.entries.iter().filter(|entry| entry.body.starts_turn()).count() > 1);
    let (word, rest) = words::first_word(argument);
    let (exchanges, focus) = match (word.as_str(), rest) {
        ("", _) => (by_default, None),
        ("here", "") => (2, None),
        ("here", number) => (number.parse().map_err(|_| usage(Command::Compress))?, None),
        ("focus", topic) if !topic.is_empty() => (by_default, Some(topic)),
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

pub fn cd(scope: &Scope, argument: &str) -> Result<Finish> {
    let wanted = scope.cwd.join(expand_home(Path::new(argument.trim_matches(['"', '\'']))));
    let folder = wanted.canonicalize().ok().filter(|folder| folder.is_dir() && folder.to_str().is_some());
    let folder =
        folder.ok_or_else(|| misuse!("There is no folder {}.", words::code(&wanted.to_string_lossy())))?;
    if scope.config.paths.home.canonicalize().is_ok_and(|home| folder.starts_with(home)) {
        return Err(misuse!("That is Baton's own state folder, which tools may not touch. Choose another."));
    }
    let session = scope.session.clone();
    Ok(Box::new(move |db| {
        db.set_cwd(&session, &folder)?;
        Ok(Ending::Notice(format!(
            "The working directory is now {}.",
            words::code(&folder.to_string_lossy())
        )))
    }))
}
