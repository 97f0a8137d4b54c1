//! Splits a script into the simple commands that it would run. It never fails: text that a shell
//! would refuse is read as far as it goes.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

const MAX_NESTING: usize = 32;

#[derive(Debug, Default, PartialEq)]
pub struct Simple {
    /// Unquoted. A substitution inside a word leaves a `$`.
    pub words: Vec<String>,
    /// Where its output is redirected.
    pub targets: Vec<String>,
    /// A here-document or here-string.
    pub input: Option<String>,
}

/// `None` if the script nests too deeply to follow.
pub fn commands(script: &str) -> Option<Vec<Simple>> {
    let mut found = Vec::new();
    Lexer::new(script, 0).list(None, &mut found)?;
    Some(found)
}

struct Lexer<'a> {
    chars: Peekable<Chars<'a>>,
    depth: usize,
}

struct HereDocument {
    command: usize,
    end: String,
    expands: bool,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a str, depth: usize) -> Lexer<'a> {
        Lexer { chars: text.chars().peekable(), depth }
    }

    fn eat(&mut self, c: char) -> bool {
        self.chars.next_if_eq(&c).is_some()
    }

    /// Reads commands up to `close`, or to the end.
    fn list(&mut self, close: Option<char>, found: &mut Vec<Simple>) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_NESTING)?;
        let (mut line, mut command, mut documents) = (Vec::new(), Simple::default(), Vec::new());
        while let Some(&c) = self.chars.peek() {
            if !is_special(c, close) && c != '#' {
                command.words.extend(self.word(close, found)?);
                continue;
            }
            self.chars.next();
            match c {
                _ if Some(c) == close => break,
                ' ' | '\t' => {}
                '#' => while self.chars.next_if(|c| *c != '\n').is_some() {},
                '<' | '>' if self.eat('(') => {
                    self.list(Some(')'), found)?;
                    command.words.push("$".into());
                }
                '<' | '>' => {
                    command.words.pop_if(|word| matches!(word.as_bytes(), [b'0'..=b'2']));
                    let doubled = (0..2).take_while(|_| self.eat(c)).count();
                    while self.chars.next_if(|c| "&|- \t".contains(*c)).is_some() {}
                    let expands = !matches!(self.chars.peek(), Some('\'' | '"' | '\\'));
                    let word = self.word(close, found)?.unwrap_or_default();
                    match (c, doubled) {
                        ('>', _) => command.targets.push(word),
                        (_, 1) => documents.push(HereDocument { command: line.len(), end: word, expands }),
                        (_, 2) => command.input = Some(word),
                        _ => {}
                    }
                }
                '(' => {
                    let is_array = command.words.last().is_some_and(|word| word.ends_with('='));
                    line.push(take(&mut command));
                    self.brackets(is_array, found)?;
                }
                // Inside `[[ ]]` these join conditions, not commands.
                '&' | '|' if is_open_test(&command.words) => {}
                _ => {
                    line.push(take(&mut command));
                    if c == '\n' {
                        for document in take(&mut documents) {
                            line[document.command].input = Some(self.document(&document, found)?);
                        }
                    }
                }
            }
        }
        line.push(command);
        found.extend(line.into_iter().filter(|command| *command != Simple::default()));
        self.depth -= 1;
        Some(())
    }

    /// Reads up to the closing bracket. In an array or a sum, a variable is a value and not a program.
    fn brackets(&mut self, is_array: bool, found: &mut Vec<Simple>) -> Option<()> {
        let holds_values = is_array || self.chars.peek() == Some(&'(');
        let mut inner = Vec::new();
        self.list(Some(')'), &mut inner)?;
        let is_value =
            |command: &Simple| holds_values && command.words.first().is_some_and(|word| word.contains('$'));
        found.extend(inner.into_iter().filter(|command| !is_value(command)));
        Some(())
    }

    /// The inner `None` is for no word at all, as when a line is continued.
    fn word(&mut self, close: Option<char>, found: &mut Vec<Simple>) -> Option<Option<String>> {
        let (mut word, mut quoted) = (String::new(), false);
        while let Some(c) = self.chars.next_if(|c| !is_special(*c, close)) {
            quoted |= c == '\'' || c == '"';
            match c {
                '\'' => word.extend(self.chars.by_ref().take_while(|c| *c != '\'')),
                '"' => word += &self.expanded(Some('"'), found)?,
                '$' if self.eat('\'') => {
                    while let Some(c) = self.chars.next().filter(|c| *c != '\'') {
                        // An escape could spell anything.
                        word.push(if c == '\\' && self.chars.next().is_some() { '$' } else { c });
                    }
                }
                _ => word.extend(self.character(c, found)?),
            }
        }
        Some((quoted || !word.is_empty()).then_some(word))
    }

    /// Text in which only escapes and substitutions count.
    fn expanded(&mut self, close: Option<char>, found: &mut Vec<Simple>) -> Option<String> {
        let mut text = String::new();
        while let Some(c) = self.chars.next().filter(|c| Some(*c) != close) {
            text.extend(self.character(c, found)?);
        }
        Some(text)
    }

    fn character(&mut self, c: char, found: &mut Vec<Simple>) -> Option<Option<char>> {
        Some(match c {
            '\\' => self.chars.next().filter(|c| *c != '\n'),
            '`' => self.list(Some('`'), found).map(|()| Some('$'))?,
            '$' if self.eat('(') => self.brackets(false, found).map(|()| Some('$'))?,
            _ => Some(c),
        })
    }

    fn document(&mut self, document: &HereDocument, found: &mut Vec<Simple>) -> Option<String> {
        let mut text = String::new();
        while self.chars.peek().is_some() {
            let line: String = self.chars.by_ref().take_while(|c| *c != '\n').collect();
            if line.trim_start_matches('\t') == document.end {
                break;
            }
            text.extend([&line, "\n"]);
        }
        if document.expands {
            Lexer::new(&text, self.depth).expanded(None, found)?;
        }
        Some(text)
    }
}

fn is_special(c: char, close: Option<char>) -> bool {
    " \t\n;&|()<>".contains(c) || Some(c) == close
}

fn is_open_test(words: &[String]) -> bool {
    let program = words.iter().find(|word| !["if", "elif", "while", "until", "!"].contains(&word.as_str()));
    program.is_some_and(|word| word == "[[") && !words.iter().any(|word| word == "]]")
}
