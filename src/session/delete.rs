//! Deleting a session for good, with what was typed for it, its processes and its uploads.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use baton_api::Event;

use crate::config::Config;
use crate::domain::{Body, GoalStatus, Person, Seq};
use crate::media::uploads;
use crate::store::{Db, Record, RecordKind, Session, Store};
use crate::workspace::{self, process};

const LONG_ENTRIES: usize = 1000;

/// A session that is out of reach, and whose text is still on the disk.
pub struct Deleted {
    pub session: Session,
    /// Overwriting its text may take minutes.
    pub is_long: bool,
    had_turns: bool,
    had_chats: bool,
    uploads: BTreeSet<String>,
}

/// For the person whose session it is. Its running turn stops, since that loses its row in the inbox.
pub async fn begin(store: &Store, config: &Config, session: Session) -> Result<Deleted> {
    if !session.owner.is_owner() {
        store.read(|db| check_takes_nothing_from_others(db, config, &session))?;
    }
    process::forget_session_processes(store, &session.id).await?;
    let (read, history) = (session.clone(), store.paths().history());
    let (is_long, uploads) = store.read_aside(move |db| forget_typed(db, &read, &history)).await?;
    let id = session.id.clone();
    let delete = move |db: &Db| {
        let in_use = (db.front(&id)?.is_some(), !db.chats_on(&id)?.is_empty());
        let processes = db.processes_of(&id, &Person::owner())?;
        db.delete_session(&id).map(|()| (in_use, processes))
    };
    let ((had_turns, had_chats), started_meanwhile) = store.write(delete).await?;
    if let Err(error) = process::forget(store, started_meanwhile).await {
        tracing::warn!("cannot end the processes of a deleted session: {error:#}");
    }
    Ok(Deleted { session, is_long, had_turns, had_chats, uploads })
}

fn check_takes_nothing_from_others(db: &Db, config: &Config, session: &Session) -> Result<()> {
    ensure!(
        others_at_work(db, session)?.is_empty(),
        "Someone else has work under way in this session. Delete it once that has ended."
    );
    let own_folder = config.workspace_of(&session.owner.0);
    let own_folder = own_folder.canonicalize().unwrap_or(own_folder);
    let is_someone_elses =
        |record: &Record| record.folder != own_folder && record.kind != RecordKind::Unchanged;
    ensure!(
        !db.records_around(&own_folder, &session.id)?.iter().any(is_someone_elses),
        "Someone else has changed files from this session, and could no longer roll that back. Delete it once those \
         checkpoints have expired. Until then, /unshare makes it private."
    );
    Ok(())
}

/// Whoever else has a turn, a goal or a process going in the session.
fn others_at_work(db: &Db, session: &Session) -> Result<Vec<Person>> {
    let turns = db.queue(&session.id)?.into_iter().map(|turn| turn.request.person);
    let goal =
        db.goal(&session.id)?.filter(|goal| goal.status == GoalStatus::Active || goal.question.is_some());
    let processes =
        db.processes_of(&session.id, &Person::owner())?.into_iter().filter(|it| it.is_running(db));
    let all = turns.chain(goal.map(|goal| goal.person)).chain(processes.map(|process| process.person));
    Ok(all.filter(|person| *person != session.owner).collect())
}

/// Takes the session's messages out of the terminal's history. Gives whether it is long, and the uploads that it names.
fn forget_typed(db: &Db, session: &Session, history: &Path) -> Result<(bool, BTreeSet<String>)> {
    let entries = db.entries_after(&session.id, Seq(0), u32::MAX)?;
    let said = entries.iter().filter_map(|entry| match &entry.body {
        Body::User(message) => Some(&*message.text),
        Body::Shown { event: Event::Message { text, .. } } => Some(text),
        _ => None,
    });
    let said: Vec<_> = said.collect();
    // That history is the owner's, and a member's words must not take lines out of it.
    if session.owner.is_owner() {
        baton_terminal::forget_typed(history, &said).with_context(|| {
            format!("Nothing was deleted, because {} cannot be edited", history.display())
        })?;
    }
    Ok((entries.len() > LONG_ENTRIES, uploads::mentioned(&session.owner.0, &said)))
}

impl Deleted {
    /// Removes its uploads and overwrites its text. `false` if a reader keeps traces in the write-ahead log.
    pub async fn finish(&self, store: &Store) -> Result<bool> {
        // Uploads go first: after a restart, only the purge is taken up again.
        let removed = self.remove_uploads(store).await;
        let freed = workspace::remove_garbage(store).await;
        store.purge_deleted().await.context(
            "The session is deleted, but some of its text is not overwritten yet. The gateway does that when it \
             next starts",
        )?;
        removed?;
        // There may be no gateway to do it.
        if let Err(error) = store.expire_records().await {
            tracing::warn!("cannot remove old records: {error:#}");
        }
        freed
            .context("The session is deleted, but its checkpoints' files stay until the next daily sweep")?;
        store.scrub().await
    }

    async fn remove_uploads(&self, store: &Store) -> Result<()> {
        store.finish_forks().await?;
        let (owner, ids) = (self.session.owner.clone(), self.uploads.clone());
        let remove = move |db: &Db| {
            for upload in ids {
                // A fork, or a session that was sent the same file, has the same path.
                if db.search(&owner, None, &upload, 1)?.is_empty() {
                    uploads::remove(&owner.0, &upload).with_context(|| {
                        format!(
                            "The session is deleted, but its file in the folder {upload} under {} is not",
                            uploads::ROOT
                        )
                    })?;
                }
            }
            Ok(())
        };
        store.read_aside(remove).await
    }

    /// Sentences in Markdown on what else the deletion did, and did not do.
    pub fn caveats(&self) -> Vec<&'static str> {
        let snapshots = match self.session.owner.is_owner() {
            true => "Snapshots taken earlier still hold it; `baton snapshot prune 0` removes those.",
            false => "Backups taken earlier may still hold it.",
        };
        let turns =
            self.had_turns.then_some("Its running turn was stopped, and any that waited were dropped.");
        let chats =
            self.had_chats.then_some("A chat was on it, and starts a new session with its next message.");
        turns.into_iter().chain(chats).chain([snapshots]).collect()
    }
}
