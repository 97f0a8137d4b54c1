//! Starting, naming, listing and moving between sessions.

use anyhow::Result;
use baton_api::Button;
use baton_api::commands::Command;

use super::{Caller, CommandResult, FollowUp, sharing, switch};
use crate::domain::{Body, Person, Platform};
use crate::misuse::misuse;
use crate::session::{SHARED_NOTICE, lookup, recap};
use crate::store::{Db, Session};
use crate::words;

const LISTED: u32 = 10;
/// After a session's id, this confirms that it may come into the group.
const SHARE: &str = "--share";

pub fn new(db: &Db, caller: &Caller, name: &str) -> Result<CommandResult> {
    let session = Session { cwd: caller.cwd.clone(), ..blank(db, caller, name)? };
    db.create_session(&session)?;
    switch_to(db, caller, &session, started(caller, &session))
}

/// Whether `/reset NAME` asks for a new session, and not for this one to start afresh.
pub fn names_another(db: &Db, caller: &Caller, name: &str) -> Result<bool> {
    let current = db.session(&caller.session)?.name.map(|current| current.to_lowercase());
    Ok(!name.is_empty() && current != Some(lookup::tidy(name).to_lowercase()))
}

pub fn started(caller: &Caller, session: &Session) -> String {
    match &session.name {
        Some(name) if !caller.in_private() => {
            format!("Started **{}**, which this group can read.", words::escape(name))
        }
        Some(name) => format!("Started **{}**.", words::escape(name)),
        None => "Started a new session. `/title NAME` names it.".into(),
    }
}

/// A name makes a session its maker's. Without one, a group's session is the group's.
pub fn blank(db: &Db, caller: &Caller, name: &str) -> Result<Session> {
    let name = (!name.is_empty()).then(|| lookup::free_name(db, &caller.person, name, None)).transpose()?;
    let owner =
        caller.source.group().filter(|_| name.is_none()).map_or_else(|| caller.person.clone(), Person::group);
    Ok(Session { name, ..Session::new(owner, caller.source.label()) })
}

fn switch_to(db: &Db, caller: &Caller, session: &Session, text: String) -> Result<CommandResult> {
    if !caller.in_private() && session.id != caller.session {
        sharing::check_may_leave(db, caller, &db.session(&caller.session)?)?;
    }
    if let Some(chat) = caller.source.chat() {
        db.bind(chat, &session.id)?;
        db.discard_if_unused(&caller.session)?;
    }
    Ok(CommandResult { switched_to: Some(session.id.clone()), ..text.into() })
}

pub fn list(db: &Db, caller: &Caller) -> Result<CommandResult> {
    let (sessions, more) = match caller.source.group() {
        Some(group) => (db.sessions_in(group, LISTED)?, "`/resume NAME` also brings one of your own here."),
        None => (db.sessions_of(&caller.person, LISTED)?, "`/resume NAME` or an id goes to any of them."),
    };
    if sessions.is_empty() {
        return Ok("There are no sessions here yet. Send a message, or start one with `/new NAME`.".into());
    }
    let line = |(place, session): (usize, &Session)| {
        let preview = session
            .name
            .as_ref()
            .and(session.title.as_ref())
            .map(|title| format!(" · {}", words::escape(title)));
        format!(
            "{}. **{}**{} `{}` · {}, {}{}{}",
            place + 1,
            words::escape(session.label()),
            session.mark(),
            session.id,
            words::escape(&session.origin),
            session.updated_at.ago(),
            preview.unwrap_or_default(),
            if session.id == caller.session { " (current)" } else { "" },
        )
    };
    let lines: Vec<_> = sessions.iter().enumerate().map(line).collect();
    Ok(CommandResult {
        buttons: sessions.iter().map(resume_button).collect(),
        ..format!("{}\n\n{more}", lines.join("\n")).into()
    })
}

pub fn resume_button(session: &Session) -> Button {
    let mark = if session.shared { " (shared)" } else { "" };
    Button::new(words::clip(session.label(), 40) + mark, format!("/resume {}", session.id))
}

pub fn resume(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (wanted, confirmed) = without_consent(argument);
    let session = lookup::find(db, &caller.person, caller.source.group(), wanted)?;
    if let Some(question) = ask_to_share(db, caller, &session, "resume")?
        && !confirmed
    {
        return Ok(question);
    }
    let session = bring_in(db, caller, session)?;
    switch_to(db, caller, &session, recap(db, &session)?)
}

