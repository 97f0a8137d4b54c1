//! What follows a fault that no change to the request has fixed, and how long to wait.

use std::time::Duration;

use super::fault::{Fault, Outlook, Reason};

/// The longest single wait, whatever a provider asks for.
pub const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// A stated wait longer than this is worth leaving the route for.
const SHORT_WAIT: Duration = Duration::from_secs(60);
const LONGEST_COOLDOWN: Duration = Duration::from_hours(24);
/// Before another route is tried.
const QUICK_RETRIES: u32 = 3;
/// The waits that follow for a lingering fault, in first backoffs.
const LONG_WAITS: [u32; 4] = [30, 60, 90, 120];

/// Where a route stands in one call.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    /// Faults so far with the same scope, this one included.
    pub failures: u32,
    /// The caller waits for as long as the fault may pass.
    pub patient: bool,
    /// The key comes from a command or a file, so a later look may find another.
    pub key_may_change: bool,
    /// `recovery.first_backoff`, the unit of every wait that no provider stated.
    pub unit: Duration,
    /// From 0 to 1.
    pub jitter: f64,
}

/// What a fault speaks against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// The key, for every model.
    Key,
    /// The key's allowance, which may be one model's.
    Bucket,
    /// The model, with every key.
    Route,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Wait, then send the same request to the same place.
    Retry(Duration),
    /// Continue with the next key or route.
    Cooldown {
        /// How long all processes prefer other routes.
        avoid: Duration,
        /// When this call may come back if it has nowhere else to go.
        come_back: Option<Duration>,
    },
    Stop,
}

impl Scope {
    pub fn of(fault: &Fault) -> Scope {
        match fault.reason {
            Reason::Auth => Scope::Key,
            Reason::Billing => Scope::Bucket,
            Reason::RateLimit if !fault.should_compress => Scope::Bucket,
            _ => Scope::Route,
        }
    }
}

pub fn next_step(fault: &Fault, standing: Standing) -> Step {
    let scope = Scope::of(fault);
    let wait = backoff(fault, standing).max(fault.retry_after.unwrap_or_default()).min(LONGEST_WAIT);
    let quick_retries = if fault.outlook == Outlook::Slow { 1 } else { QUICK_RETRIES };
    let stated_long = fault.retry_after.is_some_and(|stated| stated > SHORT_WAIT);
    if fault.retryable && scope == Scope::Route && standing.failures <= quick_retries && !stated_long {
        return Step::Retry(wait);
    }
    if !fault.should_fallback {
        return Step::Stop;
    }
    let about_this_request =
        scope == Scope::Route && (!fault.retryable || fault.outlook == Outlook::Stubborn);
    let avoid = match (fault.outlook, fault.retry_after) {
        _ if about_this_request => Duration::ZERO,
        (Outlook::Lingering, stated) => stated.unwrap_or_default().max(standing.unit * 900),
        (_, Some(stated)) if scope == Scope::Bucket || stated_long => stated,
        _ => standing.unit * 60,
    };
    Step::Cooldown {
        avoid: avoid.min(LONGEST_COOLDOWN),
        come_back: worth_waiting(fault, standing).then_some(wait),
    }
}

fn worth_waiting(fault: &Fault, standing: Standing) -> bool {
    let someone_may_fix =
        fault.reason == Reason::Billing || fault.reason == Reason::Auth && standing.key_may_change;
    let retries = match (fault.outlook, fault.retry_after) {
        (Outlook::Stubborn, _) => return false,
        _ if standing.patient => return fault.retryable || someone_may_fix || fault.retry_after.is_some(),
        (_, Some(stated)) if stated > LONGEST_WAIT => 1,
        (_, None) if !fault.retryable => 0,
        (Outlook::Slow, _) => 1,
        (Outlook::Lingering, _) if fault.reason == Reason::Overloaded => {
            QUICK_RETRIES + LONG_WAITS.len() as u32
        }
        _ => QUICK_RETRIES + 1,
    };
    standing.failures <= retries
}

fn backoff(fault: &Fault, Standing { failures, unit, jitter, .. }: Standing) -> Duration {
    let earlier = failures.saturating_sub(1);
    let short_waits = if fault.retryable || fault.retry_after.is_some() { QUICK_RETRIES } else { 0 };
    let units = match earlier.checked_sub(short_waits) {
        Some(long) if fault.outlook == Outlook::Lingering => {
            LONG_WAITS[(long as usize).min(LONG_WAITS.len() - 1)]
        }
        _ => 2u32.saturating_pow(earlier).min(50),
    };
    (unit * units).mul_f64(1.0 + 0.2 * jitter)
}
