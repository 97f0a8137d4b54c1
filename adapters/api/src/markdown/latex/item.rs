//! The parts of a formula, and the brackets and spaces that they need on a line.

use super::symbols;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A number or a letter, with its power and index.
    Atom,
    /// Several words or signs that were typed as one thing.
    Text,
    /// `sin`, or an unknown command: it must not run into a letter.
    Name,
    Fraction,
    Root,
    /// A fraction needs no brackets beside it: `+`, `=`, a comma.
    Separator,
    /// The same, with a space on each side.
    Operator,
    Open,
    Close,
    Space,
    /// Any other sign, such as `/` or `!`.
    Sign,
}

pub(super) struct Item {
    pub text: String,
    kind: Kind,
    has_power: bool,
}

impl Item {
    pub fn new(text: impl Into<String>, kind: Kind) -> Item {
        Item { text: text.into(), kind, has_power: false }
    }

    pub fn of(c: char) -> Item {
        let kind = match c {
            _ if c.is_whitespace() || c == '~' => return Item::new(" ", Kind::Space),
            _ if c.is_alphanumeric() => Kind::Atom,
            '+' | '-' | '=' | '<' | '>' | ',' | ';' => Kind::Separator,
            '(' | '[' | '{' => Kind::Open,
            ')' | ']' | '}' => Kind::Close,
            _ => Kind::Sign,
        };
        Item::new(c, kind)
    }

    /// Whether what is beside it could be read as part of it.
    fn needs_brackets(&self, before: Option<&Item>, after: Option<&Item>, after_is_last: bool) -> bool {
        let starts = before.is_none_or(|item| {
            matches!(item.kind, Kind::Separator | Kind::Operator | Kind::Open)
                && item.text != "÷"
                && item.text != "mod"
        });
        let ends = after.is_none_or(|item| {
            matches!(item.kind, Kind::Separator | Kind::Operator | Kind::Close)
                || (item.text == "." && after_is_last)
        });
        match self.kind {
            Kind::Fraction => !(starts && ends),
            Kind::Root => !ends && !self.text.ends_with(')'),
            _ => false,
        }
    }
}

fn visible(items: &[Item]) -> impl DoubleEndedIterator<Item = &Item> {
    items.iter().filter(|item| item.kind != Kind::Space)
}

pub(super) fn join(items: &[Item]) -> String {
    let (mut line, mut last_kind) = (String::new(), Kind::Open);
    let mut has_space = false;
    for (index, item) in items.iter().enumerate() {
        if item.kind == Kind::Space {
            has_space |= !item.text.is_empty();
            continue;
        }
        let mut later = visible(&items[index + 1..]);
        let is_bracketed =
            item.needs_brackets(visible(&items[..index]).next_back(), later.next(), later.next().is_none());
        let text = if is_bracketed { bracketed(&item.text) } else { item.text.clone() };
        let needs_space = match (last_kind, item.kind) {
            (Kind::Open, _) => false,
            (Kind::Operator, _) | (_, Kind::Operator) => true,
            (Kind::Name, kind) => {
                !matches!(kind, Kind::Open | Kind::Close | Kind::Separator | Kind::Sign) && !is_bracketed
            }
            (_, Kind::Name) => line.ends_with(char::is_alphanumeric),
            _ => false,
        };
        if text.starts_with([',', ';', '\n', ' ']) {
            line.truncate(line.trim_end_matches(' ').len());
        } else if (has_space || needs_space) && !line.ends_with([' ', '\n']) {
            line.push(' ');
        }
        line += &text;
        (last_kind, has_space) = (item.kind, false);
    }
    line.trim().to_owned()
}

/// The length of the bracketed group that `text` starts with.
pub(super) fn bracket_length(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 0;
    let end = text.strip_prefix(open)?.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth < 0
    });
    Some(end? + 2)
}

pub(super) fn bracketed(text: &str) -> String {
    if bracket_length(text, '(', ')') == Some(text.len()) { text.into() } else { format!("({text})") }
}

/// The items as one thing: in brackets, unless they are one number or letter.
pub(super) fn operand(items: &[Item]) -> String {
    match visible(items).collect::<Vec<_>>()[..] {
        [item] if item.kind == Kind::Atom && !item.has_power => item.text.clone(),
        _ => bracketed(&join(items)),
    }
}

pub(super) fn add_fraction(items: &mut Vec<Item>, top: &[Item], bottom: &[Item]) {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (above, below) = (join(top), join(bottom));
    // `2(1/2)` would read as a product.
    if is_digits(&above)
        && is_digits(&below)
        && let Some(whole) =
            items.iter_mut().rfind(|item| item.kind != Kind::Space).filter(|item| is_digits(&item.text))
        && let Some((above, below)) = symbols::raised(&above).zip(symbols::lowered(&below))
    {
        *whole = Item::new(format!("{} {above}⁄{below}", whole.text), Kind::Fraction);
        return;
    }
    let is_word = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
    let is_single = |items: &[Item]| matches!(visible(items).collect::<Vec<_>>()[..], [item] if matches!(item.kind, Kind::Atom | Kind::Root));
    let above = if is_word(&above) || (is_single(top) && !above.starts_with(['√', '∛', '∜'])) {
        above
    } else {
        bracketed(&above)
    };
    let below = if is_single(bottom) { below } else { bracketed(&below) };
    items.push(Item::new(format!("{above}/{below}"), Kind::Fraction));
}

/// Whether the last item is a large operator or a function, such as `∫` or `sin`.
pub(super) fn ends_with_operator(items: &[Item]) -> bool {
    // Unknown commands and binomials are names too.
    visible(items)
        .next_back()
        .is_some_and(|item| item.kind == Kind::Name && !item.text.starts_with(['\\', 'C']))
}

/// Puts a power (`^`) or an index (`_`) on the last item.
pub(super) fn add_script(items: &mut Vec<Item>, mark: char, script: &str) {
    while items.pop_if(|item| item.kind == Kind::Space).is_some() {}
    let mut base = items.pop().unwrap_or(Item::new("", Kind::Atom));
    if matches!(base.kind, Kind::Fraction | Kind::Root) || (base.has_power && mark == '^') {
        base = Item::new(format!("({})", base.text), Kind::Atom);
    }
    let small = if mark == '^' { symbols::raised(script) } else { symbols::lowered(script) };
    base.text += &small.unwrap_or_else(|| format!("{mark}{}", bracketed(script)));
    base.has_power |= mark == '^';
    items.push(base);
}
