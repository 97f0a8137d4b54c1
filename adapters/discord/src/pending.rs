//! Deferred slash commands. Each shows "thinking" until an answer, or failing that an echo, takes its place.
//!
//! They are saved, so that a crash neither strands one nor repeats the message that resolved it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use baton_api::commands::{self, Command};
use baton_api::{Format, Host, Id, Input, Outgoing, SendError, Store, until_stored};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serenity::builder::EditMessage;
use serenity::model::prelude::{ApplicationId, MessageFlags};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{sleep, timeout};

use crate::bot::now;
use crate::failure::{Failure, patiently};
use crate::interactions::ephemeral;
use crate::model::Interaction;
use crate::outbound::{Posted, quiet_edit, rewrite, shorten};
use crate::render::render;
use crate::request::Request;
use crate::rest::{Rest, id_of};

const PREFIX: &str = "interaction/";
const TOKEN_LASTS: Duration = Duration::from_secs(15 * 60);
/// Discord does not notify for an edit, so an answer that takes longer comes as a message of its own.
const PATIENCE: Duration = Duration::from_secs(5);
const QUESTION_SHOWN: usize = 1500;

#[derive(Serialize, Deserialize)]
struct Record {
    application: ApplicationId,
    token: String,
    name: String,
    expires: Duration,
    slot: Slot,
    /// Release 1 did not save it.
    chat: Option<Id>,
    /// This process saw the answer take the place of "thinking".
    #[serde(skip)]
    is_shown: bool,
}

impl Record {
    fn patience_left(&self) -> Duration {
        self.expires.saturating_sub(now() + TOKEN_LASTS - PATIENCE).min(PATIENCE)
    }

    fn response_path(&self) -> String {
        format!("webhooks/{}/{}/messages/@original", self.application, self.token)
    }
}

/// Whose turn it is to replace "thinking".
#[derive(PartialEq, Serialize, Deserialize)]
enum Slot {
    Open,
    /// `/ask` always shows its question, because its answer needs the nonce of a channel message.
    EchoDue,
    Echoed,
    /// Taken by the message with this nonce.
    Answer(String),
}

type Shared = Arc<tokio::sync::Mutex<Record>>;

pub(crate) struct Thinking {
    rest: Rest,
    store: Store,
    by_id: Mutex<HashMap<String, Shared>>,
}

/// A command not yet deferred. Its answer waits, since there is nothing to edit so far.
pub(crate) struct Pending {
    thinking: Arc<Thinking>,
    id: String,
    record: OwnedMutexGuard<Record>,
    question: Option<String>,
}

impl Pending {
    pub async fn save(&self) {
        self.thinking.save(&self.id, &self.record).await;
    }

    /// To be called once the command is deferred.
    pub async fn see_through(self) {
        let Pending { thinking, id, record, question } = self;
        let shared = OwnedMutexGuard::mutex(&record).clone();
        drop(record);
        thinking.see_through(id, shared, question).await;
    }
}

impl Thinking {
    pub async fn restore(rest: Rest, host: Arc<dyn Host>) -> Arc<Thinking> {
        let store = Store::new(host.clone(), PREFIX.into());
        let saved = until_stored(&*host, || async { store.recall_all::<Record>("") }).await;
        let thinking = Arc::new(Thinking { rest, store, by_id: Mutex::default() });
        for (id, record) in saved {
            let shared = Arc::new(tokio::sync::Mutex::new(record));
            thinking.by_id.lock().unwrap().insert(id.clone(), shared.clone());
            tokio::spawn(thinking.clone().see_through(id, shared, None));
        }
        thinking
    }

    pub fn begin(
        self: &Arc<Self>,
        application: ApplicationId,
        command: &Interaction,
        input: &Input,
    ) -> Pending {
        let (id, name) = (input.id.clone(), command.data.name.clone());
        let asks = commands::find(&name).is_some_and(|spec| spec.command == Command::Ask);
        let shared = Arc::new(tokio::sync::Mutex::new(Record {
            application,
            token: command.token.clone(),
            name,
            expires: now() + TOKEN_LASTS,
            slot: if asks { Slot::EchoDue } else { Slot::Open },
            chat: Some(input.origin.chat.id.clone()),
            is_shown: false,
        }));
        let record = shared.clone().try_lock_owned().expect("nobody else has the new lock");
        self.by_id.lock().unwrap().insert(id.clone(), shared);
        Pending { thinking: self.clone(), id, record, question: asks.then(|| quoted(command.argument())) }
    }

