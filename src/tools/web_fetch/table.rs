//! Tables as Markdown, with every cell beside its headings.
//!
//! Markdown has no spans, so a cell is repeated in each row and column that it covers. A table whose cells
//! hold whole blocks is written row by row, each cell after its column's heading.

use std::collections::HashSet;
use std::ops::Range;

use htmd::Element;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;

use super::dom::{self, has_attribute, is};
use super::grid::{self, CellId, Span};
use crate::words;

/// In characters. A longer cell is repeated only in part.
const MAX_REPEAT: usize = 120;
/// A longer cell is a part of the page. A table of prices may have `h2` too, but in short cells.
const LONG_CELL_BYTES: usize = 500;
const RULE: &str = "---";

struct Cell {
    markdown: String,
    is_heading: bool,
}

struct Table {
    cells: Vec<Vec<Cell>>,
    grid: Vec<Vec<Option<CellId>>>,
    /// How many rows are in `thead`.
    head_rows: usize,
}

pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let node = element.node;
    let captions = dom::children(node).filter(|child| is(child, &["caption"]));
    let mut blocks: Vec<_> = captions.map(|caption| content(handlers, &caption)).collect();
    let table = Table::read(handlers, node);
    let has_headings = table.cells.iter().flatten().any(|cell| cell.is_heading);
    let holds = |tags: &[&str]| dom::descendants(node).any(|inner| is(&inner, tags));
    let is_one_line = table.cells.len() == 1 || table.cells.iter().all(|row| row.len() == 1);
    let is_layout = has_attribute(node, "role", &["presentation", "none"])
        || is_one_line
        || holds(&["table", "pre", "h1"])
        || (holds(&["h2"]) && table.cells.iter().flatten().any(|cell| cell.markdown.len() > LONG_CELL_BYTES));
    if is_layout && !has_headings {
        blocks.extend(table.cells.into_iter().flatten().map(|cell| cell.markdown));
    } else {
        blocks.extend(table.write(holds(&["table", "pre"])));
    }
    blocks.retain(|block| !block.is_empty());
    Some(format!("\n\n{}\n\n", blocks.join("\n\n")).into())
}

/// A row of a table that is built from other tags. Its cells would run together, or lose their places.
pub fn row_by_role(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let is_cell =
        |node: &Node| has_attribute(node, "role", &["cell", "gridcell", "columnheader", "rowheader"]);
    let children = || dom::children(element.node).filter(|child| child.tag_name().is_some());
    if !has_attribute(element.node, "role", &["row"]) || !children().any(|child| is_cell(&child)) {
        return handlers.fallback(element);
    }
    let cells: Vec<_> = children().map(|cell| content(handlers, &cell)).collect();
    Some(format!("\n{}\n", line(&cells)).into())
}

impl Table {
    fn read(handlers: &dyn Handlers, table: &Node) -> Table {
        let (mut cells, mut spans, mut head_rows) = (Vec::new(), Vec::new(), 0);
        let groups = ["thead", "tbody", "tfoot"]
            .into_iter()
            .flat_map(|tag| dom::children(table).filter(move |child| is(child, &[tag])));
        for group in groups {
            let is_head = is(&group, &["thead"]);
            let rows: Vec<_> = dom::children(&group).filter(|child| is(child, &["tr"])).collect();
            for (number, row) in rows.iter().enumerate() {
                let nodes: Vec<_> = dom::children(row).filter(|child| is(child, &["td", "th"])).collect();
                let cell = |node: &Node| Cell {
                    markdown: content(handlers, node),
                    is_heading: is_head || is(node, &["th"]),
                };
                cells.push(nodes.iter().map(cell).collect());
                spans.push(nodes.iter().map(|node| span(node, rows.len() - number)).collect::<Vec<_>>());
            }
            head_rows += if is_head { rows.len() } else { 0 };
        }
        let as_written = || {
            spans
                .iter()
                .enumerate()
                .map(|(row, spans)| (0..spans.len()).map(|place| Some((row, place))).collect())
                .collect()
        };
        Table { cells, grid: grid::lay_out(&spans).unwrap_or_else(as_written), head_rows }
    }

    fn cell(&self, (row, place): CellId) -> &Cell {
        &self.cells[row][place]
    }

    /// One cell across several columns, such as a title or a section's heading.
    fn is_banner(&self, row: usize) -> bool {
        matches!(&self.grid[row][..], [first @ Some(_), rest @ ..] if !rest.is_empty() && rest.iter().all(|slot| slot == first))
    }

