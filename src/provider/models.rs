//! A server's list of its models, and what it says of their windows.

use serde_json::Value;

use super::{Endpoint, Line, ProviderError, Trait};

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub id: String,
    pub window: Option<u64>,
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
        let window = WINDOW_FIELDS.iter().find_map(|field| entry.pointer(field)?.as_u64());
        let window = window.filter(|window| *window >= 256 && entry["state"] != "not-loaded");
        Some(Listed { id: id.to_owned(), window })
    };
    let entries = [&body["data"], &body["models"], body].into_iter().find_map(Value::as_array)?;
    Some(entries.iter().filter_map(read).collect())
}

impl Line<'_> {
    pub async fn models(self, endpoint: &Endpoint) -> Result<Vec<Listed>, ProviderError> {
        self.fetch(endpoint, self.http.get(endpoint.url("models")), read_list).await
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

pub fn window_of(list: &[Listed], model: &str, endpoint: &Endpoint) -> Option<u64> {
    match list {
        // A server with one model answers to any name.
        [only] if !endpoint.loads_on_demand() => only.window,
        _ => list.iter().find(|entry| bare(&entry.id) == bare(model))?.window,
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
