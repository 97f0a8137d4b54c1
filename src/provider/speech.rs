//! OpenAI's `/audio/speech` endpoint.

use reqwest::header::CONTENT_TYPE;
use serde_json::json;
use tokio::time::timeout;

use super::exchange::{broken, refused};
use super::{Line, Metered, ProviderError, Target};

const MAX_INPUT_CHARS: usize = 4096;
/// Several times what the longest input comes to.
const MAX_AUDIO_BYTES: usize = 20 << 20;
/// The endpoint gives no count. `scripts/catalogue.py` turns prices by the character into minutes at this rate.
const CHARS_A_SECOND: f64 = 15.0;

impl Line<'_> {
    /// As much of `text` as the endpoint takes. Ogg Opus is asked for, though some servers know only MP3 or WAV.
    pub async fn speak(
        self,
        target: &Target,
        voice: &str,
        text: &str,
        metered: &mut Metered,
    ) -> Result<Vec<u8>, ProviderError> {
        let input = whole_sentences(text.trim(), MAX_INPUT_CHARS);
        let body = json!({"model": target.model, "input": input, "voice": voice, "response_format": "opus"});
        // Set first, so that a request that is cancelled has its price.
        metered.seconds = Some(input.chars().count() as f64 / CHARS_A_SECOND);
        let request = self.http.post(target.endpoint.url("audio/speech")).json(&body);
        let mut response = self.send(&target.endpoint, request).await?;
        metered.accepted = true;
        metered.usage.input = input.len().div_ceil(4) as u64;

        let mut audio = Vec::new();
        let read = async {
            while let Some(chunk) = response.chunk().await.map_err(broken)? {
                audio.extend_from_slice(&chunk);
                if audio.len() > self.max_bytes.min(MAX_AUDIO_BYTES) {
                    return Err(ProviderError::Oversized);
                }
            }
            Ok(())
        };
        timeout(self.stall, read).await.map_err(|_| ProviderError::Stalled(self.stall))??;
        // Some servers report a fault with a 200.
        let is_audio =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"audio/"));
        match str::from_utf8(&audio) {
            Ok(report) if !is_audio || report.is_empty() => Err(refused(&response, report.into())),
            _ => Ok(audio),
        }
    }
}

/// At most `limit` characters, ending with a sentence or else a word, unless that would lose half of them.
fn whole_sentences(text: &str, limit: usize) -> &str {
    let Some((end, _)) = text.char_indices().nth(limit) else { return text };
    let head = &text[..end];
    let after_last = |marks: &[&str]| {
        let ends = marks.iter().filter_map(|mark| Some(head.rfind(mark)? + mark.len()));
        ends.max().filter(|at| *at > end / 2)
    };
    let cut = after_last(&[". ", "! ", "? ", "\n", "。", "！", "？"]).or_else(|| after_last(&[" "]));
    head[..cut.unwrap_or(end)].trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_where_a_listener_expects_a_pause() {
        for (text, kept) in [
            ("Short enough.", "Short enough."),
            ("Pi is about. It is 3.14159", "Pi is about."),
            ("No. It never ends at all here", "No. It never ends"),
            ("第一句话到这里就结束了。第二句话太长了所以放不下", "第一句话到这里就结束了。"),
            ("éééééééééééééééééééééé", "éééééééééééééééééééé"),
        ] {
            assert_eq!(whole_sentences(text, 20), kept);
        }
    }
}
