//! `baton sessions`: the owner's sessions, without opening one.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use baton_api::Event;
use chrono::DateTime;
use clap::Subcommand;
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::{say, table, tell};
use crate::commands::search_results;
use crate::config::{Config, Paths};
use crate::domain::{Body, Entry, Person, Seq, SessionId, Time, UserMessage, Zone};
use crate::media::uploads;
use crate::remote::{Connection, Target};
use crate::server::wire::SessionSummary;
use crate::session::lookup;
use crate::store::{Session, Store};
use crate::workspace::process;
use crate::{log, words};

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
    /// Print all that happened in a session, as one JSON event a line
    Events {
        name: String,
        /// Start after the event with this `seq`
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: u32,
        /// Keep printing events as they happen
        #[arg(short, long)]
        follow: bool,
    },
    /// Delete a session and its text for good
    Delete { name: String },
}

pub async fn run(paths: &Paths, action: Action) -> Result<ExitCode> {
    let (store, owner) = (Store::open(paths)?, Person::owner());
    let find = |name: &str| store.read(|db| lookup::find(db, &owner, None, name));
    match action {
        Action::List { json } => list(
            store.read(|db| db.sessions_of(&owner, u32::MAX))?.into_iter().map(Into::into).collect(),
            json,
        ),
        Action::Search { words } => {
            let hits = store.read(|db| search_results(db, &owner, None, &words.join(" "), 50))?;
            hits.iter().for_each(|(session, excerpt)| {
                say(&format!("{}  {}{}  {excerpt}", session.id, session.label(), session.mark()))
            });
            if hits.is_empty() {
                tell("Nothing holds all of those words.");
            }
        }
        Action::Export { name, json } => {
            let session = find(&name)?;
            store.finish_forks().await?;
            let entries = transcript_entries(&store, &session)?;
            say(&if json {
                transcript_json(&session, &entries).to_string()
            } else {
                // Broken settings must not stand between anyone and their transcript.
                let config = Config::load(paths).unwrap_or_default();
                transcript(&session, &entries, store.read(|db| db.zone_of(&config, &owner))?)
            });
        }
        Action::Events { name, after, follow } => {
            events(&store, find(&name)?.id, Seq(after.into()), follow).await?
        }
        Action::Delete { name } => delete(&store, paths, find(&name)?).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// All that the model was ever given or wrote, undone or not.
fn transcript_entries(store: &Store, session: &Session) -> Result<Vec<Entry>> {
    let mut entries = store.read(|db| db.entries_after(&session.id, Seq(0), u32::MAX))?;
    entries.retain(|entry| !matches!(entry.body, Body::Shown { .. }));
    Ok(entries)
}

async fn events(store: &Store, session: SessionId, after: Seq, follow: bool) -> Result<()> {
    store.finish_forks().await?;
    let mut events = if follow {
        store.listen();
        log::subscribe(store, session, after, false)
    } else {
        log::replay(store, session, after)
    };
    while let Some(envelope) = events.next().await
        && !super::nobody_reads()
    {
        say(&serde_json::to_string(&envelope)?);
    }
    Ok(())
}

pub async fn list_on(paths: &Paths, server: Target, json: bool) -> Result<ExitCode> {
    // Its proxies are needed.
    Config::load(paths)?;
    list(Connection::new(server, Duration::ZERO, super::tell_asides()).sessions().await?, json);
    Ok(ExitCode::SUCCESS)
}

fn list(sessions: Vec<SessionSummary>, json: bool) {
    if json {
        return say(&json!(sessions).to_string());
    }
    if sessions.is_empty() {
        return tell("There are no sessions yet. `baton` starts one.");
    }
    let row = |SessionSummary { id, name, title, origin, shared, updated_at, .. }| {
        let title =
            format!("{}{}", title.unwrap_or_default(), if shared { Session::SHARED_MARK } else { "" });
        let when = DateTime::parse_from_rfc3339(&updated_at)
            .map_or(updated_at, |at| Time(at.timestamp_millis()).ago());
        [id, name.unwrap_or("-".into()), origin, when, title.trim_start().into()]
    };
    table::print(["ID", "NAME", "WHERE", "WHEN", "TITLE"], sessions.into_iter().map(row));
}

async fn delete(store: &Store, paths: &Paths, session: Session) -> Result<()> {
    process::forget_session_processes(store, &session.id).await?;
    let entries = store.read(|db| db.entries_after(&session.id, Seq(0), u32::MAX))?;
    let is_long = entries.len() > 1000;
    let messages = entries.into_iter().filter_map(|entry| match entry.body {
        Body::User(message) => Some(message.text),
        Body::Shown { event: Event::Message { text, .. } } => Some(text),
        _ => None,
    });
    let said: Vec<_> = messages.collect();
    let said: Vec<_> = said.iter().map(String::as_str).collect();
    baton_terminal::forget_typed(&paths.history(), &said).with_context(|| {
        format!("Nothing was deleted, because {} cannot be edited", paths.history().display())
    })?;
    let id = session.id.clone();
    store.write(move |db| db.delete_session(&id)).await?;
    if is_long {
        tell("It is out of reach now. Overwriting its text may take minutes, and holds up nobody else.");
    }
    store.purge_deleted().await.context(
        "The session is deleted, but some of its text is not overwritten yet. The gateway does that when it \
         next starts",
    )?;
    for upload in uploads::mentioned(&session.owner.0, &said) {
        // A fork, or a session that was sent the same file, has the same path.
        if store.read(|db| db.search(&session.owner, None, &upload, 1))?.is_empty() {
            uploads::remove(&session.owner.0, &upload).with_context(|| {
                format!(
                    "The session is deleted, but its file in the folder {upload} under {} is not",
                    uploads::ROOT
                )
            })?;
        }
    }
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

fn transcript(session: &Session, entries: &[Entry], zone: Zone) -> String {
    let undone = undone(session, entries);
    let section = |entry: &Entry| {
        let (who, text) = match &entry.body {
            Body::User(message) if message.internal => ("Baton's prompt".into(), message.text.clone()),
            Body::User(UserMessage { person, speaker, text, .. }) => {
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

fn transcript_json(session: &Session, entries: &[Entry]) -> Value {
    let undone = undone(session, entries);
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
    let mut value = json!(SessionSummary::from(session.clone()));
    value["entries"] = entries.iter().map(entry_json).collect();
    value
}
