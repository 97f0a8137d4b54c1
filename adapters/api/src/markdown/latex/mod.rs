//! LaTeX as a line of Unicode text.
//!
//! Only what is laid out in two dimensions needs brackets: fractions, roots, powers and indices.

mod item;
mod symbols;

use item::{Item, Kind, bracketed, join, operand};
pub(super) use symbols::is_function;

const MAX_DEPTH: usize = 24;

/// `None` if it is malformed, or cannot be written on a line with its value kept.
pub(super) fn to_unicode(latex: &str) -> Option<String> {
    let mut reader = Reader { rest: latex, depth: 0, table: None };
    let text = join(&reader.items_until("")?);
    (!text.is_empty()).then_some(text)
}

pub(super) fn has_known_command(latex: &str) -> bool {
    let mut rest = latex;
    while let Some((_, after)) = rest.split_once('\\') {
        let name = command_name(after);
        if name.starts_with(char::is_alphabetic) && (symbols::find(name).is_some() || layout(name).is_some())
        {
            return true;
        }
        rest = &after[name.len()..];
    }
    false
}

/// A run of letters, or else one character.
fn command_name(text: &str) -> &str {
    match text.find(|c: char| !c.is_ascii_alphabetic()) {
        Some(0) => &text[..text.ceil_char_boundary(1)],
        end => &text[..end.unwrap_or(text.len())],
    }
}

/// The commands that take arguments.
#[derive(Clone, Copy)]
enum Layout {
    Fraction,
    Binomial,
    Root,
    Text,
    Font,
    Blackboard,
    /// With its combining character.
    Accent(char),
    Modulus,
    /// It sizes the bracket that follows.
    Size,
    Environment,
    /// It takes all that is before and after it, which the braces alone delimit.
    Infix,
}

fn layout(name: &str) -> Option<Layout> {
    Some(match name {
        "frac" | "dfrac" | "tfrac" | "cfrac" => Layout::Fraction,
        "binom" | "dbinom" | "tbinom" => Layout::Binomial,
        "sqrt" => Layout::Root,
        "text" | "textrm" | "textbf" | "textit" | "texttt" | "mbox" | "operatorname" => Layout::Text,
        "mathrm" | "mathbf" | "mathit" | "mathsf" | "mathtt" | "mathcal" | "boldsymbol" | "boxed" => {
            Layout::Font
        }
        "mathbb" => Layout::Blackboard,
        "hat" | "widehat" => Layout::Accent('\u{302}'),
        "tilde" | "widetilde" => Layout::Accent('\u{303}'),
        "bar" | "overline" => Layout::Accent(OVERLINE),
        "dot" => Layout::Accent('\u{307}'),
        "ddot" => Layout::Accent('\u{308}'),
        "vec" => Layout::Accent('\u{20d7}'),
        "pmod" => Layout::Modulus,
        "left" | "right" | "big" | "Big" | "bigg" | "Bigg" | "bigl" | "bigr" | "Bigl" | "Bigr" => {
            Layout::Size
        }
        "begin" => Layout::Environment,
        "over" | "choose" | "atop" => Layout::Infix,
        _ => return None,
    })
}

