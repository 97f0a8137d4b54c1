//! Typing, and the one message that is edited to show a turn's progress. All of it is cosmetic:
//! it is skipped whenever replies could use the allowance.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use baton_api::{Adapter, Format, Outgoing, Part, SendError};

use super::chat::{ChatTask, counted, surely_failed};
use crate::domain::{Moment, Time, TurnId, random_hex};
use crate::log::Progress;
use crate::runner::ChatTurn;
use crate::store::{Db, Preview};
use crate::words;

/// A quick reply needs neither.
const TYPING_AFTER: Duration = Duration::from_millis(250);
const PREVIEW_AFTER: Duration = Duration::from_millis(700);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// More than one message holds: a preview shows only the first.
const DRAFT_CHARACTERS: usize = 6000;

/// What a chat has been shown so far.
#[derive(Default)]
pub struct Shown {
    turn: Option<TurnId>,
    typed_at: Option<Instant>,
    part: Option<(Part, Instant)>,
    /// Other messages were sent after the preview.
    pub buried: bool,
}

impl ChatTask {
    /// Says how soon to look again.
    pub async fn show_progress(
        &mut self,
        adapter: &Arc<dyn Adapter>,
        running: &ChatTurn,
    ) -> Result<Duration> {
        if self.shown.turn != Some(running.id) {
            self.shown = Shown { turn: Some(running.id), ..Shown::default() };
        }
        let spare = self.limits().iter().all(|limit| self.delivery.paces.has_spare(limit, Instant::now()));
        if !spare || running.began.elapsed() < TYPING_AFTER {
            return Ok(LOOK_EVERY);
        }
        let (text, waiting) = {
            let progress = running.progress.borrow();
            (describe(&progress, Time::now()), progress.waiting.is_some())
        };
        if !text.is_empty() && running.began.elapsed() >= PREVIEW_AFTER {
            self.update(&**adapter, running, &text).await?;
        }
        if !waiting
            && self.shown.typed_at.is_none_or(|at| {
                at.elapsed() > self.address.platform.spec().capabilities.typing_lasts * 9 / 10
            })
        {
            self.shown.typed_at = Some(Instant::now());
            let (adapter, chat) = (adapter.clone(), self.chat(&**adapter).await?);
            tokio::spawn(async move { adapter.typing(&chat).await });
        }
        Ok(if waiting { LOOK_EVERY * 4 } else { LOOK_EVERY })
    }

    async fn update(&mut self, adapter: &dyn Adapter, running: &ChatTurn, text: &str) -> Result<()> {
        let (limits, turn) = (self.limits(), running.id);
        if self.shown.part.as_ref().is_some_and(|(_, at)| at.elapsed() < limits[0].gap * 5 / 4) {
            return Ok(());
        }
        let Some(part) = adapter.render(text, Format::Markdown).into_iter().next() else { return Ok(()) };
        let unchanged = self.shown.part.as_ref().is_some_and(|(shown, _)| *shown == part);
        let (known, in_inbox) =
            self.delivery.store.read(|db| Ok((db.preview(turn)?, db.turn(turn)?.is_some())))?;
        // Without a nonce, sending again a preview that may have arrived could show it twice.
        let unsure = known.as_ref().is_some_and(|known| {
            known.message.is_none()
                && known.at.elapsed() >= self.address.platform.spec().capabilities.nonce_lasts
        });
        if unchanged || unsure || !in_inbox {
            return Ok(());
        }
        for limit in limits {
            self.delivery.paces.book(&limit, Instant::now());
        }
        let first = known.is_none();
        let mut preview =
            known.unwrap_or_else(|| Preview { nonce: random_hex(20), message: None, at: Moment::now() });
        let (nonce, answers) = (preview.nonce.clone(), Some(running.input.clone()));
        let message = Outgoing { nonce, answers, ..Outgoing::new(self.chat(adapter).await?, part.clone()) };
        let outcome = match &preview.message {
            Some(id) => counted(adapter.edit(id, &message).await),
            None => {
                self.save(turn, Some(preview.clone())).await?;
                self.shown.buried = false;
                let sent = counted(adapter.send(&message).await);
                preview.message = sent.as_ref().ok().cloned();
                let never_arrived = first && surely_failed(&sent);
                self.save(turn, Some(preview).filter(|_| !never_arrived)).await?;
                sent.map(drop)
            }
        };
        match outcome {
            Ok(()) | Err(SendError::Rejected(_)) => {
                (self.shown.part, self.failures) = (Some((part, Instant::now())), 0)
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn save(&self, turn: TurnId, preview: Option<Preview>) -> Result<()> {
        let save = move |db: &Db| {
            preview.as_ref().map_or_else(|| db.forget_preview(turn), |preview| db.save_preview(turn, preview))
        };
        self.delivery.store.write_retrying(save).await
    }
}

fn describe(progress: &Progress, now: Time) -> String {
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
    let parts = [
        steps.join("\n"),
        waiting.unwrap_or_default(),
        words::clip(format!("{}{}", progress.remarks, progress.draft.trim()).trim(), DRAFT_CHARACTERS),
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
