//! Sessions: each is imported in one transaction, which also records that it was.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::content::{self, Line};
use super::{Report, people, transcript};
use crate::config::Config;
use crate::domain::{Body, Person, Platform, Seq, SessionId, UserMessage};
use crate::session::lookup;
use crate::store::{Db, HermesDb, HermesMessage, HermesSession, Session, Store};
use crate::words;

const TERMINALS: [&str; 3] = ["cli", "tui", "desktop"];
/// Leaves room for a number, if the name is taken.
const LONGEST_NAME: usize = 58;

/// What an earlier run did with a session. It outlives the session, so a deleted one stays deleted.
#[derive(Serialize, Deserialize)]
struct Receipt {
    session: SessionId,
    /// The newest row, and how many rows counted.
    rows: (i64, usize),
    entries: Seq,
}

enum Outcome {
    Added,
    Updated,
    HandedOver,
    Unchanged,
    Diverged,
}

pub async fn import(source: &HermesDb, config: &Config, store: &Store, report: &mut Report) -> Result<()> {
    let sessions = source.sessions()?;
    let by_id: HashMap<_, _> = sessions.iter().map(|session| (&*session.id, session)).collect();
    let latest_runs: HashMap<_, _> =
        sessions.iter().filter_map(|run| Some((job_of(run)?, &run.id))).collect();
    let (mut added, mut left_out) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
    let (mut undone, mut has_guests) = (0, false);
    for session in &sessions {
        let mut leave_out = |why: String| *left_out.entry(why).or_default() += 1;
        let owner = match owner_of(session, &by_id, config) {
            Ok(owner) => owner,
            Err(why) => {
                leave_out(why);
                continue;
            }
        };
        let mut rows = source.messages(&session.id)?;
        undone += rows.extract_if(.., |row| !row.active && !row.compacted).count() as u64;
        let log = log_of(session, &rows, &owner);
        if log.is_empty() && session.title.is_none() {
            leave_out("with no name and no messages".into());
            continue;
        }
        has_guests |= owner.is_guest();
        let who = people::describe(&owner);
        let is_old_run = job_of(session).is_some_and(|job| latest_runs[job] != &session.id);
        let new = Session { listed: !session.archived && !is_old_run, ..header(session, owner, &log) };
        let (key, rows) = (
            format!("import/hermes/session/{}", session.id),
            (rows.last().map_or(0, |row| row.id), rows.len()),
        );
        let what = match store.write_lazily(move |db| save(db, &key, new, log, rows)).await? {
            Outcome::Added => format!("of {who}"),
            Outcome::Updated => format!("of {who}, brought up to date"),
            Outcome::HandedOver => format!("handed over to {who}"),
            Outcome::Diverged => {
                leave_out("changed in Hermes but since used in Baton, where it stays as it is".into());
                continue;
            }
            Outcome::Unchanged => continue,
        };
        *added.entry(what).or_default() += 1;
    }
    let line = |(what, count): (String, u64)| format!("{} {what}", words::count(count, "session"));
    report.added.extend(added.into_iter().map(line));
    report.left_out.extend(left_out.into_iter().map(line));
    if undone > 0 {
        report.left_out.push(format!("{} that had been undone", words::count(undone, "message")));
    }
    if has_guests {
        report.to_do.push("Link each account with `baton setup` or `baton pair`, then import again to hand it its sessions.".into());
    }
    Ok(())
}

/// A run's id is `cron_JOB_DATE_TIME`.
fn job_of(session: &HermesSession) -> Option<&str> {
    session.id.strip_prefix("cron_").filter(|_| session.source == "cron")?.split('_').next()
}

fn owner_of(
    session: &HermesSession,
    by_id: &HashMap<&str, &HermesSession>,
    config: &Config,
) -> Result<Person, String> {
    if session.is_subagent {
        return Err("of subagents".into());
    } else if TERMINALS.contains(&&*session.source) || session.source == "cron" {
        return Ok(Person::owner());
    }
    let source = words::one_line(&session.source, 40);
    let platform = Platform::named(&source).ok_or(format!("from {source}, which Baton does not serve"))?;
    // Older versions compacted into a child session, which names no user.
    let lineage = std::iter::successors(Some(session), |child| by_id.get(child.parent.as_deref()?).copied());
    let mut lineage = lineage.take(by_id.len()).take_while(|ancestor| ancestor.source == session.source);
    let account =
        lineage.find_map(|ancestor| ancestor.user_id.as_ref()).and_then(|id| people::account(platform, id));
    account
        .map(|account| people::holder(config, platform, &account))
        .ok_or(format!("from {platform} with no user id"))
}

