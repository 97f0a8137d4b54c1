//! HTML as Markdown: the title, the article, the rest of the page, then its menus.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;
use htmd::{Element, HtmlToMarkdown};

use super::dom::{self, UNSEEN, has_attribute, is};
use super::{article, inline, table};
use crate::sync::lock;

/// The converter recurses, and the parser slows down with every open tag.
const MAX_DEPTH: usize = 100;
const MAX_TAGS: usize = 60_000;

/// In bytes. A page that scripts draw has a line such as "Loading…" until they do.
const LITTLE_TEXT: usize = 200;
/// The ids of the elements into which the common frameworks draw.
const MOUNT_POINTS: [&str; 5] = ["root", "app", "__next", "__nuxt", "___gatsby"];

pub struct Converted {
    pub markdown: String,
    /// It has scripts, and next to no text where its content should be.
    pub awaits_scripts: bool,
}

pub fn convert(html: &str) -> Result<Converted> {
    let end = html.match_indices('<').nth(MAX_TAGS).map_or(html.len(), |(at, _)| at);
    let tree = HtmlToMarkdown::new().html_to_tree(&html[..end])?;
    let root = tree.root();
    let body = dom::descendants(&root).find(|node| is(node, &["body"])).unwrap_or(root.clone());
    let is_too_deep = dom::walk(&root, |_| false).any(|(_, depth)| depth > MAX_DEPTH);
    let mut parts = if is_too_deep { vec![dom::text(&body)] } else { parts(&body)? };
    let title = dom::descendants(&root).find(|node| is(node, &["title"])).map(|title| dom::text(&title));
    parts.insert(0, title.unwrap_or_default());
    parts.extend(inline::onward(&root));
    if end < html.len() {
        parts.push("[The rest of the page is left out: it has too many tags.]".into());
    }
    parts.retain(|part| !part.is_empty());
    Ok(Converted { markdown: parts.join("\n\n"), awaits_scripts: awaits_scripts(&root, &body) })
}

/// Each part leaves out those that are shown in another place.
fn parts(body: &Node) -> Result<Vec<String>> {
    let mut leading = article::leading_parts(body);
    leading.push(body.clone());
    let menus: Vec<_> = dom::outermost(body, article::is_menu).collect();
    let moved: HashSet<_> = leading.iter().chain(&menus).map(identity).collect();
    let moved = Arc::new(Mutex::new(moved));
    let converter = converter(moved.clone());
    let convert = |part: &Node| -> Result<String> {
        lock(&moved).remove(&identity(part));
        let markdown = converter.convert(part)?;
        lock(&moved).insert(identity(part));
        Ok(markdown.trim().to_owned())
    };
    let mut parts = Vec::new();
    for part in &leading {
        let markdown = convert(part)?;
        if part == body && !parts.is_empty() && !markdown.is_empty() {
            parts.push("[The rest of the page:]".into());
        }
        parts.push(markdown);
    }
    let menus = menus.iter().map(convert).collect::<Result<Vec<_>>>()?;
    if menus.iter().any(|menu| !menu.is_empty()) {
        parts.push("[Menus:]".into());
    }
    Ok([parts, menus].concat())
}

/// A handler cannot keep a node, so it knows one by this.
fn identity(node: &Node) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(node)
}

fn converter(moved: Arc<Mutex<HashSet<u64>>>) -> HtmlToMarkdown {
    let unless_moved = move |handlers: &dyn Handlers, element: &Element| {
        let is_moved = lock(&moved).contains(&identity(element.node));
        if is_moved { Some("\n\n".into()) } else { handlers.fallback(element) }
    };
    HtmlToMarkdown::builder()
        .skip_tags(UNSEEN.to_vec())
        .add_handler(vec!["div"], table::row_by_role)
        .add_handler(article::CONTAINERS.to_vec(), unless_moved)
        .add_handler(vec!["table"], table::convert)
        .add_handler(vec!["img"], image)
        .add_handler(inline::TAGS.to_vec(), inline::convert)
        .build()
}

/// A picture that is written into its own address would fill the result.
fn image(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    if element.node.attr("src").is_some_and(|source| !source.trim_start().starts_with("data:")) {
        return handlers.fallback(element);
    }
    element.node.attr("alt").map(|description| description.to_string().into())
}

fn awaits_scripts(root: &Node, body: &Node) -> bool {
    let is_program =
        |node: &Node| is(node, &["script"]) && node.attr("type").is_none_or(|kind| !kind.contains("json"));
    let is_for_content = |node: &Node| article::is_main(node) || has_attribute(node, "id", &MOUNT_POINTS);
    let most_in_a_frame =
        dom::outermost(body, is_for_content).map(|node| dom::text_size(&node, article::is_furniture)).max();
    let text = most_in_a_frame.unwrap_or_else(|| dom::text_size(body, article::is_furniture));
    text < LITTLE_TEXT && dom::descendants(root).any(|node| is_program(&node))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(html: &str) -> String {
        convert(html).unwrap().markdown
    }

    #[test]
    fn markup_becomes_markdown_without_scripts() {
        let page = "<h1>Hi</h1><script>alert(1)</script><p>See <a href='/x'>this</a> <img alt=dot src='data:,AAAA'>.";
        assert_eq!(markdown(page), "# Hi\n\nSee [this](/x) dot.");
    }

    #[test]
    fn any_depth_of_nesting_gives_the_text() {
        for (tags, depth) in
            [("<div>", MAX_DEPTH - 5), ("<table><td>", MAX_DEPTH / 4 - 2), ("<span>", 20_000)]
        {
            assert_eq!(markdown(&format!("{}deep", tags.repeat(depth))), "deep");
        }
    }

    #[test]
    fn the_article_comes_first_and_everything_else_once() {
        let story = format!("<h1>w1</h1><p>w2 {}</p>", "prose ".repeat(20));
        let (menu, banner, footer) = ("<nav><a href=/>w6</a></nav>", "<div>w4</div>", "<footer>w5</footer>");
        for content in [
            format!("<main>{story}w3</main>"),
            format!("<div role=main>{story}w3</div>"),
            format!("<main><article>w3</article><article>{story}</article></main>"),
            format!("<article>{story}<article>w3</article></article>"),
            format!("<div><div>{story}w3</div></div>"),
            format!("<div><div><h1>w1</h1></div><div>w2 {} w3</div></div>", "prose ".repeat(20)),
        ] {
            let page = markdown(&format!("<title>w0</title>{menu}{banner}{content}{footer}"));
            let words = page.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with('w'));
            assert_eq!(words.collect::<Vec<_>>().join(" "), "w0 w1 w2 w3 w4 w5 w6", "{content}");
        }
    }

    #[test]
    fn a_list_of_articles_keeps_its_order() {
        let page = markdown("<h1>News</h1><article>One</article><article>Two, which is far longer</article>");
        assert!(page.starts_with("# News\n\nOne\n\nTwo"), "{page}");
    }

    #[test]
    fn only_a_page_with_scripts_and_no_content_awaits_them() {
        let (script, prose) = ("<script src=a.js></script>", "words ".repeat(100));
        for (page, awaits) in [
            (format!("<div id=root></div>{script}"), true),
            (format!("<header>{prose}</header><p>Loading…</p>{script}"), true),
            (format!("<div>{prose}</div><main></main>{script}"), true),
            (format!("<div id=root>{prose}</div>{script}"), false),
            ("<p>Short.<script type=application/ld+json>{}</script>".into(), false),
        ] {
            assert_eq!(convert(&page).unwrap().awaits_scripts, awaits, "{page}");
        }
    }
}
