//! Flattens Markdown into visible text and styled runs.

use std::mem;
use std::rc::Rc;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, Tag, TagEnd};

use super::table::Table;
use super::{Block, Document, Style, events};

const MAX_INDENTS: usize = 6;
/// A longer address would crowd its own text out of a message.
const MAX_LINK_BYTES: usize = 600;
const MAX_LANGUAGE_BYTES: usize = 24;

pub(super) fn parse(source: &str) -> Document {
    let mut writer = Writer::default();
    let mut events = events(source).into_iter().map(|(event, _)| event);
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::Item) if let Some(Event::Text(marker)) = events.next() => {
                writer.marker(&marker)
            }
            event => writer.event(event),
        }
    }
    writer.document
}

#[derive(Default)]
struct Writer<'a> {
    document: Document,
    /// Line breaks owed before the next text.
    gap: usize,
    /// Nothing follows the latest list marker yet.
    after_marker: bool,
    links: Vec<Link<'a>>,
    // How many of each are open.
    lists: usize,
    quotes: usize,
    bold: usize,
    italic: usize,
    strike: usize,
    /// The language and text of the open code block.
    code: Option<(Rc<str>, String)>,
    table: Option<Table>,
}

struct Link<'a> {
    target: CowStr<'a>,
    /// Unset if the target has to be spelled out.
    clickable: Option<Rc<str>>,
    /// Where its label starts.
    start: usize,
}