/// The session that an argument names, and whether it ends in the consent to share that.
pub fn without_consent(argument: &str) -> (&str, bool) {
    argument.strip_suffix(SHARE).map_or((argument, false), |wanted| (wanted.trim(), true))
}

/// The question to ask first, if `command` would bring a private session into a group.
pub fn ask_to_share(
    db: &Db,
    caller: &Caller,
    session: &Session,
    command: &str,
) -> Result<Option<CommandResult>> {
    if caller.source.group().map_or(Ok(true), |group| db.is_shared_with(&session.id, group))? {
        return Ok(None);
    }
    let command = format!("/{command} {} {SHARE}", session.id);
    let text = format!(
        "That session is private. Here, everyone could read it and add to it. To bring it in, confirm with `{command}`."
    );
    Ok(Some(CommandResult { buttons: vec![Button::new("Yes, share it here", command)], ..text.into() }))
}

/// The session as it will be once it is in the caller's chat.
pub fn bring_in(db: &Db, caller: &Caller, session: Session) -> Result<Session> {
    if !caller.in_private() && !session.shared {
        sharing::announce(db, caller, &session, SHARED_NOTICE)?;
    }
    Ok(Session { shared: session.shared || !caller.in_private(), ..session })
}

pub fn title(db: &Db, caller: &Caller, name: &str) -> Result<CommandResult> {
    if name.is_empty() {
        let session = db.session(&caller.session)?;
        let (label, mark) = (words::escape(session.label()), session.mark());
        return Ok(format!("This session is **{label}**{mark}. `/title NAME` names it.").into());
    }
    let session = caller.managed(db)?;
    // Only the owner's naming takes a session from its group, so that the terminal can resume it.
    let holder = if caller.person.is_owner() { &caller.person } else { &session.owner };
    let name = lookup::free_name(db, holder, name, Some(&session.id))?;
    db.name_session(&session.id, holder, &name)?;
    Ok(format!("This session is now **{}**{}.", words::escape(&name), session.mark()).into())
}

pub fn fork(db: &Db, caller: &Caller, name: &str) -> Result<CommandResult> {
    let original = caller.managed(db)?;
    let running = db.front(&original.id)?.is_some_and(|turn| turn.logged);
    let head = match db.latest(&original.id, Body::starts_turn)? {
        Some(request) if running => request.parent,
        _ => original.head,
    };
    let mut fork = Session {
        head,
        title: Some(words::clip(&format!("Fork of {}", original.label()), 48)),
        forked_from: Some(original.id.clone()),
        ..blank(db, caller, name)?
    };
    if !original.owner.is_group() {
        fork.owner = original.owner.clone();
    }
    let fork = Session { shared: !caller.in_private(), ..db.inherit(&original, fork)? };
    db.fork(&original.id, &fork)?;
    let left_out = if running { ", without the turn that is running there" } else { "" };
    let (fork_name, back) =
        (words::escape(fork.label()), words::code(&format!("/resume {}", original.handle())));
    let text = format!("Now in **{fork_name}**{}, a copy{left_out}. {back} goes back.", fork.mark());
    let switched = switch_to(db, caller, &fork, text)?;
    Ok(CommandResult { follow_up: Some(FollowUp::FinishFork), ..switched })
}

pub fn mirror(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let session = caller.managed(db)?;
    let chats = match caller.source.chat() {
        Some(chat) => vec![(chat.clone(), db.chat(chat)?.mirror)],
        None => db.chats_on(&session.id)?.into_iter().filter(|(chat, _)| chat.direct).collect(),
    };
    if chats.is_empty() {
        return Err(misuse!(
            "No chat is on this session. Send it to one first, with /handoff and a platform: {}.",
            Platform::keys()
        ));
    }
    let on = switch(argument, Command::Mirror)?.unwrap_or(!chats.iter().any(|(_, mirroring)| *mirroring));
    chats.iter().try_for_each(|(chat, _)| db.set_mirror(chat, on))?;
    let place = if caller.source.chat().is_some() { "here" } else { "in your chats on this session" };
    Ok(match on {
        true => {
            format!("Mirroring is on: turns from other surfaces also show {place}. `/mirror off` ends it.")
        }
        false => "Mirroring is off: a reply goes only to where it was asked for.".into(),
    }
    .into())
}
