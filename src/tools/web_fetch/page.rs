//! Turns a fetched body into what the model reads.

use anyhow::{Result, bail};
use encoding_rs::Encoding;
use url::Url;

use super::html;
use crate::domain::Image;
use crate::media::{self, Media};
use crate::tools::Output;

#[derive(Default)]
pub struct Page {
    pub output: Output,
    pub is_html: bool,
    /// Its content seems to be left for its scripts to draw.
    pub awaits_scripts: bool,
}

impl Page {
    pub fn of_html(html: &str) -> Result<Page> {
        let html::Converted { markdown, awaits_scripts } = html::convert(html)?;
        Ok(Page { output: Output::text(markdown), is_html: true, awaits_scripts })
    }
}

impl From<Output> for Page {
    fn from(output: Output) -> Page {
        Page { output, ..Page::default() }
    }
}

pub fn convert(url: &Url, content_type: &str, body: &[u8]) -> Result<Page> {
    if body.trim_ascii().is_empty() {
        return Ok(Page::default());
    }
    let declared = charset(content_type).or_else(|| charset_in_markup(body));
    match media::read_declared("The page", body, declared)? {
        Media::Text(document) if is_html(content_type, &document.text) => {
            let page = Page::of_html(&document.text)?;
            let text = media::Document { text: page.output.text, ..document }.into_text();
            Ok(Page { output: Output::text(text), ..page })
        }
        Media::Text(document) => Ok(Output::text(document.into_text()).into()),
        Media::Image { mime, bytes } => {
            Ok(Output { images: vec![Image { mime, bytes }], ..Output::text(format!("The image at {url}")) }
                .into())
        }
        Media::Audio => bail!("The page is sound, which web_fetch cannot read."),
    }
}

fn charset(content_type: &str) -> Option<&'static Encoding> {
    let label = content_type.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label(label.trim_matches(['"', ' ']).as_bytes())
}

/// From `<meta charset>` or an XML declaration, which must be in the first 1,024 bytes.
fn charset_in_markup(body: &[u8]) -> Option<&'static Encoding> {
    let declaration = r#"(?i-u)<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w:.-]+)"#;
    let found = regex::bytes::Regex::new(declaration).ok()?.captures(&body[..body.len().min(1024)])?;
    Encoding::for_label(&found[1]).map(Encoding::output_encoding)
}

fn is_html(content_type: &str, text: &str) -> bool {
    content_type.contains("html") || content_type.is_empty() && text.trim_start().starts_with('<')
}
