//! The polling loop: fetch, store, and only then acknowledge by asking for what comes next.

use std::sync::Arc;
use std::time::Duration;

use baton_api::http::backoff;
use baton_api::{Health, Host, NotStored, Refusal, commands};
use serde_json::Value;
use teloxide::payloads::{AnswerCallbackQuery, DeleteWebhook, GetUpdates, SetMyCommands};
use teloxide::types::{AllowedUpdate, BotCommand, CallbackQueryId};
use tokio::time::{Instant, sleep, sleep_until};

use crate::api::{Api, Identity};
use crate::failure::Failure;
use crate::update::{self, Chains};

const POLL_SECONDS: u32 = 25;
/// Keeps the loop from spinning on a server that does not hold a poll open.
const MIN_EMPTY_POLL: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// While nothing can be stored, `/stop` must still be seen soon.
const MAX_PAUSE_UNSTORED: Duration = Duration::from_secs(2);
const PRIVACY_MODE: &str = "The Telegram bot is in privacy mode, so in groups it gets only commands and replies to it. \
    For mentions too, make it an admin, or send /setprivacy to @BotFather and add it to the group again.";

pub async fn listen(api: &Arc<Api>, host: &dyn Host) -> Refusal {
    let mut poller = Poller { api, host, chains: Chains::default(), failures: 0 };
    let bot = loop {
        match api.identity().await {
            Ok(bot) => break bot,
            Err(failure) => match failure.refusal() {
                Some(refusal) => return refusal,
                None => poller.recover_from(failure).await,
            },
        }
    };
    tracing::info!(bot = bot.username, "connected to Telegram");
    if bot.in_privacy_mode {
        tracing::info!("{PRIVACY_MODE}");
    }
    host.report(Health::Connected);
    tokio::spawn(publish_menu(api.clone()));
    poller.run(&bot).await
}

struct Poller<'a> {
    api: &'a Arc<Api>,
    host: &'a dyn Host,
    chains: Chains,
    /// In a row.
    failures: u32,
}

impl Poller<'_> {
    async fn run(&mut self, bot: &Identity) -> Refusal {
        // Taken from the latest batch and never stored: after an idle week, ids start anew at random.
        let mut offset = None;
        loop {
            let started = Instant::now();
            let updates = match self.fetch(offset).await {
                Ok(updates) => updates,
                Err(failure) => match failure.refusal() {
                    Some(refusal) => return refusal,
                    None => {
                        self.recover_from(failure).await;
                        continue;
                    }
                },
            };
            if let Err(cause) = self.store(&updates, bot).await {
                let trouble = format!("messages wait at Telegram until they can be stored: {cause}");
                self.back_off(trouble, backoff(self.failures).min(MAX_PAUSE_UNSTORED)).await;
                continue;
            }
            self.host.report(Health::Connected);
            self.failures = 0;
            offset = updates.last().and_then(|update| (update["update_id"].as_i64()? + 1).try_into().ok());
            if offset.is_none() {
                sleep_until(started + MIN_EMPTY_POLL).await;
            }
        }
    }

    async fn fetch(&self, offset: Option<i32>) -> Result<Vec<Value>, Failure> {
        let allowed_updates =
            Some(vec![AllowedUpdate::Message, AllowedUpdate::EditedMessage, AllowedUpdate::CallbackQuery]);
        match self
            .api
            .call(&GetUpdates { offset, limit: None, timeout: Some(POLL_SECONDS), allowed_updates })
            .await?
        {
            Value::Array(updates) => Ok(updates),
            _ => Err(Failure::Garbled(200)),
        }
    }

    /// A batch is one commit, unless a group moves in the middle of it.
    async fn store(&mut self, updates: &[Value], bot: &Identity) -> Result<(), NotStored> {
        // A batch that is not stored comes again, and must then read the same.
        let mut chains = self.chains.clone();
        for run in updates.split_inclusive(|update| update::migration(update).is_some()) {
            let inputs = update::inputs(run, bot, &mut chains);
            if !inputs.is_empty() {
                self.host.accept(inputs).await?;
            }
            if let Some((from, to)) = run.last().and_then(update::migration) {
                self.host.migrate(from.into(), to.into()).await?;
            }
        }
        self.chains = chains;
        for press in updates.iter().filter_map(|update| update["callback_query"]["id"].as_str()) {
            tokio::spawn(stop_spinner(self.api.clone(), press.to_owned()));
        }
        Ok(())
    }

    async fn recover_from(&mut self, failure: Failure) {
        let trouble = match failure.status() {
            Some(409) if failure.says(&["webhook"]) => match self.api.call(&DeleteWebhook::new()).await {
                Ok(_) => "the bot had a webhook, which was removed so that Baton can poll".to_owned(),
                Err(failure) => format!("the bot has a webhook that could not be removed: {failure}"),
            },
            Some(409) => {
                "another program is polling with this bot's token; stop it, or give Baton its own bot"
                    .to_owned()
            }
            _ => failure.to_string(),
        };
        let pause = backoff(self.failures).min(MAX_PAUSE);
        self.back_off(trouble, pause.max(failure.flood_wait().unwrap_or_default())).await;
    }

    async fn back_off(&mut self, trouble: String, pause: Duration) {
        tracing::warn!(retry_in = ?pause, "Telegram: {trouble}");
        self.host.report(Health::Trouble(trouble));
        self.failures += 1;
        sleep(pause).await;
    }
}

async fn publish_menu(api: Arc<Api>) {
    let menu = commands::TABLE.iter().map(|spec| BotCommand::new(spec.name, spec.about));
    if let Err(failure) = api.call(&SetMyCommands::new(menu)).await {
        tracing::warn!("the command menu was not updated, though commands still work: {failure}");
    }
}

/// A pressed button spins until it is answered. An old press can no longer be, which does no harm.
async fn stop_spinner(api: Arc<Api>, press: String) {
    if let Err(failure) = api.call(&AnswerCallbackQuery::new(CallbackQueryId(press))).await {
        tracing::debug!("a button press was not answered: {failure}");
    }
}
