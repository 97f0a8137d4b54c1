//! Schedules against the calendar, in a zone whose clocks change.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cron::JobSpec;
use crate::cron::spec::refuse_unclear_schedule;
use crate::domain::Person;

/// A Wednesday.
const NOW: &str = "2027-01-06T14:10:00-05:00";

fn new_york() -> Zone {
    Zone::named("America/New_York").unwrap()
}

fn at(time: &str) -> Time {
    Time(DateTime::parse_from_rfc3339(time).unwrap().timestamp_millis())
}

fn runs(text: &str, now: &str, count: usize, format: &str) -> String {
    let schedule = Schedule::parse(text, new_york(), at(now)).unwrap();
    let shown = schedule.after(at(now)).map(|time| {
        let wall = new_york().local(time);
        let season = if (time.utc().naive_utc() - wall).num_hours() == 4 { "EDT" } else { "EST" };
        wall.format(&format.replace("%Z", season)).to_string()
    });
    shown.take(count).collect::<Vec<_>>().join(", ")
}

#[test]
fn repeating_schedules() {
    for (text, expected) in [
        ("0 9 * * MON", "01-11 09:00, 01-18 09:00"),
        ("30 8 * february Monday-Friday", "02-01 08:30, 02-02 08:30"),
        ("5/20 * * * *", "01-06 14:25, 01-06 14:45"),
        ("@daily", "01-07 00:00, 01-08 00:00"),
        ("every 30m", "01-06 14:40, 01-06 15:10"),
        ("every 2 hours", "01-06 16:10, 01-06 18:10"),
        ("every 1h30m", "01-06 15:40, 01-06 17:10"),
        ("every half hour", "01-06 14:40, 01-06 15:10"),
        ("every Mon–Fri at 9", "01-07 09:00, 01-08 09:00"),
        ("every hour", "01-06 15:10, 01-06 16:10"),
        ("every day at 9am", "01-07 09:00, 01-08 09:00"),
        ("daily at 9:00 and 6.30 p.m.", "01-06 18:30, 01-07 09:00"),
        ("every evening at 7", "01-06 19:00, 01-07 19:00"),
        ("Weekdays at 18:30", "01-06 18:30, 01-07 18:30"),
        ("weekends at noon", "01-09 12:00, 01-10 12:00"),
        ("every monday at 9", "01-11 09:00, 01-18 09:00"),
        ("every Tues, Thurs at 12am", "01-07 00:00, 01-12 00:00"),
        ("fridays 5pm", "01-08 17:00, 01-15 17:00"),
        ("sat-mon at 8", "01-09 08:00, 01-10 08:00"),
        ("every week on monday", "01-11 09:00, 01-18 09:00"),
        ("every other day at 8", "01-07 08:00, 01-09 08:00"),
        ("every 2 weeks on friday at 4pm", "01-08 16:00, 01-22 16:00"),
        ("every 3 days", "01-09 14:10, 01-12 14:10"),
        ("every month on the 1st and 15th at 10", "01-15 10:00, 02-01 10:00"),
        ("last day of every month at 17:00", "01-31 17:00, 02-28 17:00"),
        ("every 3 months", "04-01 09:00, 07-01 09:00"),
        ("every year on March 3", "03-03 09:00, 03-03 09:00"),
    ] {
        assert_eq!(runs(text, NOW, 2, "%m-%d %H:%M"), expected, "{text}");
    }
}

#[test]
fn one_time_schedules() {
    for (text, expected) in [
        ("in 20m", "2027-01-06 14:30"),
        ("in half an hour", "2027-01-06 14:40"),
        ("in 1.5 hours", "2027-01-06 15:40"),
        ("two hours from now", "2027-01-06 16:10"),
        ("in 2 days", "2027-01-08 14:10"),
        ("in a month at 8am", "2027-02-06 08:00"),
        ("at 6", "2027-01-06 18:00"),
        ("at 6pm", "2027-01-06 18:00"),
        ("at 1", "2027-01-07 01:00"),
        ("9:00", "2027-01-07 09:00"),
        ("at 6 in the morning", "2027-01-07 06:00"),
        ("today at 5", "2027-01-06 17:00"),
        ("tonight at 8:30", "2027-01-06 20:30"),
        ("tonight at midnight", "2027-01-07 00:00"),
        ("tomorrow 9:00", "2027-01-07 09:00"),
        ("tomorrow afternoon", "2027-01-07 15:00"),
        ("wednesday at 3pm", "2027-01-06 15:00"),
        ("next wednesday at 3pm", "2027-01-13 15:00"),
        ("Jan 2nd", "2028-01-02 09:00"),
        ("3 March 2029, 7:15 PM", "2029-03-03 19:15"),
        ("February 29 at 8", "2028-02-29 08:00"),
        ("2099-01-02 09:00", "2099-01-02 09:00"),
        ("2027-02-03T04:05", "2027-02-03 04:05"),
        ("the day after tomorrow at 9", "2027-01-08 09:00"),
        ("2027-02-03T12:00Z", "2027-02-03 07:00"),
        ("2027-02-03 12:00+02:00", "2027-02-03 05:00"),
        ("2027-02-03T12:00:00Z", "2027-02-03 07:00"),
    ] {
        assert_eq!(runs(text, NOW, 2, "%Y-%m-%d %H:%M"), expected, "{text}");
    }
}

