//! A server's list of its models, and what it says of each.

use chrono::{DateTime, NaiveDate};
use serde_json::Value;

use super::{Endpoint, Line, ProviderError, Trait};
use crate::config::Api;
use crate::domain::{ModelInfo, Prices, Pricing};

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub id: String,
    pub info: ModelInfo,
}

/// Each server has its own name for the window. What is loaded now comes before what could be.
const WINDOW_FIELDS: [&str; 9] = [
    "/loaded_context_length",
    "/meta/n_ctx",
    "/max_model_len",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/context_size",
    "/capabilities/limits/max_prompt_tokens",
];

fn read_list(body: &Value) -> Option<Vec<Listed>> {
    let read = |entry: &Value| {
        let id = ["id", "slug", "model", "name"].iter().find_map(|field| entry[field].as_str())?;
        Some(Listed { id: id.to_owned(), info: read_info(entry) })
    };
    let entries = [&body["data"], &body["models"], body].into_iter().find_map(Value::as_array)?;
    Some(entries.iter().filter_map(read).collect())
}

fn read_info(entry: &Value) -> ModelInfo {
    let number = |fields: &[&str]| fields.iter().find_map(|field| entry.pointer(field)?.as_u64());
    // A router, such as OpenRouter's `auto`, can do more than its entry says.
    let is_router = entry["pricing"]["prompt"] == "-1";
    let lists = |field: &str, word: &str| {
        let words = entry.pointer(field)?.as_array()?;
        (!words.is_empty() && !is_router).then(|| words.iter().any(|item| item == word))
    };
    // Other servers mean the whole window by `max_tokens`.
    let output_field = if entry["max_input_tokens"].is_u64() {
        "/max_tokens"
    } else {
        "/top_provider/max_completion_tokens"
    };
    ModelInfo {
        window: number(&WINDOW_FIELDS).filter(|window| *window >= 256 && entry["state"] != "not-loaded"),
        output_limit: number(&[output_field, "/max_completion_tokens"]).filter(|limit| *limit >= 256),
        images: lists("/architecture/input_modalities", "image"),
        tools: lists("/supported_parameters", "tools"),
        pricing: read_prices(&entry["pricing"]).map(|usual| Pricing { usual, long: None }),
        usd_per_minute: None,
        ends: ["shutdown_date", "retires_at", "expiration_date"]
            .iter()
            .find_map(|field| read_day(&entry[field])),
    }
}

/// OpenRouter gives dollars a token as text, and -1 where the model is not chosen yet.
fn read_prices(pricing: &Value) -> Option<Prices> {
    let price = |field: &str| {
        let per_token: f64 = pricing[field].as_str()?.parse().ok()?;
        (0.0..1.0).contains(&per_token).then_some(per_token * 1e6)
    };
    let input = price("prompt")?;
    Some(Prices {
        input,
        cached: price("input_cache_read").unwrap_or(input),
        cache_writes: price("input_cache_write").unwrap_or(input),
        output: price("completion")?,
    })
}

fn read_day(value: &Value) -> Option<NaiveDate> {
    match value.as_i64() {
        Some(..=0) => None,
        Some(seconds) => DateTime::from_timestamp_secs(seconds).map(|time| time.date_naive()),
        None => value.as_str()?.get(..10)?.parse().ok(),
    }
}

impl Line<'_> {
    pub async fn models(self, endpoint: &Endpoint) -> Result<Vec<Listed>, ProviderError> {
        let mut url = endpoint.url("models");
        if endpoint.api == Api::Anthropic {
            // It would list 20.
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        self.fetch(endpoint, self.http.get(url), read_list).await
    }

    /// The list that gives windows, which for some local servers is not the standard one.
    pub async fn windows(self, endpoint: &Endpoint) -> Result<Vec<Listed>, ProviderError> {
        for known in endpoint.preset.iter().flat_map(|preset| preset.traits) {
            if let Trait::LoadedModelsAt(path) = known
                && let Ok(url) = endpoint.base_url.join(path)
                && let Ok(loaded) = self.fetch(endpoint, self.http.get(url), read_list).await
            {
                return Ok(loaded);
            }
        }
        self.models(endpoint).await
    }
}

fn bare(id: &str) -> &str {
    id.trim_start_matches("models/").trim_end_matches(":latest")
}

pub fn info_in(list: &[Listed], model: &str, endpoint: &Endpoint) -> Option<ModelInfo> {
    match list {
        // A server with one model answers to any name.
        [only] if !endpoint.loads_on_demand() => Some(only.info),
        _ => list.iter().find(|entry| bare(&entry.id) == bare(model)).map(|entry| entry.info),
    }
}

/// The listed chat model most like `usual`, since a preset may outlive the model that it names.
pub fn pick_model<'a>(ids: impl DoubleEndedIterator<Item = &'a str>, usual: &str) -> Option<&'a str> {
    const NOT_FOR_CHAT: [&str; 10] =
        ["embed", "rerank", "whisper", "tts", "audio", "image", "moderation", "guard", "realtime", "minilm"];
    let chats = |id: &&str| !NOT_FOR_CHAT.iter().any(|word| id.to_lowercase().contains(word));
    let likeness = |id: &&str| {
        let shared = bare(id).bytes().zip(usual.bytes()).take_while(|(a, b)| a == b).count();
        (bare(id) == usual, shared)
    };
    ids.rev().filter(chats).max_by_key(likeness)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retired_model_gives_way_to_its_nearest_relative() {
        let ids = ["text-embed-1", "big-2", "small-2-1", "small-2"];
        assert_eq!(pick_model(ids.into_iter(), "small-2"), Some("small-2"));
        assert_eq!(pick_model(ids.into_iter(), "small-1"), Some("small-2-1"));
        assert_eq!(pick_model(ids.into_iter(), ""), Some("big-2"));
    }
}
