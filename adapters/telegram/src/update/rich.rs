//! A formatted paste, which has blocks in place of a text, as Markdown.
//!
//! A type that is new to this code still gives the words inside it.

use serde_json::Value;

use super::data;

const MAX_COLUMNS: usize = 20;
/// In bytes. A ditto mark stands for a longer text in the cells that it spans.
const MAX_REPEATED: usize = 60;

pub fn markdown(rich: &Value) -> String {
    blocks(&rich["blocks"], "\n\n")
}

/// Every block, at any depth and in order.
pub fn all_blocks(rich: &Value) -> Vec<&Value> {
    let inner = list(&rich["blocks"]).iter().chain(list(&rich["items"]));
    inner.flat_map(|block| std::iter::once(block).chain(all_blocks(block))).collect()
}

fn blocks(value: &Value, separator: &str) -> String {
    joined(list(value).iter().map(block), separator)
}

fn block(block: &Value) -> String {
    let inside = || joined([text(&block["text"]), blocks(&block["blocks"], "\n\n")], "\n\n");
    let body = match string(&block["type"]) {
        "heading" => format!("{} {}", "#".repeat(number(&block["size"]).clamp(1, 6)), inside()),
        "pre" => format!("```{}\n{}\n```", string(&block["language"]), inside().trim_end_matches('\n')),
        "blockquote" | "pullquote" => format!("> {}", inside().replace('\n', "\n> ")),
        "list" => joined(list(&block["items"]).iter().map(item), "\n"),
        "table" => table(list(&block["cells"])),
        "mathematical_expression" => format!("$${}$$", string(&block["expression"])),
        "divider" => "---".into(),
        "map" => data::describe(block).unwrap_or_default(),
        _ => inside(),
    };
    let captions = [&block["credit"], &block["caption"], &block["caption"]["credit"]].map(text);
    joined([text(&block["summary"]), body].into_iter().chain(captions), "\n\n")
}

fn item(item: &Value) -> String {
    let label = match string(&item["label"]) {
        "" | "•" => "-",
        label => label,
    };
    let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
        (false, _) => "",
        (true, false) => " [ ]",
        (true, true) => " [x]",
    };
    let indent = " ".repeat(label.chars().count() + 1);
    format!("{label}{checkbox} {}", blocks(&item["blocks"], "\n").replace('\n', &format!("\n{indent}")))
}

/// A cell that spans others is repeated in each, so that every value stays under its heading.
fn table(rows: &[Value]) -> String {
    let mut grid: Vec<Vec<Option<String>>> = vec![Vec::new(); rows.len()];
    for (top, row) in rows.iter().enumerate() {
        for cell in list(row) {
            let left = grid[top].iter().position(Option::is_none).unwrap_or(grid[top].len());
            let width = number(&cell["colspan"]).clamp(1, MAX_COLUMNS);
            let words = text(&cell["text"]).replace('|', "\\|").replace('\n', " ");
            for line in grid.iter_mut().skip(top).take(number(&cell["rowspan"]).max(1)) {
                line.resize(line.len().max(left + width), None);
                line[left..left + width].fill(Some(if words.len() <= MAX_REPEATED {
                    words.clone()
                } else {
                    "″".into()
                }));
            }
            grid[top][left] = Some(words);
        }
    }
    let columns = grid.iter().map(Vec::len).max().unwrap_or_default();
    let line = |cells: Vec<Option<String>>| {
        format!("| {} |", cells.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(" | "))
    };
    let mut lines: Vec<_> = grid.into_iter().map(line).collect();
    if !lines.is_empty() {
        lines.insert(1, format!("|{}", "---|".repeat(columns)));
    }
    lines.join("\n")
}

/// Only the styles that change the meaning are kept.
fn text(value: &Value) -> String {
    let inside = match value {
        Value::String(text) => return text.clone(),
        Value::Array(pieces) => return pieces.iter().map(text).collect(),
        Value::Object(_) => text(&value["text"]),
        _ => return String::new(),
    };
    match string(&value["type"]) {
        "code" => format!("`{inside}`"),
        "strikethrough" => format!("~~{inside}~~"),
        "superscript" => format!("^({inside})"),
        "subscript" => format!("_({inside})"),
        "url" if inside != string(&value["url"]) => format!("[{inside}]({})", string(&value["url"])),
        "custom_emoji" => string(&value["alternative_text"]).into(),
        "mathematical_expression" => format!("${}$", string(&value["expression"])),
        _ => inside,
    }
}

fn joined(pieces: impl IntoIterator<Item = String>, separator: &str) -> String {
    pieces.into_iter().filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(separator)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> usize {
    value.as_u64().and_then(|number| number.try_into().ok()).unwrap_or_default()
}
