//! Where a job's results go, and whether its creator may still have them.

use anyhow::Result;
use baton_api::{Chat, ChatKind};

use crate::config::Config;
use crate::domain::{Address, Person, Platform};
use crate::misuse::misuse;
use crate::store::{Db, Destination, Job};
use crate::words;

pub fn parse(text: &str) -> Result<Destination> {
    let text = text.trim();
    if let Some(chat) = typed_chat(text) {
        return Ok(Destination::Chat(chat));
    }
    match (&*text.to_lowercase(), Platform::named(text)) {
        ("" | "here" | "origin", _) => Ok(Destination::Direct(None)),
        ("none" | "local", _) => Ok(Destination::Nowhere),
        (_, Some(platform)) => Ok(Destination::Direct(Some(platform))),
        _ => Err(misuse!(
            "Cannot deliver to {}. Write a platform ({}) for your direct chat, PLATFORM:ID for another chat, or none.",
            words::code(&words::clip(text, 40)),
            Platform::keys()
        )),
    }
}

fn typed_chat(text: &str) -> Option<Address> {
    let mut chat: Address = text.parse().ok()?;
    let spec = chat.platform.spec();
    if chat.direct && (spec.parse_account)(&chat.id.0).is_err() {
        // The `@` that marks a direct chat may begin the account too.
        chat.id = (spec.parse_account)(&format!("@{}", chat.id)).ok()?;
    }
    let kind = (spec.chat_kind)(&Chat { id: chat.id.clone(), topic: chat.topic.clone() })?;
    chat.direct |= kind == ChatKind::Direct;
    Some(chat)
}

/// The reverse of [`parse`].
pub fn as_text(destination: &Destination) -> String {
    match destination {
        Destination::Direct(None) => String::new(),
        Destination::Direct(Some(platform)) => platform.key().into(),
        Destination::Chat(chat) => chat.to_string(),
        Destination::Nowhere => "none".into(),
    }
}

/// A direct chat goes by its person, so that it follows them to a new account.
pub fn of_chat(chat: &Address) -> Destination {
    match chat.direct && chat.topic.is_none() {
        true => Destination::Direct(Some(chat.platform)),
        false => Destination::Chat(chat.clone()),
    }
}

pub fn is_own(config: &Config, person: &Person, chat: &Address) -> bool {
    chat.direct && config.account_of(&person.0, chat.platform) == Some(&chat.id)
}

/// The chat as the settings stand now.
pub fn resolve(config: &Config, job: &Job) -> Option<Address> {
    let direct = |platform| Some(Address::direct(platform, config.account_of(&job.person.0, platform)?));
    match &job.destination {
        Destination::Nowhere => None,
        Destination::Chat(chat) if !chat.direct || is_own(config, &job.person, chat) => Some(chat.clone()),
        Destination::Chat(chat) => direct(chat.platform),
        Destination::Direct(Some(platform)) => direct(*platform),
        Destination::Direct(None) => {
            let linked = || Platform::all().filter_map(direct);
            linked().find(|chat| config.serves(chat.platform)).or_else(|| linked().next())
        }
    }
}

/// Whether the job's creator is still served: listed in `[users]`, or a guest where that is allowed.
pub fn has_access(db: &Db, config: &Config, job: &Job) -> Result<bool> {
    if config.has_user(&job.person) {
        return Ok(true);
    }
    match (&job.destination, &job.space) {
        (Destination::Chat(chat), Some(space)) if job.person.is_guest() => db.is_open(chat.platform, space),
        _ => Ok(false),
    }
}
