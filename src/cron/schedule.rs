//! When a job runs. Everything here is a pure function of the times that it is given.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Days, NaiveDateTime};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};

use super::phrase;
use super::zone::{self, Zone};
use crate::domain::Time;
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
        // Phones and word processors turn the hyphen of a range into a dash.
        let text = &*text.trim().replace('–', "-");
        let rule = if text.len() > 200 {
            Err("it is over 200 characters long".into())
        } else if let Some(time) = with_offset(text) {
            Ok(Rule::Once(time))
        } else if is_pattern(text) {
            pattern(text).map(|pattern| Rule::Patterns(vec![pattern]))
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
        Schedule::parse(&job.schedule, zone::named(&job.zone)?, job.created_at)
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
                let passed = (zone::local(after, self.zone).date() - first.date()).num_days().max(0) as u64;
                let nth =
                    |n: u64| zone::instant(first.checked_add_days(Days::new(n * *days as u64))?, self.zone);
                (passed / *days as u64..).map_while(nth).find(|time| *time > after)
            }
            Rule::Patterns(patterns) => {
                patterns.iter().filter_map(|pattern| zone::next_match(pattern, after, self.zone)).min()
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

/// A date and time that states its offset from UTC, with or without seconds.
fn with_offset(text: &str) -> Option<Time> {
    let in_minutes = || DateTime::parse_from_str(&text.replacen('T', " ", 1), "%Y-%m-%d %H:%M%#z");
    DateTime::parse_from_rfc3339(text)
        .or_else(|_| in_minutes())
        .ok()
        .map(|time| Time(time.timestamp_millis()))
}

fn is_pattern(text: &str) -> bool {
    let mut fields = text.split_whitespace();
    let numeric = |field: &str| field.chars().all(|c| c.is_ascii_digit() || ",-/".contains(c));
    text.starts_with('@')
        || text.contains('*')
        || (fields.clone().count() >= 5 && fields.by_ref().take(2).all(numeric))
}

pub fn pattern(text: &str) -> Result<Cron, String> {
    // As in Vixie cron, a job at listed times runs once even when the clocks change.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    if text.starts_with('@') {
        let known = "the short names are @hourly, @daily, @weekly, @monthly and @yearly";
        return parser.parse(text).map_err(|_| known.into());
    }
    let fields: Vec<String> = text.split_whitespace().map(shorten_names).collect();
    parser.parse(&fields.join(" ")).map_err(|error| {
        const MEANINGS: [&str; 7] = [
            "a second (0-59)",
            "a minute (0-59)",
            "an hour (0-23)",
            "a day of the month (1-31)",
            "a month (1-12 or JAN-DEC)",
            "a day of the week (0-7 or SUN-SAT)",
            "a year",
        ];
        if !(5..=7).contains(&fields.len()) {
            return format!(
                "a cron expression has five fields (minute, hour, day, month, weekday), not {}",
                fields.len()
            );
        }
        let fails_alone = |(index, field): &(usize, &String)| {
            let mut probe = vec!["*"; fields.len()];
            probe[*index] = field;
            parser.parse(&probe.join(" ")).is_err()
        };
        match fields.iter().enumerate().find(fails_alone) {
            Some((index, field)) => {
                format!("{} is not {}", words::code(field), MEANINGS[index + usize::from(fields.len() == 5)])
            }
            None => error.to_string(),
        }
    })
}

/// The parser knows MON but not Monday.
fn shorten_names(field: &str) -> String {
    let pieces = field.split_inclusive([',', '-', '#', '/']).map(|piece| {
        let name = piece.trim_end_matches([',', '-', '#', '/']);
        let known = name.parse::<chrono::Weekday>().is_ok() || name.parse::<chrono::Month>().is_ok();
        if known { format!("{}{}", &name[..3], &piece[name.len()..]) } else { piece.to_owned() }
    });
    pieces.collect()
}

#[cfg(test)]
mod tests;
