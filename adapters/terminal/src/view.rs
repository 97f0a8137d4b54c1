//! Folds a session's events into rows to print for good, and rows to redraw above the prompt.

use std::time::{SystemTime, UNIX_EPOCH};

use baton_api::{Button, Event, Wait};

use crate::markdown::Stream;
use crate::picker::Picker;
use crate::screen::Size;
use crate::text::Line;
use crate::theme::{BAD, FAINT, PLAIN, WARNING};
use crate::widgets;

/// A blank row goes between printed things of different kinds.
#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Other,
    Answer,
    Step,
}

#[derive(Default)]
pub struct View {
    width: usize,
    /// Whether the line being edited holds anything.
    typing: bool,
    output: Vec<Line>,
    last: Kind,
    status: Line,
    busy_since: Option<i64>,
    answer: Stream,
    answer_grew: bool,
    /// The name and summary of each tool call under way.
    running: Vec<(String, String)>,
    waiting: Option<Wait>,
    picker: Option<Picker>,
}

/// What a line that the user entered comes to.
#[derive(Debug, PartialEq)]
pub enum Entered {
    Nothing,
    Submit(String),
    Leave,
}

/// Unix milliseconds, the clock of [`Event::Waiting`].
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64)
}

impl View {
    pub fn new(width: usize) -> View {
        View { width, output: widgets::banner(width), ..View::default() }
    }

