//! Finding a session by what someone typed. Nobody finds another person's.

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use crate::domain::{Address, Person, SessionId};
use crate::misuse::misuse;
use crate::store::{Db, Session};
use crate::words;

const LONGEST_NAME: usize = 64;
/// How many recent sessions are searched for a title or a near miss.
const RECENT: u32 = 500;

/// A person's own sessions and, in a group, those that have been in it. Newest first.
pub fn within_reach(db: &Db, person: &Person, group: Option<&Address>, limit: u32) -> Result<Vec<Session>> {
    let mut sessions = db.sessions_of(person, limit)?;
    if let Some(group) = group {
        sessions.extend(db.sessions_in(group, limit)?.into_iter().filter(|session| session.owner != *person));
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    }
    Ok(sessions)
}

/// By name, id, the start of an id, or title.
pub fn find(db: &Db, person: &Person, group: Option<&Address>, typed: &str) -> Result<Session> {
    let typed = tidy(typed);
    let folded = typed.to_lowercase();
    if let Some(session) = db.session_named(person, &typed)? {
        return Ok(session);
    }
    if let Some(session) = db.find_session(&SessionId(folded.clone()))?
        && (session.owner == *person
            || group.map_or(Ok(false), |group| db.is_shared_with(&session.id, group))?)
    {
        return Ok(session);
    }
    let recent = within_reach(db, person, group, RECENT)?;
    let mut by_start = recent.iter().filter(|session| folded.len() >= 4 && session.id.0.starts_with(&folded));
    let by_start = by_start.next().filter(|_| by_start.next().is_none());
    if let Some(session) = recent.iter().find(|session| session.label().to_lowercase() == folded).or(by_start)
    {
        return Ok(session.clone());
    }
    // A suggestion is read by the whole group, so there it comes from the group's sessions alone.
    let public = group.map_or(Ok(recent), |group| db.sessions_in(group, RECENT))?;
    let fix = match words::nearest(&typed, public.iter().filter_map(|session| session.name.as_deref())) {
        Some(name) => format!("Did you mean {}?", words::code(name)),
        None => "/sessions lists them, as does `baton sessions list`.".into(),
    };
    Err(misuse!("There is no session {}. {fix}", words::code(&words::clip(&typed, LONGEST_NAME))))
}

/// A name as it will be stored, if `person` may give it to a session other than `renaming`.
pub fn free_name(db: &Db, person: &Person, typed: &str, renaming: Option<&SessionId>) -> Result<String> {
    let name = tidy(typed);
    if name.is_empty() || name.chars().count() > LONGEST_NAME || name.chars().any(char::is_control) {
        return Err(misuse!("A session's name is 1 to {LONGEST_NAME} printable characters."));
    }
    match db.session_named(person, &name)? {
        Some(taken) if Some(&taken.id) != renaming => {
            let resume = words::code(&format!("/resume {}", taken.handle()));
            Err(misuse!(
                "There is already a session {}. Go to it with {resume}, or choose another name.",
                words::code(&name)
            ))
        }
        _ => Ok(name),
    }
}

pub fn tidy(typed: &str) -> String {
    let words = typed.trim().trim_matches(['"', '“', '”', '`']).split_whitespace();
    // Keyboards and file names differ in how they compose accents.
    words.collect::<Vec<_>>().join(" ").nfc().collect()
}
