//! What the model is given of a payload.

use serde_json::{Map, Value};

use crate::{secrets, words};

const MAX_BYTES: usize = 16 << 10;

/// The bytes of a string and the items of a list that are kept, tried in turn until all fits. Every
/// key stays, so a long issue body or a push of many commits costs none of the other fields.
const CUTS: [(usize, usize); 8] =
    [(MAX_BYTES, 1000), (12_000, 100), (8000, 20), (4000, 20), (2000, 10), (1000, 5), (300, 3), (100, 1)];

/// At this depth are the event's own subjects, such as `repository` and `sender`.
const SUBJECT: usize = 1;
/// What is kept of a repository that is a subject.
const OF_A_REPOSITORY: [&str; 6] =
    ["full_name", "html_url", "description", "private", "default_branch", "stargazers_count"];

pub fn of_json(event: &str, json: &Value) -> String {
    let heading = if event.is_empty() { String::new() } else { format!("Event: {event}\n") };
    let mut text = String::new();
    for (bytes, items) in CUTS {
        text = harmless(&format!("{heading}{}", cut(json, bytes, items)));
        if text.len() <= MAX_BYTES {
            break;
        }
    }
    words::head_and_tail(&text, MAX_BYTES)
}

pub fn of_text(text: &str) -> String {
    words::head_and_tail(&harmless(text), MAX_BYTES)
}

/// With nothing that a person would not see, and no long run of backticks, which the fence around it
/// would have to outgrow.
fn harmless(text: &str) -> String {
    words::visible(&secrets::mask(text)).replace("````", r"```\u0060")
}

fn cut(json: &Value, bytes: usize, items: usize) -> Value {
    match json {
        // Masked first, so that no part of a secret is left.
        Value::String(text) => words::head_and_tail(&secrets::mask(text), bytes).into(),
        Value::Array(all) => {
            let rest =
                (all.len() > items).then(|| format!("[… {} more left out …]", all.len() - items).into());
            all.iter().take(items).map(|item| cut(item, bytes, items)).chain(rest).collect()
        }
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), cut(value, bytes, items))).collect()
        }
        other => other.clone(),
    }
}

/// Most of a GitHub payload is addresses of its API, and the same accounts and repositories in full.
pub fn without_github_noise(json: Value) -> Value {
    simplify(json, 0)
}

fn simplify(json: Value, depth: usize) -> Value {
    let mut fields = match json {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.into_iter().map(|item| simplify(item, depth + 1)).collect(),
        other => return other,
    };
    // What others put in a payload, such as a dispatch's `client_payload`, has no `node_id`.
    if depth > 0 && fields.contains_key("node_id") {
        match (fields.get("login"), fields.get("full_name")) {
            (Some(login), _) => return login.clone(),
            (_, Some(name)) if depth > SUBJECT => return name.clone(),
            (_, Some(_)) => fields.retain(|key, _| OF_A_REPOSITORY.contains(&&**key)),
            _ => {}
        }
    }
    let kept = fields.into_iter().filter(|(key, value)| !is_noise(key, value));
    Value::Object(kept.map(|(key, value)| (key, simplify(value, depth + 1))).collect::<Map<_, _>>())
}

fn is_noise(key: &str, value: &Value) -> bool {
    // The second form is that of GitHub Enterprise Server.
    let is_of_the_api = |url: &str| url.starts_with("https://api.github.com/") || url.contains("/api/v3/");
    matches!(key, "node_id" | "_links" | "avatar_url" | "gravatar_id")
        || (key.ends_with("url") && value.as_str().is_some_and(is_of_the_api))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn accounts_and_repositories_shrink_to_their_names_and_links_for_people_stay() {
        let kim = json!({"login": "kim", "node_id": "U", "url": "https://api.github.com/users/kim"});
        let repository = json!({"full_name": "kim/app", "node_id": "R", "owner": kim, "has_wiki": true});
        let payload = json!({
            "pull_request": {
                "url": "https://api.github.com/repos/kim/app/pulls/2",
                "html_url": "https://github.com/kim/app/pull/2",
                "body": "https://api.github.com/ is down",
                "assignees": [kim],
                "head": {"repo": repository},
            },
            "repository": repository,
            "client_payload": {"login": "sam", "failed": 3},
        });
        let expected = json!({
            "pull_request": {
                "html_url": "https://github.com/kim/app/pull/2",
                "body": "https://api.github.com/ is down",
                "assignees": ["kim"],
                "head": {"repo": "kim/app"},
            },
            "repository": {"full_name": "kim/app"},
            "client_payload": {"login": "sam", "failed": 3},
        });
        assert_eq!(without_github_noise(payload), expected);
    }

    #[test]
    fn long_texts_and_lists_give_way_to_the_other_fields() {
        let commits: Vec<_> =
            (0..2000).map(|number| json!({"message": format!("commit {number}")})).collect();
        let body = format!("FIRST{}LAST", "é".repeat(60_000));
        let text = of_json("", &json!({"body": body, "commits": commits, "more": body, "title": "TITLE"}));
        assert!(text.len() <= MAX_BYTES);
        let kept: Value = serde_json::from_str(&text).unwrap();
        assert_eq!((&kept["title"], &kept["commits"][0]["message"]), (&json!("TITLE"), &json!("commit 0")));
        assert!(kept["commits"][20].as_str().unwrap().contains("1980 more"));
        assert!(
            kept["more"].as_str().is_some_and(|more| more.starts_with("FIRST") && more.ends_with("LAST"))
        );
    }

    #[test]
    fn no_shape_of_payload_outgrows_the_limit_with_its_fence() {
        let keys: Value = (0..20_000).map(|number| (number.to_string(), number)).collect();
        let (ticks, hidden) = ("`".repeat(100_000), "\u{e0041}".repeat(100_000));
        for text in [of_json("a", &keys), of_json("a", &json!(ticks)), of_text(&ticks), of_text(&hidden)] {
            assert!(words::fenced("", &text).len() < MAX_BYTES + 100, "{}", text.len());
            assert!(!text.contains('\u{e0041}'));
        }
    }
}
