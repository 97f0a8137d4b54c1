//! Lists and reports that stay readable in a narrow terminal.

use super::say;
use crate::secrets;

/// Prints `text` after `lead`, with later lines indented to match. A pipe gets no extra breaks.
pub fn item(lead: &str, text: &str) {
    let indent = lead.chars().count();
    let columns = rustix::termios::tcgetwinsize(std::io::stdout()).map_or(0, |size| usize::from(size.ws_col));
    let width = if columns < indent + 20 { usize::MAX } else { columns - indent - 1 };
    let text = secrets::mask(text);
    let lines: Vec<_> = text.lines().flat_map(|line| wrap(line, width)).collect();
    say(&format!("{lead}{}", lines.join(&format!("\n{:indent$}", ""))));
}

/// A word that is too long, such as a link, stays whole.
fn wrap(line: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in line.split(' ').filter(|_| !line.is_empty()) {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < width => *last += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
