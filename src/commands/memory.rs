//! Searching what was said, and the notes that the model keeps.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, sessions, usage};
use crate::domain::{Address, Person};
use crate::misuse::misuse;
use crate::store::{Db, Session};
use crate::words;

pub fn search(db: &Db, caller: &Caller, words: &str) -> Result<CommandResult> {
    let hits = search_results(db, &caller.person, caller.source.group(), words, 8)?;
    if hits.is_empty() {
        return Ok("Nothing holds all of those words.".into());
    }
    let (mut lines, mut buttons) = (Vec::new(), Vec::new());
    for (session, excerpt) in hits {
        lines.push(format!(
            "- **{}**{} `{}` · {}",
            words::escape(session.label()),
            session.mark(),
            session.id,
            words::escape(&excerpt)
        ));
        let button = sessions::resume_button(&session);
        if !buttons.contains(&button) {
            buttons.push(button);
        }
    }
    Ok(CommandResult { buttons, ..lines.join("\n").into() })
}

/// Each hit's session, with its age and the words around it. Newest first.
pub fn search_results(
    db: &Db,
    person: &Person,
    group: Option<&Address>,
    words: &str,
    limit: u32,
) -> Result<Vec<(Session, String)>> {
    let hits = db.search(person, group, words, limit)?.into_iter().map(|(session, entry)| {
        Ok((
            db.session(&session)?,
            format!("{}: {}", entry.at.ago(), words::excerpt(entry.body.speech().unwrap_or(""), words, 160)),
        ))
    });
    hits.collect()
}

pub fn notes(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (person, private) = (&caller.person, caller.in_private());
    let notes = db.notes(person, private)?;
    let (word, rest) = words::first_word(argument);
    Ok(match (word.as_str(), rest.trim_start_matches('#').parse()) {
        ("" | "list", _) if notes.is_empty() => "There are no notes about you here.".into(),
        ("" | "list", _) => {
            let lines: Vec<_> =
                notes.iter().map(|(id, text)| format!("- **{id}** {}", words::escape(text))).collect();
            format!("{}\n\n`/memory forget N` deletes one, and `/memory clear` all.", lines.join("\n"))
        }
        ("forget" | "delete" | "remove", Ok(id)) if db.forget_note(person, private, id)? => {
            format!("Deleted note {id}.")
        }
        ("forget" | "delete" | "remove", Ok(id)) => {
            return Err(misuse!("You have no note {id}. /memory lists them."));
        }
        ("clear", _) => {
            notes.iter().try_for_each(|(id, _)| db.forget_note(person, private, *id).map(drop))?;
            format!("Deleted {}.", words::count(notes.len() as u64, "note"))
        }
        _ => return Err(usage(Command::Memory)),
    }
    .into())
}
