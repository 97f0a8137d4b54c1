//! The clock that waits are measured on. It means the same in every process, and never goes back.
//!
//! It reads as the wall clock does until that is set back. From then on it stays ahead.

use std::ops::Add;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::Time;

/// The moment at which the uptime was zero. It only rises.
static BOOT: AtomicI64 = AtomicI64::new(i64::MIN);

/// Milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

/// All three clocks at one instant, from which another process or a later boot can continue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClockReading {
    pub moment: Moment,
    pub wall: Time,
    pub uptime: i64,
}

impl Moment {
    pub fn now() -> Moment {
        ClockReading::now().moment
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Moment) -> Duration {
        Time(self.0).since(Time(earlier.0))
    }

    pub fn elapsed(self) -> Duration {
        Moment::now().since(self)
    }

    pub fn remaining(self) -> Duration {
        self.since(Moment::now())
    }

    /// Where it falls on the wall clock as that is set now.
    pub fn on_wall_clock(self) -> Time {
        let now = ClockReading::now();
        Time(self.0.saturating_sub(now.moment.0 - now.wall.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Moment;

    fn add(self, duration: Duration) -> Moment {
        Moment((Time(self.0) + duration).0)
    }
}

impl ClockReading {
    pub fn now() -> ClockReading {
        let wall = Time::now();
        let uptime = uptime();
        // A step forward counts as time that passed, since a paused virtual machine's uptime stands still.
        let boot = BOOT.fetch_max(wall.0 - uptime, Ordering::Relaxed).max(wall.0 - uptime);
        ClockReading { moment: Moment(boot + uptime), wall, uptime }
    }

    /// Makes this process's clock continue from an earlier reading.
    pub fn resume(self) {
        let now = ClockReading::now();
        BOOT.fetch_max(self.moment_at(now.wall, now.uptime).0 - now.uptime, Ordering::Relaxed);
    }

    fn moment_at(self, wall: Time, uptime: i64) -> Moment {
        let restarted = uptime < self.uptime;
        let surely_passed = if restarted { uptime } else { uptime - self.uptime };
        Moment(self.moment.0 + surely_passed.max(wall.0 - self.wall.0))
    }
}

/// Milliseconds since the machine started, with its sleep.
fn uptime() -> i64 {
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_passes_whatever_the_wall_clock_is_set_to() {
        let earlier = ClockReading { moment: Moment(9000), wall: Time(8000), uptime: 500 };
        assert_eq!(earlier.moment_at(Time(8100), 600), Moment(9100), "both clocks ran on");
        assert_eq!(earlier.moment_at(Time(1000), 600), Moment(9100), "the wall clock was set back");
        assert_eq!(earlier.moment_at(Time(8700), 30), Moment(9700), "the machine was off for a while");
        assert_eq!(earlier.moment_at(Time(0), 30), Moment(9030), "it restarted with no clock");
    }
}
