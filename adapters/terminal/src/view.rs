//! Folds a session's events into rows to print for good, and rows to redraw above the prompt.

use std::time::{SystemTime, UNIX_EPOCH};

use baton_api::{Button, Event, SessionStatus, TurnOutcome, Wait};

use crate::calls::{Calls, Outcome};
use crate::markdown::Stream;
use crate::picker::{self, Picker};
use crate::reasoning::Reasoning;
use crate::screen::Size;
use crate::text::{Line, paragraphs};
use crate::theme::{BAD, FAINT, PLAIN, WARNING};
use crate::widgets;

pub enum Update {
    Event(Event),
    Status(Box<SessionStatus>),
    /// Something failed that is no part of a turn, in Markdown.
    Problem(String),
    /// The session's events have ended.
    Left,
}

/// A turn that took this long rings the bell at its end, since the user may have turned away.
const LONG_TURN_MILLIS: i64 = 20_000;

/// A blank row goes between printed things of different kinds.
#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Other,
    Answer,
    Reasoning,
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
    calls: Calls,
    reasoning: Reasoning,
    /// When the work in hand began, over all of a goal's iterations.
    work_began: Option<i64>,
    rings: bool,
    waiting: Option<Wait>,
    picker: Picker,
}

/// What a line that the user entered comes to.
#[derive(Debug, PartialEq)]
pub enum Entered {
    Nothing,
    Submit(String),
    /// A shell command.
    Run(String),
    Leave,
}

/// Unix milliseconds, the clock of [`Event::Waiting`].
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64)
}

