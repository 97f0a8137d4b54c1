//! Walks the parser's events and lays out the rows.

use baton_api::highlight::language;
use baton_api::markdown::events;
use nu_ansi_term::Style;
use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd};

use super::code::Highlighter;
use super::table::Table;
use crate::text::Line;
use crate::theme::{ACCENT, FAINT, PLAIN};

/// Longer rows of prose are hard to read. Tables and code may use the whole window.
const MAX_PROSE_WIDTH: usize = 110;
const MAX_INDENTS: usize = 12;

pub fn lay_out(markdown: &str, width: usize, highlighter: &mut Highlighter) -> Vec<Line> {
    let mut layout = Layout { width, ..Layout::default() };
    let mut events = events(markdown).into_iter().map(|(event, _)| event);
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let code: String = events.by_ref().map_while(text_of).collect();
                layout.code(language(&kind), &code, highlighter);
            }
            Event::Start(Tag::Item) => {
                layout.begin_item(&events.next().and_then(text_of).unwrap_or_default())
            }
            Event::Start(tag) => layout.open(tag),
            Event::End(tag) => layout.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                layout.write(&text, layout.style())
            }
            Event::Code(code) => {
                layout.write(&code, Style { foreground: ACCENT.foreground, ..layout.style() })
            }
            // As in a chat, a line break is a line break.
            Event::SoftBreak | Event::HardBreak => layout.end_line(),
            Event::TaskListMarker(done) => layout.write(if done { "☑ " } else { "☐ " }, PLAIN),
            Event::Rule => {
                layout.begin_block();
                layout.rule("");
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    layout.rows
}

fn text_of(event: Event) -> Option<String> {
    if let Event::Text(text) = event { Some(text.into_string()) } else { None }
}

/// What a quote or a list item puts before its next row, and before the rows after that.
struct Indent {
    next: Line,
    later: Line,
}

#[derive(Default)]
struct Layout {
    width: usize,
    rows: Vec<Line>,
    line: Line,
    styles: Vec<Style>,
    indents: Vec<Indent>,
    /// How many are open.
    lists: usize,
    /// For each open link, its address and the text so far.
    links: Vec<(String, String)>,
    table: Option<Table>,
}

impl Layout {
    fn open(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.begin_block(),
            Tag::Heading { level, .. } => {
                self.begin_block();
                self.styles.push(if level <= HeadingLevel::H2 { ACCENT.bold() } else { style.bold() });
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.indents.push(Indent { next: Line::new("│ ", FAINT), later: Line::new("│ ", FAINT) });
            }
            Tag::List(_) => {
                self.begin_block();
                self.lists += 1;
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.table = Some(Table::new(alignments));
            }
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strong | Tag::TableHead => self.styles.push(style.bold()),
            Tag::Strikethrough => self.styles.push(style.strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(style.underline());
                self.links.push((dest_url.into_string(), String::new()));
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.flush(),
            TagEnd::Heading(_) => {
                self.flush();
                self.styles.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.flush();
                // An empty item still shows its marker.
                if self.indents.last().is_some_and(|indent| indent.next != indent.later) {
                    self.emit(&Line::default());
                }
                self.indents.pop();
            }
            TagEnd::List(_) => self.lists -= 1,
            TagEnd::TableCell => {
                self.end_line();
                self.table.iter_mut().for_each(Table::end_cell);
            }
            TagEnd::Table => {
                let rows = self.table.take().map(|table| table.lay_out(self.room())).unwrap_or_default();
                rows.iter().for_each(|row| self.emit(row));
            }
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => {
                _ = self.styles.pop()
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some((address, _)) = self.links.pop().filter(|(address, text)| address != text) {
                    self.line.push(&format!(" ({address})"), FAINT);
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    fn write(&mut self, text: &str, style: Style) {
        if let Some((_, label)) = self.links.last_mut() {
            label.push_str(text);
        }
        for (index, piece) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.line.push(piece.trim_end_matches('\r'), style);
        }
    }

    /// Lists are always tight, because a later item must not move rows that are already printed.
    fn begin_block(&mut self) {
        self.flush();
        let blank = self.indent(|indent| &indent.later);
        let opens_a_quote = self.rows.last().is_none_or(|row| row.width() <= blank.width());
        if self.lists == 0 && !opens_a_quote {
            self.rows.push(blank);
        }
    }

    fn begin_item(&mut self, marker: &str) {
        let next = Line::new(&format!("{} ", if marker.is_empty() { "•" } else { marker }), ACCENT);
        self.indents.push(Indent { later: Line::new(&" ".repeat(next.width()), PLAIN), next });
    }

    /// Code has no frame at its sides and is not wrapped, so that it can be copied.
    fn code(&mut self, language: &str, code: &str, highlighter: &mut Highlighter) {
        self.begin_block();
        self.rule(language);
        highlighter.highlight(language, code).iter().for_each(|row| self.emit(row));
        self.rule("");
    }

    fn rule(&mut self, label: &str) {
        let label = if label.is_empty() { String::new() } else { format!("── {label} ") };
        let label = Line::new(&label, FAINT);
        let rest = "─".repeat(self.room().min(MAX_PROSE_WIDTH).saturating_sub(label.width()));
        self.emit(&label.with(&rest, FAINT));
    }

    fn flush(&mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        match &mut self.table {
            Some(table) => table.add_line(line),
            None => line.wrap(self.room().min(MAX_PROSE_WIDTH)).iter().for_each(|row| self.emit(row)),
        }
    }

    fn emit(&mut self, row: &Line) {
        self.rows.push(self.indent(|indent| &indent.next).then(row));
        for indent in self.indents.iter_mut().rev().take(MAX_INDENTS) {
            indent.next = indent.later.clone();
        }
    }

    fn indent(&self, part: fn(&Indent) -> &Line) -> Line {
        let innermost = &self.indents[self.indents.len().saturating_sub(MAX_INDENTS)..];
        innermost.iter().map(part).fold(Line::default(), Line::then)
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(self.indent(|indent| &indent.later).width()).max(8)
    }
}
