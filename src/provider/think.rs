//! Keeps the `<think>` block that opens a reply out of streamed text, however the chunks split its tags.
//!
//! Tags anywhere else are the model's own words, and stay.

use super::Output;

const OPENERS: [&str; 3] = ["<think>", "<thinking>", "<thought>"];
const CLOSERS: [&str; 3] = ["</think>", "</thinking>", "</thought>"];

#[derive(Default)]
pub struct ThinkFilter {
    visible: String,
    /// Text whose meaning depends on what comes next.
    held: String,
    place: Place,
    /// From here on a closer cannot be one whose opener the chat template wrote.
    has_opened: bool,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Start,
    Reasoning,
    Answer,
}

impl ThinkFilter {
    pub fn push(&mut self, chunk: &str, output: &mut dyn FnMut(Output)) {
        self.held.push_str(chunk);
        self.read_held(false, output);
    }

    pub fn finish(mut self, output: &mut dyn FnMut(Output)) -> String {
        self.read_held(true, output);
        self.visible
    }

    fn read_held(&mut self, is_end: bool, output: &mut dyn FnMut(Output)) {
        let text = std::mem::take(&mut self.held);
        let mut rest = text.as_str();
        let mut shown = self.visible.len();
        let is_partial = |rest: &str| {
            !is_end
                && OPENERS.iter().chain(&CLOSERS).any(|tag| tag.len() > rest.len() && tag.starts_with(rest))
        };
        loop {
            rest = self.read_to_tag(rest, output);
            if rest.is_empty() || is_partial(rest) {
                break;
            }
            match (self.place, after(&OPENERS, rest), after(&CLOSERS, rest)) {
                (Place::Start, Some(inside), _) => {
                    self.place = Place::Reasoning;
                    self.has_opened = true;
                    rest = inside;
                }
                (Place::Reasoning, _, Some(answer)) => {
                    self.place = Place::Start;
                    rest = answer;
                }
                (_, _, Some(next)) if !self.has_opened && !is_end && next.trim().is_empty() => break,
                (_, _, Some(answer)) if !self.has_opened && ends_reasoning(&self.visible, answer) => {
                    if std::mem::take(&mut shown) > 0 {
                        output(Output::Retract);
                    }
                    output(Output::Reasoning(&self.visible));
                    *self = ThinkFilter { has_opened: true, ..ThinkFilter::default() };
                    rest = answer;
                }
                (_, opened, _) => {
                    self.has_opened |= opened.is_some();
                    self.keep("<", output);
                    rest = &rest[1..];
                }
            }
        }
        self.held = rest.to_owned();
        if self.visible.len() > shown {
            output(Output::Text(&self.visible[shown..]));
        }
    }

    /// Gives the rest, from the next `<` on.
    fn read_to_tag<'a>(&mut self, text: &'a str, output: &mut dyn FnMut(Output)) -> &'a str {
        let (plain, rest) = text.split_at(text.find('<').unwrap_or(text.len()));
        self.keep(plain, output);
        rest
    }

    fn keep(&mut self, text: &str, output: &mut dyn FnMut(Output)) {
        match self.place {
            Place::Start if !text.trim().is_empty() => {
                self.place = Place::Answer;
                self.visible.push_str(text.trim_start());
            }
            Place::Answer => self.visible.push_str(text),
            Place::Reasoning => output(Output::Reasoning(text)),
            Place::Start => {}
        }
    }
}

/// What follows the tag, if `text` starts with one of them.
fn after<'a>(tags: &[&str], text: &'a str) -> Option<&'a str> {
    tags.iter().find_map(|tag| text.strip_prefix(tag))
}

/// Whether a closer with no opener stands where a chat template puts one, and not as a word in a sentence.
/// It reads no further than the first visible character of `after`, so that chunking changes nothing.
fn ends_reasoning(before: &str, after: &str) -> bool {
    if is_quoted(before, after) || after.starts_with([',', '.', ':', ';', '?', ')']) {
        return false;
    }
    let line = before.trim_end_matches([' ', '\t']);
    let starts_line = line.is_empty() || line.ends_with('\n');
    if !starts_line && line.len() == before.len() {
        // Prose would have a space before the tag, or go on in lower case after it.
        return !(after.starts_with(' ') && after.trim_start_matches(' ').starts_with(char::is_lowercase));
    }
    if !starts_line && !line.ends_with(['.', '!', '?']) {
        return false;
    }
    match after.trim_start().chars().next() {
        // A tool call may follow. After a colon, the tag itself is the answer.
        None => !before.trim_end().ends_with(':'),
        Some(next) => {
            let gap = &after[..after.len() - after.trim_start().len()];
            gap.is_empty() || gap.contains('\n') || next.is_uppercase()
        }
    }
}

fn is_quoted(before: &str, after: &str) -> bool {
    before.matches('`').count() % 2 == 1
        || before.ends_with(['(', '[', '“', '‘', '«', '「', '/'])
        || ['"', '\'', '*', '_'].into_iter().any(|mark| before.ends_with(mark) && after.starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_every_split_gives(text: &str, expected: &str) {
        for size in 1..=text.len() {
            let mut filter = ThinkFilter::default();
            let mut screen = String::new();
            let mut show = |output: Output| match output {
                Output::Text(text) => screen.push_str(text),
                Output::Retract => screen.clear(),
                Output::Reasoning(_) => {}
            };
            for chunk in text.chars().collect::<Vec<_>>().chunks(size) {
                filter.push(&String::from_iter(chunk), &mut show);
            }
            assert_eq!(filter.finish(&mut show), expected, "{text:?} in chunks of {size}");
            assert_eq!(screen, expected, "{text:?} in chunks of {size}");
        }
    }

    #[test]
    fn reasoning_that_opens_the_reply_is_left_out() {
        for (text, expected) in [
            ("<think>plan `a < b</think>\n\nAnswer é", "Answer é"),
            ("\n<thinking>one</thinking> <thought>two</thought>Answer", "Answer"),
            ("<think>plan</think>One\n</think>\ntwo", "One\n</think>\ntwo"),
            ("<think>never closed", ""),
            ("no opener\n</think>\n\nAnswer", "Answer"),
            ("no opener\n</think>Answer", "Answer"),
            ("no opener</think>\r\nAnswer", "Answer"),
            ("No opener. </think>\nAnswer", "Answer"),
            ("No opener. </think> Answer", "Answer"),
            ("no opener here</think> Answer", "Answer"),
            ("No opener.</think>**Answer**", "**Answer**"),
            ("</think>Answer", "Answer"),
            ("</think>\n\n", ""),
            ("I will call a tool.</think>", ""),
            ("I will call a tool.\n</think>\n\n", ""),
        ] {
            assert_every_split_gives(text, expected);
        }
    }

    #[test]
    fn tags_in_prose_stay() {
        for text in [
            "One <think>aside</think>two",
            "One\n<think>\naside\n</think>\ntwo",
            "One\n<think>never closed",
            "Close it with </think> and go on.",
            "Close it with </think>\nThen go on.",
            "Two tags matter.\n</think> is the second.",
            "The tag is:\n</think>",
            "</think> closes it.",
            "It ends with reasoning</think> and then the answer.",
            "It ends at \"</think>\" or **</think>** (</think>), like </thought>.",
            "Use a <thinking> or <think> tag, <b>",
            "a < b, and <th",
            "<th",
            "Use `</think>` or\n```\n</think>\n```",
        ] {
            assert_every_split_gives(text, text);
        }
    }
}
