//! Deferred slash commands. Each shows "thinking" until an answer, or failing that an echo, takes its place.
//!
//! They are saved, so that a crash neither strands one nor repeats the message that resolved it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use baton_api::commands::{self, Command};
use baton_api::{Format, Host, Id, Outgoing, SendError};
use serde::{Deserialize, Serialize};
use serenity::builder::EditMessage;
use serenity::http::{LightMethod, Route};
use serenity::model::prelude::{ApplicationId, CommandInteraction};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{sleep, timeout};

use crate::bot::{now, recall};
use crate::interactions::whisper;
use crate::outbound::{Posted, quiet_edit, rewrite, shorten};
use crate::render::render;
use crate::rest::{Failure, Rest, id_of, patiently, with_json};

const PREFIX: &str = "interaction/";
const TOKEN_LASTS: Duration = Duration::from_secs(15 * 60);
/// An answer that takes longer than this comes as a message of its own.
const PATIENCE: Duration = Duration::from_secs(20);
const QUESTION_SHOWN: usize = 1500;

#[derive(Serialize, Deserialize)]
struct Record {
    application: ApplicationId,
    token: String,
    name: String,
    expires: Duration,
    slot: Slot,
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
    host: Arc<dyn Host>,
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
    pub async fn see_through(self, stored: impl Future<Output = bool>) {
        let Pending { thinking, id, record, question } = self;
        let shared = OwnedMutexGuard::mutex(&record).clone();
        drop(record);
        stored.await;
        thinking.see_through(id, shared, question).await;
    }
}

impl Thinking {
    pub async fn restore(rest: Rest, host: Arc<dyn Host>) -> Arc<Thinking> {
        let saved = recall(&*host, PREFIX).await;
        let thinking = Arc::new(Thinking { rest, host, by_id: Mutex::default() });
        for (id, value) in saved {
            let Ok(record) = serde_json::from_str(&value) else { continue };
            let shared = Arc::new(tokio::sync::Mutex::new(record));
            thinking.by_id.lock().unwrap().insert(id.clone(), shared.clone());
            tokio::spawn(thinking.clone().see_through(id, shared, None));
        }
        thinking
    }

    pub fn begin(self: &Arc<Self>, command: &CommandInteraction, argument: &str) -> Pending {
        let (id, name) = (command.id.to_string(), command.data.name.clone());
        let asks = commands::find(&name).is_some_and(|spec| spec.command == Command::Ask);
        let shared = Arc::new(tokio::sync::Mutex::new(Record {
            application: command.application_id,
            token: command.token.clone(),
            name,
            expires: now() + TOKEN_LASTS,
            slot: if asks { Slot::EchoDue } else { Slot::Open },
        }));
        let record = shared.clone().try_lock_owned().expect("nobody else has the new lock");
        self.by_id.lock().unwrap().insert(id.clone(), shared);
        Pending { thinking: self.clone(), id, record, question: asks.then(|| quoted(argument)) }
    }

    /// Puts the message in place of "thinking", if it is the first to answer a waiting command.
    pub async fn resolve(&self, message: &Outgoing) -> Result<Option<Id>, SendError> {
        let Some((id, shared)) = self.answered_by(message).filter(|_| message.file.is_none()) else {
            return Ok(None);
        };
        let mut record = shared.lock().await;
        let mine = Slot::Answer(message.nonce.clone());
        if record.slot == Slot::Open {
            record.slot = mine;
            self.save(id, &record).await;
        } else if record.slot != mine {
            return Ok(None);
        }
        match self.show(&record, &rewrite(message)).await {
            Ok(posted) => Ok(Some(id_of(posted.id))),
            Err(failure) if failure.pause(0).is_some() => Err(failure.into()),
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
        let route =
            Route::WebhookFollowupMessages { application_id: record.application, token: &record.token };
        let text =
            format!("I cannot post here ({why}). Allow me View Channel and Send Messages, then `/retry`.");
        drop(self.rest.perform(with_json(LightMethod::Post, route, &whisper(&text))).await);
    }

    fn answered_by<'a>(&self, message: &'a Outgoing) -> Option<(&'a str, Shared)> {
        let id = message.answers.as_deref()?;
        Some((id, self.by_id.lock().unwrap().get(id)?.clone()))
    }

    async fn see_through(self: Arc<Self>, id: String, shared: Shared, question: Option<String>) {
        let left = shared.lock().await.expires.saturating_sub(now()).min(TOKEN_LASTS);
        let life = async {
            if shared.lock().await.slot != Slot::EchoDue {
                sleep(PATIENCE).await;
            }
            let echo = || self.echo(&id, &shared, question.as_deref());
            drop(patiently("resolve a slash command", echo).await);
            std::future::pending::<()>().await;
        };
        if !left.is_zero() {
            drop(timeout(left, life).await);
        }
        self.by_id.lock().unwrap().remove(&id);
        drop(self.host.save(&format!("{PREFIX}{id}"), None).await);
    }

    async fn echo(&self, id: &str, shared: &Shared, question: Option<&str>) -> Result<(), Failure> {
        let mut record = shared.lock().await;
        if matches!(record.slot, Slot::Open | Slot::EchoDue) {
            let text = question.map_or_else(|| format!("`/{}`", record.name), str::to_owned);
            self.show(&record, &quiet_edit(&text)).await?;
            record.slot = Slot::Echoed;
            self.save(id, &record).await;
        }
        Ok(())
    }

    async fn show(&self, record: &Record, body: &EditMessage) -> Result<Posted, Failure> {
        let (application_id, token) = (record.application, record.token.as_str());
        let route = Route::WebhookOriginalInteractionResponse { application_id, token };
        self.rest.fetch(with_json(LightMethod::Patch, route, body)).await
    }

    /// One attempt is enough: the record only matters if a crash follows within minutes.
    async fn save(&self, id: &str, record: &Record) {
        if let Err(error) = self.host.save(&format!("{PREFIX}{id}"), serde_json::to_string(record).ok()).await
        {
            tracing::warn!("could not save a slash command's state: {error}");
        }
    }
}

fn quoted(question: &str) -> String {
    let shown = render(&shorten(question, QUESTION_SHOWN), Format::Plain).swap_remove(0).0;
    format!(">>> {shown}")
}
