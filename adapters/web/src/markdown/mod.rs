//! Markdown as a tree of elements, so that the page never parses HTML.

mod code;
mod links;
mod lists;
mod node;
#[cfg(test)]
mod tests;
mod tree;

pub use node::MarkdownNode;

/// Of one request. Dense markup takes some hundred times its size in memory.
const MAX_MARKDOWN_BYTES: usize = 1_000_000;
/// How many more cells than bytes a text's tables may have.
const SPARE_CELLS: usize = 1000;

/// A document for each text. One that would cost too much is shown as typed, in a block of code.
pub fn render(texts: &[String]) -> Vec<Vec<MarkdownNode>> {
    let mut bytes_left = MAX_MARKDOWN_BYTES;
    let mut highlighter = code::Highlighter::default();
    let document = |text: &String| {
        if text.len() > bytes_left || most_cells(text) > text.len() + SPARE_CELLS {
            return vec![highlighter.block("", text)];
        }
        bytes_left -= text.len();
        tree::build(text, &mut highlighter)
    };
    texts.iter().map(document).collect()
}

/// The parser pads each row of a table to its header's width, so 3 kB can make 250,000 cells.
fn most_cells(text: &str) -> usize {
    let is_under_header = |row: &str| row.chars().all(|c| c.is_whitespace() || "|-:>".contains(c));
    let mut columns = 0;
    let mut cells: usize = 0;
    for line in text.lines() {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        }
        for row in line.split('\r') {
            if is_under_header(row) {
                columns = columns.max(row.matches('|').count());
            }
            cells = cells.saturating_add(columns);
        }
    }
    cells
}
