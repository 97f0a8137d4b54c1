//! Decides which runs of `*`, `_` and `~` are emphasis.
//!
//! The rules are stricter than CommonMark's inside words, sums, names and globs. They are looser beside
//! punctuation, since Chinese and Japanese put no space there.

use std::ops::Range;

use pulldown_cmark::{Event, Tag, TagEnd};
use unicode_width::UnicodeWidthChar;

/// How far a closing run looks back, in unclosed runs and in bytes. These keep the work linear.
const LOOK_BACK: usize = 16;
const LONGEST_WORD: usize = 200;

pub(super) enum Piece {
    Event(Event<'static>, Range<usize>),
    /// A run of one mark, by its place in the source.
    Marks(Range<usize>),
}

struct Run {
    /// Its marks that are still unpaired.
    range: Range<usize>,
    /// Its place among the pieces.
    index: usize,
}

/// What a run has become.
#[derive(Clone, Default)]
struct Pairs {
    /// Innermost first, in both.
    closes: Vec<Tag<'static>>,
    opens: Vec<Tag<'static>>,
    used: usize,
}

pub(super) fn resolve(source: &str, pieces: Vec<Piece>) -> Vec<(Event<'static>, Range<usize>)> {
    let pairs = pair_up(source, &pieces);
    let mut events = Vec::with_capacity(pieces.len());
    for (piece, Pairs { closes, opens, used }) in pieces.into_iter().zip(pairs) {
        match piece {
            Piece::Event(event, range) => events.push((event, range)),
            Piece::Marks(range) => {
                let unpaired = &source[range.start + used..range.end];
                let text = (!unpaired.is_empty()).then(|| Event::Text(unpaired.to_owned().into()));
                let ends = closes.iter().map(|tag| Event::End(tag.to_end()));
                let all = ends.chain(text).chain(opens.into_iter().rev().map(Event::Start));
                events.extend(all.map(|event| (event, range.clone())));
            }
        }
    }
    events
}

fn pair_up(source: &str, pieces: &[Piece]) -> Vec<Pairs> {
    let mut pairs = vec![Pairs::default(); pieces.len()];
    // The unclosed runs of this block or link, and of those around the link.
    let (mut open, mut outer): (Vec<Run>, Vec<Vec<Run>>) = Default::default();
    for (index, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Event(Event::Start(Tag::Link { .. } | Tag::Image { .. }), _) => {
                outer.push(std::mem::take(&mut open))
            }
            Piece::Event(Event::End(TagEnd::Link | TagEnd::Image), _) => {
                open = outer.pop().unwrap_or_default()
            }
            Piece::Event(Event::Start(_) | Event::End(_) | Event::Rule, _) => open.clear(),
            Piece::Event(..) => {}
            Piece::Marks(range) => {
                let (marks, mut run) = (Marks::at(source, range), Run { range: range.clone(), index });
                if marks.can_close() {
                    close(source, &mut run, &mut open, &mut pairs);
                }
                if pairs[index].used == 0 && marks.can_open() {
                    open.push(run);
                }
            }
        }
    }
    pairs
}

/// Pairs a run with the nearest that fit. Three marks may pair with one and with two.
fn close(source: &str, closer: &mut Run, open: &mut Vec<Run>, pairs: &mut [Pairs]) {
    let (mark, triple) = (source.as_bytes()[closer.range.start], closer.range.len() == 3);
    while !closer.range.is_empty() {
        let fits = |opener: &Run| {
            source.as_bytes()[opener.range.start] == mark
                && (triple || opener.range.len() == 3 || opener.range.len() == closer.range.len())
        };
        let Some(back) = open.iter().rev().take(LOOK_BACK).position(fits) else { return };
        let place = open.len() - 1 - back;
        let opener = &mut open[place];
        let count = opener.range.len().min(closer.range.len()).min(2);
        let start = opener.range.end + pairs[opener.index].used;
        let content = source[start..closer.range.start].trim_end_matches(char::from(mark));
        if is_operator(content, &source[closer.range.end..]) {
            return;
        } else if is_name_or_pattern(mark, count, content) {
            open.remove(place);
            return;
        }
        let tag = match (mark, count) {
            (b'~', _) => Tag::Strikethrough,
            (_, 2) => Tag::Strong,
            _ => Tag::Emphasis,
        };
        pairs[opener.index].opens.push(tag.clone());
        pairs[opener.index].used += count;
        opener.range.end -= count;
        pairs[closer.index].closes.push(tag);
        pairs[closer.index].used += count;
        closer.range.start += count;
        let keep = place + usize::from(!opener.range.is_empty());
        open.truncate(keep);
    }
}

