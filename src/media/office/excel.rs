//! A workbook's sheets as tables. Rows and columns keep their numbers and letters, so empty ones can go.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use roxmltree::Node;

use super::drawing;
use super::numbers::{Format, letters};
use super::package::Part;
use super::xml::{attribute, children, descendants, find, is_on, is_set, name, number, table_row};
use crate::words;

struct Workbook {
    strings: Vec<String>,
    styles: Vec<Style>,
    counts_from_1904: bool,
    /// The program that wrote it left the formulas to Excel, and may have stored 0 for each.
    needs_calculating: bool,
}

#[derive(Clone, Default)]
struct Style {
    format: Format,
    is_struck: bool,
}

pub fn text(part: &Part) -> Result<String> {
    let strings =
        part.each("sharedStrings", |list| Ok(children(list.root, "si").map(string).collect::<Vec<_>>()))?;
    let workbook = Workbook {
        strings: strings.into_iter().flatten().collect(),
        styles: part.each("styles", |list| Ok(styles(list.root)))?.concat(),
        needs_calculating: find(part.root, "calcPr")
            .is_some_and(|settings| is_set(settings, "fullCalcOnLoad")),
        counts_from_1904: find(part.root, "workbookPr").is_some_and(|settings| is_set(settings, "date1904")),
    };
    let mut pieces = Vec::new();
    for sheet in descendants(part.root, "sheet") {
        let is_hidden = attribute(sheet, "state").is_some_and(|state| state != "visible");
        pieces.push(format!("# Sheet {}", label(attribute(sheet, "name").unwrap_or_default(), is_hidden)));
        pieces.push(part.follow(sheet, "id", |sheet| workbook.sheet(sheet))?);
    }
    Ok(words::paragraphs(pieces))
}

fn label(text: &str, is_hidden: bool) -> String {
    if is_hidden { format!("{text} (hidden)") } else { text.into() }
}

/// Without the hints on how to pronounce it. Excel escapes a carriage return.
fn string(node: Node) -> String {
    let texts = descendants(node, "t").filter(|text| text.parent().is_some_and(|run| name(run) != "rPh"));
    texts.filter_map(|text| text.text()).collect::<String>().replace("_x000D_", "")
}

fn styles(styles: Node) -> Vec<Style> {
    let listed = |list, item| find(styles, list).into_iter().flat_map(move |list| children(list, item));
    let own: HashMap<_, _> = listed("numFmts", "numFmt")
        .filter_map(|format| {
            Some((number(format, "numFmtId")?, Format::parse(attribute(format, "formatCode")?)))
        })
        .collect();
    let struck: Vec<_> =
        listed("fonts", "font").map(|font| find(font, "strike").is_some_and(is_on)).collect();
    let style = |style: Node| {
        let id = number(style, "numFmtId").unwrap_or(0);
        Style {
            format: own.get(&id).cloned().unwrap_or_else(|| Format::built_in(id)),
            is_struck: number(style, "fontId").is_some_and(|font| struck.get(font) == Some(&true)),
        }
    };
    listed("cellXfs", "xf").map(style).collect()
}

/// The column of a reference such as `AB12`, from 1.
fn column_of(reference: &str) -> usize {
    let letters = reference.bytes().take_while(u8::is_ascii_uppercase).take(3);
    letters.fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1)
}

impl Workbook {
    fn sheet(&self, sheet: &Part) -> Result<String> {
        let mut lines = self.table(sheet.root)?;
        let merged: Vec<_> =
            descendants(sheet.root, "mergeCell").filter_map(|it| attribute(it, "ref")).collect();
        if !merged.is_empty() {
            lines.push(format!("[Merged cells: {}]", merged.join(", ")));
        }
        let link =
            |it: Node| Some(format!("[Link in {}: {}]", attribute(it, "ref")?, sheet.target(it, "id")?));
        lines.extend(descendants(sheet.root, "hyperlink").filter_map(link));
        let comment =
            |it: Node| format!("[Comment on {}: {}]", attribute(it, "ref").unwrap_or("a cell"), string(it));
        let comments = |list: &Part| Ok(descendants(list.root, "comment").map(comment).collect::<Vec<_>>());
        lines.extend(sheet.each("comments", comments)?.concat());
        lines.extend(sheet.each("drawing", |part| drawing::text(part, part.root))?);
        lines.retain(|line| !line.is_empty());
        Ok(if lines.is_empty() { "[It is empty.]".into() } else { lines.join("\n") })
    }

    fn table(&self, sheet: Node) -> Result<Vec<String>> {
        let (mut rows, mut columns, mut at) = (Vec::new(), BTreeSet::new(), 0usize);
        for row in find(sheet, "sheetData").into_iter().flat_map(|data| children(data, "row")) {
            at = number(row, "r").unwrap_or(at.saturating_add(1));
            let (mut cells, mut column) = (BTreeMap::new(), 0);
            for cell in children(row, "c") {
                column = attribute(cell, "r").map_or(column + 1, column_of);
                cells.insert(column, self.cell(cell)?);
            }
            cells.retain(|_, text| !text.is_empty());
            columns.extend(cells.keys().copied());
            if !cells.is_empty() {
                rows.push((label(&at.to_string(), is_set(row, "hidden")), cells));
            }
        }
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let hidden = descendants(sheet, "col").filter(|range| is_set(*range, "hidden"));
        let hidden: Vec<_> =
            hidden.filter_map(|range| Some(number(range, "min")?..=number(range, "max")?)).collect();
        let heading =
            |column: &usize| label(&letters(*column), hidden.iter().any(|range| range.contains(column)));
        let mut lines = vec![table_row(std::iter::once("Row".into()).chain(columns.iter().map(heading)))];
        for (number, cells) in &rows {
            let cells = columns.iter().map(|column| cells.get(column).map_or("", String::as_str));
            lines.push(table_row(std::iter::once(&**number).chain(cells)));
        }
        Ok(lines)
    }

    fn cell(&self, cell: Node) -> Result<String> {
        let stored = find(cell, "v").and_then(|value| value.text()).unwrap_or_default();
        let kind = attribute(cell, "t").unwrap_or("n");
        let style = self.styles.get(number(cell, "s").unwrap_or(0));
        let mut value = match (kind, stored.parse::<f64>()) {
            ("inlineStr", _) => string(cell),
            _ if stored.is_empty() => String::new(),
            ("s", _) => {
                let found = stored.parse::<usize>().ok().and_then(|index| self.strings.get(index));
                found.context("a cell's text is missing")?.clone()
            }
            ("b", _) => if matches!(stored, "1" | "true") { "TRUE" } else { "FALSE" }.into(),
            ("n", Ok(amount)) => {
                style.map_or(&Format::Plain, |style| &style.format).show(amount, self.counts_from_1904)
            }
            _ => stored.into(),
        };
        if !value.is_empty() && style.is_some_and(|style| style.is_struck) {
            value = format!("~~{value}~~");
        }
        let is_placeholder = self.needs_calculating && matches!(stored, "" | "0");
        let is_calculated = (!value.is_empty() || kind == "str") && !is_placeholder;
        Ok(match find(cell, "f").map(|formula| formula.text()) {
            None => value,
            // A formula that was filled down is stored in its first cell alone.
            Some(None) if is_calculated => value,
            Some(None) => "(a formula, not calculated)".into(),
            Some(Some(formula)) if is_calculated => format!("{value} (={formula})"),
            Some(Some(formula)) => format!("(={formula}, not calculated)"),
        })
    }
}
