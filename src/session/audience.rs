//! Who reads a turn, and how the owner learns what was kept from the others.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::access;
use crate::config::{Config, Settings};
use crate::domain::{Source, Time};
use crate::log::TurnLog;
use crate::recovery::{Audience, Detail};
use crate::store::{Db, OutboundMessage};

const KEY: &str = "withheld:";
/// How long `/status` shows a detail.
const SHOWN_FOR: Duration = Duration::from_hours(24);
/// A busy group must not flood the owner's chat with one fault.
const TELL_AGAIN: Duration = Duration::from_hours(1);

pub struct TurnAudience<'a> {
    pub log: &'a TurnLog,
    pub settings: &'a Settings,
}

/// The latest detail for one model and reason.
#[derive(Serialize, Deserialize)]
struct Withheld {
    text: String,
    at: Time,
    told_at: Option<Time>,
}

impl Audience for TurnAudience<'_> {
    fn is_owner_alone(&self) -> bool {
        let turn = &self.log.turn;
        turn.request.person.is_owner()
            && turn.request.source.group().is_none()
            && !matches!(turn.request.source, Source::Job { private: false, .. })
            && self.log.store.read(|db| db.is_shared(&turn.session)).is_ok_and(|shared| !shared)
    }

    fn withhold(&self, detail: Detail) {
        let config = self.settings.current();
        self.log.store.write_detached(move |db| keep_for_owner(db, &config, detail));
    }
}

fn keep_for_owner(db: &Db, config: &Config, detail: Detail) -> Result<()> {
    let key = format!("{KEY}{} {}", detail.model, detail.reason);
    let earlier = db.fact(&key)?.and_then(|json| serde_json::from_str::<Withheld>(&json).ok());
    let mut told_at = earlier.and_then(|earlier| earlier.told_at);
    if detail.needs_owner
        && told_at.is_none_or(|at| at.elapsed() >= TELL_AGAIN)
        && let Some(chat) = access::owners_chat(db, config, None)?
    {
        let text = format!("⚠️ This was left out of a turn that others can read:\n\n{}", detail.text);
        db.post(&chat, &OutboundMessage::markdown(text))?;
        told_at = Some(Time::now());
    }
    let withheld = Withheld { text: detail.text, at: Time::now(), told_at };
    db.set_fact(&key, Some(&serde_json::to_string(&withheld)?))
}

/// A line of Markdown for each, for the owner's `/status`.
pub fn recently_withheld(db: &Db) -> Result<Vec<String>> {
    let all = db.facts_under(KEY)?.into_iter().filter_map(|(_, json)| serde_json::from_str(&json).ok());
    let recent = all.filter(|withheld: &Withheld| withheld.at.elapsed() < SHOWN_FOR);
    Ok(recent
        .map(|Withheld { text, at, .. }| format!("In a turn that others can read, {}: {text}", at.ago()))
        .collect())
}
