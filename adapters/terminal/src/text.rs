//! Lines of styled text: measuring, wrapping and painting them.

use nu_ansi_term::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::controls::visible;
use crate::theme::{FAINT, PLAIN};

/// All text reaches the screen through this type, and none that it holds is a control character.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<(String, Style)>,
}

impl Line {
    pub fn new(text: &str, style: Style) -> Line {
        Line::default().with(text, style)
    }

    pub fn with(mut self, text: &str, style: Style) -> Line {
        self.push(text, style);
        self
    }

    pub fn then(mut self, other: &Line) -> Line {
        for (text, style) in &other.spans {
            self.push(text, *style);
        }
        self
    }

    pub fn push(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some((last, same)) if *same == style => last.push_str(&visible(text)),
            _ => self.spans.push((visible(text), style)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(text, _)| text.width()).sum()
    }

    fn graphemes(&self) -> impl Iterator<Item = (&str, Style)> {
        self.spans.iter().flat_map(|(text, style)| text.graphemes(true).map(|grapheme| (grapheme, *style)))
    }

    /// Breaks between words. A word wider than `width` stays whole, so that a link can be clicked.
    pub fn wrap(&self, width: usize) -> Vec<Line> {
        if self.width() <= width {
            return vec![self.clone()];
        }
        let mut rows = Vec::new();
        let mut row = Line::default();
        for (gap, word) in self.words() {
            if !row.is_empty() && row.width() + gap.width() + word.width() > width {
                rows.push(std::mem::replace(&mut row, word));
            } else {
                row = row.then(&gap).then(&word);
            }
        }
        rows.push(row);
        rows
    }

    /// Each word with the spaces before it. Chinese and Japanese may break after any character.
    fn words(&self) -> Vec<(Line, Line)> {
        let mut words = Vec::new();
        let (mut gap, mut word) = (Line::default(), Line::default());
        let mut after_wide = false;
        for (grapheme, style) in self.graphemes() {
            if !word.is_empty() && (grapheme == " " || after_wide) {
                words.push((std::mem::take(&mut gap), std::mem::take(&mut word)));
            }
            if grapheme == " " { &mut gap } else { &mut word }.push(grapheme, style);
            after_wide = grapheme.width() > 1;
        }
        words.extend((!word.is_empty()).then_some((gap, word)));
        words
    }

    /// Breaks wherever a row is full, as the terminal itself would.
    pub fn chop(&self, width: usize) -> Vec<Line> {
        let mut rows = Vec::new();
        let (mut row, mut used) = (Line::default(), 0);
        for (grapheme, style) in self.graphemes() {
            if used > 0 && used + grapheme.width() > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(grapheme, style);
            used += grapheme.width();
        }
        rows.push(row);
        rows
    }

    /// Wraps so that no row is wider than `width`, breaking words where it must.
    pub fn fit(&self, width: usize) -> Vec<Line> {
        self.wrap(width).iter().flat_map(|row| row.chop(width)).collect()
    }

    pub fn truncate(self, width: usize) -> Line {
        if self.width() <= width {
            return self;
        }
        self.chop(width.saturating_sub(1)).swap_remove(0).with("…", FAINT)
    }
}

/// Puts `first` before the first row, and as much space before the others.
pub fn hang(first: &Line, rows: &[Line]) -> Vec<Line> {
    let indent = Line::new(&" ".repeat(first.width()), PLAIN);
    let lead = |index| if index == 0 { first.clone() } else { indent.clone() };
    rows.iter().enumerate().map(|(index, row)| lead(index).then(row)).collect()
}

/// Wraps plain text, keeping its own line breaks.
pub fn paragraphs(text: &str, style: Style, width: usize) -> Vec<Line> {
    text.lines().flat_map(|line| Line::new(line, style).wrap(width)).collect()
}

pub fn paint(lines: &[Line], colour: bool) -> String {
    let span =
        |(text, style): &(String, Style)| if colour { style.paint(text).to_string() } else { text.clone() };
    lines.iter().map(|line| line.spans.iter().map(span).collect::<String>()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::theme::STRONG;

    #[test]
    fn wrapping_keeps_words_whole_across_styles() {
        let line =
            Line::new("one tw", PLAIN).with("o", STRONG).with(", three https://example.com/a four", PLAIN);
        assert_eq!(paint(&line.wrap(7), false), "one\ntwo,\nthree\nhttps://example.com/a\nfour");
    }

    #[test]
    fn wide_characters_take_two_columns() {
        assert_eq!(paint(&Line::new("日本語の文", PLAIN).wrap(5), false), "日本\n語の\n文");
        assert_eq!(paint(&[Line::new("日本語の文", PLAIN).truncate(6)], false), "日本…");
    }
}
