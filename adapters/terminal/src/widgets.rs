//! How each thing other than Markdown looks.

use std::path::Path;

use baton_api::{FaultReport, SessionStatus, Wait};
use nu_ansi_term::Style;

use crate::markdown;
use crate::text::{Line, hang, paragraphs};
use crate::theme::{ACCENT, BAD, ELSEWHERE, FAINT, GOOD, PLAIN, STRONG, WARNING};

/// Of a message from elsewhere.
const MAX_ROWS: usize = 40;

pub fn banner(width: usize) -> Vec<Line> {
    let keys = " · /help for commands · @path attaches · !command runs · Ctrl-D leaves";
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
    let text = format!("{}/{}: {}", report.provider, report.model, report.summary());
    hang(&Line::new("! ", WARNING), &Line::new(&text, FAINT).wrap(width.saturating_sub(2)))
}

pub fn tool(mark: Line, name: &str, summary: &str, width: usize) -> Line {
    let summary = summary.split_whitespace().collect::<Vec<_>>().join(" ");
    mark.with(" ", PLAIN).with(name, STRONG).with(" ", PLAIN).with(&summary, FAINT).truncate(width)
}

pub fn outcome(ok: bool) -> Line {
    if ok { Line::new("✓", GOOD) } else { Line::new("✗", BAD) }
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

pub fn status(status: &SessionStatus) -> Line {
    let SessionStatus {
        id,
        name,
        title,
        shared,
        model,
        context_percent,
        cost,
        folder,
        machine,
        processes,
        turn,
        ..
    } = status;
    let mut line = Line::new(name.as_ref().or(title.as_ref()).unwrap_or(id), ACCENT);
    if *shared {
        line.push(" (shared with a group)", WARNING);
    }
    line.push(&format!(" · {}", model.as_deref().unwrap_or_default()), FAINT);
    if let Some(percent) = context_percent {
        line.push(" · ", FAINT);
        line.push(&format!("{percent}% context"), if *percent < 75 { FAINT } else { WARNING });
    }
    // During a turn, one of them may be the call that is shown above.
    if *processes > 0 && turn.is_none() {
        line.push(" · ", FAINT);
        line.push(&format!("{processes} in the background"), WARNING);
    }
    match cost {
        Some(..0.01) => line.push(" · <$0.01", FAINT),
        Some(dollars) => line.push(&format!(" · ${dollars:.2}"), FAINT),
        None => {}
    }
    if folder.as_os_str().is_empty() {
        return line;
    }
    let machine = machine.as_ref().map(|machine| format!("{machine}:")).unwrap_or_default();
    line.with(&format!(" · {machine}{}", short_path(folder, std::env::home_dir().as_deref())), FAINT)
}

/// With `~` for the home folder, or else its last part alone if it is long.
fn short_path(path: &Path, home: Option<&Path>) -> String {
    let from_home = home.and_then(|home| path.strip_prefix(home).ok());
    let whole = from_home.map_or(path.to_owned(), |rest| Path::new("~").join(rest).components().collect());
    match (whole.display().to_string(), path.file_name()) {
        (whole, Some(name)) if whole.chars().count() > 24 => format!("…/{}", name.display()),
        (whole, _) => whole,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_named_briefly() {
        let short = |path| short_path(Path::new(path), Some(Path::new("/home/kim")));
        assert_eq!(["/home/kim", "/home/kim/shop", "/srv/shop"].map(short), ["~", "~/shop", "/srv/shop"]);
        assert_eq!(short("/srv/customers/elmwick/2026/shop"), "…/shop");
    }
}
