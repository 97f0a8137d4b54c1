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
    let declared = charset(content_type).or_else(|| charset_in_markup(content_type, body));
    // A browser skips a stray NUL, which would make the page count as binary. In UTF-16 none is stray.
    let is_markup = is_html(content_type, body) && matches!(body.trim_ascii_start(), [b'<', 1..=255, ..]);
    let body: Vec<u8> = body.iter().copied().filter(|byte| !is_markup || *byte != 0).collect();
    match media::read_declared("The page", &body, declared)? {
        Media::Text(document) if is_html(content_type, document.text.as_bytes()) => {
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
    Encoding::for_label(label.trim_matches(['"', '\'', ' ']).as_bytes())
}

/// From an XML declaration, or the first `<meta>` of an HTML page that names one. Other text only quotes them.
fn charset_in_markup(content_type: &str, body: &[u8]) -> Option<&'static Encoding> {
    let tag = match is_html(content_type, body) {
        true => r"\A\s*<\?xml[^>]*encoding|<meta\s[^>]*charset",
        false => r"\A\s*<\?xml[^>]*encoding",
    };
    let pattern = format!(r#"(?is-u)<!--.*?-->|<script.*?</script|(?:{tag})\s*=\s*["']?([\w:.-]+)"#);
    let pattern = regex::bytes::Regex::new(&pattern).ok()?;
    let declared =
        pattern.captures_iter(body).find_map(|found| Encoding::for_label(found.get(1)?.as_bytes()));
    declared.map(Encoding::output_encoding)
}

fn is_html(content_type: &str, body: &[u8]) -> bool {
    content_type.contains("html") || content_type.is_empty() && body.trim_ascii_start().starts_with(b"<")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_read_in_the_encoding_that_it_declares() {
        let late = [b"<script>", &[b' '; 5000][..], b"</script><meta charset=latin1>\xA35"].concat();
        let cases: [(&str, &[u8]); 10] = [
            ("text/html; charset='latin1'", b"<meta charset=utf-8>\xA35"),
            ("text/html", b"<META CHARSET='latin1'>\xA35"),
            ("", b"<meta http-equiv=Content-Type content='text/html; charset=latin1'>\xA35"),
            ("text/html", &late),
            ("text/html", "<p>\0£5".as_bytes()),
            ("text/xml", b"<?xml version='1.0' encoding='latin1'?>\xA35"),
            ("text/html", "<meta charset=utf-16>£5".as_bytes()),
            ("text/html", "<!-- <meta charset=latin1> -->£5".as_bytes()),
            ("text/html", "<script>'<meta charset=latin1>'</script>£5".as_bytes()),
            ("text/plain", "Write <meta charset=latin1> for £5".as_bytes()),
        ];
        for (content_type, body) in cases {
            let text = convert(&"http://a.test".parse().unwrap(), content_type, body).unwrap().output.text;
            assert!(text.ends_with("£5") && !text.contains('Â'), "{content_type}: {text}");
        }
    }
}