/// Whether the run between the two is a power's, as in `**kwargs and x**y`. `**A**pple` is bold.
fn is_operator(content: &str, after: &str) -> bool {
    let is_number = after.strip_prefix(['-', '.']).unwrap_or(after).starts_with(|c: char| c.is_ascii_digit());
    let is_operand = after.starts_with(|c| is_word(c) || c == '(');
    content.ends_with(ends_operand) && (is_number || (is_operand && last_word(content) != content))
}

/// Whether a pair belongs to what it encloses.
fn is_name_or_pattern(mark: u8, count: usize, content: &str) -> bool {
    let word = last_word(content);
    match (mark, count) {
        // `__init__`, `_snake_case_`.
        (b'_', _) => word == content && word.is_ascii() && (count == 2 || word.contains('_')),
        // `*args and *.tar.*`.
        (b'*', 1) => word.matches('*').count() % 2 == 1,
        // `**/tests/**`.
        _ => content.starts_with('/') && content.ends_with('/'),
    }
}

fn last_word(text: &str) -> &str {
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(LONGEST_WORD))..];
    end.rsplit(char::is_whitespace).next().unwrap_or_default()
}

/// A run, with the text on each side.
struct Marks<'a> {
    before: &'a str,
    run: &'a str,
    after: &'a str,
}

impl<'a> Marks<'a> {
    fn at(source: &'a str, range: &Range<usize>) -> Marks<'a> {
        Marks { before: &source[..range.start], run: &source[range.clone()], after: &source[range.end..] }
    }

    /// The ends of the text count as spaces.
    fn neighbours(&self) -> (char, char) {
        (self.before.chars().next_back().unwrap_or(' '), self.after.chars().next().unwrap_or(' '))
    }

    /// As in `"*"` and `COUNT(*)`.
    fn is_quoted(&self) -> bool {
        matches!(self.neighbours(), ('"', '"') | ('\'', '\'') | ('“', '”') | ('(', ')') | ('[', ']'))
    }

    /// As in `**kwargs` and `{**a,**b}`, which would take the closing run of bold around them.
    fn unpacks(&self) -> bool {
        let rest = self.after.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        let is_usual = matches!(&self.after[..self.after.len() - rest.len()], "args" | "kwargs");
        let is_in_list = self.before.ends_with(['{', ',']) && rest.starts_with([',', ')', '}']);
        (is_usual && !rest.starts_with(self.run)) || is_in_list
    }

    fn can_open(&self) -> bool {
        let (last, next) = self.neighbours();
        if next.is_whitespace()
            || ",;)]}".contains(next)
            || last == '\\'
            || self.is_quoted()
            || self.unpacks()
        {
            return false;
        }
        match self.run {
            "**" | "***" | "~~" => {
                let is_power = ends_operand(last) && (is_word(next) || "(-.".contains(next));
                let is_glob = self.after.starts_with("/*") || (last == '/' && "/.".contains(next));
                !is_power && !is_glob
            }
            "*" | "_" | "__" | "___" => {
                let starts_word = if last.is_ascii() {
                    " \t\r\n([{\"'*_~>|:-".contains(last)
                } else {
                    !last.is_alphanumeric()
                };
                let is_pattern = ("./\\=_-+?^|&".contains(next) && !self.after.starts_with("..."))
                    || self.touches_a_lone_star();
                starts_word && !is_pattern
            }
            _ => false,
        }
    }

    fn can_close(&self) -> bool {
        let (last, next) = self.neighbours();
        if last.is_whitespace() || "([{".contains(last) || self.is_quoted() {
            return false;
        }
        match self.run {
            "**" | "***" | "~~" => !(last == ',' && is_word(next)) && (last, next) != ('/', '/'),
            "*" | "_" | "__" | "___" => {
                let has_extension =
                    self.after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_word));
                let goes_on = next.is_alphanumeric() || "(/=".contains(next) || has_extension;
                !goes_on && !"/\\".contains(last) && !self.touches_a_lone_star()
            }
            _ => false,
        }
    }

    /// As in `*_test.py` and `test_*`.
    fn touches_a_lone_star(&self) -> bool {
        match self.run {
            "*" => self.before.ends_with('_') && !self.before.ends_with("__"),
            _ => {
                (self.before.ends_with('*') && !self.before.ends_with("**"))
                    || (self.after.starts_with('*') && !self.after.starts_with("**"))
            }
        }
    }
}

/// A letter or digit of a script that puts spaces around its words, so that a mark beside it is inside one.
fn is_word(c: char) -> bool {
    let is_thai_to_khmer = matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    c.is_alphanumeric() && c.width() != Some(2) && !is_thai_to_khmer
}

fn ends_operand(c: char) -> bool {
    is_word(c) || matches!(c, ')' | ']')
}
