//! Keeping the system prompt as it was while the day, the folder and the notes change.
//!
//! The prompt holds the oldest briefing that is still fit to show. What has changed since is told
//! before the turn in which it changed, so each request begins with the whole of the one before.

use std::collections::HashMap;

use anyhow::Result;

use crate::domain::{Body, Briefing, Entry, Seq, SessionId};
use crate::store::Db;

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
}

fn hash_in(entry: &Entry) -> Option<&String> {
    match &entry.body {
        Body::Assistant { briefing, .. } => briefing.as_ref(),
        _ => None,
    }
}

/// Nobody gets what was told for someone else, and a note that was forgotten must go.
fn may_show(then: &Briefing, now: &Briefing) -> bool {
    then.person == now.person
        && then.private == now.private
        && lines_missing(&then.notes, &now.notes).is_empty()
}

fn lines_missing<'a>(lines: &'a str, from: &str) -> Vec<&'a str> {
    lines.lines().filter(|line| !from.lines().any(|other| other == *line)).collect()
}

/// Blank if there are none.
fn changes(told: &Briefing, now: &Briefing) -> String {
    let mut parts = Vec::new();
    let mut compare = |told: &str, now: &str, withdrawal: &str| {
        if told != now {
            parts.extend([if told.is_empty() { "" } else { withdrawal }, now].map(str::to_owned));
        }
    };
    compare(&told.today, &now.today, "");
    compare(&told.folder, &now.folder, "The working directory has changed.");
    compare(&told.rules, &now.rules, "The project's rules that you were given earlier no longer hold.");
    compare(&told.skills, &now.skills, "The earlier list of skills no longer holds.");
    let notes = lines_missing(&now.notes, &told.notes);
    if !notes.is_empty() {
        parts.push(if told.notes.is_empty() {
            now.notes.clone()
        } else {
            format!("New notes:\n{}", notes.join("\n"))
        });
    }
    crate::words::paragraphs(parts)
}
