//! Telling the model the time and the surface.
//!
//! Each message gets a stamp as it enters the log, and keeps it. So the time is always at the end of
//! a request, and what came before stays as it was sent.

use std::time::Duration;

use anyhow::Result;

use super::{Agent, Context};
use crate::config::Config;
use crate::domain::{Address, Body, Source, Time, Work};
use crate::store::{Db, Turn};

/// A shorter wait in the queue is not worth telling.
const LONG_WAIT: Duration = Duration::from_mins(2);
/// How old the time that the model was last told may grow.
const STALE: Duration = Duration::from_mins(10);

/// Such as `[Monday 2027-03-08 09:00 +09:00 Asia/Tokyo; terminal]`, for a row's message that is logged now.
pub fn stamp(db: &Db, config: &Config, row: &Turn) -> Result<String> {
    let now = Time::now();
    let zone = db.zone_of(config, &row.request.person)?;
    let mut parts = vec![zone.show_in_full(now), surface(row)];
    if let (Work::Message { .. }, Some(queued)) = (&row.request.work, row.queued_at)
        && now.since(queued) >= LONG_WAIT
    {
        parts.push(format!("waiting since {}", zone.show(queued, false)));
    }
    Ok(format!("[{}]", parts.join("; ")))
}

/// The model advises commands too, so it is told how they are typed.
fn of_chat(chat: &Address) -> String {
    let place = format!("{} {}", chat.platform, if chat.direct { "direct chat" } else { "group" });
    match chat.platform.spec().capabilities.command_prefix {
        '/' => place,
        prefix => format!("{place}, where commands start with {prefix}"),
    }
}

fn surface(row: &Turn) -> String {
    let place = match (&row.handoff, &row.request.source) {
        (Some(chat), _) | (None, Source::Chat { chat, .. }) => of_chat(chat),
        (None, Source::Terminal { interactive: true, .. }) => row.request.source.label(),
        (None, Source::Terminal { interactive: false, .. }) => {
            format!("{}, non-interactive", row.request.source.label())
        }
        (None, Source::Job { webhook: Some(_), .. }) => "webhook".into(),
        (None, Source::Job { private: true, .. }) => "scheduled job".into(),
        (None, Source::Job { private: false, .. }) => "scheduled job for a group".into(),
    };
    if row.request.work == Work::Goal { format!("goal, {place}") } else { place }
}

impl Agent<'_> {
    /// Tells the time again after a slow tool, an outage or a late `/retry`. `true` if the log has grown.
    pub(super) async fn retell_time(&self, context: &Context) -> Result<bool> {
        if context.time_told_at.is_some_and(|told| told.elapsed() < STALE) {
            return Ok(false);
        }
        let scope = self.scope();
        let zone = scope.store.read(|db| db.zone_of(&scope.config, &scope.person))?;
        let text = format!("[It is now {}]", zone.show_in_full(Time::now()));
        self.history.append(Body::Clock { text }).await.map(|()| true)
    }
}
