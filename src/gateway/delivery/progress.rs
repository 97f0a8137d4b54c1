//! Showing a running turn: typing, and a draft or a preview. All of it is silent and cosmetic, and
//! is skipped whenever replies could use the allowance.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use baton_api::{Adapter, Capabilities, Format, Part, SendError};

use super::chat::{ChatTask, Next, counted};
use crate::domain::{Platform, Time, TurnId};
use crate::log::Progress;
use crate::runner::ChatTurn;
use crate::store::Db;
use crate::words;

/// A quick reply needs none.
const TYPING_AFTER: Duration = Duration::from_millis(250);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// More than one message holds: only the first is shown.
const SHOWN_CHARACTERS: usize = 6000;

/// What a chat has been shown of a turn so far.
#[derive(Default)]
pub struct Shown {
    turn: Option<TurnId>,
    typed_at: Option<Instant>,
    updated_at: Option<Instant>,
    current: Option<Current>,
    refuses_drafts: bool,
}

struct Current {
    medium: Medium,
    text: String,
    /// As much of `text` as one message holds.
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Medium {
    /// It passes by itself, and leaves nothing to clean up.
    Draft,
    /// A message that is edited, and deleted in the end.
    Preview,
}

impl Shown {
    /// Any message of the bot's dismisses its draft.
    pub fn note_message(&mut self) {
        self.current.take_if(|current| current.medium == Medium::Draft);
    }
}

impl ChatTask {
    /// Says when to look again.
    pub async fn show_progress(&mut self, adapter: &Arc<dyn Adapter>, running: &ChatTurn) -> Result<Next> {
        if self.shown.turn != Some(running.id) {
            self.shown = Shown { turn: Some(running.id), ..Shown::default() };
        }
        let [chat, all] = self.limits().map(|limit| self.delivery.paces.until_spare(&limit, Instant::now()));
        if !chat.max(all).is_zero() || running.began.elapsed() < TYPING_AFTER {
            return Ok(Next::Within(chat.max(all).max(LOOK_EVERY)));
        }
        let platform = self.address.platform;
        let previews_off = self.delivery.settings.current().platform(platform).previews_off;
        let (text, waiting) = {
            let progress = running.progress.borrow();
            let wait_alone = Progress { waiting: progress.waiting.clone(), ..Progress::default() };
            (
                describe(if previews_off { &wait_alone } else { &progress }, platform, Time::now()),
                progress.waiting.is_some(),
            )
        };
        let Capabilities { preview_after, typing_lasts, .. } = platform.spec().capabilities;
        if running.began.elapsed() >= preview_after {
            self.update(&**adapter, running, &text, waiting).await?;
        }
        let shows_typing = !waiting && !typing_lasts.is_zero();
        let typing_gap = typing_lasts * 9 / 10;
        if shows_typing && self.shown.typed_at.is_none_or(|at| at.elapsed() >= typing_gap) {
            self.shown.typed_at = Some(Instant::now());
            let (adapter, chat) = (adapter.clone(), self.chat(&**adapter).await?);
            if let Ok(slot) = self.delivery.typing_slots.clone().try_acquire_owned() {
                tokio::spawn(async move {
                    let _slot = slot;
                    tokio::join!(adapter.typing(&chat), tokio::time::sleep(Duration::from_secs(1)))
                });
            }
        }
        // Thousands of chats may be waiting for their first token.
        if self.shown.current.is_none() && running.progress.borrow().is_blank() {
            let renewal = self.shown.typed_at.map(|at| typing_gap.saturating_sub(at.elapsed()));
            return Ok(Next::OnProgress(running.progress.clone(), renewal.unwrap_or(Duration::MAX)));
        }
        Ok(Next::Within(if waiting { LOOK_EVERY * 4 } else { LOOK_EVERY }))
    }

