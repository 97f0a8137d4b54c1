//! What copying from a web page or a chat adds to `bot.toml`.

/// Removes code fences and makes no-break spaces plain, but only in a file that needs it, and
/// never inside quotes. Lines keep their numbers.
pub fn repair(text: String) -> String {
    let is_suspect = text.contains(['\u{a0}', '`']);
    if !is_suspect || text.parse::<toml::Table>().is_ok() {
        return text;
    }
    let lines: Vec<_> = text.trim_end().lines().collect();
    let first = lines.iter().position(|line| !line.trim().is_empty());
    let is_fence =
        |at: usize| (Some(at) == first || at + 1 == lines.len()) && lines[at].trim().starts_with("```");
    let kept = (0..lines.len()).map(|at| if is_fence(at) { "" } else { lines[at] });
    kept.map(|line| plain_spaces(line) + "\n").collect()
}

fn plain_spaces(line: &str) -> String {
    let mut open = None;
    let mut escaped = false;
    let plain = |c: char| {
        match (open, c) {
            (None, '"' | '\'') => open = Some(c),
            (Some(quote), _) if c == quote && !escaped => open = None,
            _ => {}
        }
        escaped = open == Some('"') && c == '\\' && !escaped;
        if c == '\u{a0}' && open.is_none() { ' ' } else { c }
    };
    line.chars().map(plain).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_in_quotes_is_left_alone() {
        let fixed = super::repair("```toml\na\u{a0}=\u{a0}\"x\\\"\u{a0}y\"\u{a0}# z\n```\n".into());
        assert_eq!(fixed, "\na = \"x\\\"\u{a0}y\" # z\n\n");
    }
}
