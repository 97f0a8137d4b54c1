//! Keeps `<think>` blocks out of streamed text, however the chunks split their tags.

use super::Output;

const OPENERS: [&str; 3] = ["<think>", "<thinking>", "<thought>"];
const CLOSERS: [&str; 3] = ["</think>", "</thinking>", "</thought>"];

#[derive(Default)]
pub struct ThinkFilter {
    visible: String,
    /// Text that may be the start of a tag.
    held: String,
    thinking: bool,
    has_thought: bool,
    /// An opener in the middle of a line and what follows: prose about the tag, unless it is closed.
    mention: Option<String>,
    /// After an odd number of backticks a tag is being quoted, not used.
    in_code: bool,
}

impl ThinkFilter {
    pub fn push(&mut self, chunk: &str, output: &mut dyn FnMut(Output)) {
        let text = std::mem::take(&mut self.held) + chunk;
        let (mut rest, mut shown) = (text.as_str(), self.visible.len());
        while let Some(at) = rest.find('<') {
            self.keep(&rest[..at]);
            rest = &rest[at..];
            let tags = || OPENERS.iter().chain(&CLOSERS).filter(|_| !self.in_code);
            if let Some(tag) = tags().find(|tag| rest.starts_with(**tag)) {
                let closes = CLOSERS.contains(tag);
                // The chat template wrote the opener, so all so far was reasoning.
                if closes && !self.has_thought {
                    if shown > 0 {
                        output(Output::Retract);
                    }
                    (self.visible, shown) = (String::new(), 0);
                }
                if closes {
                    self.mention = None;
                } else if self.thinking {
                    self.keep(tag);
                } else if !self.visible.is_empty() && !self.visible.ends_with('\n') {
                    self.mention = Some((*tag).into());
                }
                (self.thinking, self.has_thought, rest) = (!closes, true, &rest[tag.len()..]);
            } else if tags().any(|tag| tag.starts_with(rest)) {
                self.held = std::mem::take(&mut rest).to_owned();
            } else {
                self.keep("<");
                rest = &rest[1..];
            }
        }
        self.keep(rest);
        if self.visible.len() > shown {
            output(Output::Text(&self.visible[shown..]));
        }
    }

    fn keep(&mut self, text: &str) {
        if !self.thinking {
            self.in_code ^= text.matches('`').count() % 2 == 1;
            self.visible.push_str(if self.visible.is_empty() { text.trim_start() } else { text });
        } else if let Some(mention) = &mut self.mention {
            mention.push_str(text);
        }
    }

    pub fn finish(mut self, output: &mut dyn FnMut(Output)) -> String {
        let (held, shown) = (std::mem::take(&mut self.held), self.visible.len());
        self.keep(&held);
        self.visible.extend(self.mention);
        if self.visible.len() > shown {
            output(Output::Text(&self.visible[shown..]));
        }
        self.visible
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_split_gives_the_same_text() {
        let cases = [
            ("<think>plan `a</think>\n\nAnswer é", "Answer é"),
            ("no opener here</think> Answer", "Answer"),
            ("One <think>aside</think>two", "One two"),
            ("<think>never closed", ""),
            ("One\n<think>never closed", "One\n"),
            ("Use a <thinking> or <think> tag, <b>", "Use a <thinking> or <think> tag, <b>"),
            ("a < b, and <th", "a < b, and <th"),
            ("Use `</think>` or\n```\n<think>\n```", "Use `</think>` or\n```\n<think>\n```"),
        ];
        for (text, expected) in cases {
            for size in 1..=text.len() {
                let (mut filter, mut screen) = (ThinkFilter::default(), String::new());
                let mut show = |output: Output| match output {
                    Output::Text(text) => screen.push_str(text),
                    Output::Retract => screen.clear(),
                };
                for chunk in text.chars().collect::<Vec<_>>().chunks(size) {
                    filter.push(&String::from_iter(chunk), &mut show);
                }
                assert_eq!(filter.finish(&mut show), expected);
                assert_eq!(screen, expected);
            }
        }
    }
}
