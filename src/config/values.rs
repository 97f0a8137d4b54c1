//! Values as people write them: ids in quotes, `6h`, a URL with a slash at its end.

use std::net::SocketAddr;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::Thinking;
use crate::http::Proxy;

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);
    let seconds = |seconds: f64| Duration::try_from_secs_f64(seconds).ok();
    let duration = match Value::deserialize(input)? {
        Value::Integer(whole) => seconds(whole as f64),
        Value::Float(fraction) => seconds(fraction),
        Value::String(text) => text.parse().map_or_else(|_| humantime::parse_duration(&text).ok(), seconds),
        _ => None,
    };
    let fix = "expected a length of time, such as \"90s\", \"15m\" or \"6h\"";
    duration.map(|duration| duration.min(LONGEST)).ok_or_else(|| D::Error::custom(fix))
}

pub fn some_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    duration(input).map(Some)
}

pub fn dollars<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let dollars = match Value::deserialize(input)? {
        Value::Integer(whole) => Some(whole as f64),
        Value::Float(fraction) => Some(fraction),
        Value::String(text) => text.trim().trim_start_matches('$').parse().ok(),
        _ => None,
    };
    let dollars = dollars.filter(|dollars| (0.0..=1e6).contains(dollars));
    dollars
        .map(Some)
        .ok_or_else(|| D::Error::custom("expected dollars from 0 to a million, such as 5 or 0.50"))
}

pub fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(input)?;
    let text = text.trim().trim_end_matches('/');
    let fix = "expected a URL that starts with http:// or https://";
    is_web_address(text).then(|| Some(text.to_owned())).ok_or_else(|| D::Error::custom(fix))
}

/// Blank counts as unset.
pub fn proxy<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Proxy>, D::Error> {
    let text = String::deserialize(input)?;
    (!text.trim().is_empty()).then(|| Proxy::parse(&text).map_err(D::Error::custom)).transpose()
}

/// Errors quote this name, so a key that was pasted in its place must get no further.
pub fn variable_name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(input)?;
    let name = text.trim();
    let has = |kind: fn(&u8) -> bool| name.as_bytes().iter().any(kind);
    let looks_random = name.len() >= 24 && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit);
    if name.is_empty() || has(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_') || looks_random {
        return Err(D::Error::custom(
            "expected the name of a variable, such as \"OPENAI_API_KEY\". A key itself goes in `api_key`",
        ));
    }
    Ok(Some(name.into()))
}

pub fn is_web_address(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn thinking<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Thinking>, D::Error> {
    const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
    match Value::deserialize(input)? {
        Value::String(word) if word == "adaptive" => Ok(Some(Thinking::Adaptive)),
        Value::String(word) if EFFORTS.contains(&&*word) => Ok(Some(Thinking::Effort(word))),
        Value::Integer(tokens @ 1024..) => Ok(Some(Thinking::Budget(tokens as u64))),
        _ => Err(D::Error::custom(
            "expected \"adaptive\", an effort such as \"low\" or \"high\", or a budget of 1024 tokens or more",
        )),
    }
}

/// A bare port means loopback.
pub fn listen<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SocketAddr>, D::Error> {
    let text = match Value::deserialize(input)? {
        Value::String(text) => text.replace("localhost:", ""),
        other => other.to_string(),
    };
    let on_loopback =
        text.trim_start_matches(':').parse().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let address = on_loopback.ok().or_else(|| text.parse().ok());
    address
        .map(Some)
        .ok_or_else(|| D::Error::custom("expected a port, or an address such as \"0.0.0.0:9464\""))
}
