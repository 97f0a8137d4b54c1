//! Slack's markup and blocks: what a reader sees, what pings, and what is refused.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static CODE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)```\n?(.*?)\n?```|`([^`\n\u{ad}][^`\n]*)`"));
static LINK: LazyLock<Regex> = LazyLock::new(|| regex(r"<(?:[^<>|]*\|)?([^<>]*)>"));
static STYLES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let styled =
        |mark| regex(&format!(r"(^|[^\w\u{{ad}}]){mark}([^\s{mark}](?:[^\n{mark}]*[^\s{mark}])?){mark}\B"));
    [styled("~"), styled(r"\*"), regex(r"\b_([^\s_\u{ad}](?:[^\n]*?[^\s_])??)_\b()")]
});
static MENTION: LazyLock<Regex> = LazyLock::new(|| regex(r"<[@!][^>]*>"));
static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"\B@\w"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| regex(r"https?://[^\s]+"));

/// What Slack makes of a text that a person types.
pub fn typed(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    ADDRESS.replace_all(&escaped, "<$0>").into()
}

fn unescape(text: &str) -> String {
    text.replace(['\u{200b}', '\u{ad}'], "").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Blocks take the place of the text.
pub fn shown(message: &Value) -> String {
    let markup = message["blocks"][0]["text"]["text"].as_str().or(message["text"].as_str()).unwrap();
    let mut code = Vec::new();
    let hide = |found: &Captures| {
        code.push(found.get(1).or(found.get(2)).unwrap().as_str().to_owned());
        "\0"
    };
    let prose = CODE.replace_all(markup, hide).into_owned();
    let prose = STYLES.iter().fold(prose, |text, style| style.replace_all(&text, "$1$2").into());
    let prose = LINK.replace_all(&prose, "$1").into_owned();
    unescape(&code.iter().fold(prose, |text, code| text.replacen('\0', code, 1)))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    items(&message["blocks"]).flat_map(|block| items(&block["elements"]))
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
