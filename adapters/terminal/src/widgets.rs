//! How each thing other than Markdown looks.

use baton_api::{FaultReport, Wait};
use nu_ansi_term::Style;

use crate::markdown;
use crate::text::{Line, hang, paragraphs};
use crate::theme::{ACCENT, BAD, ELSEWHERE, FAINT, GOOD, PLAIN, STRONG, WARNING};

/// Of a diff, or of a message from elsewhere.
const MAX_ROWS: usize = 40;

pub fn banner(width: usize) -> Vec<Line> {
    let keys = " · /help for commands · @path attaches a file · Ctrl-D leaves";
    Line::new("Baton", ACCENT.bold()).with(keys, FAINT).wrap(width)
}

pub fn message(origin: &str, speaker: &str, text: &str, width: usize) -> Vec<Line> {
    let label = Line::new(origin, ELSEWHERE.bold()).with(&format!(" · {speaker}"), ELSEWHERE);
    // The text of an attached document comes with the message.
    let rows = paragraphs(
        &text.lines().take(MAX_ROWS).collect::<Vec<_>>().join("\n"),
        STRONG,
        width.saturating_sub(2),
    );
    let body = hang(&Line::new("❯ ", ELSEWHERE.bold()), &rows);
    [label.wrap(width), body, left_out(text.lines().count())].concat()
}

/// Baton's own words, set off from the model's by a bar.
pub fn aside(markdown: &str, style: Style, width: usize) -> Vec<Line> {
    let width = width.saturating_sub(2);
    let rows = markdown::render(markdown, width);
    rows.iter().flat_map(|row| row.chop(width)).map(|row| Line::new("▎ ", style).then(&row)).collect()
}

pub fn fault(report: &FaultReport, width: usize) -> Vec<Line> {
    let FaultReport { reason, provider, model, action, .. } = report;
    let text = format!("{provider}/{model}: {reason} → {action}").replace('_', " ");
    hang(&Line::new("! ", WARNING), &Line::new(&text, FAINT).wrap(width.saturating_sub(2)))
}

pub fn tool(mark: Line, name: &str, summary: &str, width: usize) -> Line {
    let summary = summary.split_whitespace().collect::<Vec<_>>().join(" ");
    mark.with(" ", PLAIN).with(name, STRONG).with(" ", PLAIN).with(&summary, FAINT).truncate(width)
}

pub fn outcome(ok: bool) -> Line {
    if ok { Line::new("✓", GOOD) } else { Line::new("✗", BAD) }
}

pub fn diff(unified: &str, width: usize) -> Vec<Line> {
    // The tool's own line has named the file already.
    let lines: Vec<&str> =
        unified.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ ")).collect();
    let row = |line: &&str| {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => ACCENT.dimmed(),
            _ => FAINT,
        };
        Line::new("  ", PLAIN).with(line, style).truncate(width)
    };
    lines.iter().take(MAX_ROWS).map(row).chain(left_out(lines.len())).collect()
}

fn left_out(lines: usize) -> Vec<Line> {
    let more = lines.checked_sub(MAX_ROWS).filter(|more| *more > 0);
    more.map(|more| Line::new(&format!("  … and {more} more"), FAINT)).into_iter().collect()
}

pub fn wait(wait: &Wait, now: i64, width: usize) -> Vec<Line> {
    let elapsed = duration(now.saturating_sub(wait.since).max(0).unsigned_abs() / 1000);
    let countdown = match u64::try_from(wait.until.saturating_sub(now)) {
        Ok(left @ 1..) => format!("Next try in {}", duration(left.div_ceil(1000))),
        _ => "Trying again".to_owned(),
    };
    let mut rows = paragraphs(&wait.text, PLAIN, width.saturating_sub(2));
    rows.push(Line::new(&countdown, WARNING.bold()).with(&format!(" · {elapsed} elapsed"), PLAIN));
    rows.iter().map(|row| Line::new("▎ ", WARNING).then(row)).collect()
}

pub fn spinner(millis: i64) -> Line {
    const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    Line::new(FRAMES[(millis.unsigned_abs() / 120 % 10) as usize], ACCENT)
}

pub fn duration(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn status(session: &str, shared: bool, model: &str, context_percent: Option<u32>) -> Line {
    let mut line = Line::new(session, ACCENT);
    if shared {
        line = line.with(" (shared with a group)", WARNING);
    }
    let line = line.with(&format!(" · {model}"), FAINT);
    match context_percent {
        Some(percent) => line
            .with(" · ", FAINT)
            .with(&format!("{percent}% context"), if percent < 75 { FAINT } else { WARNING }),
        None => line,
    }
}
