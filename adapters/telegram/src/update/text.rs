//! The words of a message, and whom they address.

use serde_json::Value;

use super::{data, rich};

#[derive(Debug, PartialEq)]
pub enum Addressee {
    Us,
    AnotherBot,
    Nobody,
}

/// What the sender typed or pasted.
pub fn written(message: &Value) -> String {
    match message.get("rich_message") {
        Some(rich) => rich::markdown(rich),
        None => message["text"].as_str().or(message["caption"].as_str()).unwrap_or_default().to_owned(),
    }
}

/// All that a message says, for the model.
pub fn content(message: &Value) -> String {
    data::describe(message).unwrap_or_else(|| formatted(message))
}

/// Clients move code marks and the targets of links out of the text. This puts them back, as Markdown.
fn formatted(message: &Value) -> String {
    let entities = message["entities"].as_array().or(message["caption_entities"].as_array());
    let units: Vec<u16> = written(message).encode_utf16().collect();
    let (mut text, mut done) = (String::new(), 0);
    for entity in entities.into_iter().flatten() {
        let number =
            |field: &str| entity[field].as_u64().and_then(|n| usize::try_from(n).ok()).unwrap_or_default();
        let (start, end) = (number("offset"), number("offset").saturating_add(number("length")));
        let (Some(before), Some(inside)) = (units.get(done..start), units.get(start..end)) else { continue };
        let (inside, detail) =
            (String::from_utf16_lossy(inside), |field: &str| entity[field].as_str().unwrap_or_default());
        let marked = match detail("type") {
            "code" => format!("`{inside}`"),
            "pre" => format!("```{}\n{}\n```", detail("language"), inside.trim_end_matches('\n')),
            "text_link" => format!("[{inside}]({})", detail("url")),
            _ => continue,
        };
        text.extend([String::from_utf16_lossy(before), marked]);
        done = end;
    }
    text + &String::from_utf16_lossy(&units[done..])
}

/// Finds `/command@bot` or a mention of `username`, and gives the text without that name.
pub fn addressed(text: &str, username: &str) -> (Addressee, String) {
    let first_word = text.split(char::is_whitespace).next().unwrap_or_default();
    if let Some((command, bot)) = first_word.strip_prefix('/').and_then(|word| word.split_once('@'))
        && [command, bot].iter().all(|name| !name.is_empty() && name.chars().all(is_name_character))
    {
        let addressee =
            if bot.eq_ignore_ascii_case(username) { Addressee::Us } else { Addressee::AnotherBot };
        return (addressee, format!("/{command}{}", &text[first_word.len()..]));
    }
    for (at, _) in text.match_indices('@') {
        let (before, rest) = (&text[..at], &text[at + 1..]);
        let (name, after) = rest.split_at(rest.find(|c| !is_name_character(c)).unwrap_or(rest.len()));
        if name.eq_ignore_ascii_case(username) && !before.ends_with(|c| is_name_character(c) || c == '/') {
            let words = match before.trim_end_matches(' ') {
                "" => after.trim_start_matches([',', ':']).trim_start().to_owned(),
                before => format!("{before}{after}"),
            };
            return (Addressee::Us, words);
        }
    }
    (Addressee::Nobody, text.to_owned())
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
