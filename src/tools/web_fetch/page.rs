//! Turns a fetched body into what the model reads.

use anyhow::{Result, bail};
use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::node::Node;
use url::Url;

use crate::domain::Image;
use crate::media::{self, Media};
use crate::tools::Output;

/// The converter recurses, and the parser slows down with every open tag.
const MAX_DEPTH: usize = 100;
const MAX_TAGS: usize = 60_000;

const UNSEEN: [&str; 7] = ["script", "style", "noscript", "template", "svg", "iframe", "nav"];

pub fn convert(url: &Url, content_type: &str, body: &[u8]) -> Result<Output> {
    if body.trim_ascii().is_empty() {
        return Ok(Output::default());
    }
    let declared = charset(content_type).or_else(|| charset_in_markup(body));
    match media::read_declared("The page", body, declared)? {
        Media::Text(document) if is_html(content_type, &document.text) => {
            let text = markdown(&document.text)?;
            Ok(Output::text(media::Document { text, ..document }.into_text()))
        }
        Media::Text(document) => Ok(Output::text(document.into_text())),
        Media::Image { mime, bytes } => {
            Ok(Output { images: vec![Image { mime, bytes }], ..Output::text(format!("The image at {url}")) })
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

fn markdown(html: &str) -> Result<String> {
    let end = html.match_indices('<').nth(MAX_TAGS).map_or(html.len(), |(at, _)| at);
    let converter = HtmlToMarkdown::builder().skip_tags(UNSEEN.to_vec()).build();
    let tree = converter.html_to_tree(&html[..end])?;
    let (depth, text) = survey(tree.root());
    let page = if depth > MAX_DEPTH { text } else { converter.convert(&tree)? };
    Ok(if end < html.len() {
        page + "\n[The rest of the page is left out: it has too many tags.]"
    } else {
        page
    })
}

/// How deep the tree goes, and its bare text.
fn survey(root: Node) -> (usize, String) {
    let (mut deepest, mut text, mut pending) = (0, String::new(), vec![(root, 0)]);
    while let Some((node, depth)) = pending.pop() {
        deepest = deepest.max(depth);
        if let Some(words) = node.text() {
            text.extend(words.split_whitespace().flat_map(|word| [word, " "]));
        }
        pending.extend(node.next_sibling().map(|next| (next, depth)));
        if !node.tag_name().is_some_and(|tag| UNSEEN.contains(&tag)) {
            pending.extend(node.first_child().map(|child| (child, depth + 1)));
        }
    }
    (deepest, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_markdown_without_scripts() {
        let page = markdown("<h1>Hi</h1><script>alert(1)</script><p>See <a href='/x'>this</a>.").unwrap();
        assert_eq!(page, "# Hi\n\nSee [this](/x).");
    }

    #[test]
    fn any_depth_of_nesting_gives_the_text() {
        for (tag, depth) in [("<div>", MAX_DEPTH - 5), ("<span>", 20_000)] {
            assert_eq!(markdown(&format!("{}deep", tag.repeat(depth))).unwrap().trim(), "deep");
        }
    }
}
