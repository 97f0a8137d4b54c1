//! `/thread`. The platform has to open the thread first, so the command is checked when it comes and
//! carried out from the outbox.

use anyhow::Result;

use super::sessions::{self, without_consent};
use super::{Caller, CommandResult};
use crate::domain::Address;
use crate::misuse::{Misuse, misuse};
use crate::session::{access, lookup, recap};
use crate::store::{Db, NewThread, OutboundMessage, Session};
use crate::words;

const UNNAMED: &str = "New session";

pub fn thread(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    if caller.source.chat().is_none() {
        return Err(misuse!("Send /thread in a chat. Here, open another terminal and use /new or /resume."));
    }
    if caller.person.is_guest() {
        return Err(misuse!("Only those in `[users]` can have Baton open a thread."));
    }
    let (wanted, confirmed) = without_consent(argument);
    let name = match existing(db, caller, argument)? {
        Some(session) if !access::may_manage(&caller.person, &session) => {
            return Err(misuse!("Only the person who brought that session here can open a thread for it."));
        }
        Some(session) => match sessions::ask_to_share(db, caller, &session, "thread")? {
            Some(question) if !confirmed => return Ok(question),
            _ => session.label().to_owned(),
        },
        None => sessions::blank(db, caller, wanted)?.name.unwrap_or(UNNAMED.into()),
    };
    let thread = NewThread {
        name,
        argument: argument.into(),
        person: caller.person.clone(),
        source: caller.source.clone(),
    };
    Ok(CommandResult { thread: Some(Box::new(thread)), ..CommandResult::default() })
}

/// Puts the session on a thread that has just been opened. Gives what the caller's own chat is told.
pub fn enter_thread(db: &Db, caller: &Caller, argument: &str, thread: &Address) -> Result<String> {
    let (wanted, confirmed) = without_consent(argument);
    let (session, greeting) = match existing(db, caller, argument)? {
        Some(session) => {
            if let Some(question) = sessions::ask_to_share(db, caller, &session, "resume")?
                && !confirmed
            {
                return Ok(question.text);
            }
            let session = sessions::bring_in(db, caller, session)?;
            let greeting = recap(db, &session)?;
            (session, greeting)
        }
        None => {
            let blank = match wanted {
                "" => Session::of_chat(thread, &caller.person),
                name => sessions::blank(db, caller, name)?,
            };
            let session = db.inherit(&db.session(&caller.session)?, blank)?;
            db.create_session(&session)?;
            let greeting = sessions::started(caller, &session);
            (session, greeting)
        }
    };
    db.bind(thread, &session.id)?;
    // The same people can read both.
    caller.source.group().map_or(Ok(()), |group| db.share(&session.id, group))?;
    let name = words::escape(session.name.as_deref().or(session.title.as_deref()).unwrap_or(UNNAMED));
    db.post(thread, &OutboundMessage { session: Some(session.id), ..OutboundMessage::markdown(greeting) })?;
    Ok(format!("Opened **{name}** beside this chat, which stays on its own session."))
}

/// Consent to share is only ever given for a session that exists.
fn existing(db: &Db, caller: &Caller, argument: &str) -> Result<Option<Session>> {
    let (wanted, confirmed) = without_consent(argument);
    if wanted.is_empty() {
        return Ok(None);
    }
    match lookup::find(db, &caller.person, caller.source.group(), wanted) {
        Err(error) if error.is::<Misuse>() && !confirmed => Ok(None),
        found => found.map(Some),
    }
}
