//! Keeping the system prompt as it was while the folder, the notes and `SOUL.md` change.
//!
//! The prompt holds the oldest briefing that is still fit to show. What has changed since is told
//! before the turn in which it changed, so each request begins with the whole of the one before.

use std::collections::HashMap;

use anyhow::Result;

use crate::domain::{Body, Briefing, Entry, Seq, SessionId};
use crate::store::Db;
use crate::words;

/// Those of a session's earlier turns, by hash.
#[derive(Default)]
pub struct Briefings(HashMap<String, Briefing>);

impl Briefings {
    pub fn load(&mut self, db: &Db, session: &SessionId, entries: &[Entry]) -> Result<()> {
        for hash in entries.iter().filter_map(hash_in) {
            if !self.0.contains_key(hash)
                && let Some(bytes) = db.blob(session, hash)?
            {
                self.0.insert(hash.clone(), serde_json::from_slice(&bytes)?);
            }
        }
        Ok(())
    }

    /// The briefing for the system prompt, and the news to tell before some of the entries.
    pub fn tell<'a>(&'a self, entries: &[Entry], now: &'a Briefing) -> (&'a Briefing, HashMap<Seq, String>) {
        let turns: Vec<_> = entries.chunk_by(|_, next| !next.body.starts_turn()).collect();
        let Some((current, earlier)) = turns.split_last() else { return (now, HashMap::new()) };
        let briefed =
            |turn: &&[Entry]| Some((turn[0].seq, self.0.get(turn.iter().rev().find_map(hash_in)?)?));
        let earlier = earlier.iter().filter_map(briefed).filter(|(_, then)| may_show(then, now));
        let all: Vec<_> = earlier.chain([(current[0].seq, now)]).collect();
        let news = all.windows(2).map(|pair| (pair[1].0, changes(pair[0].1, pair[1].1)));
        (all[0].1, news.filter(|(_, text)| !text.is_empty()).collect())
    }

    /// The problems that this person was not told of with their latest answer.
    pub fn new_problems(&self, entries: &[Entry], now: &Briefing) -> Vec<String> {
        let mut earlier = entries.iter().rev().filter_map(|entry| self.0.get(hash_in(entry)?));
        let told = earlier.find(|then| then.person == now.person).map_or(&[][..], |then| &then.problems);
        now.problems.iter().filter(|problem| !told.contains(problem)).cloned().collect()
    }
}

fn hash_in(entry: &Entry) -> Option<&String> {
    match &entry.body {
        Body::Assistant { briefing, .. } => briefing.as_ref(),
        _ => None,
    }
}

/// Nobody gets what was told for someone else, what was taken out of the notes or `SOUL.md` must go, and
/// a tight window has no room for what was made for another.
fn may_show(then: &Briefing, now: &Briefing) -> bool {
    then.person == now.person
        && then.private == now.private
        && added(&then.notes, &now.notes).is_some()
        && added(&then.soul, &now.soul).is_some()
        && (now.cut_for.is_none() || then.cut_for == now.cut_for)
}

/// The lines that `now` has after all of `told`. `None` if it differs in another way.
fn added<'a>(told: &str, now: &'a str) -> Option<&'a str> {
    let rest = now.strip_prefix(told)?;
    (told.is_empty() || rest.is_empty() || rest.starts_with('\n')).then(|| rest.trim_start_matches('\n'))
}

/// Blank if there are none.
fn changes(told: &Briefing, now: &Briefing) -> String {
    let replaced = |told: &str, now: &str, withdrawal: &str| match told {
        _ if told == now => String::new(),
        "" => now.to_owned(),
        _ => words::paragraphs([withdrawal, now]),
    };
    let extended = |told: &str, now: &str, heading: &str, withdrawal: &str| match added(told, now) {
        Some(lines) if !told.is_empty() && !lines.is_empty() => format!("{heading}\n{lines}"),
        _ => replaced(told, now, withdrawal),
    };
    words::paragraphs([
        extended(&told.soul, &now.soul, "Your owner has added to SOUL.md:", "SOUL.md has changed."),
        replaced(&told.self_edit, &now.self_edit, ""),
        replaced(&told.folder, &now.folder, "The working directory has changed."),
        extended(
            &told.rules,
            &now.rules,
            "The project has more rules:",
            "The project's rules that you were given earlier no longer hold.",
        ),
        replaced(&told.skills, &now.skills, "The earlier list of skills no longer holds."),
        extended(&told.notes, &now.notes, "New notes:", ""),
    ])
}
