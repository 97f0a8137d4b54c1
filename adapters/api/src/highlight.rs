//! Syntax highlighting, as kinds of token that each surface colours in its own way.
//!
//! The grammars load when the first block of code that names a language appears.

use std::sync::LazyLock;

use pulldown_cmark::CodeBlockKind;
use schemars::JsonSchema;
use serde::Serialize;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// Longer lines, such as minified code, are slow to parse and gain nothing from colour.
const MAX_LINE_BYTES: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Kind {
    Comment,
    String,
    Constant,
    Keyword,
    Function,
    Type,
    Inserted,
    Deleted,
    Heading,
}

/// By TextMate scope. The first that matches wins.
const KINDS: &[(&str, Option<Kind>)] = &[
    ("comment", Some(Kind::Comment)),
    ("string", Some(Kind::String)),
    ("constant", Some(Kind::Constant)),
    ("keyword.operator.word", Some(Kind::Keyword)),
    ("keyword.operator", None),
    ("keyword", Some(Kind::Keyword)),
    ("storage", Some(Kind::Keyword)),
    ("entity.name.function", Some(Kind::Function)),
    ("variable.function", Some(Kind::Function)),
    ("support.function", Some(Kind::Function)),
    ("entity", Some(Kind::Type)),
    ("support", Some(Kind::Type)),
    ("markup.inserted", Some(Kind::Inserted)),
    ("markup.deleted", Some(Kind::Deleted)),
    ("markup.heading", Some(Kind::Heading)),
];

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
static SCOPES: LazyLock<Vec<(Scope, Option<Kind>)>> = LazyLock::new(|| {
    KINDS.iter().filter_map(|(scope, kind)| Some((Scope::new(scope).ok()?, *kind))).collect()
});

/// The language that a block of code names, or nothing.
pub fn language<'a>(block: &'a CodeBlockKind) -> &'a str {
    match block {
        CodeBlockKind::Fenced(info) => info.split([' ', ',', ':', '{']).next().unwrap_or_default(),
        CodeBlockKind::Indented => "",
    }
}

/// Reads one block of code, line by line.
#[derive(Clone)]
pub struct Lexer {
    parser: ParseState,
    scopes: ScopeStack,
}

impl Lexer {
    /// `None` if there is no grammar for it.
    pub fn new(language: &str) -> Option<Lexer> {
        let language = language.to_ascii_lowercase();
        // Where there is no grammar, a close relative's does well enough.
        let token = match language.as_str() {
            "" | "text" | "txt" => return None,
            "ts" | "typescript" | "tsx" | "jsx" | "mjs" => "js",
            "shell" | "console" | "dockerfile" | "toml" | "ini" => "bash",
            "jsonc" | "jsonl" => "json",
            "kotlin" | "kt" => "java",
            "csharp" => "cs",
            "golang" => "go",
            other => other,
        };
        let parser = ParseState::new(GRAMMARS.find_syntax_by_token(token)?);
        Some(Lexer { parser, scopes: ScopeStack::new() })
    }

    /// Cuts the next line, with its line break, into runs that add up to it.
    pub fn runs<'a>(&mut self, line: &'a str) -> Vec<(&'a str, Option<Kind>)> {
        let steps = (line.len() <= MAX_LINE_BYTES).then(|| self.parser.parse_line(line, &GRAMMARS));
        let Some(Ok(steps)) = steps else { return vec![(line, None)] };
        let mut runs = Vec::new();
        for (range, step) in ScopeRangeIterator::new(&steps, line) {
            // A faulty grammar costs some colour and nothing else.
            let _ = self.scopes.apply(step);
            if !range.is_empty() {
                runs.push((&line[range], self.kind()));
            }
        }
        runs
    }

    fn kind(&self) -> Option<Kind> {
        let known = |scope: &Scope| SCOPES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(known)?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_carries_over_to_the_next_line_and_a_long_line_is_plain() {
        let mut lexer = Lexer::new("JSONC").unwrap();
        lexer.runs("/* one\n");
        assert_eq!(lexer.runs("two\n"), [("two\n", Some(Kind::Comment))]);
        let long = "x".repeat(MAX_LINE_BYTES + 1);
        assert_eq!(lexer.runs(&long), [(&*long, None)]);
    }
}
