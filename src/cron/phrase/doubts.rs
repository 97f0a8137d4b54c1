//! Where the words of a schedule, which are read in any order, may have been meant another way.

use chrono::{Datelike, Days, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::{Kind, Part, Phrase, Spoken, half_a_day_on};
use crate::cron::doubt::{Doubt, DoubtKind};
use crate::words;

const DAY: f64 = 86_400.0;

/// A phrase that was read without an error.
pub struct Reading<'a> {
    pub phrase: &'a Phrase,
    /// What the spans of its parts lie in.
    pub text: &'a str,
    pub now: NaiveDateTime,
}

impl Reading<'_> {
    /// Those about the sense of the whole come before those about an hour.
    pub fn doubt(&self) -> Option<Doubt> {
        let checks = [
            Self::ordinal_as_interval,
            Self::several_lengths,
            Self::length_without_in_or_every,
            Self::days_that_do_not_add_up,
            Self::day_counted_from_another,
            Self::times_of_their_own,
            Self::incomplete_date,
            Self::wrong_weekday,
            Self::number_that_is_no_time,
            Self::part_of_day,
            Self::midnight,
            Self::half_of_day,
            Self::next_weekday,
            Self::date_that_months_lack,
        ];
        checks.into_iter().find_map(|check| check(self))
    }

    fn words_of(&self, part: &Part) -> &str {
        &self.text[part.span.clone()]
    }

    fn says(&self, word: &str) -> bool {
        self.phrase.parts.iter().any(|part| self.words_of(part) == word)
    }

    fn parts(&self, kind: Kind) -> impl Iterator<Item = &Part> {
        self.phrase.parts.iter().filter(move |part| part.kind == kind)
    }

    /// The text with other words in place of those from `first` to `last`.
    fn with(&self, first: &Part, last: &Part, words: &str) -> String {
        format!("{}{words}{}", &self.text[..first.span.start], &self.text[last.span.end..])
    }

    /// Not even a comma is between them.
    fn are_adjacent(&self, first: &Part, second: &Part) -> bool {
        self.text[first.span.end..second.span.start].trim().is_empty()
    }

    /// When it runs, if it runs once at a time of day.
    fn once(&self) -> Option<NaiveDateTime> {
        let is_once = !self.phrase.repeats && self.phrase.elapsed.is_zero();
        is_once.then(|| self.phrase.wall_time(self.now).ok())?
    }

    fn names_a_day(&self) -> bool {
        self.phrase.names_a_date() || !self.phrase.weekdays.is_empty()
    }

    /// "Every 2nd day", "every second week".
    fn ordinal_as_interval(&self) -> Option<Doubt> {
        self.phrase.parts.windows(2).find_map(|pair| {
            let (ordinal, unit) = (self.words_of(&pair[0]), self.words_of(&pair[1]));
            let count = match pair[0].kind {
                Kind::Date => ordinal.trim_end_matches(char::is_alphabetic).parse::<u32>().ok()?,
                _ if ordinal == "second" => 2,
                _ => return None,
            };
            let is_unit =
                matches!(pair[1].kind, Kind::Length { counted: false, .. }) && !unit.ends_with("ly");
            let is_of_month = unit == "day" && (self.phrase.months > 0 || self.phrase.month.is_some());
            (is_unit && (ordinal == "second" || !is_of_month)).then(|| {
                let interval = format!("{count} {}s", unit.trim_end_matches('s'));
                let date = if ordinal == "second" { "2nd" } else { ordinal };
                let monthly = matches!(unit, "day" | "month").then(|| format!("month on the {date}"));
                let why = format!("{} may be an interval or a date", words::code(ordinal));
                let choices = [interval].into_iter().chain(monthly);
                Doubt::unclear(why, choices.map(|words| self.with(&pair[0], &pair[1], &words)))
            })
        })
    }

    /// Lengths are added up, which is right for "1h 30m" and wrong for "every hour on the hour".
    fn several_lengths(&self) -> Option<Doubt> {
        let parts = &self.phrase.parts;
        let mut earlier: Option<(&Part, f64, bool)> = None;
        for (place, part) in parts.iter().enumerate() {
            let Kind::Length { unit, counted } = part.kind else { continue };
            let before = place.checked_sub(1).map(|place| &parts[place]);
            if unit > 31.0 * DAY && self.words_of(part).contains('.') {
                return Some(Doubt::unclear("years differ in length", ["in 18 months"]));
            } else if self.words_of(part) == "day" && before.is_some_and(|part| part.kind == Kind::Date) {
                continue;
            }
            if let Some((first, larger, is_first_counted)) = earlier {
                let between = self.text[first.span.end..part.span.start].trim_matches([' ', ',']);
                let is_joined = matches!(between, "and" | "&") || (between.is_empty() && is_first_counted);
                if !(counted && unit < larger && is_joined) {
                    let [first, second] = [first, part].map(|part| words::code(self.words_of(part)));
                    let why = format!("it names two lengths of time, {first} and {second}");
                    return Some(match self.phrase.repeats {
                        true => Doubt::unclear(why, ["every 1h30m", "every day at 09:00", "0 * * * *"]),
                        false => Doubt::unclear(why, ["in 1h30m", "in 2 days at 09:00"]),
                    });
                }
            }
            earlier = Some((part, unit, counted));
        }
        None
    }

    /// "3 days", "once a week".
    fn length_without_in_or_every(&self) -> Option<Doubt> {
        let Phrase { repeats, from_now, parts, .. } = self.phrase;
        let length = parts.iter().find(|part| matches!(part.kind, Kind::Length { counted: true, .. }))?;
        let (before, after) = self.text.split_at(length.span.start);
        let before = before.replace("once ", "").replace("next ", "");
        let choices =
            [format!("{before}every {}", after.trim_start_matches("a ")), format!("{before}in {after}")];
        let has_relative_day = self.parts(Kind::RelativeDay).next().is_some();
        (!repeats && !from_now && !has_relative_day)
            .then(|| Doubt::unclear("it does not say whether it repeats", choices))
    }

    /// A later day takes the place of an earlier one, and one day does not bound a repetition.
    fn days_that_do_not_add_up(&self) -> Option<Doubt> {
        let Phrase { repeats, not_today, parts, .. } = self.phrase;
        let relative = self.parts(Kind::RelativeDay).count();
        let has_length = parts.iter().any(|part| matches!(part.kind, Kind::Length { .. }));
        let weekdays = self.parts(Kind::Weekday).count();
        if *repeats && (relative > 0 || *not_today || self.says("this")) {
            let why = "it both repeats and names one day";
            Some(Doubt::unclear(why, ["weekdays at 09:00", "tomorrow at 09:00"]))
        } else if relative > 1 || (relative == 1 && has_length && !self.says("today")) {
            let why = "it names the day in two ways, and a job that runs once has one";
            Some(Doubt::unclear(why, ["tomorrow at 09:00", "in 8 days at 09:00"]))
        } else if self.parts(Kind::Month).chain(self.parts(Kind::FullDate)).count() > 1 {
            let why = "it names several months, which takes a job for each or a cron expression";
            Some(Doubt::unclear(why, ["0 9 1 JAN,JUL *"]))
        } else if self.parts(Kind::OtherWeekday).count() > usize::from(weekdays == 0) {
            let why = "every other week takes one weekday, so add a job for each";
            Some(Doubt::unclear(why, ["every other friday at 09:00"]))
        } else {
            None
        }
    }

    /// "After Friday" would be Friday, and "the 2nd last day" both the 2nd and the last.
    fn day_counted_from_another(&self) -> Option<Doubt> {
        let parts: Vec<&Part> =
            self.phrase.parts.iter().filter(|part| self.words_of(part) != "the").collect();
        parts.windows(2).find_map(|pair| {
            let (first, second) = (self.words_of(pair[0]), self.words_of(pair[1]));
            let is_day = pair[1].kind.is_day() || second == "next";
            let is_counted_back =
                pair[0].kind == Kind::Date && second == "last day" && self.are_adjacent(pair[0], pair[1]);
            ((first == "after" && is_day) || is_counted_back).then(|| {
                let example =
                    if self.phrase.repeats { "every month on the 27th" } else { "march 3 at 09:00" };
                Doubt::unclear("it counts from another day, so name the day itself", [example])
            })
        })
    }

    /// "Mondays at 9 and fridays at 17" would run at both times on both days.
    fn times_of_their_own(&self) -> Option<Doubt> {
        let is_time = |part: &Part| match part.kind {
            Kind::Time | Kind::PartOfDay => Some(true),
            // In "daily at 9 and 17 on weekdays" the weekdays only say which days.
            Kind::Length { unit: DAY, .. } if self.phrase.weekdays.len() < 5 => Some(false),
            kind => kind.is_day().then_some(false),
        };
        let mut runs: Vec<bool> = self.phrase.parts.iter().filter_map(is_time).collect();
        runs.dedup();
        let times = self.phrase.times_of_day();
        let times_differ = times.iter().any(|time| *time != times[0]);
        // In "mondays at 9 and friday evening" the evening would move Monday's time too.
        let has_part_of_day = self.parts(Kind::PartOfDay).count() == 1 && !self.phrase.times.is_empty();
        let is_mixed = (runs.len() > 2 && times_differ) || (runs.len() > 3 && has_part_of_day);
        (self.phrase.repeats && is_mixed).then(|| {
            let why = "its days have different times, which takes a job for each";
            Doubt::unclear(why, ["mondays at 09:00"])
        })
    }

    /// "Every March", "yearly", "the last day of every year".
    fn incomplete_date(&self) -> Option<Doubt> {
        let Phrase { repeats, days, months, month, dates, last_day, weekdays, .. } = self.phrase;
        let has_day = !dates.is_empty() || *last_day;
        let lacks_day = month.is_some() && !has_day && weekdays.is_empty();
        if *repeats && ((lacks_day && days.is_none() && *months == 0) || (*months == 12 && month.is_none())) {
            Some(Doubt::unclear("it needs both a month and a day", ["every year on march 3"]))
        } else if lacks_day && self.once()?.day() != 1 {
            Some(Doubt::unclear("it names no day of the month", ["march 3 at 09:00"]))
        } else {
            None
        }
    }

    /// "Friday 13th" when the coming 13th is a Wednesday.
    fn wrong_weekday(&self) -> Option<Doubt> {
        let weekday = *self.phrase.weekdays.first()?;
        if self.phrase.repeats || self.phrase.dates.is_empty() {
            return None;
        }
        let by_date = Phrase { weekdays: Vec::new(), ..self.phrase.clone() }.wall_time(self.now).ok()?;
        let ahead = weekday.days_since(by_date.weekday());
        (ahead > 0).then(|| {
            let (earlier, later) =
                (by_date - Days::new((7 - ahead).into()), by_date + Days::new(ahead.into()));
            let by_weekday = if ahead > 3 && earlier > self.now { earlier } else { later };
            Doubt::unclear(by_date.format("%Y-%m-%d is a %A").to_string(), [by_date, by_weekday].map(exactly))
        })
    }

    /// Any number that is nothing else is read as a time of day.
    fn number_that_is_no_time(&self) -> Option<Doubt> {
        let parts = &self.phrase.parts;
        let mut times = parts.iter().enumerate().filter(|(_, part)| part.kind == Kind::Time);
        times.find_map(|(place, part)| {
            let (number, shown) = (self.words_of(part), words::code(self.words_of(part)));
            let digits = number.trim_end_matches(|c: char| !c.is_ascii_digit());
            let is_listed =
                |part: &&Part| part.kind == Kind::Time || matches!(self.words_of(part), "and" | "&");
            let lead =
                parts[..place].iter().rfind(|part| !is_listed(part)).map_or("", |part| self.words_of(part));
            let is_plain = digits == number && !number.contains(':');
            let has_date = (self.phrase.names_a_date() && self.parts(Kind::FullDate).next().is_none())
                || (self.phrase.repeats && self.phrase.months > 0);
            let is_bare = is_plain && !number.contains('.');
            let runs_on =
                parts.get(place + 1).filter(|next| next.kind == Kind::Time && self.are_adjacent(part, next));
            if lead == "in" && digits == number {
                let lengths = [format!("{}m", number.replace(':', "h")), format!("{number}h")];
                let lengths = lengths.iter().take(if is_plain { 2 } else { 1 });
                Some(Doubt::unclear(
                    format!("{shown} has no unit"),
                    lengths.map(|it| self.with(part, part, it)),
                ))
            } else if digits.split([':', '.']).skip(1).any(|piece| piece.len() != 2)
                || digits.matches('.').count() > 1
                || (is_plain && matches!(lead, "on" | "the"))
                || (is_bare && lead != "at" && (has_date || parts.len() == 1))
            {
                let why = format!("{shown} may be a date or a time of day");
                Some(match self.phrase.repeats {
                    true => Doubt::unclear(why, ["every month on the 15th at 09:05"]),
                    false => Doubt::unclear(why, ["march 15th at 09:05", "in 15m"]),
                })
            } else if is_bare && matches!(lead, "every" | "each") {
                let why = format!("{shown} may be a count or an hour");
                Some(Doubt::unclear(why, ["every 2 weeks on monday", "mondays at 14:00"]))
            } else if is_bare && runs_on.is_some_and(|next| (number, self.words_of(next)) != ("12", "noon")) {
                let why = format!("{shown} and what follows may be one time or two");
                Some(Doubt::unclear(why, ["every day at 09:15", "every day at 09:00 and 15:00"]))
            } else {
                None
            }
        })
    }

    fn part_of_day(&self) -> Option<Doubt> {
        let usual = self.phrase.part_of_day?;
        let times = self.phrase.times_of_day();
        // From 5 on, a time is read on the day that is named, and not in the night that follows it.
        let dawn = if self.phrase.repeats && !self.names_a_day() { 6 } else { 5 };
        let fits = |time: &NaiveTime| match usual {
            ..12 => time.hour() < 12,
            12..18 => (12..20).contains(&time.hour()),
            18..20 => time.hour() >= 15,
            20.. => !(dawn..17).contains(&time.hour()),
        };
        let is_after_midnight = usual >= 20 && times.iter().any(|time| time.hour() < 5);
        let example =
            [if self.phrase.repeats { "every day at 08:00 and 18:00" } else { "tomorrow at 18:00" }];
        let before = self.phrase.parts.iter().take_while(|part| part.kind != Kind::PartOfDay);
        let lead =
            before.map(|part| self.words_of(part)).filter(|it| !matches!(*it, "at" | "in the" | "every"));
        let is_listed = self.parts(Kind::PartOfDay).count() == 1 && matches!(lead.last(), Some("and" | "&"));
        if self.parts(Kind::PartOfDay).count() > 1 || is_listed {
            return Some(Doubt::unclear("it names several parts of the day", example));
        } else if !times.iter().all(fits) {
            return Some(Doubt::unclear("its time is not in that part of the day", example));
        }
        let why = "the night runs into the next day";
        let Some(wall) = self.once() else {
            return (is_after_midnight && self.names_a_day())
                .then(|| Doubt::unclear(why, ["saturdays at 01:00"]));
        };
        let day_before = wall - Days::new(1);
        if is_after_midnight && self.names_a_day() {
            Some(Doubt::unclear(why, [wall + Days::new(1), wall].map(exactly)))
        } else if is_after_midnight && self.says("tonight") && day_before > self.now {
            Some(Doubt::unclear("it is past midnight already", [day_before, wall].map(exactly)))
        } else if self.says("this")
            && !self.names_a_day()
            && !is_after_midnight
            && wall.date() > self.now.date()
        {
            Some(Doubt::unclear("that time has passed today", [exactly(wall), "in 1h".into()]))
        } else {
            None
        }
    }

    /// A repeating midnight begins its day, as in cron.
    fn midnight(&self) -> Option<Doubt> {
        let wall = self.once()?;
        let has_day = self.names_a_day() || self.phrase.days.is_some();
        (self.says("midnight") && has_day && self.phrase.part_of_day.is_none()).then(|| {
            let both = [wall + Days::new(1), wall].into_iter().filter(|wall| *wall > self.now);
            Doubt::unclear("midnight may end that day or begin it", both.map(exactly))
        })
    }

    fn half_of_day(&self) -> Option<Doubt> {
        let times: Vec<(&Part, &Spoken)> = self.parts(Kind::Time).zip(&self.phrase.times).collect();
        let shows_24_hours = |(part, spoken): &(&Part, &Spoken)| {
            matches!(spoken, Spoken::Exact(_)) && self.words_of(part).ends_with(|c: char| c.is_ascii_digit())
        };
        if self.phrase.part_of_day.is_some() || times.iter().any(shows_24_hours) {
            return None;
        }
        let doubtful: Vec<&Part> = (0..times.len())
            .filter(|place| self.may_be_either_half(*place))
            .map(|place| times[place].0)
            .collect();
        let why = format!("{} may be before or after noon", words::code(self.words_of(doubtful.first()?)));
        let marked = |half: &str| {
            let mut text = self.text.to_owned();
            doubtful.iter().rev().for_each(|part| text.insert_str(part.span.end, half));
            text
        };
        let halves = if self.says("today") { &["pm"][..] } else { &["pm", "am"] };
        Some(Doubt {
            kind: DoubtKind::HalfOfDay,
            ..Doubt::unclear(why, halves.iter().map(|half| marked(half)))
        })
    }

    fn may_be_either_half(&self, place: usize) -> bool {
        let Phrase { times, repeats, days, months, weekdays, .. } = self.phrase;
        let (time, has_minutes) = match times[place] {
            Spoken::Exact(_) => return false,
            Spoken::Written(time) => (time, true),
            Spoken::BareHour(time) => (time, false),
        };
        if let (Some(wall), false, None | Some(0), 0) = (self.once(), self.names_a_day(), days, months) {
            return self.is_not_the_nearest(wall, has_minutes);
        }
        let is_most_days = *repeats && (weekdays.len() >= 5 || (weekdays.is_empty() && *days == Some(1)));
        let is_early = match time.hour() {
            _ if has_minutes && self.parts(Kind::FullDate).next().is_some() => false,
            6 => !(has_minutes && is_most_days),
            hour => hour < 6,
        };
        // Times are listed in order, so "11 and 7", "8 and 8" and "8 and 10pm" may all end in the evening.
        let read = self.phrase.times_of_day();
        let is_for_the_same_days = self.phrase.parts.iter().filter(|part| part.kind.is_day()).count() < 2;
        let goes_back = place.checked_sub(1).is_some_and(|before| match times[before] {
            Spoken::Exact(marked) => marked >= time,
            _ => read[before] > time || (read[before] == time && is_for_the_same_days),
        });
        let shares_pm = read.get(place + 1).is_some_and(|next| *next > half_a_day_on(time));
        is_early || (time.hour() < 12 && (goes_back || shares_pm))
    }

    /// For a time with no day, which is read as `wall`.
    fn is_not_the_nearest(&self, wall: NaiveDateTime, has_minutes: bool) -> bool {
        let half_a_day = TimeDelta::hours(12);
        let other_comes_first = match wall > self.now {
            true => wall - half_a_day > self.now,
            false => wall.hour() < 12 && wall + half_a_day > self.now,
        };
        // "9:00" alone is how a 24-hour clock is written, and "at 9:00" is how people speak.
        let is_spoken = self.says("at") || wall.hour() < 7;
        let is_far_in_the_night = (1..6).contains(&wall.hour()) && wall - self.now > half_a_day / 2;
        (has_minutes && is_spoken && other_comes_first) || is_far_in_the_night
    }

    fn next_weekday(&self) -> Option<Doubt> {
        let wall = self.once()?;
        let is_by_weekday = !self.phrase.weekdays.is_empty() && !self.phrase.names_a_date();
        (self.phrase.not_today && is_by_weekday && wall.iso_week() == self.now.iso_week()).then(|| {
            let why = wall.format("`next` may mean this week's %A or next week's").to_string();
            Doubt::unclear(why, [wall, wall + Days::new(7)].map(exactly))
        })
    }

    fn date_that_months_lack(&self) -> Option<Doubt> {
        let Phrase { repeats, month, dates, last_day, .. } = self.phrase;
        let date = dates.iter().find(|date| **date > 28)?;
        (*repeats && month.is_none() && !last_day).then(|| {
            Doubt::caveat(
                format!("a month of under {date} days is left out"),
                ["every month on the last day"],
            )
        })
    }
}

impl Kind {
    fn is_day(self) -> bool {
        use Kind::*;
        matches!(self, RelativeDay | Weekday | OtherWeekday | Date | Month | FullDate)
    }
}

fn exactly(wall: NaiveDateTime) -> String {
    wall.format("%Y-%m-%d %H:%M").to_string()
}
