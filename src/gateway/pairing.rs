//! Linking a chat account to a name in `[users]`, with a code from `baton pair`.

use std::time::Duration;

use anyhow::Result;
use baton_api::commands::{self, Command, Line};

use crate::config::{self, Settings};
use crate::domain::{Address, Moment, Person};
use crate::misuse::misuse;
use crate::store::{Db, Store};
use crate::{secrets, words};

pub const CODE_LASTS: Duration = Duration::from_mins(10);
const CODE_LENGTH: usize = 8;
const TRIES_AN_HOUR: u64 = 5;
/// Without the letters and digits that look alike.
const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

pub async fn new_code(store: &Store, name: &str) -> Result<String> {
    config::check_user_name(name).map_err(|problem| misuse!("Cannot pair: {problem}"))?;
    let mut bytes = [0; CODE_LENGTH];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow::anyhow!("The system gave no random numbers: {error}"))?;
    let code: String = bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect();
    let (stored, person) = (code.clone(), Person(name.into()));
    store.write(move |db| db.add_pair_code(&stored, &person, Moment::now() + CODE_LASTS)).await?;
    Ok(code)
}

/// For a message in a group, where others may have read a code: after `/pair`, or in a link.
pub fn void_codes_in(db: &Db, text: &str) -> Result<()> {
    let after_command = match commands::parse(text) {
        Line::Command(spec, code) if spec.command == Command::Pair => Some(code),
        _ => None,
    };
    let in_links = text.split("start=").skip(1).filter_map(|rest| rest.get(..CODE_LENGTH));
    after_command.into_iter().chain(in_links).try_for_each(|code| db.redeem_pair_code(code).map(drop))
}

/// The answer to `/pair CODE` in a direct chat. Whoever keeps guessing gets none.
pub fn redeem(db: &Db, settings: &Settings, account: &Address, typed: &str) -> Result<Option<String>> {
    let tries = db.count_pair_try(account, Duration::from_hours(1))?;
    if tries > TRIES_AN_HOUR {
        return Ok(
            (tries == TRIES_AN_HOUR + 1).then(|| "Too many tries. Wait an hour, then use a new code.".into())
        );
    }
    let linked = db.atomically(|db| {
        let Some(person) = db.redeem_pair_code(typed)? else { return Ok(None) };
        link(settings, account, &person).map(|()| Some(person))
    });
    Ok(Some(match linked {
        Ok(Some(person)) => {
            format!("Paired as **{}**. Send a message, or /help for the commands.", words::escape(&person.0))
        }
        Ok(None) => "That code is wrong, used or expired. `baton pair` prints a new one.".into(),
        Err(error) if crate::store::is_transient(&error) => return Err(error),
        Err(error) => format!(
            "The code is right, but the link could not be saved. {}",
            secrets::mask(&format!("{error:#}"))
        ),
    }))
}

/// `bot.toml` stays the one list of who is served, so deleting a line there revokes the link.
fn link(settings: &Settings, Address { platform, id, .. }: &Address, person: &Person) -> Result<()> {
    let current = settings.current();
    let written = id
        .number()
        .filter(|number| number.to_string() == id.0)
        .map_or_else(|| toml_edit::Value::from(id.0.as_str()), Into::into);
    let by_hand = format!("Add `{} = {written}` under `[users.{}]` yourself", platform.key(), person.0);
    config::edit(&current.paths, |document| {
        if let Some(former) = current.person_with(*platform, id).filter(|former| *former != person.0) {
            config::table_at(document, &["users", former])?.remove(platform.key());
        }
        config::set(document, &["users", &person.0, platform.key()], written)
    })
    .map_err(|error| anyhow::anyhow!("{error:#}\n\n{by_hand}, or fix that and send the code again."))?;
    settings.reload()
}