    fn is_heading_row(&self, row: usize) -> bool {
        let mut cells = self.cells[row].iter().enumerate();
        // The corner above the rows' headings is often a blank `td`.
        let fits =
            |(place, cell): (usize, &Cell)| cell.is_heading || (place == 0 && cell.markdown.is_empty());
        row < self.head_rows
            || (cells.all(fits) && self.cells[row].iter().any(|cell| cell.is_heading) && !self.is_banner(row))
    }

    fn write(&self, as_records: bool) -> Vec<String> {
        let rows = self.grid.len();
        let titles = (0..rows).take_while(|row| self.is_banner(*row)).count();
        let body = match (titles..rows).find(|row| !self.is_heading_row(*row)) {
            Some(body) => body,
            // Some tables have nothing but `th`.
            None => (titles + 1).max(self.head_rows).min(rows),
        };
        let title_cells = self.cells[..titles].iter().flatten();
        let mut blocks: Vec<_> = title_cells.map(|cell| cell.markdown.clone()).collect();
        let headings = self.headings(titles..body);
        let mut written = HashSet::new();
        let lines = (body..rows)
            .map(|row| self.row(row, &mut written))
            .filter(|row| row.iter().any(|cell| !cell.is_empty()));
        if as_records && body < rows {
            blocks.extend(lines.map(|row| record(&headings, row)));
        } else if titles < rows {
            let rule = vec![RULE.to_owned(); headings.len()];
            blocks.push(
                [headings, rule]
                    .into_iter()
                    .chain(lines)
                    .map(|cells| line(&cells))
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        blocks
    }

    /// For each column, those of all these rows, the outermost first.
    fn headings(&self, rows: Range<usize>) -> Vec<String> {
        let mut columns = vec![Vec::new(); self.grid.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.grid[rows] {
            columns.iter_mut().zip(row).for_each(|(cells, slot)| cells.extend(*slot));
        }
        let mut written = HashSet::new();
        let heading = |mut cells: Vec<CellId>| {
            cells.dedup();
            let texts = cells.into_iter().map(|cell| self.text(cell, &mut written));
            texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" / ")
        };
        columns.into_iter().map(heading).collect()
    }

    fn row(&self, row: usize, written: &mut HashSet<CellId>) -> Vec<String> {
        // A section's heading is no value for each column.
        let shown = if self.is_banner(row) { 1 } else { usize::MAX };
        let slots = self.grid[row].iter().enumerate();
        let text = |(column, slot): (usize, &Option<CellId>)| match slot {
            Some(cell) if column < shown => self.text(*cell, written),
            _ => String::new(),
        };
        slots.map(text).collect()
    }

    fn text(&self, cell: CellId, written: &mut HashSet<CellId>) -> String {
        let markdown = &self.cell(cell).markdown;
        if written.insert(cell) { markdown.clone() } else { words::clip(markdown, MAX_REPEAT) }
    }
}

/// An icon alone, such as a tick, is given by its label.
fn content(handlers: &dyn Handlers, cell: &Node) -> String {
    let markdown = handlers.walk_children_content(cell, Context::BLOCK);
    let label = |node: Node| {
        let named =
            ["aria-label", "title"].iter().find_map(|name| node.attr(name).map(|label| label.to_string()));
        named.or_else(|| {
            dom::children(&node).find(|child| is(child, &["title"])).map(|title| dom::text(&title))
        })
    };
    match markdown.trim() {
        "" => [cell.clone()].into_iter().chain(dom::descendants(cell)).find_map(label).unwrap_or_default(),
        markdown => markdown.to_owned(),
    }
}

/// A span of rows ends with its group, and 0 means all that are left.
fn span(cell: &Node, rows_left: usize) -> Span {
    let number =
        |name| cell.attr(name)?.trim().split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
    let rows = match number("rowspan") {
        Some(0) => rows_left,
        rows => rows.unwrap_or(1).min(rows_left),
    };
    Span { rows, columns: number("colspan").unwrap_or(1).max(1) }
}

fn line(cells: &[String]) -> String {
    let flat = |cell: &String| {
        let lines: Vec<_> = cell.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        lines.join("<br>").replace("\\|", "|").replace('|', "\\|")
    };
    format!("| {} |", cells.iter().map(flat).collect::<Vec<_>>().join(" | "))
}

fn record(headings: &[String], row: Vec<String>) -> String {
    let field = |(heading, cell): (&String, String)| match (
        words::one_line(heading, MAX_REPEAT),
        cell.contains('\n'),
    ) {
        (heading, _) if heading.is_empty() => cell,
        (heading, true) => format!("{heading}:\n\n{cell}"),
        (heading, false) => format!("{heading}: {cell}"),
    };
    let fields: Vec<_> = headings.iter().zip(row).filter(|(_, cell)| !cell.is_empty()).map(field).collect();
    format!("{}\n\n* * *", fields.join("\n\n"))
}

/// If `at` lies among a table's rows, the two lines that head that table.
pub fn head_above(markdown: &str, at: usize) -> Option<String> {
    let mut lines = markdown[..at].strip_suffix('\n')?.rsplit('\n').take_while(|line| line.starts_with("| "));
    let rule = lines.find(|line| line.strip_prefix("| ").is_some_and(|rest| rest.starts_with(RULE)))?;
    let headings = lines.next().filter(|headings| headings.len() < 4000)?;
    markdown[at..].starts_with("| ").then(|| format!("{headings}\n{rule}\n"))
}

#[cfg(test)]
mod tests {
    use crate::tools::web_fetch::html;

    fn table(rows: &str) -> String {
        html::convert(&format!("<table>{rows}</table>")).unwrap().markdown
    }

    #[test]
    fn headings_of_rows_and_columns_are_kept() {
        let rows = "<caption>Fares</caption><tfoot><tr><th>All<td>9</tfoot><tr><td><th>Adult<tr><th>Day<td>4|5<p>or 6";
        assert_eq!(table(rows), "Fares\n\n|  | Adult |\n| --- | --- |\n| Day | 4\\|5<br>or 6 |\n| All | 9 |");
        let rows = "<tr><th colspan=9>Mill<tr><th>Opened<td>1904<tr><th colspan=2>Site<tr><th>Lit<td><svg><title>Yes</title></svg>";
        assert_eq!(
            table(rows),
            "Mill\n\n|  |  |\n| --- | --- |\n| Opened | 1904 |\n| Site |  |\n| Lit | Yes |"
        );
    }

    #[test]
    fn a_cell_stands_in_every_row_and_column_that_it_spans() {
        let rows = "<tr><th rowspan=2>Port<th colspan=2>Fare<tr><th>Adult<th>Child
            <tr><th rowspan=0>Oban<td>8<td>4<tr><td colspan='2;'>free<tr><td>7<td>3<td>extra";
        let wanted = "| Port | Fare / Adult | Fare / Child |  |\n| --- | --- | --- | --- |\n| Oban | 8 | 4 |  |\n\
                      | Oban | free | free |  |\n| Oban | 7 | 3 | extra |";
        assert_eq!(table(rows), wanted);
    }

    #[test]
    fn a_nested_table_follows_its_heading_and_a_layout_is_no_table() {
        let inner = "<table><tr><th>Mon<td>9<tr><th>Tue<td>10</table>";
        let hours = "|  |  |\n| --- | --- |\n| Mon | 9 |\n| Tue | 10 |";
        let nested = table(&format!("<tr><th>Shop<th>Hours<tr><td>Quay<td>{inner}"));
        assert_eq!(nested, format!("Shop: Quay\n\nHours:\n\n{hours}\n\n* * *"));
        assert_eq!(
            table(&format!("<tr><td><h1>Shop</h1><td>{inner}<tr><td>End")),
            format!("# Shop\n\n{hours}\n\nEnd")
        );
    }

    #[test]
    fn large_headings_in_short_cells_still_make_a_table() {
        let rows = "<tr><td><h2>Basic</h2><td><h2>Pro</h2><tr><td><td>9";
        assert!(table(rows).ends_with("| ## Basic | ## Pro |\n|  | 9 |"));
    }

    #[test]
    fn cells_that_are_marked_by_their_role_stay_apart() {
        let page =
            "<div role=row><span role=cell>12</span><span role=cell>5</span><div role=cell></div></div>";
        assert_eq!(html::convert(page).unwrap().markdown, "| 12 | 5 |  |");
    }

    #[test]
    fn absurd_spans_lose_no_cell_and_stay_small() {
        let wide = "<td rowspan=65534>wide".repeat(900);
        for rows in [
            format!("<tr>{wide}{}", "<tr><td>x".repeat(5000)),
            "<tr><td colspan=99999999999>x<td>y".repeat(5000),
        ] {
            let markdown = table(&rows);
            assert_eq!(markdown.matches('x').count(), 5000);
            assert!(markdown.len() < 3 * rows.len(), "{}", markdown.len());
        }
    }
}
