//! Wall-clock time, which unlike `Instant` means the same in every process.

use std::ops::Add;
use std::time::Duration;

use chrono::{DateTime, Local, Utc};
use serde::{Deserialize, Serialize};

use super::Zone;

/// Unix milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Time {
        Time(Utc::now().timestamp_millis())
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    pub fn elapsed(self) -> Duration {
        Time::now().since(self)
    }

    pub fn remaining(self) -> Duration {
        self.since(Time::now())
    }

    /// In RFC 3339.
    pub fn timestamp(self) -> String {
        self.utc().to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    /// Such as `2026-12-27`, in the machine's time zone.
    pub fn local_day(self) -> String {
        self.utc().with_timezone(&Local).format("%Y-%m-%d").to_string()
    }

    pub fn local_month(self) -> String {
        self.utc().with_timezone(&Local).format("%Y-%m").to_string()
    }

    /// The zone of `local_day`. It is an offset such as `+09:00` if `TZ` gives rules and no name.
    pub fn local_zone(self) -> String {
        let offset = *self.utc().with_timezone(&Local).offset();
        let named = std::env::var("TZ").map_or(Ok(Zone::system()), |value| Zone::of_variable(&value));
        match named {
            Ok(zone) if *zone.at(self).offset() == offset => zone.name().into(),
            _ => offset.to_string(),
        }
    }

    pub fn ago(self) -> String {
        match self.elapsed() {
            elapsed if elapsed.as_secs() < 10 => "just now".into(),
            elapsed => format!("{} ago", crate::words::span(elapsed)),
        }
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}
