//! A Word document as it reads with its tracked changes accepted. Each paragraph lists its own changes.

use anyhow::Result;
use roxmltree::Node;

use super::drawing::{self, MERGED_LEFT, MERGED_UP};
use super::lists::Lists;
use super::package::Part;
use super::xml::{attribute, descendants, find, is_on, name, table_row, value};
use crate::words;

/// Word's own limit.
const MAX_COLUMNS: usize = 63;

pub fn text(document: &Part) -> Result<String> {
    let mut lists = Lists::read(document)?;
    let mut read =
        |part: &Part, node: Node| Reader { part, lists: &mut lists, changes: Vec::new() }.blocks(node);
    let mut margins = |kind: &str, label: &str| -> Result<Vec<String>> {
        let mut texts = document.each(kind, |part| read(part, part.root))?;
        texts.retain(|text| !text.is_empty());
        texts.sort();
        texts.dedup();
        Ok(texts.iter().map(|text| format!("[{label}: {text}]")).collect())
    };
    let (mut pieces, footers) = (margins("header", "Header")?, margins("footer", "Footer")?);
    pieces.push(read(document, document.root)?);
    for kind in ["footnotes", "endnotes", "comments"] {
        document.each(kind, |part| {
            // Those with a type are the rules above the notes.
            let is_note = |note: &Node| attribute(*note, "type").is_none_or(|kind| kind == "normal");
            for note in part.root.children().filter(Node::is_element).filter(is_note) {
                let author =
                    attribute(note, "author").map(|author| format!(" ({author})")).unwrap_or_default();
                pieces.push(format!("{}{author}: {}", mark(name(note), note), read(part, note)?));
            }
            Ok(())
        })?;
    }
    Ok(words::paragraphs(pieces.into_iter().chain(footers)))
}

fn mark(kind: &str, node: Node) -> String {
    format!("[{kind} {}]", attribute(node, "id").unwrap_or_default())
}

struct Reader<'a> {
    part: &'a Part<'a>,
    lists: &'a mut Lists,
    /// Those of the paragraph that is being read.
    changes: Vec<String>,
}

