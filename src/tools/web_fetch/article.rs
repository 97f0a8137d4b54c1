//! Which part of a page is its article, and which its menus.

use htmd::node::Node;

use super::dom::{self, has_attribute, is};

/// The tags that a part of a page may have.
pub const CONTAINERS: [&str; 9] =
    ["main", "article", "section", "div", "form", "center", "nav", "header", "aside"];

const HEADINGS: [&str; 3] = ["h1", "h2", "h3"];
/// Each level measures its text again.
const MAX_DESCENT: usize = 12;

/// The article, then the main part around it. Either may be missing.
pub fn leading_parts<'a>(body: &Node<'a>) -> Vec<Node<'a>> {
    let main = dom::outermost(body, is_main).max_by_key(prose).filter(|main| prose(main) > 0);
    let article = article_in(main.as_ref().unwrap_or(body));
    let parts: Vec<_> = article.into_iter().chain(main).collect();
    if parts.is_empty() { densest(body).into_iter().collect() } else { parts }
}

pub fn is_main(node: &Node) -> bool {
    is(node, &["main"]) || (is(node, &CONTAINERS) && has_attribute(node, "role", &["main"]))
}

pub fn is_menu(node: &Node) -> bool {
    is(node, &["nav"]) || (is(node, &CONTAINERS) && has_attribute(node, "role", &["navigation"]))
}

/// What a site puts around every page.
pub fn is_furniture(node: &Node) -> bool {
    is_menu(node) || is(node, &["header", "footer", "aside", "dialog"])
}

/// How much text it has, apart from links and furniture.
fn prose(node: &Node) -> usize {
    dom::text_size(node, |inner| is(inner, &["a", "select"]) || is_furniture(inner))
}

/// Teasers and comments are marked as articles too. A list of them has no one article.
fn article_in<'a>(scope: &Node<'a>) -> Option<Node<'a>> {
    let found = dom::outermost(scope, |node| is(node, &["article"]) || is_furniture(node));
    let articles: Vec<_> = found.filter(|node| is(node, &["article"])).collect();
    let has_title = |node: &Node| dom::descendants(node).any(|inner| is(&inner, &["h1"]));
    let titled: Vec<_> = articles.iter().filter(|article| has_title(article)).collect();
    match (&titled[..], &articles[..]) {
        ([only], _) => Some((*only).clone()),
        ([], [only]) if !has_title(scope) || prose(only) * 2 > prose(scope) => Some(only.clone()),
        _ => None,
    }
}

/// For a page that marks nothing: the innermost container with most of the prose that parts no text from
/// its heading.
fn densest<'a>(body: &Node<'a>) -> Option<Node<'a>> {
    let (mut best, least) = (None, prose(body) * 2 / 3);
    for _ in 0..MAX_DESCENT {
        let parent = best.as_ref().unwrap_or(body);
        let mut before_a_heading = dom::children(parent).take_while(|child| !is(child, &HEADINGS));
        match before_a_heading
            .find(|child| is(child, &CONTAINERS) && !is_furniture(child) && prose(child) > least)
        {
            Some(inner) if !follows_title(&inner) || best.is_none() => best = Some(inner),
            _ => break,
        }
    }
    best
}

fn follows_title(node: &Node) -> bool {
    let mut earlier = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
    earlier.any(|sibling| dom::descendants(&sibling).any(|inner| is(&inner, &["h1"])))
}
