//! Who is served, and what each person may reach. Every kind of input passes through `person_at`.

use anyhow::Result;
use baton_api::Origin;

use crate::config::Config;
use crate::domain::{Address, Folder, OWNER, Person, Platform, Request, SessionId, Source};
use crate::store::{Db, Session, Turn};

pub fn person_at(db: &Db, config: &Config, platform: Platform, origin: &Origin) -> Result<Option<Person>> {
    if let Some(name) = config.person_with(platform, &origin.user) {
        return Ok(Some(Person(name.into())));
    }
    let open = origin.space.as_ref().map_or(Ok(false), |space| db.is_open(platform, space))?;
    Ok(open.then(|| Person::guest(platform, &origin.user)))
}

/// For work that outlasts the message that began it, such as a goal.
pub fn is_still_served(db: &Db, config: &Config, request: &Request) -> Result<bool> {
    let person = &request.person;
    match &request.source {
        Source::Chat { chat, space: Some(space), .. } if person.is_guest() => {
            db.is_open(chat.platform, space)
        }
        _ => Ok(person.is_guest() || config.has_user(person)),
    }
}

/// A direct chat reads only its own person's sessions, even if the account has changed hands.
pub fn may_read(config: &Config, chat: &Address, session: &Session) -> bool {
    !chat.direct || config.person_with(chat.platform, &chat.id) == Some(&session.owner.0)
}

/// Anyone may talk in a session that was brought into their group, but not rewrite or copy it.
pub fn may_manage(person: &Person, session: &Session) -> bool {
    session.owner == *person || session.owner.is_group()
}

/// Where a person's tools work in a session. Only the owner's follow its folder.
pub fn folder_of(config: &Config, person: &Person, session: &Session) -> Folder {
    match person.is_owner() {
        true => session.cwd.clone().unwrap_or_else(|| config.workspace().into()),
        false => config.workspace_of(&person.0).into(),
    }
}

pub fn direct_chat(config: &Config, person: &str, platform: Platform) -> Option<Address> {
    let account = config.account_of(person, platform)?;
    config.serves(platform).then(|| Address::direct(platform, account))
}

/// Where to reach the owner: a chat that is on `session`, or else one that has not blocked the bot.
pub fn owners_chat(db: &Db, config: &Config, session: Option<&SessionId>) -> Result<Option<Address>> {
    let mut ranked = Vec::new();
    for chat in Platform::all().filter_map(|platform| direct_chat(config, OWNER, platform)) {
        let state = db.chat(&chat)?;
        ranked
            .push(((state.blocked.is_some(), session.is_none() || state.session.as_ref() != session), chat));
    }
    Ok(ranked.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, chat)| chat))
}

/// Whether a client is showing this turn: a person's terminal, or the script that asked for it.
pub fn is_watched(db: &Db, turn: &Turn) -> Result<bool> {
    let watchers = db.watchers(&turn.session)?;
    Ok(watchers
        .iter()
        .any(|watcher| watcher.interactive || turn.request.source.is_one_shot_of(watcher.runner)))
}
