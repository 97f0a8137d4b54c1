//! Schedules in words: "every 30m", "weekdays at 18:30", "tomorrow 9am", "in half an hour".

mod doubts;

use std::ops::Range;
use std::time::Duration;

use chrono::{Datelike, Days, Month, Months, NaiveDate, NaiveDateTime, NaiveTime, Timelike, Weekday};

use super::doubt::Doubt;
use super::expression;
use super::schedule::Rule;
use crate::domain::{Time, Zone};
use crate::words;

type Result<T> = std::result::Result<T, String>;

/// What the words said, in any order.
#[derive(Clone, Default)]
struct Phrase {
    repeats: bool,
    from_now: bool,
    /// "Next Friday" is never today.
    not_today: bool,
    elapsed: Duration,
    days: Option<u32>,
    months: u32,
    weekdays: Vec<Weekday>,
    year: Option<i32>,
    month: Option<u32>,
    /// Of the month.
    dates: Vec<u32>,
    last_day: bool,
    times: Vec<Spoken>,
    /// The usual hour of "morning" or "evening".
    part_of_day: Option<u32>,
    /// In the order in which they were written.
    parts: Vec<Part>,
}

/// One to three tokens that were read together.
#[derive(Clone)]
struct Part {
    kind: Kind,
    span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// `unit` is in seconds. "2 hours" is counted, and "hour" and "hourly" are not.
    Length {
        unit: f64,
        counted: bool,
    },
    Time,
    PartOfDay,
    /// Such as "tomorrow".
    RelativeDay,
    Weekday,
    /// "Other Friday".
    OtherWeekday,
    /// Of the month.
    Date,
    Month,
    FullDate,
    Other,
}

#[derive(Clone, Copy)]
enum Spoken {
    Exact(NaiveTime),
    /// Without am or pm.
    Written(NaiveTime),
    /// "At 6", which may be either.
    BareHour(NaiveTime),
}

const DEFAULT_HOUR: u32 = 9;
const LONGEST_DAYS: f64 = 36_600.0;

pub fn read(text: &str, zone: Zone, now: Time) -> Result<Rule> {
    let phrase = Phrase::of(&normalised(text))?;
    if phrase.repeats { phrase.repeating(zone, now) } else { phrase.single(zone, now).map(Rule::Once) }
}

/// For a text that [`read`] takes.
pub fn doubt(text: &str, zone: Zone, now: Time) -> Option<Doubt> {
    let text = &normalised(text);
    doubts::Reading { phrase: &Phrase::of(text).ok()?, text, now: zone.local(now) }.doubt()
}

fn normalised(text: &str) -> String {
    const SAME: [(&str, &str); 4] =
        [("a.m.", "am"), ("p.m.", "pm"), ("half an hour", "30m"), ("half hour", "30m")];
    SAME.iter().fold(text.to_lowercase(), |text, (long, short)| text.replace(long, short))
}

/// Numbers come apart from their letters: "9am" and "1h30m" are two and four tokens.
fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for mut word in text.split(|c: char| c.is_whitespace() || c == ',').map(|word| word.trim_end_matches('.'))
    {
        while let Some(first) = word.chars().next() {
            let ends = |c: char| if first.is_ascii_digit() { c.is_alphabetic() } else { c.is_ascii_digit() };
            let (token, rest) = word.split_at(word.find(ends).unwrap_or(word.len()));
            tokens.push(token);
            word = rest;
        }
    }
    tokens
}

