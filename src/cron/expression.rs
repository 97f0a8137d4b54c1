//! Cron expressions.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;

use super::doubt::{Doubt, DoubtKind};
use crate::domain::{Time, Zone};
use crate::words;

pub fn is_one(text: &str) -> bool {
    let mut fields = text.split_whitespace();
    let numeric = |field: &str| field.chars().all(|c| c.is_ascii_digit() || ",-/".contains(c));
    text.starts_with('@')
        || text.contains('*')
        || (fields.clone().count() >= 5 && fields.by_ref().take(2).all(numeric))
}

pub fn parse(text: &str) -> Result<Cron, String> {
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

pub fn next_match(pattern: &Cron, after: Time, zone: Zone) -> Option<Time> {
    let after = Timestamp::from_second(after.0.div_euclid(1000)).ok()?.to_zoned_datetime(zone.rules());
    Some(Time(pattern.find_next_occurrence(&after, false).ok()?.timestamp().as_millisecond()))
}

/// For an expression that parses.
pub fn doubt(text: &str) -> Option<Doubt> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let has_seconds = fields.len() > 5;
    let &[minute, hour, day, month, weekday, ..] = &fields[usize::from(has_seconds)..] else { return None };
    let mut steps = vec![
        (minute, 60, "m", "hour"),
        (hour, 24, "h", "day"),
        (day, 31, "d", "month"),
        (month, 12, " months", "year"),
    ];
    steps.extend(has_seconds.then_some((fields[0], 60, "s", "minute")));
    let seconds_first = || Doubt::caveat("the first field is the second", None::<&str>);
    let doubts = [
        has_seconds.then(|| other_order(&fields)).flatten(),
        quartz_weekday(day, weekday),
        weekday_with_step(weekday),
        day_and_weekday([minute, hour, day, month, weekday]),
        every_minute([minute, hour, day, month, weekday]).filter(|_| !has_seconds),
    ];
    let steps = steps.into_iter().filter_map(|(field, range, unit, whole)| step(field, range, unit, whole));
    let all = doubts.into_iter().flatten().chain(steps).chain(has_seconds.then(seconds_first));
    all.min_by_key(|doubt| doubt.kind == DoubtKind::Caveat)
}

/// A step starts afresh with each hour, day or month, so it is an interval only if it divides that.
fn step(field: &str, range: u32, unit: &str, whole: &str) -> Option<Doubt> {
    let (start, step) = field.split_once('/')?;
    let step: u32 = step.parse().ok()?;
    let (field, interval) = (words::code(field), [format!("every {step}{unit}")]);
    if step > range {
        Some(Doubt::unclear(
            format!("{field} starts afresh each {whole}, so it never gets that far"),
            interval,
        ))
    } else if matches!(start, "*" | "0") && !range.is_multiple_of(step) {
        Some(Doubt::caveat(format!("{field} starts afresh each {whole}, so the gaps are uneven"), interval))
    } else {
        None
    }
}

/// Other schedulers put a sixth field last. Read from the wrong end, a daily time becomes an hourly one.
fn other_order(fields: &[&str]) -> Option<Doubt> {
    let &[first, second, "*", day, month, last @ ("*" | "0")] = fields else { return None };
    let is_time_of_day = first.parse::<u8>().is_ok() && second.parse::<u8>().is_ok_and(|hour| hour < 24);
    let is_plain_hourly = first == "0" && [day, month, last] == ["*"; 3];
    // A last `0` is more likely the second than a limit to Sundays.
    (last == "0" || (is_time_of_day && !is_plain_hourly)).then(|| {
        let why = "six fields begin with the second here, so it would run every hour";
        Doubt::unclear(why, [fields[..5].join(" "), fields[1..].join(" ")])
    })
}

/// The `?` comes from Quartz, which numbers the weekdays from Sunday as 1.
fn quartz_weekday(day: &str, weekday: &str) -> Option<Doubt> {
    (day == "?" && weekday.starts_with(|c: char| c.is_ascii_digit())).then(|| {
        Doubt::unclear("schedulers that use `?` number the weekdays differently", ["0 9 * * MON-FRI"])
    })
}

/// `MON/2` is written for every other Monday.
fn weekday_with_step(weekday: &str) -> Option<Doubt> {
    let (start, _) = weekday.split_once('/')?;
    start.chars().all(char::is_alphanumeric).then(|| {
        let why = format!("{} steps through the days of each week, not through weeks", words::code(weekday));
        Doubt::unclear(why, ["every other monday at 09:00", "0 9 * * MON,WED,FRI"])
    })
}

/// `* 9 * * *` is often written for nine o'clock.
fn every_minute([minute, hour, day, month, weekday]: [&str; 5]) -> Option<Doubt> {
    (minute == "*" && hour != "*").then(|| {
        Doubt::caveat("the first `*` means every minute", [format!("0 {hour} {day} {month} {weekday}")])
    })
}

fn day_and_weekday([minute, hour, day, month, weekday]: [&str; 5]) -> Option<Doubt> {
    if [day, weekday].iter().any(|field| matches!(*field, "*" | "?")) || weekday.starts_with('+') {
        return None;
    }
    let why = "it runs on those days of the month and also on those weekdays";
    let week = ["1-7", "8-14", "15-21", "22-28"].iter().position(|week| *week == day);
    Some(match week.filter(|_| weekday.chars().all(char::is_alphanumeric)) {
        Some(week) => Doubt::unclear(why, [format!("{minute} {hour} * {month} {weekday}#{}", week + 1)]),
        None => Doubt::caveat(why, [format!("{minute} {hour} {day} {month} +{weekday}")]),
    })
}
