//! Blocks of code, as coloured rows.

use baton_api::highlight::Lexer;

use crate::text::Line;
use crate::{screen, theme};

/// Remembers its work, because a block that is being streamed is laid out again as it grows.
#[derive(Clone, Default)]
pub struct Highlighter {
    blocks: Vec<Block>,
}

#[derive(Clone)]
struct Block {
    language: String,
    /// The whole lines so far, their rows, and the lexer's state after them.
    code: String,
    rows: Vec<Line>,
    lexer: Option<Lexer>,
}

impl Highlighter {
    pub fn highlight(&mut self, language: &str, code: &str) -> Vec<Line> {
        let known =
            self.blocks.iter().position(|block| block.language == language && code.starts_with(&block.code));
        let mut block = known.map_or_else(|| Block::new(language), |index| self.blocks.swap_remove(index));
        let (whole, unfinished) = code.split_at(code.rfind('\n').map_or(0, |end| end + 1));
        for line in whole[block.code.len()..].split_inclusive('\n') {
            block.rows.push(row(block.lexer.as_mut(), line));
            block.code.push_str(line);
        }
        let mut rows = block.rows.clone();
        rows.extend((!unfinished.is_empty()).then(|| row(block.lexer.clone().as_mut(), unfinished)));
        self.blocks.push(block);
        rows
    }

    /// The latest block will come without its first lines, which still decide the colours of the rest.
    pub fn forget_lines(&mut self, count: usize) {
        if let Some(Block { code, rows, .. }) = self.blocks.last_mut() {
            *code = code.split_inclusive('\n').skip(count).collect();
            rows.drain(..count.min(rows.len()));
        }
    }
}

impl Block {
    fn new(language: &str) -> Block {
        let lexer = if screen::has_colour() { Lexer::new(language) } else { None };
        Block { language: language.to_owned(), code: String::new(), rows: Vec::new(), lexer }
    }
}

fn row(lexer: Option<&mut Lexer>, line: &str) -> Line {
    let runs = lexer.map_or_else(|| vec![(line, None)], |lexer| lexer.runs(line));
    runs.into_iter().fold(Line::default(), |row, (text, kind)| {
        row.with(text.trim_end_matches(['\r', '\n']), kind.map_or(theme::PLAIN, theme::code))
    })
}
