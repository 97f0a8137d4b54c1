//! Reading a verified request: its payload, its event, and what a repeat of it would share.

use axum::http::HeaderMap;
use serde_json::Value;

use super::{excerpt, signature};
use crate::config::WebhookKind;
use crate::domain::Moment;
use crate::store::{WebhookDelivery, blob_hash};
use crate::{secrets, words};

/// In characters.
const LONGEST_EVENT: usize = 100;

pub struct Incoming {
    /// A request that shares any of these with an earlier one is a repeat.
    pub identities: Vec<String>,
    pub delivery: WebhookDelivery,
}

/// The error is for the sender.
pub fn read(
    kind: WebhookKind,
    id: Option<&str>,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Incoming, &'static str> {
    let mut identities = Vec::from_iter(id.map(|id| format!("id:{}", blob_hash(id.as_bytes()))));
    let (event, json, payload) = match kind {
        WebhookKind::Standard => {
            let json = serde_json::from_slice::<Value>(body).ok();
            let event = json.as_ref().and_then(|json| json["type"].as_str()).unwrap_or_default().to_owned();
            (event, json, body.to_vec())
        }
        WebhookKind::Github => {
            let payload = without_form(body);
            // GitHub signs neither the id nor a time, so only the body tells a replay.
            identities.push(format!("body:{}", blob_hash(&payload)));
            let json: Value = serde_json::from_slice(&payload).map_err(|_| "The payload is not JSON.")?;
            let name = signature::header(headers, "x-github-event")
                .ok_or("The header x-github-event is missing.")?;
            let event = json["action"].as_str().map_or(name.into(), |action| format!("{name}.{action}"));
            (event, Some(excerpt::without_github_noise(json)), payload)
        }
    };
    let event = plain_line(&event);
    let excerpt = match json {
        Some(json) => excerpt::of_json(&event, &json),
        None => excerpt::of_text(&String::from_utf8_lossy(&payload)),
    };
    Ok(Incoming {
        identities,
        delivery: WebhookDelivery { event, received_at: Moment::now(), excerpt, payload },
    })
}

/// It goes by the body, since `Content-Type` is not signed.
fn without_form(body: &[u8]) -> Vec<u8> {
    match url::form_urlencoded::parse(body).next() {
        Some((_, json)) if body.starts_with(b"payload=") => json.into_owned().into_bytes(),
        _ => body.to_vec(),
    }
}

/// Fit for the log, the history and a gate's environment.
fn plain_line(event: &str) -> String {
    words::one_line(&words::visible(&secrets::mask(event)), LONGEST_EVENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn github(id: &str, body: &str) -> Result<Incoming, &'static str> {
        let headers = HeaderMap::from_iter([("x-github-event".parse().unwrap(), "issues".parse().unwrap())]);
        read(WebhookKind::Github, Some(id), &headers, body.as_bytes())
    }

    #[test]
    fn a_form_is_the_same_delivery_as_its_json() {
        let json = github("1", r#"{"action":"opened","a":"b c+é"}"#).unwrap();
        let form =
            github("2", "payload=%7B%22action%22%3A%22opened%22%2C%22a%22%3A%22b+c%2B%C3%A9%22%7D").unwrap();
        assert_eq!((&*form.delivery.event, form.delivery.payload), ("issues.opened", json.delivery.payload));
        assert_eq!(form.identities[1], json.identities[1]);
        assert!(github("3", "payload=%7B").is_err());
    }

    #[test]
    fn any_body_is_a_standard_delivery() {
        let read =
            |body: &[u8]| read(WebhookKind::Standard, Some("1"), &HeaderMap::new(), body).unwrap().delivery;
        assert_eq!(read(br#"{"type":"disk\u0000\nfull"}"#).event, r"disk\u{0} full");
        assert_eq!(read(b"disk \xff full").excerpt, "disk \u{fffd} full");
        for body in [&b""[..], b"[1]", b"7", br#"{"type":7}"#, &b"[".repeat(100_000)] {
            assert_eq!(read(body).event, "");
        }
    }
}
