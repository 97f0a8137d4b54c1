//! Having the platform open the thread that `/thread` asked for.

use anyhow::Result;
use baton_api::{Adapter, SendError};

use super::chat::{ChatTask, counted};
use crate::commands::{self, Caller};
use crate::domain::Moment;
use crate::store::{self, Db, NewThread, OutboundMessage, OutboxRow};
use crate::words;

const RETRIES: u32 = 3;

fn not_opened(why: &str) -> String {
    let why = words::escape(why.trim_end_matches('.'));
    format!("No thread was opened: {why}. `/new NAME` and `/resume NAME` switch sessions in this chat.")
}

impl ChatTask {
    /// The row stays, with word of the outcome as its text.
    pub async fn open_thread(&self, adapter: &dyn Adapter, row: OutboxRow) -> Result<()> {
        let OutboxRow { id, mut message, unsure_since, .. } = row;
        let (Some(NewThread { name, argument, person, source }), Some(session), Some(input)) =
            (message.thread.take(), message.session.take(), &message.answers)
        else {
            return self.write(move |db| db.remove_outbox_row(id)).await;
        };
        let nonce_lasts = self.address.platform.spec().capabilities.nonce_lasts;
        let outcome = if unsure_since.is_some() && nonce_lasts.is_zero() {
            Err(SendError::Unknown("Baton was restarted".into()))
        } else {
            let chat = self.chat(adapter).await?;
            self.wait_for_pace().await?;
            self.delivery.store.write(move |db| db.record_progress(id, 0, Some(Moment::now()))).await?;
            counted(adapter.open_thread(&chat, input, &name).await)
        };
        let opened = match outcome {
            Ok(thread) => Ok(self.address.leading_to(thread)),
            Err(SendError::Rejected(why) | SendError::Blocked(why)) => Err(not_opened(&why)),
            // The chat's answers wait behind this.
            Err(SendError::Unsent(why)) if self.failures >= RETRIES => Err(not_opened(&why)),
            // Trying again could open two.
            Err(SendError::Unknown(why)) => Err(format!(
                "It is not known whether the thread was opened ({}). If it is there, send `/new NAME` or \
                 `/resume NAME` in it. If not, send /thread again.",
                words::escape(&why)
            )),
            Err(error) => {
                return self.write(move |db| db.record_progress(id, 0, None)).await.and(Err(error.into()));
            }
        };
        let caller = Caller::new(&self.delivery.settings, person, source, session);
        let record = move |db: &Db| {
            let text = match &opened {
                Ok(thread) => {
                    match db.atomically(|db| commands::enter_thread(db, &caller, &argument, thread)) {
                        Err(error) if store::is_transient(&error) => return Err(error),
                        entered => entered.unwrap_or_else(|error| store::explain(&error)),
                    }
                }
                Err(why) => why.clone(),
            };
            db.record_progress(id, 0, None)?;
            db.replace_outbox_message(
                id,
                &OutboundMessage { text, silent: opened.is_ok(), ..message.clone() },
            )
        };
        self.delivery.store.write_retrying(record).await
    }
}
