//! Markdown as lines for the terminal.

mod code;
mod layout;
mod stream;
mod table;

pub use stream::Stream;

use crate::text::Line;

pub fn render(markdown: &str, width: usize) -> Vec<Line> {
    layout::lay_out(markdown, width, &mut code::Highlighter::default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::paint;

    fn shown(markdown: &str, width: usize) -> String {
        paint(&render(markdown, width), false)
    }

    #[test]
    fn blocks_nest_and_wrap_under_their_markers() {
        let markdown = "# Plan\n\n1. **Read** the whole file\n   - [x] twice\n2. See [docs](https://a.io)\n\n> one two three four five";
        let expected = "Plan\n\n1. Read the whole\n   file\n   • ☑ twice\n2. See docs\n   (https://a.io)\n\n│ one two three four\n│ five";
        assert_eq!(shown(markdown, 20), expected);
    }

    #[test]
    fn code_is_kept_as_written_so_that_it_can_be_copied() {
        assert_eq!(
            shown("```\n  a *b*  <c> and more\n\nd\n```", 10),
            "──────────\n  a *b*  <c> and more\n\nd\n──────────"
        );
    }

    #[test]
    fn a_table_wraps_its_cells_and_becomes_a_list_when_it_cannot_fit() {
        let markdown = "| Name | Cost |\n|---|--:|\n| a long name here | 5 |";
        let grid = "╭─────────────┬──────╮\n│ Name        │ Cost │\n├─────────────┼──────┤\n\
                    │ a long name │    5 │\n│ here        │      │\n╰─────────────┴──────╯";
        assert_eq!(shown(markdown, 22), grid);
        assert_eq!(shown(markdown, 14), "Name: a long\nname here\nCost: 5");
    }

    #[test]
    fn an_entity_cannot_smuggle_an_escape() {
        assert_eq!(shown("&#27;[2J", 20), "&#27;[2J");
    }
}
