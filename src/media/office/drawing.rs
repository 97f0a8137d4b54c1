//! Shapes, tables, charts and diagrams, which all three programs draw in the same way.

use std::collections::BTreeMap;

use anyhow::Result;
use roxmltree::Node;

use super::numbers::Format;
use super::package::Part;
use super::xml::{attribute, children, descendants, find, is_set, name, number, table_row, value};

/// All the text under `node`, a paragraph to a line.
pub fn text(part: &Part, node: Node) -> Result<String> {
    match name(node) {
        "p" => Ok(paragraph(part, node)),
        "tbl" => table(part, node),
        "pic" => Ok(picture(node)),
        "chart" => part.follow(node, "id", |part| Ok(chart(part.root))),
        "relIds" => part.follow(node, "dm", |diagram| text(diagram, diagram.root)),
        "oleObj" => Ok("[An embedded object is left out.]".into()),
        // The same again, for older programs.
        "Fallback" => Ok(String::new()),
        _ => {
            let lines: Vec<_> = node.children().map(|child| text(part, child)).collect::<Result<_>>()?;
            Ok(lines.into_iter().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n"))
        }
    }
}

fn paragraph(part: &Part, node: Node) -> String {
    let level = find(node, "pPr").and_then(|properties| number(properties, "lvl")).unwrap_or(0);
    let mut line = "  ".repeat(level.min(8));
    for run in node.children() {
        let text = styled(run, descendants(run, "t").filter_map(|text| text.text()).collect());
        line += &match find(run, "rPr/hlinkClick").and_then(|link| part.target(link, "id")) {
            _ if name(run) == "br" => "\n".into(),
            Some(url) => format!("[{text}]({url})"),
            None => text,
        };
    }
    line
}

/// Only the formatting that changes what a text means.
fn styled(run: Node, text: String) -> String {
    let property = |name| attribute(find(run, "rPr")?, name);
    let is_raised = property("baseline").is_some_and(|rise| !rise.starts_with(['0', '-']));
    match property("strike") {
        _ if text.trim().is_empty() => text,
        Some("sngStrike" | "dblStrike") => format!("~~{text}~~"),
        _ if is_raised && text.contains(|c: char| c.is_ascii_digit()) => format!("^{text}"),
        _ => text,
    }
}

fn table(part: &Part, node: Node) -> Result<String> {
    let cell = |cell| match () {
        _ if is_set(cell, "hMerge") => Ok(MERGED_LEFT.into()),
        _ if is_set(cell, "vMerge") => Ok(MERGED_UP.into()),
        _ => text(part, cell),
    };
    let row = |row| Ok(table_row(children(row, "tc").map(cell).collect::<Result<Vec<_>>>()?));
    Ok(children(node, "tr").map(row).collect::<Result<Vec<_>>>()?.join("\n"))
}

/// What stands in a cell that is merged with its neighbour.
pub const MERGED_LEFT: &str = "←";
pub const MERGED_UP: &str = "↑";

fn picture(node: Node) -> String {
    let description = descendants(node, "cNvPr").find_map(|properties| attribute(properties, "descr"));
    match description.filter(|text| !text.is_empty()) {
        Some(description) => format!("[A picture is left out: {description}]"),
        None => "[A picture is left out.]".into(),
    }
}

/// Its titles, and the values that it last showed.
fn chart(root: Node) -> String {
    let titles: Vec<_> = descendants(root, "t").filter_map(|text| text.text()).collect();
    let mut lines = vec![format!("[Chart] {}", titles.join(" ")).trim_end().to_owned()];
    let counts_from_1904 = matches!(value(root, "date1904"), Some("1" | "true"));
    for series in descendants(root, "ser") {
        let points = |names: [&str; 2]| {
            let mut points = BTreeMap::new();
            let data = names.into_iter().filter_map(|name| find(series, name));
            for point in data.flat_map(|data| descendants(data, "pt")) {
                let stored = find(point, "v").and_then(|value| value.text()).unwrap_or_default();
                let code = point.parent().and_then(|cache| cache.first_element_child());
                let code = code.filter(|first| name(*first) == "formatCode").and_then(|code| code.text());
                let value = match (code, stored.parse()) {
                    (Some(code), Ok(amount)) => Format::parse(code).show(amount, counts_from_1904),
                    _ => stored.to_owned(),
                };
                points.entry(number(point, "idx").unwrap_or(0)).or_insert(value);
            }
            points
        };
        let labels = points(["cat", "xVal"]);
        let point = |(index, value): (usize, String)| match labels.get(&index) {
            Some(label) => format!("{label} = {value}"),
            None => value,
        };
        let values: Vec<_> = points(["val", "yVal"]).into_iter().map(point).collect();
        let title = find(series, "tx").and_then(|title| descendants(title, "v").next()?.text());
        lines.push(format!("{}: {}", title.unwrap_or("Series"), values.join("; ")));
    }
    lines.join("\n")
}
