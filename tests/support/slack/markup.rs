//! Slack's text and blocks: what a reader sees, what pings, and what is refused.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static MENTION: LazyLock<Regex> = LazyLock::new(|| regex(r"<[@!][^>]*>"));
static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"\B@\w"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| regex(r"https?://[^\s]+"));

/// What Slack makes of a text that a person types.
pub fn typed(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    ADDRESS.replace_all(&escaped, "<$0>").into()
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Blocks take the place of the text. Slack's markup is not read, since Baton writes none.
pub fn shown(message: &Value) -> String {
    let block = &message["blocks"][0];
    if block["type"] != "rich_text" {
        return unescape(block["text"]["text"].as_str().or(message["text"].as_str()).unwrap());
    }
    let words = |section: &Value| -> String {
        items(&section["elements"]).filter_map(|it| it["text"].as_str().or(it["url"].as_str())).collect()
    };
    items(&block["elements"]).map(words).collect::<Vec<_>>().join("\n")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    items(&message["blocks"])
        .filter(|block| block["type"] == "actions")
        .flat_map(|block| items(&block["elements"]))
}

pub fn label(button: &Value) -> String {
    unescape(button["text"]["text"].as_str().unwrap())
}

/// Where Slack `links_names`, a bare `@here` pings too.
pub fn pings(text: &str, links_names: bool) -> usize {
    MENTION.find_iter(text).count() + if links_names { NAME.find_iter(text).count() } else { 0 }
}

pub fn pings_in_blocks(blocks: &Value) -> usize {
    let texts = items(blocks).map(|block| &block["text"]);
    texts.filter_map(|text| Some(pings(text["text"].as_str()?, text["verbatim"] != true))).sum()
}

/// Of its elements only these two are taken: the others are mentions, or of no use to Baton.
fn is_rich_text(section: &Value) -> bool {
    let is_filled = |text: &Value| text.as_str().is_some_and(|text| !text.is_empty());
    let is_element = |it: &Value| match it["type"].as_str() {
        Some("text") => is_filled(&it["text"]),
        Some("link") => is_filled(&it["url"]) && it.get("text").is_none_or(is_filled),
        _ => false,
    };
    ["rich_text_section", "rich_text_quote", "rich_text_preformatted"].iter().any(|it| section["type"] == *it)
        && !section["elements"][0].is_null()
        && items(&section["elements"]).all(is_element)
}

pub fn are_valid(blocks: &Value) -> bool {
    let fits = |text: &Value, most| text.as_str().is_some_and(|it| (1..=most).contains(&it.chars().count()));
    let is_button = |it: &Value| {
        it["type"] == "button"
            && it["text"]["type"] == "plain_text"
            && fits(&it["text"]["text"], 75)
            && fits(&it["value"], 2000)
    };
    let is_valid = |block: &Value| match block["type"].as_str() {
        Some("section") => fits(&block["text"]["text"], 3000),
        Some("rich_text") => {
            !block["elements"][0].is_null()
                && items(&block["elements"]).all(is_rich_text)
                && block.to_string().len() <= 13_000
        }
        Some("actions") => {
            let ids: HashSet<_> = items(&block["elements"]).map(|it| it["action_id"].as_str()).collect();
            (1..=25).contains(&ids.len())
                && ids.len() == items(&block["elements"]).count()
                && items(&block["elements"]).all(is_button)
        }
        _ => false,
    };
    let has_good_id = |block: &Value| block["block_id"].is_null() || fits(&block["block_id"], 255);
    blocks
        .as_array()
        .is_some_and(|all| all.len() <= 50 && all.iter().all(|it| is_valid(it) && has_good_id(it)))
}