/// One line only, so that a pasted text which happens to start with `!` is not run.
pub fn shell_command(line: &str) -> Option<&str> {
    line.trim_end().strip_prefix('!').filter(|script| !script.contains('\n'))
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

    pub fn wants_input(&self) -> bool {
        !self.is_busy() || self.picker.has_approval()
    }

    pub fn status(&self) -> &Line {
        &self.status
    }

    pub fn set_typing(&mut self, typing: bool) {
        self.typing = typing;
        if !typing {
            self.picker.line_cleared();
        }
    }

    pub fn picked(&self, line: &str) -> Option<Button> {
        self.picker.pick(line)
    }

    pub fn enter(&mut self, line: &str) -> Entered {
        let command = self.picked(line).map(|button| button.command);
        self.set_typing(false);
        self.last = Kind::Other;
        if let Some(script) = shell_command(line) {
            return Entered::Run(script.into());
        }
        match line.trim() {
            "" => Entered::Nothing,
            "/exit" | "/quit" => Entered::Leave,
            _ => {
                self.picker.close_list();
                Entered::Submit(command.unwrap_or_else(|| line.trim_end().to_owned()))
            }
        }
    }

    pub fn update(&mut self, update: Update, now: i64) {
        match update {
            Update::Event(event) => self.apply(event, now),
            Update::Status(status) => self.status = widgets::status(&status),
            Update::Problem(text) => self.print(Kind::Other, widgets::aside(&text, BAD, self.width)),
            Update::Left => {
                // Calls that are under way continue, so they are not marked as failed.
                self.calls = Calls::default();
                self.wind_up();
                (self.busy_since, self.work_began) = (None, None);
            }
        }
    }

    pub fn apply(&mut self, event: Event, now: i64) {
        if !matches!(event, Event::Reasoning { .. }) {
            self.reasoning.close();
            self.print_reasoning();
        }
        match event {
            Event::TurnStarted => {
                self.busy_since.get_or_insert(now);
                self.work_began.get_or_insert(now);
            }
            Event::Reasoning { text } => {
                self.waiting = None;
                self.reasoning.push(&text);
                self.print_reasoning();
            }
            Event::Message { origin, speaker, text, .. } => {
                self.print(Kind::Other, widgets::message(&origin, &speaker, &text, self.width));
            }
            Event::Delta { text } => {
                self.waiting = None;
                self.answer.push(&text);
                self.answer_grew = true;
            }
            Event::Discard => self.discard_answer(),
            Event::Fault(report) => self.print(Kind::Step, widgets::fault(&report, self.width)),
            Event::Waiting(wait) => self.waiting = Some(wait),
            Event::Remark { text } => self.complete_answer(&text),
            Event::Tool { id, name, summary, .. } => {
                self.finish_answer();
                self.calls.begin(id, name, summary);
            }
            Event::ToolOutput { id, text } => self.calls.show_output(&id, text),
            Event::ToolDone { id, name, ok, diff, output } => {
                let rows = self.calls.end(&id, name, Outcome { ok, diff, output }, self.width);
                self.print(Kind::Step, rows);
            }
            Event::Approval(approval) => {
                let rows = [
                    widgets::aside(&approval.text, WARNING, self.width),
                    picker::approval_rows(&approval, self.width),
                ];
                self.print(Kind::Other, rows.concat());
                self.picker.offer_approval(approval, self.typing);
                self.rings = true;
            }
            Event::ApprovalAnswered { .. } => self.picker.close_approval(),
            Event::Notice { text, buttons } => self.notice(&text, buttons),
            Event::CommandResult { text, .. } | Event::Verdict { text } => self.notice(&text, Vec::new()),
            Event::Reply { text, .. } => {
                self.complete_answer(&text);
                // From here on, a number answers the model.
                self.picker.close_list();
            }
            Event::File { name, .. } => self.show_text(&format!("{name} is on the web page.")),
            Event::HeadMoved { .. } => {}
            Event::Failed { text } => {
                self.wind_up();
                self.print(Kind::Other, widgets::aside(&text, BAD, self.width));
            }
            Event::TurnEnded { next, outcome } => {
                self.wind_up();
                self.busy_since = next.map(|_| now);
                let began = self.work_began.take_if(|_| next.is_none());
                let was_long = began.is_some_and(|began| now - began >= LONG_TURN_MILLIS);
                self.rings |= was_long && outcome != TurnOutcome::Stopped;
            }
        }
    }

    /// Whether to ring the bell now.
    pub fn take_bell(&mut self) -> bool {
        std::mem::take(&mut self.rings)
    }

    /// Prints a call's whole result. `false` if none is left.
    pub fn unfold(&mut self) -> bool {
        self.calls.unfold(self.width).map(|rows| self.print(Kind::Other, rows)).is_some()
    }

    pub fn show_text(&mut self, text: &str) {
        self.print(Kind::Other, paragraphs(text, FAINT, self.width));
    }

    /// Says whether it is shown now.
    pub fn toggle_reasoning(&mut self) -> bool {
        self.reasoning.is_shown ^= true;
        self.print_reasoning();
        self.reasoning.is_shown
    }

    fn print_reasoning(&mut self) {
        let rows = self.reasoning.take_rows(self.width);
        self.print(Kind::Reasoning, rows);
    }

    /// The rows that are ready to be printed for good.
    pub fn take_output(&mut self) -> Vec<Line> {
        if self.answer.is_due() && std::mem::take(&mut self.answer_grew) {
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
        rows.extend(self.reasoning.live(size.columns));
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
        if self.picker.has_approval() {
            return vec![Line::new("? ", WARNING.bold()).with("Type a number, y, or n and a reason", PLAIN)];
        }
        let calls = self.calls.live(now, width);
        if !calls.is_empty() {
            return calls;
        }
        let elapsed = widgets::duration((now - since).max(0).unsigned_abs() / 1000);
        let text = match (self.reasoning.is_open(), self.reasoning.is_shown) {
            (true, false) => format!(" Thinking · {elapsed} · Ctrl-T shows it"),
            (true, true) => format!(" Thinking · {elapsed}"),
            (false, _) => format!(" Working · {elapsed}"),
        };
        vec![widgets::spinner(now).with(&text, FAINT)]
    }

    fn notice(&mut self, text: &str, buttons: Vec<Button>) {
        let mut rows = widgets::aside(text, FAINT, self.width);
        if !buttons.is_empty() {
            rows.extend(picker::rows(&buttons, self.width));
            self.picker.offer_list(buttons, self.typing);
        }
        self.print(Kind::Other, rows);
    }

    /// `text` is the whole of what the deltas began.
    fn complete_answer(&mut self, text: &str) {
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
        self.finish_answer();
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
            self.print(Kind::Other, Line::new(Event::CUT_SHORT, WARNING).wrap(self.width));
        }
    }

    fn wind_up(&mut self) {
        self.finish_answer();
        self.picker.close_approval();
        let rows = self.calls.fail_all(self.width);
        self.print(Kind::Step, rows);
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
        Event::Approval(baton_api::Approval { id: 7, text: "Run it?".into(), ..Default::default() })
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
    fn a_fault_names_its_model_as_it_is_typed() {
        let report = baton_api::FaultReport {
            reason: "rate_limit".into(),
            provider: "my_box".into(),
            model: "llama:q4_0".into(),
            action: "retry".into(),
            retry_after_s: None,
            context_limit: None,
        };
        assert_eq!(printed([Event::Fault(report)]), "! my_box/llama:q4_0: rate limit → retry");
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
    fn the_bell_rings_for_a_question_and_at_the_end_of_long_work() {
        let ended = |outcome, next| Event::TurnEnded { outcome, next };
        let rings = |events: &[(Event, i64)]| {
            let mut view = blank_view();
            view.apply(Event::TurnStarted, 0);
            events.iter().for_each(|(event, now)| view.apply(event.clone(), *now));
            view.take_bell()
        };
        assert!(rings(&[(approval(), 1)]));
        assert!(rings(&[(ended(TurnOutcome::Failed, None), 30_000)]));
        assert!(!rings(&[(ended(TurnOutcome::Done, None), 3000)]));
        assert!(!rings(&[(ended(TurnOutcome::Stopped, None), 30_000)]));
        let iteration = (ended(TurnOutcome::NotDone, Some(2)), 30_000);
        assert!(!rings(std::slice::from_ref(&iteration)));
        assert!(rings(&[iteration, (ended(TurnOutcome::Done, None), 31_000)]));
    }

    #[test]
    fn only_one_line_that_starts_with_the_mark_is_a_shell_command() {
        assert_eq!(blank_view().enter("!ls -l\n"), Entered::Run("ls -l".into()));
        for text in [" !ls", "![logo](a.png)\nrm x", "wow!"] {
            assert_eq!(blank_view().enter(text), Entered::Submit(text.into()));
        }
    }

    #[test]
    fn a_number_picks_from_a_list_only_right_after_it() {
        let mut view = blank_view();
        view.apply(
            Event::Notice { text: "Sessions".into(), buttons: vec![Button::new("pay", "/resume pay")] },
            0,
        );
        assert_eq!(view.enter("1"), Entered::Submit("/resume pay".into()));
        assert_eq!(view.enter("1"), Entered::Submit("1".into()));
    }

    #[test]
    fn an_approval_stays_on_offer_whatever_is_typed() {
        let mut view = blank_view();
        view.apply(approval(), 0);
        assert_eq!(view.enter("what is this?"), Entered::Submit("what is this?".into()));
        view.apply(
            Event::Notice { text: "Sessions".into(), buttons: vec![Button::new("pay", "/resume pay")] },
            0,
        );
        assert_eq!(view.enter("2"), Entered::Submit("2".into()), "the list is what was last seen");
        assert_eq!(view.enter("3"), Entered::Submit("/deny 7".into()));
    }

    #[test]
    fn a_remark_is_shown_with_or_without_its_deltas() {
        let remark = || Event::Remark { text: "one two".into() };
        assert_eq!(printed([delta("one "), remark(), reply("three")]), "one two\n\nthree");
        assert_eq!(printed([remark(), reply("three")]), "one two\n\nthree");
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
        view.apply(Event::ApprovalAnswered { id: 7, allowed: true }, 0);
        assert_eq!(view.enter("1"), Entered::Submit("1".into()));
    }
}
