//! Syntax highlighting. The grammars load when the first block of code appears.

use std::sync::LazyLock;

use nu_ansi_term::Style;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::text::Line;
use crate::{screen, theme};

/// Longer lines, such as minified code, are slow to parse and gain nothing from colour.
const MAX_LINE_BYTES: usize = 600;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    theme::CODE.iter().filter_map(|(scope, style)| Some((Scope::new(scope).ok()?, *style))).collect()
});

/// Remembers its work, because a block that is being streamed is laid out again as it grows.
#[derive(Default)]
pub struct Highlighter {
    blocks: Vec<Block>,
}

struct Block {
    language: String,
    /// The whole lines so far, their rows, and the parser's state after them.
    code: String,
    rows: Vec<Line>,
    state: State,
}

#[derive(Clone)]
struct State {
    parser: Option<ParseState>,
    scopes: ScopeStack,
}

impl Highlighter {
    pub fn highlight(&mut self, language: &str, code: &str) -> Vec<Line> {
        let known =
            self.blocks.iter().position(|block| block.language == language && code.starts_with(&block.code));
        let mut block = known.map_or_else(|| Block::new(language), |index| self.blocks.swap_remove(index));
        let (whole, unfinished) = code.split_at(code.rfind('\n').map_or(0, |end| end + 1));
        for line in whole[block.code.len()..].split_inclusive('\n') {
            block.rows.push(block.state.advance(line));
            block.code.push_str(line);
        }
        let mut rows = block.rows.clone();
        rows.extend((!unfinished.is_empty()).then(|| block.state.clone().advance(unfinished)));
        self.blocks.push(block);
        rows
    }
}

impl Block {
    fn new(language: &str) -> Block {
        let state = State { parser: parser_for(language), scopes: ScopeStack::new() };
        Block { language: language.to_owned(), code: String::new(), rows: Vec::new(), state }
    }
}

fn parser_for(language: &str) -> Option<ParseState> {
    let language = language.to_ascii_lowercase();
    // Where there is no grammar, a close relative's does well enough.
    let token = match language.as_str() {
        "" | "text" | "txt" => return None,
        _ if !screen::has_colour() => return None,
        "ts" | "typescript" | "tsx" | "jsx" | "mjs" => "js",
        "shell" | "console" | "dockerfile" | "toml" | "ini" => "bash",
        "jsonc" | "jsonl" => "json",
        "kotlin" | "kt" => "java",
        "csharp" => "cs",
        "golang" => "go",
        other => other,
    };
    GRAMMARS.find_syntax_by_token(token).map(ParseState::new)
}

impl State {
    fn advance(&mut self, line: &str) -> Line {
        let bare = |text: &str| text.trim_end_matches(['\r', '\n']).to_owned();
        let parser = self.parser.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES);
        let Some(Ok(steps)) = parser.map(|parser| parser.parse_line(line, &GRAMMARS)) else {
            return Line::new(&bare(line), theme::PLAIN);
        };
        let mut row = Line::default();
        for (text, step) in ScopeRegionIterator::new(&steps, line) {
            // A faulty grammar costs some colour and nothing else.
            let _ = self.scopes.apply(step);
            row.push(&bare(text), self.style());
        }
        row
    }

    fn style(&self) -> Style {
        let styled = |scope: &Scope| STYLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(styled).map_or(theme::PLAIN, |(_, style)| *style)
    }
}
