//! What the model knows: what was said, the notes and `SOUL.md`.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, sessions, usage};
use crate::domain::{Address, Person};
use crate::misuse::misuse;
use crate::store::{Db, Session};
use crate::workspace::{self, MAX_SOUL_BYTES};
use crate::{secrets, words};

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
        ("" | "list", _) if notes.is_empty() => {
            "There are no notes about you here. `/memory add TEXT` keeps one.".into()
        }
        ("" | "list", _) => {
            let line = |(id, text): &(i64, String)| {
                format!("- **{id}** {}", words::escape(text).replace('\n', "\n  "))
            };
            let lines: Vec<_> = notes.iter().map(line).collect();
            let advice =
                "`/memory add TEXT` keeps another, `/memory forget N` deletes one, and `/memory clear` all.";
            format!("{}\n\n{advice}", lines.join("\n"))
        }
        ("add", _) if !rest.is_empty() => add_note(db, caller, rest)?,
        ("forget" | "delete" | "remove", Ok(id)) if db.forget_note(person, private, id)? => {
            format!("Deleted note {id}.")
        }
        ("forget" | "delete" | "remove", Ok(id)) => {
            return Err(misuse!("You have no note {id}. /memory lists them."));
        }
        ("clear", _) if matches!(&*rest.to_lowercase(), "" | "all") => {
            notes.iter().try_for_each(|(id, _)| db.forget_note(person, private, *id).map(drop))?;
            format!("Deleted {}.", words::count(notes.len() as u64, "note"))
        }
        _ => return Err(usage(Command::Memory)),
    }
    .into())
}

fn add_note(db: &Db, caller: &Caller, text: &str) -> Result<String> {
    let mut reply = format!("Kept as note {}.", db.keep_note(&caller.person, caller.in_private(), text)?);
    if secrets::mask(text) != text {
        reply += " A key or token in it was masked.";
    }
    if caller.in_private() && db.is_shared(&caller.session)? {
        reply += " It is private, so the model does not get it in this session, which a group can read.";
    }
    Ok(reply)
}

pub fn soul(caller: &Caller, argument: &str) -> Result<CommandResult> {
    let name = words::code(&caller.config.paths.soul().to_string_lossy());
    if !argument.is_empty() {
        return Err(misuse!("/soul only shows {name}. Edit that file, or ask the model to change it."));
    }
    let text = workspace::read_soul(&caller.config.paths).map_err(|error| {
        misuse!("The model does not get {name}: {}", words::escape(&format!("{error:#}")))
    })?;
    let text = secrets::mask(&text);
    if text.is_empty() {
        return Ok(format!(
            "There are no standing instructions yet. Write them in {name}, or ask the model to. They hold in \
             every session, from the next message."
        )
        .into());
    }
    let [size, limit] = [text.len(), MAX_SOUL_BYTES].map(|bytes| words::grouped(bytes as u64));
    let heading = match text.len() > MAX_SOUL_BYTES {
        true => format!("{name} has {size} bytes and the limit is {limit}. Shorten it. The model gets this:"),
        false => format!("{name}, {size} of at most {limit} bytes:"),
    };
    let shown = words::visible(&words::head_and_tail(&text, MAX_SOUL_BYTES));
    Ok(words::paragraphs([heading, words::fenced("markdown", &shown)]).into())
}
