//! The headings and numbers of Word's paragraphs. A document stores the rules, and not the numbers.

use std::collections::HashMap;

use anyhow::Result;
use roxmltree::Node;

use super::numbers::letters;
use super::package::Part;
use super::xml::{attribute, children, number, value};

const LEVELS: usize = 9;
/// Styles may be based on each other in a loop.
const MAX_BASES: usize = 16;

#[derive(Default)]
pub struct Lists {
    styles: HashMap<String, Style>,
    lists: HashMap<String, List>,
    /// The last number at each level. Lists with the same definition count on from each other.
    counts: HashMap<String, [Option<usize>; LEVELS]>,
}

#[derive(Clone, Default)]
struct Style {
    base: Option<String>,
    list: Option<String>,
    level: Option<usize>,
    outline: Option<usize>,
}

#[derive(Clone, Default)]
struct List {
    definition: String,
    levels: [Level; LEVELS],
}

#[derive(Clone, Default)]
struct Level {
    start: usize,
    /// It begins again where this list first reaches it.
    restarts: bool,
    format: String,
    /// Such as `%1.%2)`.
    pattern: String,
}

impl Lists {
    pub fn read(document: &Part) -> Result<Lists> {
        let mut all = Lists::default();
        document.each("styles", |part| {
            let named = |style| Some((attribute(style, "styleId")?.to_owned(), Style::of(style)));
            all.styles.extend(children(part.root, "style").filter_map(named));
            Ok(())
        })?;
        document.each("numbering", |part| {
            let named = |list| Some((attribute(list, "numId")?.to_owned(), List::of(list, part.root)?));
            all.lists.extend(children(part.root, "num").filter_map(named));
            Ok(())
        })?;
        Ok(all)
    }

    /// What stands before a paragraph's text, such as `## 2.1 `. It counts the paragraph.
    pub fn prefix(&mut self, paragraph: Node) -> String {
        let base = |style: &Style| self.styles.get(style.base.as_ref()?).cloned();
        let styles: Vec<_> =
            std::iter::successors(Some(Style::of(paragraph)), base).take(MAX_BASES).collect();
        let level = styles.iter().find_map(|style| style.level).unwrap_or(0).min(LEVELS - 1);
        let label =
            styles.iter().find_map(|style| style.list.as_ref()).and_then(|list| self.count(list, level));
        match (styles.iter().find_map(|style| style.outline).filter(|depth| *depth < LEVELS), label) {
            (Some(depth), label) => format!("\n{} {}", "#".repeat(depth + 1), label.unwrap_or_default()),
            (None, Some(label)) => format!("{}{label}", "  ".repeat(level)),
            (None, None) => String::new(),
        }
    }

    fn count(&mut self, list: &str, depth: usize) -> Option<String> {
        let List { definition, levels } = self.lists.get_mut(list)?;
        let counts = self.counts.entry(definition.clone()).or_default();
        let restarts = std::mem::take(&mut levels[depth].restarts);
        let last = if restarts { None } else { counts[depth] };
        counts[depth] = Some(last.map_or(levels[depth].start, |last| last.saturating_add(1)));
        counts[depth + 1..].fill(None);
        let mut label =
            if levels[depth].format == "bullet" { "-".into() } else { levels[depth].pattern.clone() };
        for (index, level) in levels.iter().enumerate() {
            label =
                label.replace(&format!("%{}", index + 1), &level.spell(counts[index].unwrap_or(level.start)));
        }
        (!label.is_empty()).then(|| label + " ")
    }
}

impl Style {
    /// Of a style, or of a paragraph.
    fn of(node: Node) -> Style {
        let number = |path| value(node, path)?.parse().ok();
        Style {
            base: value(node, "basedOn").or(value(node, "pPr/pStyle")).map(str::to_owned),
            list: value(node, "pPr/numPr/numId").map(str::to_owned),
            level: number("pPr/numPr/ilvl"),
            outline: number("pPr/outlineLvl"),
        }
    }
}

impl List {
    fn of(node: Node, numbering: Node) -> Option<List> {
        let id = value(node, "abstractNumId")?;
        let definitions = || children(numbering, "abstractNum");
        let mut definition = definitions().find(|it| attribute(*it, "abstractNumId") == Some(id))?;
        if let Some(style) = value(definition, "numStyleLink") {
            definition = definitions().find(|it| value(*it, "styleLink") == Some(style))?;
        }
        let mut list = List { definition: attribute(definition, "abstractNumId")?.into(), ..List::default() };
        let overrides = || children(node, "lvlOverride");
        for level in children(definition, "lvl").chain(overrides().flat_map(|it| children(it, "lvl"))) {
            *list.levels.get_mut(number(level, "ilvl")?)? = Level {
                start: value(level, "start").and_then(|start| start.parse().ok()).unwrap_or(0),
                restarts: false,
                format: value(level, "numFmt").unwrap_or_default().into(),
                pattern: value(level, "lvlText").unwrap_or_default().into(),
            };
        }
        for changed in overrides() {
            if let Some(start) = value(changed, "startOverride").and_then(|start| start.parse().ok()) {
                let level = list.levels.get_mut(number(changed, "ilvl")?)?;
                (level.start, level.restarts) = (start, true);
            }
        }
        Some(list)
    }
}

impl Level {
    fn spell(&self, number: usize) -> String {
        match &*self.format {
            "upperLetter" => letters(number),
            "lowerLetter" => letters(number).to_lowercase(),
            "upperRoman" => roman(number),
            "lowerRoman" => roman(number).to_lowercase(),
            "decimalZero" => format!("{number:02}"),
            "none" => String::new(),
            _ => number.to_string(),
        }
    }
}

fn roman(number: usize) -> String {
    const ONES: [&str; 10] = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"];
    const TENS: [&str; 10] = ["", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC"];
    TENS.get(number / 10).map_or(number.to_string(), |tens| format!("{tens}{}", ONES[number % 10]))
}