const OVERLINE: char = '\u{305}';

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    /// What stands for `&` and for `\\` in the open environment.
    table: Option<(&'static str, &'static str)>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// An empty `end` is the end of the formula.
    fn items_until(&mut self, end: &str) -> Option<Vec<Item>> {
        let mut items = Vec::new();
        while !(if end.is_empty() { self.rest.is_empty() } else { self.eat(end) }) {
            self.next(&mut items)?;
        }
        Some(items)
    }

    fn next(&mut self, items: &mut Vec<Item>) -> Option<()> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let first = self.rest.chars().next()?;
        if first.is_ascii_digit() {
            items.push(Item::new(self.number(), Kind::Atom));
        } else {
            self.take(first.len_utf8());
            match first {
                '{' => items.extend(self.items_until("}")?),
                '}' => return None,
                '\\' => self.command(items)?,
                '^' | '_' => self.add_script(items, first)?,
                '&' => items.push(Item::new(self.table.map_or("&", |(cell, _)| cell), Kind::Separator)),
                _ => items.push(Item::of(first)),
            }
        }
        self.depth -= 1;
        Some(())
    }

    fn number(&mut self) -> &'a str {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let whole = digits(self.rest);
        let decimals = self.rest[whole..].strip_prefix('.').map_or(0, digits);
        self.take(if decimals > 0 { whole + 1 + decimals } else { whole })
    }

    /// A group, a command or one character, so that `\frac12` is a half.
    fn argument(&mut self) -> Option<Vec<Item>> {
        self.rest = self.rest.trim_start();
        let mut items = Vec::new();
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            items.push(Item::new(self.take(1), Kind::Atom));
        } else {
            self.next(&mut items)?;
        }
        Some(items)
    }

    /// An index, or what is raised on an operator, is one digit as in TeX: `\log_28`, `\int_0^12x`.
    fn add_script(&mut self, items: &mut Vec<Item>, mark: char) -> Option<()> {
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(|c: char| c.is_ascii_digit())
            && (mark == '_' || item::ends_with_operator(items))
        {
            item::add_script(items, mark, self.take(1));
            // The space shows that the digits are not one number.
            if self.rest.strip_prefix('.').unwrap_or(self.rest).starts_with(|c: char| c.is_ascii_digit()) {
                items.push(Item::of(' '));
            }
        } else {
            item::add_script(items, mark, &self.script()?);
        }
        Some(())
    }

    /// Whoever writes `2^10`, `x^-1` or `e^(a+b)` means all of it, although TeX raises one character.
    fn script(&mut self) -> Option<String> {
        if self.rest.starts_with('(') {
            let inner = self.raw('(', ')')?;
            return Some(join(&Reader { rest: inner, depth: self.depth, table: None }.items_until("")?));
        }
        let unsigned =
            self.rest.strip_prefix('-').filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphanumeric()));
        let mut items = unsigned.map(|_| Item::new(self.take(1), Kind::Separator)).into_iter().collect();
        self.next(&mut items)?;
        Some(join(&items))
    }

    /// What the brackets that come next enclose, as it was typed.
    fn raw(&mut self, open: char, close: char) -> Option<&'a str> {
        let group = self.take(item::bracket_length(self.rest, open, close)?);
        Some(&group[1..group.len() - 1])
    }

    fn command(&mut self, items: &mut Vec<Item>) -> Option<()> {
        let name = self.take(command_name(self.rest).len());
        if name == "\\" {
            // The gap below a row, as in `\\[4pt]`.
            let gap = item::bracket_length(self.rest, '[', ']');
            let is_gap = |length: &usize| {
                ["pt]", "em]", "ex]", "mm]"].iter().any(|unit| self.rest[..*length].ends_with(unit))
            };
            self.take(gap.filter(is_gap).unwrap_or(0));
            items.push(Item::new(self.table.map_or("\n", |(_, row)| row), Kind::Separator));
        } else if let Some(layout) = layout(name) {
            self.rest = self.rest.trim_start();
            self.lay_out(layout, items)?;
        } else if let Some(symbol) = symbols::find(name) {
            // The space only ends the name, as in `\pi r`.
            let joins_next = |rest: &&str| {
                rest.starts_with(char::is_alphabetic) && symbol.text.starts_with(char::is_alphabetic)
            };
            self.rest = self.rest.strip_prefix(' ').filter(joins_next).unwrap_or(self.rest);
            items.push(symbol);
        } else {
            let mut typed = format!("\\{name}");
            while self.rest.starts_with('{') {
                typed += &format!("{{{}}}", self.raw('{', '}')?);
            }
            items.push(Item::new(typed, Kind::Name));
        }
        Some(())
    }

    fn lay_out(&mut self, layout: Layout, items: &mut Vec<Item>) -> Option<()> {
        match layout {
            Layout::Fraction => item::add_fraction(items, &self.argument()?, &self.argument()?),
            Layout::Binomial => {
                let text = format!("C({}, {})", join(&self.argument()?), join(&self.argument()?));
                items.push(Item::new(text, Kind::Name));
            }
            Layout::Root => items.push(self.root()?),
            Layout::Text => items.push(Item::new(text(self.raw('{', '}')?)?, Kind::Text)),
            Layout::Font => items.extend(self.argument()?),
            Layout::Blackboard => {
                items.push(Item::new(symbols::blackboard(&join(&self.argument()?)), Kind::Atom))
            }
            Layout::Accent(accent) => {
                let base = join(&self.argument()?);
                let fits = base.chars().count() == 1
                    || (accent == OVERLINE && base.chars().all(char::is_alphanumeric));
                let accented: String = fits.then(|| base.chars().flat_map(|c| [c, accent]).collect())?;
                items.push(Item::new(
                    accented,
                    if base.chars().count() == 1 { Kind::Atom } else { Kind::Text },
                ));
            }
            Layout::Modulus => items
                .extend([Item::of(' '), Item::new(format!("(mod {})", join(&self.argument()?)), Kind::Atom)]),
            Layout::Size => _ = self.eat("."),
            Layout::Environment => items.push(self.environment()?),
            Layout::Infix => return None,
        }
        Some(())
    }

    fn root(&mut self) -> Option<Item> {
        let degree = if self.eat("[") { self.items_until("]")? } else { Vec::new() };
        let radicand = operand(&self.argument()?);
        Some(match &*join(&degree) {
            "" | "2" => Item::new(format!("√{radicand}"), Kind::Root),
            "3" => Item::new(format!("∛{radicand}"), Kind::Root),
            "4" => Item::new(format!("∜{radicand}"), Kind::Root),
            // A raised degree would read as a power of what comes before it.
            _ => Item::new(
                format!("{radicand}^{}", bracketed(&format!("1/{}", operand(&degree)))),
                Kind::Fraction,
            ),
        })
    }

    fn environment(&mut self) -> Option<Item> {
        let name = self.raw('{', '}')?;
        let (open, table, close) = match name.trim_end_matches('*') {
            "aligned" | "align" | "equation" | "gather" | "gathered" | "split" => ("", (" ", "\n"), ""),
            "cases" => ("{", (", ", "; "), "}"),
            "matrix" | "pmatrix" | "bmatrix" => ("[", (", ", "; "), "]"),
            "vmatrix" => ("det[", (", ", "; "), "]"),
            _ => return None,
        };
        let outer = self.table.replace(table);
        let inner = join(&self.items_until(&format!("\\end{{{name}}}"))?);
        self.table = outer;
        Some(Item::new(format!("{open}{}{close}", inner.trim_end_matches(';')), Kind::Text))
    }
}

/// The argument of `\text`, unless it goes back to mathematics.
fn text(typed: &str) -> Option<String> {
    let mut characters = typed.chars().peekable();
    let mut text = String::new();
    while let Some(c) = characters.next() {
        match c {
            '$' => return None,
            '\\' => text.push(characters.next_if(|next| "%$&#_{} ".contains(*next)).unwrap_or(c)),
            _ => text.push(c),
        }
    }
    Some(text)
}
