//! A server's result as the text and images that any model can take.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::domain::Image;
use crate::media::{self, Media};
use crate::tools::Output;

const MAX_IMAGES: usize = 8;

pub async fn of(result: Value) -> Result<Output> {
    Ok(tokio::task::spawn_blocking(move || convert(&result)).await?)
}

fn convert(result: &Value) -> Output {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result["content"].as_array().into_iter().flatten() {
        let content = block.get("resource").unwrap_or(block);
        let encoded = content["data"].as_str().or(content["blob"].as_str());
        let decoded = encoded.and_then(|data| media::read("It", &BASE64_STANDARD.decode(data).ok()?).ok());
        match (content["text"].as_str(), decoded, content["uri"].as_str()) {
            (Some(text), ..) => texts.push(text.to_owned()),
            (_, Some(Media::Text(document)), _) => texts.push(document.into_text()),
            (_, Some(Media::Image { mime, bytes }), _) if images.len() < MAX_IMAGES => {
                images.push(Image { mime, bytes })
            }
            (.., Some(uri)) => texts.push(format!("[resource {uri}]")),
            _ => texts.push(format!("[{} left out]", content["mimeType"].as_str().unwrap_or("content"))),
        }
    }
    if texts.is_empty() {
        let nothing = if images.is_empty() { "(no output)" } else { "(an image)" };
        texts.push(result.get("structuredContent").map_or(nothing.into(), Value::to_string));
    }
    Output { text: texts.join("\n"), failed: result["isError"] == true, images, ..Output::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_of_content_leaves_a_trace() {
        let output = convert(&json!({"isError": true, "content": [
            {"type": "text", "text": "one"},
            {"type": "resource", "resource": {"uri": "file:///a", "blob": "dHdv"}},
            {"type": "resource_link", "uri": "file:///b", "name": "b"},
            {"type": "image", "mimeType": "image/png", "data": "not base64"},
        ]}));
        assert_eq!(output.text, "one\ntwo\n[resource file:///b]\n[image/png left out]");
        assert!(output.failed && output.images.is_empty());
        assert_eq!(convert(&json!({"content": [], "structuredContent": {"sum": 3}})).text, r#"{"sum":3}"#);
    }
}