impl Phrase {
    fn of(text: &str) -> Result<Phrase> {
        let (mut phrase, tokens) = (Phrase::default(), tokens(text));
        let start = |token: &str| token.as_ptr().addr() - text.as_ptr().addr();
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            let (kind, count) = phrase.take(rest)?;
            let last = rest[count - 1];
            phrase.parts.push(Part { kind, span: start(rest[0])..start(last) + last.len() });
            rest = &rest[count..];
        }
        Ok(phrase)
    }

    /// Reads the first few tokens, and says what they were and how many.
    fn take(&mut self, tokens: &[&str]) -> Result<(Kind, usize)> {
        let (word, next) = (tokens[0], tokens.get(1).copied().unwrap_or_default());
        if let Some(amount) = amount(word)
            && let Some(unit) = self.add_length(amount, next)?
        {
            return Ok((Kind::Length { unit, counted: true }, 2));
        }
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            return self.take_number(word, next);
        }
        if tokens.starts_with(&["day", "after", "tomorrow"]) {
            return self.add_length(2.0, "days").map(|_| (Kind::RelativeDay, 3));
        }
        if let (Some(from), "to" | "through" | "-", Some(to)) =
            (weekday(word), next, tokens.get(2).and_then(|to| weekday(to)))
        {
            self.add_weekdays(from, to);
            return Ok((Kind::Weekday, 3));
        }
        if let Ok(month) = word.replace("sept", "sep").parse::<Month>().or_else(|_| word.parse()) {
            self.month = Some(month.number_from_month());
            let is_date = self.dates.is_empty() && next.len() <= 2 && next.parse::<u32>().is_ok();
            let is_date = is_date && !tokens.get(2).is_some_and(|after| is_ordinal(after));
            return if is_date {
                self.add_date(next).map(|()| (Kind::Month, 2))
            } else {
                Ok((Kind::Month, 1))
            };
        }
        let kind = match (word, next) {
            ("last", "day") => {
                self.last_day = true;
                Kind::Date
            }
            ("from", "now") => {
                self.from_now = true;
                Kind::Other
            }
            ("in", "the") => Kind::Other,
            ("other", _) if weekday(next).is_some() => {
                (self.days, self.weekdays) = (Some(14), weekday(next).into_iter().collect());
                Kind::OtherWeekday
            }
            _ => return self.take_word(word).map(|kind| (kind, 1)),
        };
        Ok((kind, 2))
    }

    fn take_number(&mut self, number: &str, next: &str) -> Result<(Kind, usize)> {
        if is_ordinal(next) {
            self.add_date(number).map(|()| (Kind::Date, 2))
        } else if matches!(next, "am" | "pm") {
            self.times.push(time_of_day(number, Some(next))?);
            Ok((Kind::Time, 2))
        } else if number.contains(['-', '/']) {
            let date = NaiveDate::parse_from_str(&number.replace('/', "-"), "%Y-%m-%d")
                .ok()
                .filter(|date| date.year() > 999);
            let date = date.ok_or_else(|| {
                format!("{} is not a date (write year-month-day, or the month's name)", words::code(number))
            })?;
            (self.year, self.month, self.dates) = (Some(date.year()), Some(date.month()), vec![date.day()]);
            Ok((Kind::FullDate, 1))
        } else if next.parse::<Month>().is_ok() && self.dates.is_empty() && !number.contains(':') {
            self.add_date(number).map(|()| (Kind::Date, 1))
        } else if let (Some(_), Ok(year @ 1000..=9999)) = (self.month, number.parse()) {
            self.year = Some(year);
            Ok((Kind::Other, 1))
        } else {
            self.times.push(time_of_day(number, None)?);
            Ok((Kind::Time, 1))
        }
    }

    fn take_word(&mut self, word: &str) -> Result<Kind> {
        match word {
            "at" | "on" | "the" | "and" | "&" | "of" | "this" | "once" | "t" | "o'clock" | "o’clock" => {}
            "every" | "each" => self.repeats = true,
            "in" | "after" => self.from_now = true,
            "next" => self.not_today = true,
            "today" | "tomorrow" => {
                self.days = Some(u32::from(word == "tomorrow"));
                return Ok(Kind::RelativeDay);
            }
            "tonight" => {
                (self.days, self.part_of_day) = (Some(0), Some(20));
                return Ok(Kind::RelativeDay);
            }
            "noon" | "midday" | "midnight" => {
                self.times.push(Spoken::Exact(hour(if word == "midnight" { 0 } else { 12 })));
                return Ok(Kind::Time);
            }
            _ => return self.take_period(word),
        }
        Ok(Kind::Other)
    }

    /// A part of the day, some days of the week, or a unit of time.
    fn take_period(&mut self, word: &str) -> Result<Kind> {
        const PARTS_OF_DAY: [(&str, u32); 4] =
            [("morning", DEFAULT_HOUR), ("afternoon", 15), ("evening", 18), ("night", 21)];
        if let Some((_, usual)) = PARTS_OF_DAY.iter().find(|(name, _)| *name == word) {
            self.part_of_day = Some(*usual);
            return Ok(Kind::PartOfDay);
        }
        let (from, to) = word.split_once('-').unwrap_or((word, word));
        let weekdays = match (word, weekday(from), weekday(to)) {
            ("weekday" | "weekdays" | "workday" | "workdays", ..) => Some((Weekday::Mon, Weekday::Fri, true)),
            ("weekend" | "weekends", ..) => Some((Weekday::Sat, Weekday::Sun, word.ends_with('s'))),
            (_, Some(from), Some(to)) => Some((from, to, word.ends_with("days") || from != to)),
            _ => None,
        };
        if let Some((from, to, repeats)) = weekdays {
            self.repeats |= repeats;
            self.add_weekdays(from, to);
            return Ok(Kind::Weekday);
        }
        let name = match word {
            "daily" | "everyday" => "day",
            "hourly" | "weekly" | "monthly" | "yearly" => word.trim_end_matches("ly"),
            _ => word,
        };
        self.repeats |= name != word;
        match if self.repeats || self.not_today { self.add_length(1.0, name)? } else { None } {
            Some(unit) => Ok(Kind::Length { unit, counted: false }),
            None => Err(format!("the word {} is not understood", words::code(word))),
        }
    }

    /// Gives the seconds in `unit`, if it is one.
    fn add_length(&mut self, amount: f64, unit: &str) -> Result<Option<f64>> {
        let seconds = match unit.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(unit) {
            "s" | "sec" | "second" => 1.0,
            "m" | "min" | "minute" => 60.0,
            "h" | "hr" | "hour" => 3600.0,
            "d" | "day" => 86_400.0,
            "w" | "wk" | "week" => 7.0 * 86_400.0,
            "mo" | "month" => 30.0 * 86_400.0,
            "y" | "yr" | "year" => 360.0 * 86_400.0,
            _ => return Ok(None),
        };
        let (days, whole) = (amount * seconds / 86_400.0, amount.fract() == 0.0);
        if amount * seconds < 1.0 || days > LONGEST_DAYS {
            return Err(format!("`{amount} {unit}` is not between a second and a hundred years"));
        } else if whole && seconds >= 30.0 * 86_400.0 {
            self.months += days as u32 / 30;
        } else if whole && seconds >= 86_400.0 {
            self.days = Some(self.days.unwrap_or(0) + days as u32);
        } else {
            self.elapsed += Duration::from_secs_f64(amount * seconds);
        }
        Ok(Some(seconds))
    }

    fn add_weekdays(&mut self, from: Weekday, to: Weekday) {
        let week = std::iter::successors(Some(from), |day| Some(day.succ()));
        self.weekdays.extend(week.take(to.days_since(from) as usize + 1));
    }

    fn add_date(&mut self, number: &str) -> Result<()> {
        let date = number.parse().ok().filter(|date| (1..=31).contains(date));
        self.dates.push(date.ok_or_else(|| format!("{} is not a day of the month", words::code(number)))?);
        Ok(())
    }

    fn names_a_time(&self) -> bool {
        !self.times.is_empty() || self.part_of_day.is_some()
    }

    fn names_a_date(&self) -> bool {
        !self.dates.is_empty() || self.month.is_some() || self.last_day
    }

    fn times_of_day(&self) -> Vec<NaiveTime> {
        let after_noon = |time: NaiveTime| match self.part_of_day {
            Some(15 | 18) => time.hour() < 12,
            // "2 at night" is in the small hours.
            Some(20..) => (5..=12).contains(&time.hour()),
            _ => false,
        };
        let resolve = |spoken: &Spoken| match *spoken {
            Spoken::Written(time) | Spoken::BareHour(time) if after_noon(time) => half_a_day_on(time),
            Spoken::Exact(time) | Spoken::Written(time) | Spoken::BareHour(time) => time,
        };
        match self.times[..] {
            [] => vec![hour(self.part_of_day.unwrap_or(DEFAULT_HOUR))],
            _ => self.times.iter().map(resolve).collect(),
        }
    }

    /// The length of "90m" or "1d 12h", which cannot be mixed with days and times.
    fn length(&self) -> Result<Duration> {
        if self.names_a_time() || self.names_a_date() || !self.weekdays.is_empty() || self.months > 0 {
            return Err(
                "hours or minutes cannot be mixed with days and times, except in a cron expression".into()
            );
        }
        Ok(self.elapsed + Duration::from_hours(24) * self.days.unwrap_or(0))
    }

    fn repeating(&self, zone: Zone, now: Time) -> Result<Rule> {
        if self.from_now || self.year.is_some() || self.days == Some(0) {
            return Err("it cannot both repeat and name one day".into());
        } else if !self.elapsed.is_zero() {
            return Ok(Rule::Every { from: now, step: self.length()? });
        }
        match self.days {
            Some(days @ 2..) if days != 7 || self.weekdays.is_empty() => self.every_days(days, zone, now),
            None if self.months == 0
                && self.weekdays.is_empty()
                && !self.names_a_date()
                && self.part_of_day.is_none() =>
            {
                Err("it does not say how often, as in `every day at 9` or `every 9m`".into())
            }
            _ => self.patterns(zone.local(now).date()),
        }
    }

    fn every_days(&self, days: u32, zone: Zone, now: Time) -> Result<Rule> {
        let fits_weekday = self.weekdays.is_empty() || (self.weekdays.len() == 1 && days.is_multiple_of(7));
        if self.names_a_date() {
            return Err(
                "a date does not go with days or weeks (an interval is written `every 2 weeks`)".into()
            );
        } else if self.times.len() > 1 || self.months > 0 || !fits_weekday {
            return Err("every few days or weeks takes one time of day, and at most one weekday".into());
        }
        let now = zone.local(now);
        let first = match self.names_a_time() || !self.weekdays.is_empty() {
            true => self.first_match(now, &self.times_of_day())?,
            false => now + Days::new(days.into()),
        };
        Ok(Rule::EveryDays { first, days })
    }

    fn patterns(&self, today: NaiveDate) -> Result<Rule> {
        if !self.weekdays.is_empty() && (self.names_a_date() || self.months > 0) {
            return Err("a weekday of the month needs a cron expression, such as `0 9 * * MON#1`".into());
        }
        let field = |items: Vec<String>| if items.is_empty() { "*".into() } else { items.join(",") };
        let first_month = self.month.unwrap_or(today.month());
        let months: Vec<u32> = match self.months {
            0 | 1 => self.month.into_iter().collect(),
            step if 12u32.is_multiple_of(step) => {
                (1..=12).filter(|month| month % step == first_month % step).collect()
            }
            step => return Err(format!("{step} months do not divide a year")),
        };
        let mut dates: Vec<String> =
            self.dates.iter().map(u32::to_string).chain(self.last_day.then(|| "L".into())).collect();
        if dates.is_empty() && self.months > 0 {
            dates.push("1".into());
        }
        let weekdays = field(self.weekdays.iter().map(Weekday::to_string).collect());
        let days =
            format!("{} {} {weekdays}", field(dates), field(months.iter().map(u32::to_string).collect()));
        let at = |time: NaiveTime| {
            expression::parse(&format!("{} {} {} {days}", time.second(), time.minute(), time.hour()))
        };
        self.times_of_day().into_iter().map(at).collect::<Result<_>>().map(Rule::Patterns)
    }

    fn single(&self, zone: Zone, now: Time) -> Result<Time> {
        if !self.elapsed.is_zero() {
            let unclear = "put `in` before it to run once, or `every` to repeat";
            return if self.from_now { Ok(now + self.length()?) } else { Err(unclear.into()) };
        } else if self.times.len() > 1 || self.weekdays.len() > 1 || self.dates.len() > 1 {
            return Err("it names several days or times, so it needs `every`".into());
        }
        let wall = self.wall_time(zone.local(now))?;
        zone.instant(wall).ok_or_else(|| "there is no such time".into())
    }

    fn wall_time(&self, now: NaiveDateTime) -> Result<NaiveDateTime> {
        let mut times = self.times_of_day();
        let names_a_day = self.names_a_date() || !self.weekdays.is_empty();
        if let ([Spoken::BareHour(time)], None, false, None | Some(0)) =
            (&self.times[..], self.part_of_day, names_a_day, self.days)
        {
            times.push(half_a_day_on(*time));
            times.sort();
        }
        if let (Some(year), Some(month), [date]) = (self.year, self.month, &self.dates[..]) {
            let date = NaiveDate::from_ymd_opt(year, month, *date).ok_or("there is no such date")?;
            return Ok(date.and_time(times[0]));
        } else if self.days.is_none() && self.months == 0 {
            return match names_a_day || self.names_a_time() {
                true => self.first_match(now, &times),
                false => Err("it names no time".into()),
            };
        } else if names_a_day {
            return Err("it names the day in two ways".into());
        }
        let date = now.date() + Months::new(self.months) + Days::new(self.days.unwrap_or(0).into());
        if self.from_now && !self.names_a_time() {
            return Ok(date.and_time(now.time()));
        }
        // "Tonight at midnight" is the end of today.
        let on_the_day = |time: &NaiveTime| match self.part_of_day >= Some(20) && time.hour() < 5 {
            true => (date + Days::new(1)).and_time(*time),
            false => date.and_time(*time),
        };
        Ok(times.iter().map(on_the_day).find(|wall| *wall > now).unwrap_or(on_the_day(&times[0])))
    }

    /// The first of `times` to come on a day that fits.
    fn first_match(&self, now: NaiveDateTime, times: &[NaiveTime]) -> Result<NaiveDateTime> {
        let fits = |date: &NaiveDate| {
            (self.weekdays.is_empty() || self.weekdays.contains(&date.weekday()))
                && (self.dates.is_empty() || self.dates.contains(&date.day()))
                && self.month.is_none_or(|month| month == date.month())
                && self.year.is_none_or(|year| year == date.year())
                && (!self.last_day || date.day() == u32::from(date.num_days_in_month()))
        };
        let dates = now.date().iter_days().skip(self.not_today.into()).take(8 * 366).filter(fits);
        let mut walls = dates.flat_map(|date| times.iter().map(move |time| date.and_time(*time)));
        walls.find(|wall| *wall > now).ok_or_else(|| "there is no such date".into())
    }
}