fn log_of(session: &HermesSession, rows: &[HermesMessage], owner: &Person) -> Vec<Line> {
    let model = session.model.as_deref().unwrap_or("unknown");
    let lines = |active: bool| {
        rows.iter()
            .filter(|row| row.active == active)
            .flat_map(|row| content::lines(row, owner, model))
            .collect()
    };
    transcript::arrange(lines(false), lines(true))
}

fn header(session: &HermesSession, owner: Person, log: &[Line]) -> Session {
    let origin = match Platform::named(&session.source) {
        Some(platform) => platform.to_string(),
        None => if session.source == "cron" { "cron" } else { "terminal" }.into(),
    };
    let opening = log.iter().find_map(|line| line.body.speech()).unwrap_or(&session.id);
    Session {
        name: session.title.as_ref().map(|title| lookup::tidy(&title.replace(char::is_control, " "))),
        title: Some(words::one_line(opening, 48)),
        cwd: session
            .cwd
            .as_ref()
            .map(PathBuf::from)
            .filter(|cwd| owner.is_owner() && cwd.is_absolute() && cwd.is_dir())
            .map(Into::into),
        created_at: session.started_at,
        updated_at: session.started_at,
        ..Session::new(owner, origin)
    }
}

fn save(db: &Db, key: &str, new: Session, log: Vec<Line>, rows: (i64, usize)) -> Result<Outcome> {
    let Some(receipt) = db.fact(key)?.map(|json| serde_json::from_str::<Receipt>(&json)).transpose()? else {
        return create(db, key, new, log, rows).map(|()| Outcome::Added);
    };
    let Some(known) = db.find_session(&receipt.session)? else { return Ok(Outcome::Unchanged) };
    let changes_hands = known.owner.is_guest() && !new.owner.is_guest();
    if receipt.rows == rows && !changes_hands {
        return Ok(Outcome::Unchanged);
    }
    if !is_untouched(db, &known, receipt.entries)? {
        if !changes_hands {
            return Ok(Outcome::Diverged);
        }
        let name = free_name(db, &new.owner, known.label())?.unwrap_or(known.id.0.clone());
        return db.name_session(&known.id, &new.owner, &name).map(|()| Outcome::HandedOver);
    }
    db.delete_session_at_once(&known.id)?;
    let owner = if changes_hands { new.owner } else { known.owner };
    let (name, cwd) = (known.name.or(new.name), known.cwd.or(new.cwd));
    create(db, key, Session { id: known.id, owner, name, cwd, model: known.model, ..new }, log, rows)?;
    Ok(if changes_hands { Outcome::HandedOver } else { Outcome::Updated })
}

/// Whether importing it afresh would lose nothing.
fn is_untouched(db: &Db, session: &Session, imported: Seq) -> Result<bool> {
    let id = &session.id;
    let has_the_same_log = db.last_seq(id)? == imported && session.head.unwrap_or(Seq(0)) == imported;
    Ok(has_the_same_log && db.queue_length(id)? == 0 && db.chats_on(id)?.is_empty() && !db.is_shared(id)?)
}

fn create(db: &Db, key: &str, mut new: Session, log: Vec<Line>, rows: (i64, usize)) -> Result<()> {
    new.name = new.name.map(|name| free_name(db, &new.owner, &name)).transpose()?.flatten();
    db.create_session(&new)?;
    for Line { at, mut body, images: attached } in log {
        if let Body::User(UserMessage { images, .. }) | Body::ToolResult { images, .. } = &mut body {
            *images = db.keep_images(&new.id, &attached)?;
        }
        db.append_in(&new.id, None, &new.origin, body, at)?;
    }
    let receipt = Receipt { entries: db.last_seq(&new.id)?, session: new.id, rows };
    db.set_fact(key, Some(&serde_json::to_string(&receipt)?))
}

fn free_name(db: &Db, owner: &Person, wanted: &str) -> Result<Option<String>> {
    if wanted.is_empty() {
        return Ok(None);
    }
    if let Ok(name) = lookup::free_name(db, owner, wanted, None) {
        return Ok(Some(name));
    }
    let stem = words::clip(wanted, LONGEST_NAME);
    let (mut name, mut number) = (stem.clone(), 1);
    while db.session_named(owner, &name)?.is_some() {
        number += 1;
        name = format!("{stem}-{number}");
    }
    Ok(Some(name))
}
