//! How long a provider says to wait, in any of the ways that it may say so.

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime};
use reqwest::header::HeaderMap;

use super::report::Report;
use super::{Pattern, pattern};
use crate::domain::Time;

/// Reset headers come with every response, so they count only when `limited`.
pub fn stated(report: &Report, headers: &HeaderMap, limited: bool, now: Time) -> Option<Duration> {
    let own =
        headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    let relayed = report.json["error"]["metadata"]["headers"].as_object().into_iter().flatten();
    let relayed = relayed.map(|(name, value)| (name.to_lowercase(), value.to_string().replace('"', "")));
    let headers = Headers(own.chain(relayed).collect(), now);
    let field = |name| moment(report.field(name)?, now);
    let millis = |name| seconds(headers.get(name)?.parse::<f64>().ok()? / 1000.0);
    let hourly = headers.reset(|name, left| limited && name.ends_with("-1h") && left == Some(0.0));
    hourly
        .or_else(|| ["retry-after-ms", "x-ms-retry-after-ms"].into_iter().find_map(millis))
        .or_else(|| moment(headers.get("retry-after")?, now))
        .or_else(|| {
            let names = [
                "retryDelay",
                "retry_after",
                "retry_after_seconds",
                "retryAfter",
                "resets_in_seconds",
                "resets_at",
            ];
            names.into_iter().find_map(field)
        })
        .or_else(|| in_words(&report.written, now))
        .or_else(|| headers.reset(|_, left| limited && left == Some(0.0)))
        .or_else(|| headers.reset(|_, left| limited && left.is_none()))
}

struct Headers(Vec<(String, String)>, Time);

impl Headers {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(other, _)| other == name).map(|(_, value)| value.trim())
    }

    /// The last reset among the buckets that are chosen by name and by what is left in them.
    fn reset(&self, chosen: impl Fn(&str, Option<f64>) -> bool) -> Option<Duration> {
        let left = |name: &str| self.get(&name.replace("reset", "remaining"))?.parse().ok();
        let resets = self.0.iter().filter(|(name, _)| name.contains("limit") && name.contains("reset"));
        resets
            .filter(|(name, _)| chosen(name, left(name)))
            .filter_map(|(_, value)| moment(value, self.1))
            .max()
    }
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

/// Seconds from now, a Unix time in seconds or milliseconds, a date, or a span such as `6m0s`.
fn moment(text: &str, now: Time) -> Option<Duration> {
    let text = text.trim();
    let at = |millis: i64| Some(Time(millis).since(now));
    match text.parse::<f64>() {
        Ok(millis) if millis > 1e12 => at(millis as i64),
        Ok(unix) if unix > 1e9 => at((unix * 1000.0) as i64),
        Ok(span) => seconds(span),
        Err(_) => date(text).map_or_else(|| span(text), at),
    }
}

fn date(text: &str) -> Option<i64> {
    let zoned = DateTime::parse_from_rfc2822(text).or_else(|_| DateTime::parse_from_rfc3339(text));
    // HTTP's two older forms.
    let old = ["%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"].map(|form| NaiveDateTime::parse_from_str(text, form));
    let old = old.into_iter().flatten().map(|date| date.and_utc().timestamp_millis());
    zoned.map(|date| date.timestamp_millis()).into_iter().chain(old).next()
}

/// The span at the start of `text`: `644ms`, `9m38.016s`, `2 hours and 5 minutes`.
fn span(mut text: &str) -> Option<Duration> {
    static PART: Pattern = pattern!("^(?:,? and |,? )?([0-9]+(?:\\.[0-9]+)?) ?([a-z]+|秒|分钟|小时)");
    let mut total = None;
    while let Some(part) = PART.captures(text) {
        let unit = match &part[2] {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" | "秒" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" | "分钟" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" | "小时" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => break,
        };
        *total.get_or_insert(0.0) += unit * part[1].parse::<f64>().ok()?;
        text = &text[part[0].len()..];
    }
    seconds(total?)
}

fn in_words(written: &str, now: Time) -> Option<Duration> {
    static LEAD: Pattern = pattern!(
        "(?:(?:again|retry|retrying|resets?|available|refresh(?:es)?) (?:in|after):?|wait(?: for)?|retry.?(?:after|delay)[^0-9]{1,6}|请在|请等待) ?(?:about |~)?"
    );
    static RESET_AT: Pattern = pattern!(
        "(?:resets? at|将在) ?([0-9-]{10})[ t]([0-9:]{8})(?:\\.[0-9]+)? ?(z|utc|[+-][0-9]{2}:[0-9]{2})?"
    );
    let text = written.to_lowercase();
    LEAD.find_iter(&text).find_map(|lead| span(&text[lead.end()..])).or_else(|| {
        let at = RESET_AT.captures(&text)?;
        // Z.AI gives Beijing time without saying so.
        let zone = at.get(3).map_or("+08:00", |zone| if zone.len() == 6 { zone.as_str() } else { "Z" });
        moment(&format!("{}T{}{zone}", &at[1], &at[2]), now)
    })
}