    pub fn resize(&mut self, width: usize) {
        self.answer_grew |= width != self.width;
        self.width = width;
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    pub fn status(&self) -> &Line {
        &self.status
    }

    pub fn set_typing(&mut self, typing: bool) {
        self.typing = typing;
        if let (false, Some(picker)) = (typing, &mut self.picker) {
            picker.line_cleared();
        }
    }

    pub fn picked(&self, line: &str) -> Option<&Button> {
        self.picker.as_ref()?.pick(line)
    }

    pub fn enter(&mut self, line: &str) -> Entered {
        let command = self.picked(line).map(|button| button.command.clone());
        self.set_typing(false);
        self.last = Kind::Other;
        match line.trim() {
            "" => Entered::Nothing,
            "/exit" | "/quit" => Entered::Leave,
            _ => {
                self.picker = None;
                Entered::Submit(command.unwrap_or_else(|| line.trim_end().to_owned()))
            }
        }
    }

    pub fn apply(&mut self, event: Event, now: i64) {
        match event {
            Event::Session { id, name, model, context_percent } => {
                self.status = widgets::status(&name.unwrap_or(id), &model, context_percent);
            }
            Event::Message { origin, speaker, text } => {
                self.print(Kind::Other, widgets::message(&origin, &speaker, &text, self.width));
            }
            Event::Busy => self.busy_since = self.busy_since.or(Some(now)),
            Event::Delta { text } => {
                self.waiting = None;
                self.answer.push(&text);
                self.answer_grew = true;
            }
            Event::Discard => self.discard_answer(),
            Event::Fault(report) => self.print(Kind::Step, widgets::fault(&report, self.width)),
            Event::Waiting(wait) => self.waiting = Some(wait),
            Event::Tool { name, summary } => {
                self.finish_answer();
                self.running.push((name, summary));
            }
            Event::ToolDone { name, ok, diff } => self.finish_tool(&name, ok, diff.as_deref()),
            Event::Notice { text, buttons } => self.notice(&text, buttons),
            Event::Reply { text, .. } => self.reply(&text),
            Event::Failed { text } => {
                self.wind_up();
                self.print(Kind::Other, widgets::aside(&text, BAD, self.width));
            }
            Event::Idle => {
                self.wind_up();
                self.busy_since = None;
            }
        }
    }

    /// The rows that are ready to be printed for good.
    pub fn take_output(&mut self) -> Vec<Line> {
        if std::mem::take(&mut self.answer_grew) {
            let rows = self.answer.advance(self.width);
            self.print(Kind::Answer, rows);
        }
        std::mem::take(&mut self.output)
    }

    /// What is in flux: the end of the answer, the calls under way, a wait, a sign of life.
    pub fn live(&self, size: Size, now: i64) -> Vec<Line> {
        let mut rows = self.answer.held().to_vec();
        if rows.first().is_some_and(|row| self.needs_gap(Kind::Answer, row)) {
            rows.insert(0, Line::default());
        }
        let activity = self.activity(size.columns, now);
        if !activity.is_empty() && (self.last != Kind::Step || !rows.is_empty()) {
            rows.push(Line::default());
        }
        rows.extend(activity);
        // Rows that scroll off the top could not be redrawn.
        let most = size.rows / 2;
        let mut rows: Vec<Line> =
            rows[rows.len().saturating_sub(most)..].iter().flat_map(|row| row.chop(size.columns)).collect();
        rows.split_off(rows.len().saturating_sub(most))
    }

    fn activity(&self, width: usize, now: i64) -> Vec<Line> {
        if let Some(wait) = &self.waiting {
            return widgets::wait(wait, now, width);
        }
        let Some(since) = self.busy_since else { return Vec::new() };
        if self.picker.as_ref().is_some_and(Picker::is_approval) {
            return vec![Line::new("? ", WARNING.bold()).with("Type a number and press Enter", PLAIN)];
        }
        if !self.running.is_empty() {
            return self
                .running
                .iter()
                .map(|(name, summary)| widgets::tool(widgets::spinner(now), name, summary, width))
                .collect();
        }
        let elapsed = widgets::duration((now - since).max(0).unsigned_abs() / 1000);
        vec![widgets::spinner(now).with(&format!(" Working · {elapsed}"), FAINT)]
    }

    fn notice(&mut self, text: &str, buttons: Vec<Button>) {
        let mut rows = widgets::aside(text, FAINT, self.width);
        if !buttons.is_empty() {
            let picker = Picker::new(buttons, self.typing);
            if picker.is_approval() {
                rows = widgets::aside(text, WARNING, self.width);
            }
            rows.extend(picker.rows(self.width));
            self.picker = Some(picker);
        }
        self.print(Kind::Other, rows);
    }

    fn reply(&mut self, text: &str) {
        let begun = self.answer.text().trim();
        match text.trim_start().strip_prefix(begun) {
            // The space that was trimmed off the deltas is in the stream already.
            Some(rest) => {
                let space = &self.answer.text().trim_start()[begun.len()..];
                let rest = rest.strip_prefix(space).unwrap_or(rest).to_owned();
                self.answer.push(&rest);
            }
            None => {
                self.discard_answer();
                self.answer.push(text);
            }
        }
        // From here on, a number answers the model.
        self.picker = None;
        self.wind_up();
    }

    fn finish_answer(&mut self) {
        self.waiting = None;
        let rows = std::mem::take(&mut self.answer).finish(self.width);
        self.print(Kind::Answer, rows);
        if self.last == Kind::Answer {
            self.last = Kind::Other;
        }
    }

    fn discard_answer(&mut self) {
        if std::mem::take(&mut self.answer).has_printed() {
            self.print(
                Kind::Other,
                Line::new("↻ That was cut short, and is not part of the answer.", WARNING).wrap(self.width),
            );
        }
    }

    fn finish_tool(&mut self, name: &str, ok: bool, diff: Option<&str>) {
        self.picker.take_if(|picker| picker.is_approval());
        let call = self.running.iter().position(|(running, _)| running == name);
        let summary = call.map(|index| self.running.remove(index).1).unwrap_or_default();
        let mut rows = vec![widgets::tool(widgets::outcome(ok), name, &summary, self.width)];
        rows.extend(widgets::diff(diff.unwrap_or_default(), self.width));
        self.print(Kind::Step, rows);
    }

    fn wind_up(&mut self) {
        self.finish_answer();
        self.picker.take_if(|picker| picker.is_approval());
        while let Some((name, _)) = self.running.first().cloned() {
            self.finish_tool(&name, false, None);
        }
    }

    fn print(&mut self, kind: Kind, rows: Vec<Line>) {
        let Some(first) = rows.first() else { return };
        if self.needs_gap(kind, first) {
            self.output.push(Line::default());
        }
        self.output.extend(rows);
        self.last = kind;
    }

    fn needs_gap(&self, kind: Kind, first: &Line) -> bool {
        !first.is_empty() && (kind == Kind::Other || kind != self.last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::paint;

    fn blank_view() -> View {
        let mut view = View::new(60);
        view.take_output();
        view
    }

    fn printed(events: impl IntoIterator<Item = Event>) -> String {
        let mut view = blank_view();
        let mut rows = Vec::new();
        for event in events {
            view.apply(event, 0);
            rows.extend(view.take_output());
        }
        paint(&rows, false).trim_start().to_owned()
    }

    fn delta(text: &str) -> Event {
        Event::Delta { text: text.into() }
    }

    fn reply(text: &str) -> Event {
        Event::Reply { session: "s".into(), text: text.into() }
    }

    fn approval() -> Event {
        Event::Notice {
            text: "Run it?".into(),
            buttons: vec![Button::new("Once", "/approve 7"), Button::new("Deny", "/deny 7")],
        }
    }

    #[test]
    fn a_reply_completes_its_deltas_without_repeating_them() {
        assert_eq!(printed([delta("\none "), reply("one two")]), "one two");
        assert_eq!(printed([delta("one two\n"), reply("one two")]), "one two");
        assert_eq!(printed([delta("wrong"), Event::Discard, delta("ri"), reply("right")]), "right");
    }

    #[test]
    fn a_cut_answer_that_was_partly_printed_is_marked() {
        let shown = printed([delta("one\n\ntwo\n"), Event::Discard, reply("three")]);
        assert_eq!(shown, "one\n\n↻ That was cut short, and is not part of the answer.\n\nthree");
    }

    #[test]
    fn a_wait_counts_down() {
        let mut view = blank_view();
        view.apply(Event::Waiting(Wait { text: "Rate limit".into(), since: -4000, until: 62_000 }), 0);
        let live = |now| paint(&view.live(Size { columns: 60, rows: 24 }, now), false);
        assert_eq!(live(0), "\n▎ Rate limit\n▎ Next try in 1m 02s · 4s elapsed");
        assert_eq!(live(60_500), "\n▎ Rate limit\n▎ Next try in 2s · 1m 04s elapsed");
    }

    #[test]
    fn a_number_picks_only_right_after_the_list() {
        let mut view = blank_view();
        view.apply(approval(), 0);
        assert_eq!(view.enter("2"), Entered::Submit("/deny 7".into()));
        assert_eq!(view.enter("1"), Entered::Submit("1".into()));
    }

    #[test]
    fn a_number_begun_before_the_question_approves_nothing() {
        let mut view = blank_view();
        view.set_typing(true);
        view.apply(approval(), 0);
        assert_eq!(view.enter("1"), Entered::Submit("1".into()));
    }

    #[test]
    fn an_approval_answered_elsewhere_is_no_longer_offered() {
        let mut view = blank_view();
        view.apply(approval(), 0);
        view.apply(Event::ToolDone { name: "shell".into(), ok: true, diff: None }, 0);
        assert_eq!(view.enter("1"), Entered::Submit("1".into()));
    }
}
