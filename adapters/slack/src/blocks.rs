//! Block Kit: a text with its buttons.

use baton_api::Button;
use baton_api::entities::escape;
use serde_json::{Value, json};

const MAX_LABEL: usize = 75;
const BUTTONS_A_BLOCK: usize = 25;
const MAX_BLOCKS: usize = 50;

/// The text's block has the nonce as its id.
pub fn blocks(sections: &[Value], buttons: &[Button], nonce: &str) -> Vec<Value> {
    let text = json!({ "type": "rich_text", "block_id": block_id(nonce), "elements": sections });
    let buttons: Vec<_> = buttons.iter().enumerate().map(button).collect();
    let rows = buttons.chunks(BUTTONS_A_BLOCK).map(|row| json!({ "type": "actions", "elements": row }));
    [text].into_iter().chain(rows).take(MAX_BLOCKS).collect()
}

pub fn block_id(nonce: &str) -> String {
    format!("baton:{nonce}")
}

fn button((number, button): (usize, &Button)) -> Value {
    let text = json!({ "type": "plain_text", "text": label(&button.label), "emoji": false });
    json!({ "type": "button", "action_id": format!("button{number}"), "text": text, "value": button.command })
}

fn label(text: &str) -> String {
    let escaped = escape(text.trim());
    if (1..=MAX_LABEL).contains(&escaped.encode_utf16().count()) {
        return escaped;
    }
    let mut length = 0;
    let pieces = text.trim().chars().map(|c| escape(&c.to_string()));
    let fitting = pieces.take_while(|piece| {
        length += piece.encode_utf16().count();
        length < MAX_LABEL
    });
    fitting.chain(["…".into()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_and_rows_keep_to_the_limits() {
        assert_eq!(label(&"&".repeat(40)), "&amp;".repeat(14) + "…");
        assert_eq!([label(" "), label("<!here>")], ["…", "&lt;!here&gt;"]);
        let rows = blocks(&[], &vec![Button::new("a", "/a"); 26], "n");
        assert_eq!([1, 2].map(|row| rows[row]["elements"].as_array().unwrap().len()), [25, 1]);
        assert_eq!(blocks(&[], &vec![Button::new("a", "/a"); 2000], "n").len(), MAX_BLOCKS);
    }
}
