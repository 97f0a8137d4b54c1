//! `/timezone`.

use anyhow::Result;

use super::{Caller, CommandResult};
use crate::config::ZoneSource;
use crate::domain::{Time, Zone};
use crate::store::Db;
use crate::words;

pub fn timezone(db: &Db, caller: &Caller, argument: &str) -> Result<CommandResult> {
    let (person, before) = (&caller.person, db.zone_of(&caller.config, &caller.person)?);
    match words::first_word(argument) {
        (verb, "") if matches!(&*verb, "" | "show") => {}
        (verb, "") if matches!(&*verb, "reset" | "default" | "clear") => db.choose_zone(person, None)?,
        (verb, name) if verb == "set" && !name.is_empty() => {
            db.choose_zone(person, Some(Zone::chosen(name)?))?
        }
        _ => db.choose_zone(person, Some(Zone::chosen(argument)?))?,
    }
    let (default, source) = caller.config.zone_for(person);
    let chosen = db.chosen_zone(person)?;
    let zone = chosen.unwrap_or(default);
    let origin = match source {
        _ if chosen.is_some() => format!("`/timezone reset` goes back to {}.", words::code(default.name())),
        ZoneSource::User => "It is set for you in bot.toml. To change it, send `/timezone CITY`.".into(),
        ZoneSource::Variable => "It comes from the variable TZ. To change it, send `/timezone CITY`.".into(),
        ZoneSource::System => "It is that of Baton's machine. To change it, send `/timezone CITY`.".into(),
    };
    let has_jobs_elsewhere =
        zone != before && db.jobs_of(person)?.iter().any(|job| !job.is_webhook && job.zone != zone.name());
    let jobs = match has_jobs_elsewhere {
        true => {
            format!("Your jobs keep their zones. `/cron edit NAME --timezone {}` moves one.", zone.name())
        }
        false => String::new(),
    };
    let now = zone.at(Time::now()).format("%A %H:%M (UTC%:z)");
    let state = format!("Your time zone is {}, where it is {now}. {origin}", words::code(zone.name()));
    Ok(words::paragraphs([state, jobs]).into())
}