/// The schedule of a new job, or why it is refused.
fn accepted(text: &str, now: Time) -> Result<Schedule> {
    let spec =
        JobSpec { name: "a".into(), schedule: text.into(), prompt: Some("b".into()), ..JobSpec::default() };
    let job = spec.into_job(&Person::owner(), new_york(), now)?;
    refuse_unclear_schedule(&job, text, false)?;
    Schedule::of(&job)
}

#[test]
fn hard_phrases_are_read_as_meant_or_refused_with_choices_that_work() {
    let mut wrong = Vec::new();
    for line in include_str!("phrases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (text, expected) = line.split_once(" => ").unwrap();
        let (clock, text) = text.split_once(" | ").unwrap_or(("14:10", text));
        let now = at(&NOW.replace("14:10", clock));
        let (found, is_right) = match (accepted(text, now), expected.strip_prefix('?')) {
            (Ok(schedule), _) => {
                let shown =
                    |time| new_york().local(time).format("%Y-%m-%d %H:%M").to_string().replace("2027-", "");
                let runs = schedule.after(now).take(expected.split(", ").count().max(2)).map(shown);
                let runs = runs.collect::<Vec<_>>().join(", ");
                (runs.clone(), runs == expected)
            }
            (Err(error), None) => (error.to_string(), false),
            (Err(error), Some(choice)) => {
                let error = error.to_string();
                let advice = error.split_once(" like ").map_or("", |(_, advice)| advice);
                let choices: Vec<_> = advice.split('`').skip(1).step_by(2).collect();
                let is_offered = choice.is_empty() || choices.contains(&choice.trim());
                let work = !choices.is_empty() && choices.iter().all(|choice| accepted(choice, now).is_ok());
                (error.clone(), is_offered && work)
            }
        };
        wrong.extend((!is_right).then(|| format!("{line}, but: {found}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_schedule_that_surprises_is_taken_with_a_remark() {
    for (text, remark) in [
        ("every month on the 31st", "`every month on the last day`"),
        ("* 9 * * *", "`0 9 * * *`"),
        ("0 9 1 */5 *", "the gaps are uneven"),
    ] {
        assert!(accepted(text, at(NOW)).is_ok(), "{text}");
        let told = doubt(text, new_york(), at(NOW)).unwrap().explain(text);
        assert!(told.contains(remark), "{told}");
    }
}

#[test]
fn a_schedule_may_end_in_its_zone() {
    assert_eq!(
        split_zone("every day at 9 in Asia/Tokyo"),
        ("every day at 9", Zone::named("Asia/Tokyo").ok())
    );
    assert_eq!(split_zone("0 9 * * */2"), ("0 9 * * */2", None));
}

#[test]
fn a_bad_schedule_names_the_bad_part() {
    for (text, expected) in [
        ("61 * * * *", "`61` is not a minute"),
        ("0 0 24 * * *", "`24` is not an hour"),
        ("0 9 * * FUN", "`FUN` is not a day of the week"),
        ("*/0 * * * *", "`*/0` is not a minute"),
        ("0 9 * *", "not 4"),
        ("@reboot", "@hourly"),
        ("every blursday", "`blursday`"),
        ("every day at 25:00", "`25:00` is not a time of day"),
        ("at 13am", "`13am`"),
        ("every 0s", "`0 s` is not between"),
        ("every 5ms", "`ms`"),
        ("in 999999999999999999999 years", "hundred years"),
        ("2027-02-30 09:00", "`2027-02-30` is not a date"),
        ("3/4/27 9am", "year-month-day"),
        ("30m", "`in`"),
        ("every 5", "how often"),
        ("every 2 hours on weekdays", "cron expression"),
        ("monday and friday", "`every`"),
        ("", "names no time"),
    ] {
        let error = Schedule::parse(text, new_york(), at(NOW)).unwrap_err().to_string();
        let cause = error.split("Schedules look like").next().unwrap();
        assert!(cause.contains(expected), "{text}: {error}");
    }
}

/// On 14 March 2027 New York goes from 02:00 to 03:00.
#[test]
fn when_the_clocks_go_forward() {
    let eve = "2027-03-13T00:00:00-05:00";
    let night = "2027-03-14T00:30:00-05:00";
    for (text, now, expected) in [
        ("every day at 9am", eve, "13 09:00 EST, 14 09:00 EDT, 15 09:00 EDT"),
        ("30 2 * * *", eve, "13 02:30 EST, 14 03:00 EDT, 15 02:30 EDT"),
        ("0 2,3 * * *", night, "14 03:00 EDT, 15 02:00 EDT, 15 03:00 EDT"),
        ("every 2 days at 2:30", night, "14 03:00 EDT, 16 02:30 EDT, 18 02:30 EDT"),
        ("every 1h", night, "14 01:30 EST, 14 03:30 EDT, 14 04:30 EDT"),
        ("0 * * * *", night, "14 01:00 EST, 14 03:00 EDT, 14 04:00 EDT"),
        ("2027-03-14 02:30", eve, "14 03:00 EDT"),
        ("in 1 day", "2027-03-13T12:00:00-05:00", "14 12:00 EDT"),
    ] {
        assert_eq!(runs(text, now, 3, "%d %H:%M %Z"), expected, "{text}");
    }
}

/// On 7 November 2027 New York goes from 02:00 back to 01:00.
#[test]
fn when_the_clocks_go_back() {
    let eve = "2027-11-06T00:00:00-04:00";
    let night = "2027-11-07T00:30:00-04:00";
    for (text, now, expected) in [
        ("every day at 9am", eve, "06 09:00 EDT, 07 09:00 EST, 08 09:00 EST"),
        ("30 1 * * *", eve, "06 01:30 EDT, 07 01:30 EDT, 08 01:30 EST"),
        ("30 1 * * *", "2027-11-07T01:10:00-05:00", "08 01:30 EST, 09 01:30 EST, 10 01:30 EST"),
        ("0 1,13 * * *", night, "07 01:00 EDT, 07 13:00 EST, 08 01:00 EST"),
        ("every 2 days at 1:30", night, "07 01:30 EDT, 09 01:30 EST, 11 01:30 EST"),
        ("every 1h", night, "07 01:30 EDT, 07 01:30 EST, 07 02:30 EST"),
        ("0 * * * *", night, "07 01:00 EDT, 07 01:00 EST, 07 02:00 EST"),
        ("2027-11-07 01:30", eve, "07 01:30 EDT"),
    ] {
        assert_eq!(runs(text, now, 3, "%d %H:%M %Z"), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mix_of_words_panics(
        text in "((every|in|at|next|tonight|last day|other|mon|may|days|weeks|months|years|h|pm|th|é|İ|and|this|night|midnight|second|\\*|[0-9:./-]{1,5}) ?){0,7}",
    ) {
        if let Ok(schedule) = Schedule::parse(&text, new_york(), at(NOW)) {
            prop_assert!(schedule.next_after(at(NOW)).is_none_or(|next| next > at(NOW)));
            prop_assert!(doubt(&text, new_york(), at(NOW)).is_none_or(|doubt| !doubt.explain(&text).is_empty()));
        }
    }

    #[test]
    fn bisecting_finds_what_stepping_finds(
        text in prop::sample::select(&["every 7h", "0 9,10 * * MON", "every 3 days at 2:30", "in 1h"][..]),
        minutes in 10_000..200_000u64,
    ) {
        let (schedule, now) = (Schedule::parse(text, new_york(), at(NOW)).unwrap(), at(NOW) + Duration::from_mins(minutes));
        let past: Vec<Time> = schedule.after(at(NOW)).take_while(|time| *time <= now).collect();
        prop_assert_eq!(schedule.latest(past[0], now), past[past.len() - 1]);
    }
}
