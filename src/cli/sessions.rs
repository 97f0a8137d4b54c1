//! `baton sessions`: the owner's sessions, without opening one.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::Local;
use clap::Subcommand;
use serde_json::{Value, json};

use super::{say, tell};
use crate::config::Paths;
use crate::domain::{Body, Entry, Person, Seq, Time};
use crate::session::{lookup, search_results};
use crate::store::{Session, Store};
use crate::words;
use crate::workspace::process;

#[derive(Subcommand)]
pub enum Action {
    /// List them, newest first
    List {
        #[arg(long)]
        json: bool,
    },
    /// Find the messages that hold all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print a whole transcript as Markdown
    Export {
        name: String,
        #[arg(long)]
        json: bool,
    },
    /// Delete a session and its text for good
    Delete { name: String },
}

pub async fn run(paths: &Paths, action: Action) -> Result<ExitCode> {
    let (store, owner) = (Store::open(paths)?, Person::owner());
    let find = |name: &str| store.read(|db| lookup::find(db, &owner, None, name));
    match action {
        Action::List { json } => list(&store.read(|db| db.sessions_of(&owner, u32::MAX))?, json),
        Action::Search { words } => {
            let hits = store.read(|db| search_results(db, &owner, None, &words.join(" "), 50))?;
            hits.iter().for_each(|(session, excerpt)| {
                say(&format!("{}  {}  {excerpt}", session.id, session.label()))
            });
            if hits.is_empty() {
                tell("Nothing holds all of those words.");
            }
        }
        Action::Export { name, json } => {
            let session = find(&name)?;
            let entries = store.read(|db| db.entries_after(&session.id, Seq(0)))?;
            say(&if json {
                transcript_json(&session, &entries).to_string()
            } else {
                transcript(&session, &entries)
            });
        }
        Action::Delete { name } => delete(&store, paths, find(&name)?).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(sessions: &[Session], json: bool) {
    if json {
        return say(&Value::from_iter(sessions.iter().map(session_json)).to_string());
    }
    if sessions.is_empty() {
        return tell("There are no sessions yet. `baton` starts one.");
    }
    let row = |session: &Session| {
        let (name, title) =
            (session.name.clone().unwrap_or("-".into()), session.title.clone().unwrap_or_default());
        [session.id.to_string(), name, session.origin.clone(), session.updated_at.ago(), title]
    };
    let heading = ["ID", "NAME", "WHERE", "WHEN", "TITLE"].map(String::from);
    let rows: Vec<_> = std::iter::once(heading).chain(sessions.iter().map(row)).collect();
    let widths =
        [0, 1, 2, 3, 4].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in &rows {
        say(row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end());
    }
}

async fn delete(store: &Store, paths: &Paths, session: Session) -> Result<()> {
    process::forget_session_processes(store, paths, &session.id).await?;
    let entries = store.read(|db| db.entries_after(&session.id, Seq(0)))?;
    let said = entries.iter().filter(|entry| matches!(entry.body, Body::User { .. }));
    let said: Vec<_> = said.filter_map(|entry| entry.body.speech()).collect();
    baton_terminal::forget_typed(&paths.history(), &said).with_context(|| {
        format!("Nothing was deleted, because {} cannot be edited", paths.history().display())
    })?;
    let id = session.id.clone();
    store.write(move |db| db.delete_session(&id)).await?;
    say(&format!("Deleted {}.", session.handle()));
    if !store.scrub()? {
        tell("Another program is reading state.db, so traces stay in its write-ahead log until that ends.");
    }
    tell("Snapshots taken earlier still hold it; `baton snapshot prune 0` removes those.");
    Ok(())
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

fn transcript(session: &Session, entries: &[Entry]) -> String {
    let undone = undone(session, entries);
    let section = |entry: &Entry| {
        let (who, text) = match &entry.body {
            Body::User { person, speaker, text, .. } => {
                (speaker.clone().unwrap_or(person.0.clone()), text.clone())
            }
            Body::Assistant { answer, model, .. } => {
                let calls = answer.calls.iter().map(|call| {
                    format!("\n\nCalls {}:\n{}", call.name, words::fenced("json", &call.arguments))
                });
                (format!("Baton ({model})"), format!("{}{}", answer.text, calls.collect::<String>()))
            }
            Body::ToolResult { name, text, .. } => (format!("Result of {name}"), words::fenced("", text)),
            Body::Note { text } => ("Note".into(), text.clone()),
            Body::Unfinished { why } => ("Not finished".into(), why.clone()),
            Body::Summary { text, .. } => ("Summary".into(), text.clone()),
            Body::Reset => ("Reset".into(), "The model starts afresh here.".into()),
            Body::Trimmed { .. } => return None,
        };
        let at = entry.at.utc().with_timezone(&Local).format("%Y-%m-%d %H:%M");
        let mark = if undone.contains(&entry.seq) { " · undone" } else { "" };
        Some(format!("\n\n## {who} · {} · {at}{mark}\n\n{}", entry.origin, text.trim()))
    };
    format!("# {}{}", session.label(), entries.iter().filter_map(section).collect::<String>())
}

fn timestamp(time: Time) -> String {
    time.utc().to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

fn session_json(session: &Session) -> Value {
    json!({
        "id": session.id, "name": session.name, "title": session.title, "model": session.model,
        "cwd": session.cwd, "origin": session.origin, "forked_from": session.forked_from,
        "created_at": timestamp(session.created_at), "updated_at": timestamp(session.updated_at),
    })
}

fn transcript_json(session: &Session, entries: &[Entry]) -> Value {
    let undone = undone(session, entries);
    let entry_json = |entry: &Entry| {
        let mut value = json!(entry.body);
        let place = json!({
            "seq": entry.seq, "parent": entry.parent, "at": timestamp(entry.at),
            "origin": entry.origin, "undone": undone.contains(&entry.seq),
        });
        if let (Some(fields), Value::Object(place)) = (value.as_object_mut(), place) {
            fields.remove("reasoning");
            fields.extend(place);
        }
        value
    };
    let mut value = session_json(session);
    value["entries"] = entries.iter().map(entry_json).collect();
    value
}
