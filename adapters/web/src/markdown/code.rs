//! Blocks of code, highlighted until a request has had its share.

use std::time::{Duration, Instant};

use baton_api::highlight::{Kind, Lexer};

use super::node::{MarkdownClass, MarkdownElement, MarkdownNode, MarkdownTag};

const MAX_HIGHLIGHTED_BYTES: usize = 200_000;
/// Some input makes a grammar far slower than its size suggests.
const MAX_HIGHLIGHTING_TIME: Duration = Duration::from_secs(5);
const MAX_LANGUAGE_BYTES: usize = 40;

type Run = (String, Option<Kind>);

/// What one request has used.
#[derive(Default)]
pub struct Highlighter {
    bytes: usize,
    time: Duration,
}

impl Highlighter {
    pub fn block(&mut self, language: &str, code: &str) -> MarkdownNode {
        let mut runs = self.runs(language, code);
        if let Some((last, _)) = runs.last_mut() {
            last.truncate(last.strip_suffix('\n').unwrap_or(last).len());
        }
        let runs = runs.into_iter().filter(|(text, _)| !text.is_empty());
        let code = MarkdownTag::Code.with(runs.map(node).collect());
        let language = (1..=MAX_LANGUAGE_BYTES).contains(&language.len()).then(|| language.to_owned());
        MarkdownElement { language, ..MarkdownTag::Pre.with(vec![code.into()]) }.into()
    }

    fn runs(&mut self, language: &str, code: &str) -> Vec<Run> {
        let fits = self.bytes + code.len() <= MAX_HIGHLIGHTED_BYTES;
        let Some(mut lexer) = fits.then(|| Lexer::new(language)).flatten() else {
            return vec![(code.to_owned(), None)];
        };
        self.bytes += code.len();
        let mut runs: Vec<Run> = Vec::new();
        for line in code.split_inclusive('\n') {
            let began = Instant::now();
            let found = if self.time < MAX_HIGHLIGHTING_TIME { lexer.runs(line) } else { vec![(line, None)] };
            self.time += began.elapsed();
            for (text, kind) in found {
                match runs.last_mut() {
                    Some((last, same)) if *same == kind => last.push_str(text),
                    _ => runs.push((text.to_owned(), kind)),
                }
            }
        }
        runs
    }
}

fn node((text, kind): Run) -> MarkdownNode {
    let text = MarkdownNode::Text(text);
    match kind {
        Some(kind) => {
            MarkdownElement { class: Some(MarkdownClass::Code(kind)), ..MarkdownTag::Span.with(vec![text]) }
                .into()
        }
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_plain_once_the_time_is_used_up() {
        let mut highlighter = Highlighter::default();
        assert_eq!(highlighter.runs("json", "1"), [("1".into(), Some(Kind::Constant))]);
        assert!(!highlighter.time.is_zero());
        highlighter.time = MAX_HIGHLIGHTING_TIME;
        assert_eq!(highlighter.runs("json", "1"), [("1".into(), None)]);
    }
}
