//! A whole transcript, as Markdown or JSON, for the person whose session it is.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use crate::domain::{Answer, Body, Entry, Seq, SessionId, ToolCall, UserMessage, Zone};
use crate::store::{Db, Session};
use crate::words;

pub struct Export {
    pub session: Session,
    entries: Vec<Entry>,
    undone: HashSet<Seq>,
}

impl Export {
    /// All that the model was ever given or wrote, undone or not. A fork must be whole first.
    pub fn read(db: &Db, id: &SessionId) -> Result<Export> {
        let (mut session, mut entries) = (db.session(id)?, db.entries_after(id, Seq(0), u32::MAX)?);
        entries.retain(|entry| !matches!(entry.body, Body::Shown { .. }));
        let undone = undone(&session, &entries);
        if !session.owner.is_owner() {
            session.cwd = None;
            let shown = |entry: Entry| Some(Entry { body: for_a_member(entry.body)?, ..entry });
            entries = entries.into_iter().filter_map(shown).collect();
        }
        Ok(Export { session, entries, undone })
    }

    pub fn markdown(&self, zone: Zone) -> String {
        let Export { session, entries, undone } = self;
        let section = |entry: &Entry| {
            let (who, text) = match &entry.body {
                Body::User(message) if message.internal => ("Baton's prompt".into(), message.text.clone()),
                Body::User(UserMessage { person, speaker, text, .. }) => {
                    (speaker.clone().unwrap_or(person.0.clone()), text.clone())
                }
                Body::Assistant { answer, model, .. } => {
                    let calls = answer.calls.iter().map(|call| match &*call.arguments {
                        "" => format!("\n\nCalls {}.", call.name),
                        arguments => {
                            format!("\n\nCalls {}:\n{}", call.name, words::fenced("json", arguments))
                        }
                    });
                    (format!("Baton ({model})"), format!("{}{}", answer.text, calls.collect::<String>()))
                }
                Body::ToolResult { .. } if !session.owner.is_owner() => return None,
                Body::ToolResult { name, text, .. } => (format!("Result of {name}"), words::fenced("", text)),
                Body::Note { text } => ("Note".into(), text.clone()),
                Body::Unfinished { why, .. } => ("Not finished".into(), why.clone()),
                Body::Summary { text, .. } => ("Summary".into(), text.clone()),
                Body::Reset => ("Reset".into(), "The model starts afresh here.".into()),
                Body::Clock { .. } | Body::Trimmed { .. } | Body::Shown { .. } => return None,
            };
            let at = zone.at(entry.at).format("%Y-%m-%d %H:%M");
            let mark = if undone.contains(&entry.seq) { " · undone" } else { "" };
            Some(format!("\n\n## {who} · {} · {at}{mark}\n\n{}", entry.origin, text.trim()))
        };
        format!(
            "# {}{}{}",
            session.label(),
            session.mark(),
            entries.iter().filter_map(section).collect::<String>()
        )
    }

    /// `about` describes the session, and gains the key `entries`.
    pub fn json(&self, mut about: Value) -> Value {
        let Export { entries, undone, .. } = self;
        let entry_json = |entry: &Entry| {
            let mut value = json!(entry.body);
            let place = json!({
                "seq": entry.seq, "parent": entry.parent, "at": entry.at.timestamp(),
                "origin": entry.origin, "undone": undone.contains(&entry.seq),
            });
            if let (Some(fields), Value::Object(place)) = (value.as_object_mut(), place) {
                fields.remove("reasoning");
                fields.extend(place);
            }
            value
        };
        about["entries"] = entries.iter().map(entry_json).collect();
        about
    }
}

/// No more than the session's events show a member. The owner may have worked there: calls hold the text of
/// files, notes, summaries and Baton's prompts quote what tools gave, and stamps give the owner's time zone.
fn for_a_member(body: Body) -> Option<Body> {
    Some(match body {
        Body::User(message) => {
            let text = message.own_words()?.to_owned();
            Body::User(UserMessage { text, stamp: None, written: None, ..message })
        }
        Body::Assistant { answer, model, usage, .. } => {
            let calls = answer.calls.into_iter().map(|call| ToolCall { arguments: String::new(), ..call });
            let answer = Answer { calls: calls.collect(), ..answer };
            Body::Assistant { answer, model, usage, system: String::new(), briefing: None }
        }
        Body::ToolResult { call_id, name, ok, .. } => {
            Body::ToolResult { call_id, name, ok, text: String::new(), images: Vec::new(), diff: None }
        }
        Body::Unfinished { .. } | Body::Reset => body,
        Body::Note { .. }
        | Body::Clock { .. }
        | Body::Summary { .. }
        | Body::Trimmed { .. }
        | Body::Shown { .. } => {
            return None;
        }
    })
}

/// The entries that undo, retry or restore took out of the history.
fn undone(session: &Session, entries: &[Entry]) -> HashSet<Seq> {
    let mut next = session.head;
    let off_the_line = entries.iter().rev().filter(|entry| {
        let on_the_line = next == Some(entry.seq);
        if on_the_line {
            next = entry.parent;
        }
        !on_the_line
    });
    off_the_line.map(|entry| entry.seq).collect()
}
