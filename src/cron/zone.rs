//! Time zones, by the names that people give them.

use anyhow::Result;
use chrono::{DateTime, NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::clock::Time;
use crate::misuse::misuse;
use crate::words;

pub fn system() -> Tz {
    let variable = std::env::var("TZ").ok();
    let from_variable =
        variable.and_then(|name| name.trim_start_matches(':').rsplit("zoneinfo/").next()?.parse().ok());
    from_variable.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or(Tz::UTC)
}

/// "Europe/Berlin" in any case, or just "new york".
pub fn named(name: &str) -> Result<Tz> {
    let wanted = name.trim().replace(' ', "_");
    let city =
        |zone: &&Tz| zone.name().rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(&wanted));
    let whole = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(&wanted));
    // In the database "Etc/GMT+2" is two hours behind Greenwich, which nobody who types "GMT+2" means.
    let by_city = || TZ_VARIANTS.iter().filter(|zone| !zone.name().starts_with("Etc/")).find(city);
    whole.or_else(by_city).copied().ok_or_else(|| {
        let nearest = words::nearest(
            &wanted,
            TZ_VARIANTS
                .iter()
                .map(|zone| zone.name())
                .filter(|name| name.contains('/') && !name.starts_with("Etc/")),
        );
        let name = words::clip(name, 40);
        misuse!("`{name}` is not a time zone. Use a name such as {}.", nearest.unwrap_or("Europe/Berlin"))
    })
}

/// Takes the zone off the end of "weekdays at 9 Europe/Berlin" or "18:00 UTC".
pub fn split_off(schedule: &str) -> (&str, Option<Tz>) {
    let last = schedule.trim().rsplit_once(char::is_whitespace);
    let plain = |word: &str| word.contains('/') || ["utc", "gmt"].contains(&&*word.to_lowercase());
    match last.filter(|(_, word)| plain(word)).map(|(rest, word)| (rest, named(word))) {
        Some((rest, Ok(zone))) => (rest.trim_end().trim_end_matches(" in"), Some(zone)),
        _ => (schedule.trim(), None),
    }
}

pub fn local(time: Time, zone: Tz) -> DateTime<Tz> {
    time.utc().with_timezone(&zone)
}

/// When the clocks first show `wall`, or jump past it.
pub fn instant(wall: NaiveDateTime, zone: Tz) -> Option<Time> {
    let mut later = (0..=24 * 60).filter_map(|minutes| wall.checked_add_signed(TimeDelta::minutes(minutes)));
    later
        .find_map(|wall| zone.from_local_datetime(&wall).earliest())
        .map(|time| Time(time.timestamp_millis()))
}

/// "Mon 2027-03-08 09:00", with seconds if `exact`.
pub fn show(time: Time, zone: Tz, exact: bool) -> String {
    local(time, zone).format(if exact { "%a %Y-%m-%d %H:%M:%S" } else { "%a %Y-%m-%d %H:%M" }).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_are_found_by_city_and_slips_get_a_suggestion() {
        assert_eq!(named("new york").unwrap(), Tz::America__New_York);
        assert_eq!(named("europe/berlin").unwrap(), Tz::Europe__Berlin);
        assert!(named("Europe/Berln").unwrap_err().to_string().contains("Europe/Berlin"));
        assert!(named("GMT+2").is_err());
    }

    #[test]
    fn a_schedule_may_end_in_its_zone() {
        assert_eq!(split_off("every day at 9 in Asia/Tokyo"), ("every day at 9", Some(Tz::Asia__Tokyo)));
        assert_eq!(split_off("0 9 * * */2"), ("0 9 * * */2", None));
    }
}
