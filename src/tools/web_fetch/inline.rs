//! Tags that Markdown lacks, and whose bare text would mislead: `10<sup>6</sup>` is not 106.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

use super::dom::{self, is};

pub const TAGS: [&str; 9] = ["sup", "del", "s", "strike", "span", "button", "input", "select", "iframe"];

pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let node = element.node;
    let around = |before: &str, after: &str| {
        let text = handlers.walk_children_content(node, element.context);
        match text.trim() {
            "" => text,
            words => text.replacen(words, &format!("{before}{words}{after}"), 1),
        }
    };
    let markdown = match element.tag {
        // A footnote's mark, such as [1].
        "sup" if dom::text(node).starts_with('[') => around("", ""),
        "sup" if dom::text(node).chars().count() > 1 => around("^(", ")"),
        "sup" => around("^", ""),
        "del" | "s" | "strike" => around("~~", "~~"),
        "button" => around(" ", " "),
        "input" => field(node).map(|value| format!(" {value} ")).unwrap_or_default(),
        "select" => format!(" {} ", options(node)),
        "iframe" => {
            source(node).map(|url| format!("\n\n[A frame is left out: {url}]\n\n")).unwrap_or_default()
        }
        // Such as a key for sorting, just before a cell's number.
        _ if is_hidden(node) && dom::text(node).parse::<f64>().is_ok() => String::new(),
        _ => return handlers.fallback(element),
    };
    Some(markdown.into())
}

/// Where a page sends a browser that runs no scripts: its `refresh`, and the frames that it consists of.
pub fn onward(root: &Node) -> Vec<String> {
    let address = |node: Node| {
        if is(&node, &["frame"]) {
            return source(&node).map(|url| format!("[A frame is left out: {url}]"));
        }
        if !is(&node, &["meta"]) || !node.attr("http-equiv")?.eq_ignore_ascii_case("refresh") {
            return None;
        }
        let content = node.attr("content")?;
        Some(format!("[The page leads on to {}]", content.split_once('=')?.1.trim_matches([' ', '\'', '"'])))
    };
    dom::descendants(root).filter_map(address).collect()
}

fn source(frame: &Node) -> Option<String> {
    let url = frame.attr("src")?.trim().to_owned();
    let is_a_page =
        !url.is_empty() && !["about:", "data:", "javascript:"].iter().any(|it| url.starts_with(it));
    (is_a_page && !is_hidden(frame)).then_some(url)
}

fn is_hidden(node: &Node) -> bool {
    node.attr("hidden").is_some()
        || node.attr("style").is_some_and(|style| style.replace(' ', "").contains("display:none"))
}

fn field(input: &Node) -> Option<String> {
    match input.attr("type").map(|kind| kind.to_lowercase()).as_deref() {
        Some("hidden" | "password") => None,
        Some("checkbox" | "radio") => Some(if input.attr("checked").is_some() { "☒" } else { "☐" }.into()),
        _ => input.attr("value").map(|value| value.to_string()),
    }
}

fn options(list: &Node) -> String {
    let option =
        |node: Node| dom::text(&node) + if node.attr("selected").is_some() { " (selected)" } else { "" };
    dom::descendants(list).filter(|node| is(node, &["option"])).map(option).collect::<Vec<_>>().join(" / ")
}

#[cfg(test)]
mod tests {
    use crate::tools::web_fetch::html;

    #[test]
    fn markup_that_changes_the_meaning_is_kept() {
        for (page, wanted) in [
            ("10<sup>6</sup> or 2<sup>10</sup>5", "10^6 or 2^(10)5"),
            ("<del>900 </del>940 <s>5</s>4", "~~900~~ 940 ~~5~~4"),
            ("<span style='display: none'>0003</span><span>3</span>", "3"),
            ("<button id=a>10</button><button id=b>20</button>", "10 20"),
            ("<input value=5><input type=hidden value=6><input type=checkbox checked>", "5 ☒"),
            ("<select><option>S<option selected>M</select>", "S / M (selected)"),
            ("<iframe src=/a>old</iframe><iframe src=/b hidden></iframe>", "[A frame is left out: /a]"),
            ("<frameset><frame src=/a></frameset>", "[A frame is left out: /a]"),
            ("<meta http-equiv=Refresh content='0; URL=/a?b=c'>", "[The page leads on to /a?b=c]"),
        ] {
            let markdown = html::convert(page).unwrap().markdown;
            assert_eq!(markdown.split_whitespace().collect::<Vec<_>>().join(" "), wanted);
        }
    }
}
