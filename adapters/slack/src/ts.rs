//! A message's id, which is also its time.

use std::fmt;
use std::time::Duration;

use baton_api::Id;
use serde::{Deserialize, Serialize};

/// Microseconds since 1970, written as in `1700000000.000100`. A float would lose the last digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ts(pub u64);

impl Ts {
    pub fn parse(text: &str) -> Option<Ts> {
        let (seconds, micros) = text.split_once('.').filter(|(_, micros)| micros.len() == 6)?;
        seconds.parse::<u64>().ok()?.checked_mul(1_000_000)?.checked_add(micros.parse().ok()?).map(Ts)
    }

    pub fn minus(self, time: Duration) -> Ts {
        Ts(self.0.saturating_sub(time.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}

impl fmt::Display for Ts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}

impl TryFrom<String> for Ts {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Ts, Self::Error> {
        Ts::parse(&text).ok_or("not a timestamp")
    }
}

impl From<Ts> for String {
    fn from(ts: Ts) -> String {
        ts.to_string()
    }
}

impl From<Ts> for Id {
    fn from(ts: Ts) -> Id {
        Id(ts.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_is_kept_and_nothing_else_is_a_timestamp() {
        for text in ["1700000000.000100", "9999999999.999999", "1.000000"] {
            assert_eq!(Ts::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "1700000000", "1.5", "1.2.3456", "99999999999999999999.000000", "x.000000"] {
            assert_eq!(Ts::parse(text), None, "{text}");
        }
    }
}