    async fn update(
        &mut self,
        adapter: &dyn Adapter,
        running: &ChatTurn,
        text: &str,
        waiting: bool,
    ) -> Result<()> {
        let (limits, draft_lasts) = (self.limits(), self.address.platform.spec().capabilities.draft_lasts);
        let gap = self.delivery.paces.preview_gap(&limits[0], running.began.elapsed(), Instant::now());
        let age = self.shown.updated_at.map_or(Duration::MAX, |at| at.elapsed());
        let has_drafts = self.address.direct && !draft_lasts.is_zero() && !self.shown.refuses_drafts;
        // A wait can last for hours, and a draft would have to be renewed all the while.
        let medium = if has_drafts && !waiting { Medium::Draft } else { Medium::Preview };
        let is_fading = medium == Medium::Draft && age > draft_lasts * 5 / 6;
        let current = self.shown.current.as_ref().filter(|current| current.medium == medium && !is_fading);
        let is_blank = text.is_empty() && self.shown.current.is_none();
        if age < gap || is_blank || current.is_some_and(|current| current.text == text) {
            return Ok(());
        }
        let read = |db: &Db| Ok((db.preview(running.id)?, is_at_work(db, running.id)?));
        let (preview, is_at_work) = self.delivery.store.read(read)?;
        if let Some(preview) = preview.clone()
            && preview.message.is_some()
            && (medium == Medium::Draft || text.is_empty())
        {
            self.shown.current = None;
            return self.remove_preview(adapter, preview).await.map(drop);
        } else if text.is_empty() || !is_at_work {
            return Ok(());
        }
        let Some(part) = adapter.render(text, Format::Markdown).into_iter().next() else { return Ok(()) };
        if current.is_some_and(|current| current.part == part) {
            self.shown.current = Some(Current { medium, text: text.into(), part });
            return Ok(());
        }
        let delivery = self.delivery.clone();
        let Ok(_slot) = delivery.send_slots[&self.address.platform].try_acquire() else { return Ok(()) };
        for limit in limits {
            self.delivery.paces.book(&limit, Instant::now());
        }
        self.shown.updated_at = Some(Instant::now());
        let outcome = match medium {
            Medium::Draft => counted(adapter.draft(&self.chat(adapter).await?, running.id.0, &part).await),
            Medium::Preview => match self.show_preview(adapter, running, preview, part.clone()).await {
                Ok(()) => Ok(()),
                Err(error) => Err(error.downcast()?),
            },
        };
        match outcome {
            Err(SendError::Rejected(_)) if medium == Medium::Draft => self.shown.refuses_drafts = true,
            Ok(()) | Err(SendError::Rejected(_)) => {
                (self.shown.current, self.failures) = (Some(Current { medium, text: text.into(), part }), 0)
            }
            // The answer must not wait for a retry of what is only cosmetic.
            Err(SendError::Unsent(why) | SendError::Unknown(why)) => {
                tracing::debug!("progress was not shown: {why}")
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Not once it has ended, nor while it waits for an approval, which is what the chat should show last.
fn is_at_work(db: &Db, turn: TurnId) -> Result<bool> {
    Ok(db.turn(turn)?.is_some() && db.open_approvals()?.iter().all(|open| open.turn != turn))
}

fn describe(progress: &Progress, platform: Platform, now: Time) -> String {
    let steps: Vec<_> =
        progress.steps.iter().map(|step| format!("▸ {}", words::code(&words::one_line(step, 100)))).collect();
    let waiting = progress.waiting.as_ref().map(|wait| {
        let (left, elapsed) = (Time(wait.until).since(now), now.since(Time(wait.since)));
        format!(
            "⏳ {}\nNext try in {} · {} elapsed. /stop ends the wait.",
            words::escape(&wait.text),
            coarse(left + Duration::from_secs(if left.as_secs() < 60 { 5 } else { 59 })),
            coarse(elapsed)
        )
    });
    // Each is cut first, so that a long draft is not copied at each look.
    let written = [progress.remarks.as_str(), progress.draft.trim()]
        .map(|text| words::clip(text, SHOWN_CHARACTERS + 1));
    let parts = [
        steps.join("\n"),
        platform.with_prefix(&waiting.unwrap_or_default()),
        words::clip(written.concat().trim(), SHOWN_CHARACTERS),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Rounded down, so that a long wait costs few edits.
fn coarse(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{} s", seconds / 5 * 5),
        seconds => format!("{} min", seconds / 60),
    }
}
