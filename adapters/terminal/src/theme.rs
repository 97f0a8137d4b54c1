//! The styles, all from the terminal's own palette, so that they suit light and dark themes alike.

use baton_api::highlight::Kind;
use nu_ansi_term::{Color, Style};

pub const PLAIN: Style = Style {
    foreground: None,
    background: None,
    is_bold: false,
    is_dimmed: false,
    is_italic: false,
    is_underline: false,
    is_blink: false,
    is_reverse: false,
    is_hidden: false,
    is_strikethrough: false,
    prefix_with_reset: false,
};
pub const STRONG: Style = PLAIN.bold();
pub const FAINT: Style = PLAIN.dimmed();
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const ELSEWHERE: Style = PLAIN.fg(Color::Magenta);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const WARNING: Style = PLAIN.fg(Color::Yellow);
pub const BAD: Style = PLAIN.fg(Color::Red);

pub fn code(kind: Kind) -> Style {
    match kind {
        Kind::Comment => FAINT.italic(),
        Kind::String | Kind::Inserted => GOOD,
        Kind::Constant => WARNING,
        Kind::Keyword => PLAIN.fg(Color::Magenta),
        Kind::Function => PLAIN.fg(Color::LightBlue),
        Kind::Type => ACCENT,
        Kind::Deleted => BAD,
        Kind::Heading => STRONG,
    }
}
