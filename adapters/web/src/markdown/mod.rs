//! Markdown as a tree of elements, so that the page never parses HTML.

mod code;
mod links;
mod lists;
mod node;
#[cfg(test)]
mod tests;
mod tree;

pub use node::MarkdownNode;

/// Of one request.
const MAX_MARKDOWN_BYTES: usize = 1_000_000;
/// Of one request. Each may become an element, which takes up to a kilobyte of memory on the way.
const MAX_MARKS: usize = 200_000;

/// A document for each text. One that would cost too much is shown as typed, in a block of code.
pub fn render(texts: &[String]) -> Vec<Vec<MarkdownNode>> {
    let mut bytes_left = MAX_MARKDOWN_BYTES;
    let mut marks_left = MAX_MARKS;
    let mut highlighter = code::Highlighter::default();
    let document = |text: &String| {
        let marks = marks(text);
        if text.len() > bytes_left || marks > marks_left {
            return vec![highlighter.block("", text)];
        }
        bytes_left -= text.len();
        marks_left -= marks;
        tree::build(text, &mut highlighter)
    };
    texts.iter().map(document).collect()
}

/// The characters that may be markup, and the cells of tables.
fn marks(text: &str) -> usize {
    text.bytes().filter(|byte| b"\n\r>-+*_~`[<.)".contains(byte)).count().saturating_add(most_cells(text))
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
            if row.contains('|') && is_under_header(row) {
                columns = columns.max(row.matches('|').count() + 1);
            }
            cells = cells.saturating_add(columns);
        }
    }
    cells
}