impl Reader<'_> {
    fn blocks(&mut self, node: Node) -> Result<String> {
        let mut blocks = Vec::new();
        for child in node.children() {
            blocks.push(match name(child) {
                "p" => self.paragraph(child)?,
                "tbl" => format!("\n{}\n", self.table(child)?),
                "altChunk" => "[An embedded document is left out.]".into(),
                "Fallback" => continue,
                _ => self.blocks(child)?,
            });
        }
        blocks.retain(|block| !block.trim().is_empty());
        Ok(blocks.join("\n").trim_matches('\n').to_owned())
    }

    fn paragraph(&mut self, node: Node) -> Result<String> {
        let outer = std::mem::take(&mut self.changes);
        let mut text = self.all_inline(node)?.replace("~~~~", "");
        let changes = std::mem::replace(&mut self.changes, outer);
        let is_deleted = text.is_empty() && find(node, "pPr/rPr/del").is_some();
        let prefix = if is_deleted { String::new() } else { self.lists.prefix(node) };
        if !text.trim().is_empty() {
            text.insert_str(0, &prefix);
        }
        if !changes.is_empty() {
            text += &format!(" [Tracked changes: {}]", changes.join(", "));
        }
        Ok(text)
    }

    fn table(&mut self, table: Node) -> Result<String> {
        let mut rows = Vec::new();
        for row in own(table, "tr") {
            let count = |node, path| value(node, path).and_then(|count| count.parse::<usize>().ok());
            let mut cells = vec![String::new(); count(row, "trPr/gridBefore").unwrap_or(0).min(MAX_COLUMNS)];
            for cell in own(row, "tc") {
                let continues =
                    find(cell, "tcPr/vMerge").is_some() && value(cell, "tcPr/vMerge") != Some("restart");
                cells.push(if continues { MERGED_UP.into() } else { self.blocks(cell)? });
                let span = count(cell, "tcPr/gridSpan").unwrap_or(1).min(MAX_COLUMNS);
                cells.extend((1..span).map(|_| MERGED_LEFT.to_owned()));
            }
            rows.push(table_row(cells));
        }
        Ok(rows.join("\n"))
    }

    fn all_inline(&mut self, node: Node) -> Result<String> {
        node.children().map(|child| self.inline(child)).collect()
    }

    fn inline(&mut self, node: Node) -> Result<String> {
        Ok(match name(node) {
            "t" | "delText" => node.text().unwrap_or_default().into(),
            "tab" | "ptab" => "\t".into(),
            "br" | "cr" => "\n".into(),
            "noBreakHyphen" => "-".into(),
            "sym" => symbol(node).into(),
            "checkBox" => {
                let is_checked = find(node, "checked").or(find(node, "default")).is_some_and(is_on);
                if is_checked { "☒" } else { "☐" }.into()
            }
            "ddList" => {
                let chosen = value(node, "result").and_then(|index| index.parse().ok()).unwrap_or(0);
                descendants(node, "listEntry")
                    .nth(chosen)
                    .and_then(|it| attribute(it, "val"))
                    .unwrap_or("")
                    .into()
            }
            "r" => styled(node, self.all_inline(node)?),
            "ins" => self.change("inserted", node)?,
            "moveTo" => self.change("moved here", node)?,
            "del" => self.change("deleted", node).map(|_| String::new())?,
            "moveFrom" => self.change("moved away", node).map(|_| String::new())?,
            "hyperlink" => match (self.all_inline(node)?, self.part.target(node, "id")) {
                (text, Some(url)) if text != url => format!("[{text}]({url})"),
                (text, _) => text,
            },
            kind @ ("footnoteReference" | "endnoteReference" | "commentReference") => {
                format!(" {}", mark(kind.trim_end_matches("Reference"), node))
            }
            "txbxContent" => format!(" [Text box: {}] ", self.blocks(node)?),
            "pic" | "chart" | "relIds" => drawing::text(self.part, node)?,
            "imagedata" => "[A picture or an object is left out.]".into(),
            "num" => format!("({})/", self.all_inline(node)?),
            "den" | "d" => format!("({})", self.all_inline(node)?),
            "rad" => format!("√({})", self.all_inline(node)?),
            "sup" => format!("^({})", self.all_inline(node)?),
            "sub" => format!("_({})", self.all_inline(node)?),
            "naryPr" => value(node, "chr").unwrap_or("∫").into(),
            "pPr" | "rPr" | "rt" | "Fallback" => String::new(),
            _ => self.all_inline(node)?,
        })
    }

    fn change(&mut self, verb: &str, node: Node) -> Result<String> {
        let text = self.all_inline(node)?;
        if !text.is_empty() {
            self.changes.push(format!("{verb} \"{text}\""));
        }
        Ok(text)
    }
}

/// A table's rows or a row's cells, which content controls may wrap, but not those of an inner table.
fn own<'a>(node: Node<'a, 'a>, wanted: &str) -> Vec<Node<'a, 'a>> {
    node.children()
        .flat_map(|child| if name(child) == wanted { vec![child] } else { own(child, wanted) })
        .collect()
}

/// Only the formatting that changes what a text means.
fn styled(run: Node, text: String) -> String {
    let has = |path| find(run, path).is_some_and(is_on);
    match value(run, "rPr/vertAlign") {
        _ if text.trim().is_empty() || find(run, "t").is_none() => text,
        _ if has("rPr/vanish") => format!("[Hidden: {text}]"),
        _ if has("rPr/strike") || has("rPr/dstrike") => format!("~~{text}~~"),
        Some("superscript") if text.contains(|c: char| c.is_ascii_digit()) => format!("^{text}"),
        _ => text,
    }
}

/// Forms take their ticks and boxes from Wingdings.
fn symbol(node: Node) -> &'static str {
    match (attribute(node, "font"), attribute(node, "char")) {
        (Some("Wingdings"), Some("F0FC")) => "✓",
        (Some("Wingdings"), Some("F0FD" | "F0FE" | "F078")) => "☒",
        (Some("Wingdings"), Some("F0A8" | "F06F")) => "☐",
        _ => "[symbol]",
    }
}
