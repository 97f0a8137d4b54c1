//! Where a session left off, from its log alone.

use std::ops::ControlFlow;

use anyhow::Result;

use crate::domain::{Body, Entry};
use crate::store::{Db, Session};
use crate::words;

const EXCHANGES: usize = 3;

pub const SHARED_NOTICE: &str =
    "A group can read this session, and all that is added to it. /unshare ends that.";

pub fn recap(db: &Db, session: &Session) -> Result<String> {
    let (mut exchanges, mut outcome) = (Vec::new(), None);
    db.walk_back(&session.id, |entry| {
        match &entry.body {
            Body::Reset => return ControlFlow::Break(()),
            Body::User(message) if !message.steers => {
                let asked = match message.own_words() {
                    Some(words) => line(message.speaker.as_deref().unwrap_or("You"), words),
                    None => "(Baton worked on a goal or a scheduled job.)".into(),
                };
                exchanges.push(format!(
                    "{}\n{asked}\n{}",
                    heading(&entry),
                    outcome.take().unwrap_or_default()
                ));
            }
            Body::Note { text } => exchanges.push(format!("{}\n{}", heading(&entry), line("Baton", text))),
            Body::Assistant { answer, .. } if answer.calls.is_empty() => {
                outcome = Some(line("Baton", &answer.text))
            }
            Body::Unfinished { .. } => outcome = Some("(not finished)".into()),
            _ => {}
        }
        if exchanges.len() < EXCHANGES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    exchanges.reverse();
    let body =
        if exchanges.is_empty() { "Nothing has been said yet.".into() } else { exchanges.join("\n\n") };
    let busy = if db.front(&session.id)?.is_some() { "A turn is under way." } else { "" };
    let shared = if session.shared && !session.owner.is_group() { SHARED_NOTICE } else { "" };
    let heading = format!("Resumed **{}**{}.", words::escape(session.label()), session.mark());
    Ok(words::paragraphs([&heading, body.trim_end(), busy, shared]))
}

fn heading(entry: &Entry) -> String {
    format!("*{}, {}*", words::escape(&entry.origin), entry.at.ago())
}

fn line(speaker: &str, text: &str) -> String {
    format!("**{}:** {}", words::escape(speaker), words::escape(&words::one_line(text, 200)))
}
