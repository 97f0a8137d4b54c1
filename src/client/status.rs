//! How a session stands, as data.

use anyhow::Result;
use baton_api::SessionStatus;

use crate::agent::Context;
use crate::config::Settings;
use crate::domain::{Person, Usd};
use crate::recovery;
use crate::session::access;
use crate::store::{Db, Grouping, Process, Selection, Session};

pub fn read(db: &Db, settings: &Settings, person: &Person, session: Session) -> Result<SessionStatus> {
    let config = settings.current();
    let model = db.model_for(&session, person)?.or_else(|| settings.default_model());
    let front = db.front(&session.id)?;
    let window = model.as_ref().map(|model| recovery::window(db, &config, model)).transpose()?;
    let context_window = window.flatten();
    let context_tokens = match context_window {
        Some(_) => Some(Context::load(db, &session.id)?.size(0)),
        None => None,
    };
    let context_percent =
        context_tokens.zip(context_window).map(|(used, size)| (used * 100 / size.max(1)) as u32);
    let spent = db.totals(Selection::Session(&session.id), Grouping::All)?.pop().map(|total| total.usd);
    let processes = db.processes_of(&session.id, person)?;
    let is_running = |process: &&Process| process.is_running(db);
    let folder = config.has_host_tools(person).then(|| access::folder_of(&config, person, &session));
    let (machine, folder) = folder.map(|folder| (folder.machine, folder.path)).unwrap_or_default();
    Ok(SessionStatus {
        processes: processes.iter().filter(is_running).count(),
        cost: spent.filter(|usd| *usd > Usd(0)).map(Usd::dollars),
        folder,
        machine,
        in_default_folder: person.is_owner() && session.cwd.is_none(),
        name: session.name,
        title: session.title,
        shared: session.shared,
        model,
        context_percent,
        context_tokens,
        context_window,
        last_seq: db.last_seq(&session.id)?.0,
        turn: front.as_ref().map(|turn| turn.id.0),
        parked: front.is_some_and(|turn| turn.parked_since.is_some()),
        approval: if person.is_owner() { db.open_approval_in(&session.id)? } else { None },
        id: session.id.0,
    })
}
