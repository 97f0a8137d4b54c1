//! Telling the owner as a day's spending passes $5, $10, $20 and so on.

use anyhow::Result;
use baton_api::Event;

use super::caps::UNPRICED_TOKENS_A_DOLLAR;
use crate::config::Config;
use crate::domain::{Body, Source, Time, Usd};
use crate::session::access;
use crate::store::{Db, OutboundMessage, Turn};
use crate::words;

const FIRST_DOLLARS: u64 = 5;

/// Each is told once, in the owner's chat and in their terminal. With neither at hand, it waits.
pub fn tell_of_milestones(db: &Db, config: &Config, turn: &Turn) -> Result<()> {
    let day = Time::now().local_day();
    let spent = db.spending(&day, None)?;
    let in_dollars = passed(spent.usd.0 as u64, Usd::new(FIRST_DOLLARS as f64).0 as u64)
        .map(|mark| ("usd", mark, format!("Today's spending has passed {}.", Usd(mark as i64))));
    let in_tokens = passed(spent.unpriced, FIRST_DOLLARS * UNPRICED_TOKENS_A_DOLLAR).map(|mark| {
        (
            "tokens",
            mark,
            format!("Today's use of models with no known price has passed {}.", words::count(mark, "token")),
        )
    });
    for (unit, mark, news) in in_dollars.into_iter().chain(in_tokens) {
        // Padded, so that later days and higher marks sort later.
        let (key, mark) = (format!("milestone:{unit}"), format!("{day} {mark:020}"));
        if db.fact(&key)?.is_some_and(|told| told.starts_with(&day) && told >= mark) {
            continue;
        }
        let text =
            format!("{news} /usage shows where it went, and `budget.daily_{unit}` in bot.toml caps it.");
        let chat = access::owners_chat(db, config, None)?;
        let in_terminal = turn.request.person.is_owner()
            && matches!(turn.request.source, Source::Terminal { .. })
            && !db.is_shared(&turn.session)?;
        if let Some(chat) = &chat {
            db.post(chat, &OutboundMessage::markdown(&text))?;
        }
        if in_terminal {
            db.append_to(turn, Body::shown(Event::notice(text)))?;
        }
        if in_terminal || chat.is_some() {
            db.set_fact(&key, Some(&mark))?;
        }
    }
    Ok(())
}

/// The highest of `first`, twice that, four times that and so on that `amount` has reached.
fn passed(amount: u64, first: u64) -> Option<u64> {
    (amount / first).checked_ilog2().map(|doublings| first << doublings)
}
