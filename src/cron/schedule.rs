//! When a job runs. Everything here is a pure function of the times that it is given.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Days, NaiveDateTime};
use croner::Cron;

use super::doubt::Doubt;
use super::{expression, phrase};
use crate::domain::{Time, Zone};
use crate::misuse::misuse;
use crate::store::Job;
use crate::words;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub zone: Zone,
    rule: Rule,
}

#[derive(Clone, Debug)]
pub enum Rule {
    Once(Time),
    /// Elapsed time, whatever the clocks do.
    Every {
        from: Time,
        step: Duration,
    },
    /// The same time on the wall clock.
    EveryDays {
        first: NaiveDateTime,
        days: u32,
    },
    /// Whenever one of them matches.
    Patterns(Vec<Cron>),
}

impl Schedule {
    /// Words such as "tomorrow" count from `now`.
    pub fn parse(text: &str, zone: Zone, now: Time) -> Result<Schedule> {
        let text = &*tidied(text);
        let rule = if text.len() > 200 {
            Err("it is over 200 characters long".into())
        } else if let Some(time) = with_offset(text) {
            Ok(Rule::Once(time))
        } else if expression::is_one(text) {
            expression::parse(text).map(|pattern| Rule::Patterns(vec![pattern]))
        } else {
            phrase::read(text, zone, now)
        };
        let rule = rule.map_err(|problem| {
            misuse!(
                "Bad schedule {}: {problem}. Schedules look like `every 30m`, `weekdays at 18:30`, `in 20m`, \
                 `2030-01-31 09:00` or `0 9 * * MON`.",
                words::code(&words::one_line(text, 60))
            )
        })?;
        Ok(Schedule { zone, rule })
    }

    pub fn of(job: &Job) -> Result<Schedule> {
        Schedule::parse(&job.schedule, Zone::named(&job.zone)?, job.created_at)
    }

    pub fn once(&self) -> Option<Time> {
        if let Rule::Once(time) = self.rule { Some(time) } else { None }
    }

    pub fn next_after(&self, after: Time) -> Option<Time> {
        match &self.rule {
            Rule::Once(time) => Some(*time).filter(|time| *time > after),
            Rule::Every { from, step } => {
                let step = step.as_millis() as i64;
                Some(Time(after.0 + step - (after.0 - from.0).rem_euclid(step)))
            }
            Rule::EveryDays { first, days } => {
                let passed = (self.zone.local(after).date() - first.date()).num_days().max(0) as u64;
                let nth = |n: u64| self.zone.instant(first.checked_add_days(Days::new(n * *days as u64))?);
                (passed / *days as u64..).map_while(nth).find(|time| *time > after)
            }
            Rule::Patterns(patterns) => {
                patterns.iter().filter_map(|pattern| expression::next_match(pattern, after, self.zone)).min()
            }
        }
    }

    pub fn after(&self, after: Time) -> impl Iterator<Item = Time> {
        let mut last = after;
        std::iter::from_fn(move || self.next_after(last).inspect(|next| last = *next))
    }

    /// The last occurrence up to `now`, given an earlier one. It bisects, since a job may have
    /// missed millions.
    pub fn latest(&self, mut known: Time, now: Time) -> Time {
        let mut none_after = now;
        let is_past = |time: &Time| *time <= now;
        while let Some(next) = self.next_after(known).filter(is_past) {
            let middle = Time(next.0.midpoint(none_after.0));
            known = self.next_after(middle).filter(is_past).unwrap_or_else(|| {
                none_after = middle;
                next
            });
        }
        known
    }
}

/// What else a schedule that parses may have been meant as.
pub fn doubt(text: &str, zone: Zone, now: Time) -> Option<Doubt> {
    let text = &*tidied(text);
    let mut doubt = match with_offset(text) {
        Some(_) => None,
        None if expression::is_one(text) => expression::doubt(text),
        None => phrase::doubt(text, zone, now),
    }?;
    doubt.choices.retain(|choice| Schedule::parse(choice, zone, now).is_ok());
    Some(doubt)
}

pub fn doubt_about(job: &Job) -> Option<Doubt> {
    doubt(&job.schedule, Zone::named(&job.zone).ok()?, job.created_at)
}

/// Takes the zone off the end of "weekdays at 9 Europe/Berlin" or "18:00 UTC".
pub fn split_zone(schedule: &str) -> (&str, Option<Zone>) {
    let last = schedule.trim().rsplit_once(char::is_whitespace);
    let plain = |word: &str| word.contains('/') || ["utc", "gmt"].contains(&&*word.to_lowercase());
    match last.filter(|(_, word)| plain(word)).map(|(rest, word)| (rest, Zone::named(word))) {
        Some((rest, Ok(zone))) => (rest.trim_end().trim_end_matches(" in"), Some(zone)),
        _ => (schedule.trim(), None),
    }
}

/// Phones and word processors turn the hyphen of a range into a dash.
fn tidied(text: &str) -> String {
    text.trim().replace('–', "-")
}

/// A date and time that states its offset from UTC, with or without seconds.
fn with_offset(text: &str) -> Option<Time> {
    let in_minutes = || DateTime::parse_from_str(&text.replacen('T', " ", 1), "%Y-%m-%d %H:%M%#z");
    DateTime::parse_from_rfc3339(text)
        .or_else(|_| in_minutes())
        .ok()
        .map(|time| Time(time.timestamp_millis()))
}

#[cfg(test)]
mod tests;
