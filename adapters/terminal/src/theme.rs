//! The styles, all from the terminal's own palette, so that they suit light and dark themes alike.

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

/// By TextMate scope. The first that matches wins.
pub const CODE: &[(&str, Style)] = &[
    ("comment", FAINT.italic()),
    ("string", GOOD),
    ("constant", WARNING),
    ("keyword.operator.word", PLAIN.fg(Color::Magenta)),
    ("keyword.operator", PLAIN),
    ("keyword", PLAIN.fg(Color::Magenta)),
    ("storage", PLAIN.fg(Color::Magenta)),
    ("entity.name.function", PLAIN.fg(Color::LightBlue)),
    ("variable.function", PLAIN.fg(Color::LightBlue)),
    ("support.function", PLAIN.fg(Color::LightBlue)),
    ("entity", ACCENT),
    ("support", ACCENT),
    ("markup.inserted", GOOD),
    ("markup.deleted", BAD),
    ("markup.heading", STRONG),
];