fn amount(word: &str) -> Option<f64> {
    const NAMES: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
    match word {
        "a" | "an" => Some(1.0),
        "other" => Some(2.0),
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => word.parse().ok(),
        _ => NAMES.iter().position(|name| *name == word).map(|index| index as f64 + 1.0),
    }
}

fn weekday(word: &str) -> Option<Weekday> {
    let stem = word.trim_end_matches('s');
    if stem == "thur" { Some(Weekday::Thu) } else { stem.parse().ok() }
}

fn is_ordinal(suffix: &str) -> bool {
    matches!(suffix, "st" | "nd" | "rd" | "th")
}

fn hour(hour: u32) -> NaiveTime {
    NaiveTime::from_hms_opt(hour, 0, 0).unwrap_or_default()
}

fn half_a_day_on(time: NaiveTime) -> NaiveTime {
    time + chrono::TimeDelta::hours(12)
}

fn time_of_day(number: &str, meridiem: Option<&str>) -> Result<Spoken> {
    let read = || {
        let parts: Vec<u32> =
            number.split([':', '.']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        let at = |hour| NaiveTime::from_hms_opt(hour, part(1), part(2)).filter(|_| parts.len() <= 3);
        match (meridiem, part(0)) {
            (Some(half), hour @ 1..=12) => {
                at(hour % 12 + if half == "pm" { 12 } else { 0 }).map(Spoken::Exact)
            }
            (Some("pm"), 0) | (Some("am"), 13..) => None,
            (None, hour @ 1..=12) if !number.starts_with('0') => {
                at(hour).map(if parts.len() == 1 { Spoken::BareHour } else { Spoken::Written })
            }
            (_, hour) => at(hour).map(Spoken::Exact),
        }
    };
    read().ok_or_else(|| {
        format!("{} is not a time of day", words::code(&format!("{number}{}", meridiem.unwrap_or_default())))
    })
}
