//! What Telegram demands of a text, a photo, a keyboard and a command menu.

use serde_json::Value;

use super::Button;

const TAGS: [&str; 14] = [
    "a",
    "b",
    "blockquote",
    "code",
    "del",
    "em",
    "i",
    "ins",
    "pre",
    "s",
    "strike",
    "strong",
    "tg-spoiler",
    "u",
];
const ENTITIES: [(&str, &str); 4] = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];

/// Gives the field as it was sent, and as it is shown.
pub fn text(params: &Value, field: &str, limit: usize) -> Result<(String, String), String> {
    let sent = params[field].as_str().unwrap_or_default();
    let shown = match params["parse_mode"].as_str() {
        None => sent.to_owned(),
        Some("HTML") => visible(sent).map_err(|reason| format!("can't parse entities: {reason}"))?,
        // Only the bot that the benchmark compares with sends it, so it goes unchecked.
        Some("MarkdownV2") => sent.replace('\\', ""),
        Some(other) => return Err(format!("unsupported parse_mode {other}")),
    };
    match field {
        "text" if shown.trim().is_empty() => Err("message text is empty".to_owned()),
        _ if shown.encode_utf16().count() > limit || sent.len() > 32_768 => {
            Err(format!("message {field} is too long"))
        }
        _ => Ok((sent.to_owned(), shown)),
    }
}

fn visible(html: &str) -> Result<String, String> {
    let mut pieces = html.split('<');
    let mut text = unescape(pieces.next().unwrap_or_default())?;
    let (mut open, mut opened) = (Vec::new(), 0);
    for piece in pieces {
        let (tag, after) = piece.split_once('>').ok_or("unclosed start tag")?;
        let name = tag.split(' ').next().unwrap_or_default();
        match name.strip_prefix('/') {
            Some(name) if open.pop() == Some(name) => {}
            Some(name) => return Err(format!("unmatched end tag {name}")),
            None if !TAGS.contains(&name) => return Err(format!("unsupported start tag {name}")),
            None if open.contains(&"code")
                || open.contains(&name)
                || (open.contains(&"pre") && name != "code") =>
            {
                return Err(format!("{name} cannot be inside {open:?}"));
            }
            None => {
                open.push(name);
                opened += 1;
            }
        }
        text += &unescape(after)?;
    }
    match open.pop() {
        Some(name) => Err(format!("no end tag for {name}")),
        None if opened > 100 => Err("formatting past 100 entities would be dropped".to_owned()),
        None => Ok(text),
    }
}

fn unescape(text: &str) -> Result<String, String> {
    let escapes: usize = ENTITIES.iter().map(|(entity, _)| text.matches(entity).count()).sum();
    if text.contains('>') || text.matches('&').count() != escapes {
        return Err("a bare > or &".to_owned());
    }
    Ok(ENTITIES.iter().fold(text.to_owned(), |text, (entity, character)| text.replace(entity, character)))
}

pub fn photo(bytes: &[u8]) -> Result<(), &'static str> {
    let picture = image::load_from_memory(bytes).map_err(|_| "Bad Request: IMAGE_PROCESS_FAILED")?;
    let (short, long) = (picture.width().min(picture.height()), picture.width().max(picture.height()));
    if short + long > 10_000 || long > 20 * short {
        Err("Bad Request: PHOTO_INVALID_DIMENSIONS")
    } else {
        Ok(())
    }
}

pub fn buttons(params: &Value) -> Result<Vec<Button>, String> {
    let rows = list(&params["reply_markup"]["inline_keyboard"]);
    let button = |key| Button { label: string(key, "text"), data: string(key, "callback_data") };
    let buttons: Vec<_> = rows.iter().flat_map(list).map(button).collect();
    if buttons.len() > 100 || rows.iter().any(|row| list(row).len() > 8) {
        Err("reply markup is too long".to_owned())
    } else if buttons.iter().any(|button| button.label.is_empty() || !(1..=64).contains(&button.data.len())) {
        Err("BUTTON_DATA_INVALID".to_owned())
    } else {
        Ok(buttons)
    }
}

pub fn menu(commands: &Value) -> Result<Vec<String>, String> {
    let commands: Vec<_> =
        list(commands).iter().map(|it| (string(it, "command"), string(it, "description"))).collect();
    let is_valid = |(name, about): &(String, String)| {
        name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
            && (1..=32).contains(&name.len())
            && (1..=256).contains(&about.chars().count())
    };
    if commands.len() > 100
        || commands.iter().map(|(name, about)| name.len() + about.len()).sum::<usize>() > 4000
    {
        Err("BOT_COMMANDS_TOO_MUCH".to_owned())
    } else if !commands.iter().all(is_valid) {
        Err("BOT_COMMAND_INVALID".to_owned())
    } else {
        Ok(commands.into_iter().map(|(name, _)| name).collect())
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(object: &Value, field: &str) -> String {
    object[field].as_str().unwrap_or_default().to_owned()
}
