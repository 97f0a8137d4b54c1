//! Paces new gateway sessions across restarts: Discord resets the token at 1,000 in a day.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bot::{Bot, now};

const KEY: &str = "identifies";
/// This many in a row connect at once.
const FREE: f64 = 10.0;
/// Each one beyond those waits this much longer than the one before.
const STEP: Duration = Duration::from_secs(2);
/// One session is forgotten in this time, which is also the longest wait.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Identifies {
    recent: f64,
    latest: Duration,
}

impl Identifies {
    pub async fn recall(bot: &Bot) -> Identifies {
        bot.recall(KEY).await.unwrap_or_default()
    }

    /// Comes before the Identify itself, so that no crash can hide one.
    pub async fn record(&mut self, bot: &Bot) {
        *self = self.and_one_at(now());
        bot.save(KEY, self).await;
    }

    pub fn wait(&self, now: Duration) -> Duration {
        let steps = (self.recent + 1.0 - FREE).clamp(0.0, FORGOTTEN_AFTER.div_duration_f64(STEP));
        // A clock that was set back must not start the wait again.
        now.checked_sub(self.latest)
            .map_or(Duration::ZERO, |passed| STEP.mul_f64(steps).saturating_sub(passed))
    }

    fn and_one_at(self, now: Duration) -> Identifies {
        let forgotten = now.saturating_sub(self.latest).div_duration_f64(FORGOTTEN_AFTER);
        Identifies { recent: (self.recent - forgotten).max(0.0) + 1.0, latest: now }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 3600);

    #[test]
    fn a_clock_set_back_revives_no_wait() {
        let identifies = Identifies { recent: 50.0, latest: DAY };
        assert_eq!([DAY, DAY / 2].map(|now| identifies.wait(now).is_zero()), [false, true]);
    }

    /// The times at which a process that crashes at once gets to identify.
    fn crash_loop() -> impl Iterator<Item = Identifies> {
        let first = Identifies::default().and_one_at(Duration::ZERO);
        std::iter::successors(Some(first), |so_far| {
            Some(so_far.and_one_at(so_far.latest + so_far.wait(so_far.latest)))
        })
    }

    #[test]
    fn ten_quick_restarts_connect_at_once() {
        assert_eq!(crash_loop().take_while(|state| state.latest.is_zero()).count(), 10);
    }

    #[test]
    fn a_crash_loop_stays_far_below_the_daily_limit() {
        let days: Vec<_> =
            crash_loop().map(|state| state.latest.as_secs() / DAY.as_secs()).take(1500).collect();
        for day in 0..3 {
            let count = days.iter().filter(|&&found| found == day).count();
            assert!((250..450).contains(&count), "{count} on day {day}");
        }
    }

    #[test]
    fn a_restart_after_a_healthy_run_connects_at_once() {
        let worst = crash_loop().nth(1000).unwrap();
        assert!(worst.wait(worst.latest + FORGOTTEN_AFTER).is_zero());
        assert!(worst.wait(Duration::ZERO) <= FORGOTTEN_AFTER, "a clock that was set back");
    }
}
