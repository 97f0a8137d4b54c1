//! What is drawn around the line being typed: the live rows above it and the status line below.

use std::borrow::Cow;

use baton_api::commands::{self, TABLE};
use nu_ansi_term::Color;
use reedline::{
    Highlighter, PromptEditMode, PromptHistorySearch, PromptHistorySearchStatus, StatusLine, StyledText,
};

use super::Chat;
use crate::controls::visible;
use crate::text::{Line, paint};
use crate::theme::{ACCENT, FAINT, PLAIN, STRONG, WARNING};
use crate::view;

pub const INDICATOR: &str = "❯ ";

pub enum Prompt {
    Live(Chat),
    /// What stays on the screen once a line is entered.
    Entered,
}

impl reedline::Prompt for Prompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        let Prompt::Live(chat) = self else { return "\n".into() };
        let state = chat.state();
        let rows = [&state.live[..], &[Line::default(), Line::default()]].concat();
        paint(&rows, state.colour).into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        INDICATOR.into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        let label = match search.status {
            PromptHistorySearchStatus::Passing => "search",
            PromptHistorySearchStatus::Failing => "no match for",
        };
        format!("{label} “{}” {INDICATOR}", visible(&search.term)).into()
    }

    fn get_prompt_color(&self) -> Color {
        Color::Default
    }

    fn get_indicator_color(&self) -> Color {
        Color::Cyan
    }
}

impl Highlighter for Chat {
    fn highlight(&self, line: &str, _cursor: usize) -> StyledText {
        // This is the one hook that sees the line on every repaint.
        let mut state = self.state();
        state.view.set_typing(!line.is_empty());
        line.clone_into(&mut state.line);
        let is_command = matches!(commands::parse(line), commands::Line::Command(..));
        let styled = |(index, word): (usize, &str)| {
            let special = (index == 0 && is_command) || word.starts_with('@');
            (if special { ACCENT.bold() } else { STRONG }, word.to_owned())
        };
        StyledText { buffer: line.split_inclusive(char::is_whitespace).enumerate().map(styled).collect() }
    }
}

impl StatusLine for Chat {
    fn status(&mut self, line: &str, _cursor: usize, columns: u16, colour: bool) -> String {
        let state = self.state();
        let status = if let Some(button) = state.view.picked(line) {
            Line::new("Enter picks: ", FAINT).with(&button.label, WARNING)
        } else if view::shell_command(line).is_some() {
            Line::new("Enter runs this as you, outside the sandbox", WARNING)
        } else if let Some(help) = command_help(line) {
            help
        } else {
            let hint = state.hint.or(state.view.is_busy().then_some("Ctrl-C stops"));
            let hint = Line::new(&hint.map(|hint| format!(" · {hint}")).unwrap_or_default(), FAINT);
            let room = usize::from(columns).saturating_sub(3 + hint.width());
            state.view.status().clone().truncate(room).then(&hint)
        };
        paint(
            &[Line::new("  ", PLAIN).then(&status).truncate(usize::from(columns).saturating_sub(1))],
            colour,
        )
    }
}

/// The usage of the command being typed, or the commands that it may yet become.
fn command_help(line: &str) -> Option<Line> {
    if let commands::Line::Command(spec, _) = commands::parse(line) {
        let usage = format!("/{} {}", spec.name, spec.argument);
        return Some(Line::new(usage.trim_end(), ACCENT).with(&format!(" · {}", spec.about), FAINT));
    }
    let typed = line.strip_prefix('/')?;
    let names: Vec<String> = TABLE
        .iter()
        .filter(|spec| spec.name.starts_with(typed))
        .map(|spec| format!("/{}", spec.name))
        .collect();
    (!names.is_empty()).then(|| Line::new(&format!("Tab: {}", names.join(" ")), FAINT))
}