    /// Puts the message in place of "thinking", if it is the first to answer a command, and soon.
    pub async fn resolve(&self, message: &Outgoing) -> Result<Option<Id>, SendError> {
        let Some((id, shared)) = self.answered_by(message).filter(|_| message.file.is_none()) else {
            return Ok(None);
        };
        let mut record = shared.lock().await;
        let mine = Slot::Answer(message.nonce.clone());
        let is_here = record.chat.as_ref().is_none_or(|chat| *chat == message.chat.id);
        let is_open = record.slot == Slot::Open && is_here;
        if is_open && message.silent {
            // Progress is deleted later, and would take the command's trace with it.
            drop(self.echo(id, &mut record, None).await);
            return Ok(None);
        } else if is_open && !record.patience_left().is_zero() {
            record.slot = mine;
            self.save(id, &record).await;
        } else if record.slot != mine {
            return Ok(None);
        }
        match self.show(&record, &rewrite(message)).await {
            Ok(posted) => {
                record.is_shown = true;
                Ok(Some(id_of(posted.id)))
            }
            Err(failure) if failure.error.is_transient() => Err(failure.into()),
            // The token has died, or the deferral came too late. The channel is still there.
            Err(_) => {
                record.slot = Slot::EchoDue;
                Ok(None)
            }
        }
    }

    /// Slash commands work even in channels that are closed to the bot, where its answers cannot follow.
    pub async fn explain_silence(&self, message: &Outgoing, why: &str) {
        let Some((_, shared)) = self.answered_by(message) else { return };
        let record = shared.lock().await;
        let path = format!("webhooks/{}/{}", record.application, record.token);
        let text =
            format!("I cannot post here ({why}). Allow me View Channel and Send Messages, then `/retry`.");
        drop(self.rest.perform(Request::post(path, &ephemeral(&text))).await);
    }

    fn answered_by<'a>(&self, message: &'a Outgoing) -> Option<(&'a str, Shared)> {
        let id = message.answers.as_deref()?;
        Some((id, self.by_id.lock().unwrap().get(id)?.clone()))
    }

    async fn see_through(self: Arc<Self>, id: String, shared: Shared, question: Option<String>) {
        let left = shared.lock().await.expires.saturating_sub(now()).min(TOKEN_LASTS);
        let life = async {
            let patience = match &*shared.lock().await {
                Record { slot: Slot::EchoDue, .. } => Duration::ZERO,
                record => record.patience_left(),
            };
            sleep(patience).await;
            let echo = || async { self.echo(&id, &mut *shared.lock().await, question.as_deref()).await };
            drop(patiently("resolve a slash command", echo).await);
            std::future::pending::<()>().await;
        };
        if !left.is_zero() {
            drop(timeout(left, life).await);
        }
        self.by_id.lock().unwrap().remove(&id);
        drop(self.store.forget(&id).await);
    }

    async fn echo(&self, id: &str, record: &mut Record, question: Option<&str>) -> Result<(), Failure> {
        if self.is_thinking(record).await? {
            let text = question.map_or_else(|| format!("`/{}`", record.name), str::to_owned);
            self.show(record, &quiet_edit(&text)).await?;
            record.slot = Slot::Echoed;
            self.save(id, record).await;
        }
        Ok(())
    }

    async fn is_thinking(&self, record: &Record) -> Result<bool, Failure> {
        Ok(match record.slot {
            Slot::Open | Slot::EchoDue => true,
            Slot::Echoed => false,
            Slot::Answer(_) if record.is_shown => false,
            // An answer that failed may not come again for a long time, or ever.
            Slot::Answer(_) => {
                let original: Posted = self.rest.fetch(Request::get(record.response_path())).await?;
                original.flags.contains(MessageFlags::LOADING)
            }
        })
    }

    async fn show(&self, record: &Record, body: &EditMessage) -> Result<Posted, Failure> {
        self.rest.fetch(Request::new(Method::PATCH, record.response_path()).json(body)).await
    }

    /// One attempt is enough: the record only matters if a crash follows within minutes.
    async fn save(&self, id: &str, record: &Record) {
        if let Err(error) = self.store.save(id, record).await {
            tracing::warn!("could not save a slash command's state: {error}");
        }
    }
}

fn quoted(question: &str) -> String {
    let shown = render(&shorten(question, QUESTION_SHOWN), Format::Plain).swap_remove(0).0;
    format!(">>> {shown}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_release_1_is_read() {
        let saved =
            r#"{"application":"7","token":"t","name":"retry","expires":{"secs":9,"nanos":0},"slot":"Open"}"#;
        let record: Record = serde_json::from_str(saved).unwrap();
        assert!(record.slot == Slot::Open && record.patience_left().is_zero());
    }
}
