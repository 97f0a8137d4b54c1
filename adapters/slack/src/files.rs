//! Files, both ways.

use std::time::Duration;

use baton_api::entities::escape;
use baton_api::http::{body_within, header, redirect_of, unanswered};
use baton_api::{Attachment, Id, Outgoing, SendError, Upload};
use reqwest::{Response, StatusCode, Url};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::api::Api;
use crate::blocks::blocks;
use crate::failure::{Failure, lacks_scope};

const TIMEOUT: Duration = Duration::from_mins(5);
const MAX_REDIRECTS: u32 = 5;
const DOMAINS: [&str; 4] = ["slack.com", "slack-files.com", "slack-edge.com", "slack-gov.com"];

/// Nothing shows in the chat before the last of the three steps.
pub async fn upload(
    api: &Api,
    message: &Outgoing,
    file: &Upload,
    caption: &[Value],
) -> Result<Id, SendError> {
    if file.bytes.is_empty() {
        return Err(SendError::Rejected("Slack takes no empty file".into()));
    }
    let id = store(api, file).await.map_err(SendError::before_sending)?;
    let arguments = json!({
        "files": [{ "id": id, "title": escape(&file.name) }],
        "channel_id": message.chat.id,
        "thread_ts": message.chat.topic,
        "blocks": blocks(caption, &message.buttons, &message.nonce),
    });
    api.call("files.completeUploadExternal", arguments).await?;
    Ok(Id(id))
}

async fn store(api: &Api, file: &Upload) -> Result<String, Failure> {
    let arguments = json!({ "filename": file.name, "length": file.bytes.len() });
    let slot = api.call("files.getUploadURLExternal", arguments).await?;
    let field = |name: &str| slot[name].as_str().unwrap_or_default();
    let request = api.http.post(field("upload_url")).header("content-type", "application/octet-stream");
    let sent = request.timeout(TIMEOUT).body(file.bytes.clone()).send().await;
    check(sent.map_err(|error| unanswered("Slack", error))?.status())?;
    Ok(field("file_id").into())
}

fn check(status: StatusCode) -> Result<(), SendError> {
    let why = format!("Slack's file server answered HTTP {status}");
    match status.as_u16() {
        200..300 => Ok(()),
        408 | 429 | 500.. => Err(SendError::Unsent(why)),
        _ => Err(SendError::Rejected(why)),
    }
}

fn is_slacks(url: &Url, api_url: &str) -> bool {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let is_known = DOMAINS.iter().any(|domain| host.ends_with(&format!(".{domain}")));
    (is_known && url.scheme() == "https") || Url::parse(api_url).is_ok_and(|api| api.origin() == url.origin())
}

/// Follows redirects among Slack's hosts only.
async fn fetch(api: &Api, mut url: Url) -> Result<Response, SendError> {
    for _ in 0..=MAX_REDIRECTS {
        if !is_slacks(&url, &api.url) {
            return Err(SendError::Rejected(
                "the file is not kept by Slack. Upload it, in place of a link".into(),
            ));
        }
        let request = api.http.get(url.clone()).bearer_auth(api.token.expose_secret()).timeout(TIMEOUT);
        let response = request.send().await.map_err(|error| unanswered("Slack", error))?;
        match redirect_of(&response) {
            Some(target) => url = target,
            None => return Ok(response),
        }
    }
    Err(SendError::Rejected("Slack redirects the download too often".into()))
}

pub async fn download(api: &Api, attachment: &Attachment, max_bytes: u64) -> Result<Vec<u8>, SendError> {
    let url = match Url::parse(&attachment.source) {
        Ok(url) => Some(url),
        Err(_) => {
            let info = api.call("files.info", json!({ "file": attachment.source })).await?;
            info["file"]["url_private"].as_str().and_then(|url| url.parse().ok())
        }
    };
    let url = url.ok_or(SendError::Rejected("Slack gives no address for the file".into()))?;
    let response = fetch(api, url.clone()).await?;
    check(response.status())?;
    let is_page = header::<String>(response.headers(), "content-type")
        .is_some_and(|kind| kind.starts_with("text/html"));
    // A canvas is downloaded as HTML.
    let is_html = matches!(attachment.mime.as_deref(), Some("text/html" | "application/vnd.slack-docs"));
    if is_page && (!is_html || response.url().path() != url.path()) {
        return Err(SendError::Rejected(format!(
            "Slack sent its sign-in page, so {}",
            lacks_scope("files:read")
        )));
    }
    let body = body_within(response, max_bytes).await.map_err(|error| unanswered("Slack", error))?;
    body.ok_or(SendError::too_large(max_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slacks_hosts_and_the_configured_one_get_the_token() {
        let gets_token = |url: &str| is_slacks(&url.parse().unwrap(), "http://api.test:81/api");
        assert!(gets_token("https://files.slack.com/a") && gets_token("http://api.test:81/a"));
        for url in [
            "http://files.slack.com/a",
            "https://notslack.com/a",
            "https://slack.com.a.test/a",
            "https://slack.com@a.test/a",
            "http://api.test:82/a",
        ] {
            assert!(!gets_token(url), "{url}");
        }
    }
}