impl<'a> Writer<'a> {
    fn event(&mut self, event: Event<'a>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) => self.text(&text),
            Event::Code(text) if self.link().is_some() => self.text(&text),
            Event::Code(text) => {
                self.write(&text, Style { block: self.block(), code: true, ..Style::default() })
            }
            Event::InlineHtml(html) => self.text(&html),
            Event::Html(html) => {
                self.text(html.trim_end_matches(['\r', '\n']));
                self.gap += usize::from(html.ends_with('\n'));
            }
            Event::SoftBreak | Event::HardBreak => self.line_break(),
            Event::Rule => {
                self.start_line();
                self.text("──────────");
                self.end_block();
            }
            Event::TaskListMarker(done) => self.text(if done { "☑ " } else { "☐ " }),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn open(&mut self, tag: Tag<'a>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.start_line(),
            Tag::Heading { .. } => {
                self.start_line();
                self.bold += 1;
            }
            Tag::BlockQuote(_) => {
                self.gap = self.gap.max(1);
                self.quotes += 1;
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.code = Some((language(&info), String::new())),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code = Some(Default::default()),
            Tag::List(_) => self.lists += 1,
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            Tag::Strong => self.bold += 1,
            Tag::Emphasis => self.italic += 1,
            Tag::Strikethrough => self.strike += 1,
            Tag::Link { dest_url: target, .. } | Tag::Image { dest_url: target, .. } => {
                let clickable = (self.table.is_none() && is_web_address(&target)).then(|| Rc::from(&*target));
                self.links.push(Link { target, clickable, start: self.written().len() });
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => {
                self.bold -= 1;
                self.end_block();
            }
            TagEnd::BlockQuote(_) => {
                self.quotes -= 1;
                self.end_block();
            }
            TagEnd::CodeBlock => {
                let (language, text) = self.code.take().unwrap_or_default();
                self.monospace(language, &text);
            }
            TagEnd::List(_) => {
                self.lists -= 1;
                self.gap = self.gap.max(if self.lists == 0 { 2 } else { 1 });
            }
            TagEnd::Item => self.after_marker = false,
            TagEnd::TableCell => self.table.iter_mut().for_each(Table::end_cell),
            TagEnd::TableHead | TagEnd::TableRow => self.table.iter_mut().for_each(Table::end_row),
            TagEnd::Table => {
                let text = self.table.take().map(Table::lay_out).unwrap_or_default();
                self.monospace("".into(), &text);
            }
            TagEnd::Strong => self.bold -= 1,
            TagEnd::Emphasis => self.italic -= 1,
            TagEnd::Strikethrough => self.strike -= 1,
            TagEnd::Link | TagEnd::Image => self.end_link(),
            _ => {}
        }
    }

    fn marker(&mut self, typed: &str) {
        let depth = self.lists.saturating_sub(1);
        let marker = match typed {
            "" if depth.is_multiple_of(2) => "•",
            "" => "◦",
            _ => typed,
        };
        let indent = if self.after_marker { String::new() } else { "   ".repeat(depth.min(MAX_INDENTS)) };
        self.start_line();
        self.text(&format!("{indent}{marker} "));
        self.after_marker = true;
    }

    fn end_link(&mut self) {
        let Some(Link { target, clickable, start }) = self.links.pop() else { return };
        let label = self.written()[start..].trim_start();
        if label.is_empty() {
            self.text(&target);
        } else if clickable.is_none() && !target.is_empty() && label != &*target {
            self.text(&format!(" ({target})"));
        }
    }

    fn monospace(&mut self, language: Rc<str>, text: &str) {
        if !text.trim().is_empty() {
            self.gap = self.gap.max(1);
            let style = Style { block: Block::Code(language), ..Style::default() };
            self.write(text.trim_start_matches('\n').trim_end(), style);
        }
        self.end_block();
    }

    fn start_line(&mut self) {
        if !self.after_marker {
            self.gap = self.gap.max(1);
        }
    }

    fn line_break(&mut self) {
        match &mut self.table {
            Some(table) => table.cell.push(' '),
            None => self.gap = (self.gap + 1).min(2),
        }
    }

    fn end_block(&mut self) {
        self.gap = 2;
    }

    fn text(&mut self, text: &str) {
        let (bold, italic, strike) = (self.bold > 0, self.italic > 0, self.strike > 0);
        self.write(text, Style { block: self.block(), bold, italic, strike, code: false, link: self.link() });
    }

    fn write(&mut self, text: &str, style: Style) {
        if let Some((_, code)) = &mut self.code {
            code.push_str(text);
        } else if let Some(table) = &mut self.table {
            table.cell.push_str(text);
        } else if !text.is_empty() {
            let gap = "\n".repeat(mem::take(&mut self.gap));
            if let Some((_, last)) = self.document.runs.last() {
                let inside_quote = last.block == Block::Quote && style.block == Block::Quote;
                let block = if inside_quote { Block::Quote } else { Block::Prose };
                self.document.push(&gap, Style { block, ..Style::default() });
            }
            self.document.push(text, style);
            self.after_marker = false;
        }
    }

    /// The text that inline content is being added to.
    fn written(&self) -> &str {
        self.table.as_ref().map_or(&self.document.text, |table| &table.cell)
    }

    fn block(&self) -> Block {
        if self.quotes > 0 { Block::Quote } else { Block::Prose }
    }

    fn link(&self) -> Option<Rc<str>> {
        self.links.last()?.clickable.clone()
    }
}

fn language(info: &str) -> Rc<str> {
    let name = info.split([' ', ',', ':']).next().unwrap_or_default();
    let harmless = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte));
    if harmless && name.len() <= MAX_LANGUAGE_BYTES { name.into() } else { "".into() }
}

/// Whether both platforms would make a link of it. Telegram silently drops one to a host without a
/// dot, and a user name before the host is a known disguise.
fn is_web_address(target: &str) -> bool {
    let Some(rest) = target.strip_prefix("https://").or_else(|| target.strip_prefix("http://")) else {
        return false;
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    target.len() <= MAX_LINK_BYTES
        && !target.contains(|c: char| c.is_whitespace() || c.is_control() || "<>\"`\\".contains(c))
        && host.contains('.')
        && host.split('.').all(is_label)
        && port.parse::<u16>().is_ok()
}
