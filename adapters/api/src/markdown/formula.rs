//! Finds LaTeX formulas, and tells them from prices, shell variables and escaped brackets.

use std::ops::Range;

use super::latex;

const MAX_BYTES: usize = 2000;

pub(super) struct Formula {
    /// With its delimiters.
    pub range: Range<usize>,
    /// What to show for it.
    pub text: String,
}

/// `is_text` says whether a byte lies outside code and links.
pub(super) fn find_all(source: &str, is_text: impl Fn(usize) -> bool) -> Vec<Formula> {
    let (mut formulas, mut from) = (Vec::new(), 0);
    while let Some(start) = source[from..].find(['$', '\\']).map(|at| from + at) {
        let found = is_text(start).then(|| formula_at(source, start)).flatten();
        let found = found.filter(|formula| is_text(formula.range.end - 1));
        from = match (&found, &source.as_bytes()[start..]) {
            (Some(formula), _) => formula.range.end,
            (None, [b'\\', b'\\' | b'$', ..] | [b'$', b'$', ..]) => start + 2,
            (None, _) => start + 1,
        };
        formulas.extend(found);
    }
    formulas
}

fn formula_at(source: &str, start: usize) -> Option<Formula> {
    let (before, rest) = source.split_at(start);
    let delimiters = [("$$", "$$"), ("$", "$"), ("\\(", "\\)"), ("\\[", "\\]")];
    let (opener, closer) = delimiters.into_iter().find(|(opener, _)| rest.starts_with(opener))?;
    let (rest, is_display) = (&rest[opener.len()..], matches!(opener, "$$" | "\\["));
    let content = &rest[..content_length(rest, opener, closer, is_display)?];
    let Some(after) = rest[content.len()..].strip_prefix(closer) else {
        // It is still being written. Meanwhile a line of it such as `- b` must not become a list.
        let is_open =
            is_display && content.starts_with('\n') && (before.is_empty() || before.ends_with('\n'));
        let written = source[start..].trim_end();
        return is_open.then(|| Formula {
            range: start..start + written.len(),
            text: written.split_whitespace().collect::<Vec<_>>().join(" "),
        });
    };
    let end = source.len() - after.len();
    let body = without_quote_marks(content, before);
    let body = body.trim();
    let is_padded = content.starts_with(char::is_whitespace) && content.ends_with(char::is_whitespace);
    let is_formula = match opener {
        "$" => {
            // `US$5`, `$5-$10`, `${A}${B}`.
            let is_joined = before.ends_with(|c: char| c.is_ascii_alphanumeric())
                || after.starts_with(|c: char| c.is_ascii_alphanumeric() || "{($".contains(c));
            let is_tight = body.len() == content.len();
            !is_joined && if is_tight { is_math(body) } else { is_padded && latex::has_known_command(body) }
        }
        // Escaped brackets look the same.
        "\\[" => {
            let is_alone = (before.is_empty() || before.ends_with('\n'))
                && (after.is_empty() || after.starts_with('\n'));
            latex::has_known_command(body)
                || ((is_padded || is_alone) && body.contains(['^', '=', '+']) && is_math(body))
        }
        // A restaurant's `$$ to $$$`.
        "$$" => is_math(body) && !after.starts_with('$') && !(is_padded && is_word(body)),
        _ => is_math(body),
    };
    let as_typed = || format!("{opener}{}{closer}", without_quote_marks(content, before));
    is_formula.then(|| Formula { range: start..end, text: latex::to_unicode(body).unwrap_or_else(as_typed) })
}

/// Up to the closer or the end of the text. `None` if anything else comes first that no formula holds.
fn content_length(text: &str, opener: &str, closer: &str, is_display: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while at < bytes.len() && !bytes[at..].starts_with(closer.as_bytes()) {
        let ends_paragraph = || {
            let next_line = text[at + 1..].trim_start_matches([' ', '\t', '\r', '>']);
            next_line.starts_with('\n') || next_line.starts_with("~~~")
        };
        at += match bytes[at..] {
            _ if at > MAX_BYTES || bytes[at..].starts_with(opener.as_bytes()) => return None,
            [b'`', ..] => return None,
            [b'\n', ..] if !is_display || ends_paragraph() => return None,
            [b'\\', b'\\' | b'$', ..] => 2,
            _ => 1,
        };
    }
    Some(at)
}

/// The later lines of a formula in a block quote begin with its `>`.
fn without_quote_marks(content: &str, before: &str) -> String {
    let is_quoted = content.contains('\n')
        && before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with('>'));
    if !is_quoted {
        return content.into();
    }
    content.split('\n').map(|line| line.trim_start_matches([' ', '>'])).collect::<Vec<_>>().join("\n")
}

fn is_word(text: &str) -> bool {
    text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn is_math(body: &str) -> bool {
    if latex::has_known_command(body) {
        return true;
    }
    // The marks that Baton's own escaping puts a backslash before, and those of a shell.
    let is_foreign = body.contains(['"', '$', '#', '@', '&'])
        || ["\\_", "\\*", "\\|", "\\\\"].iter().any(|it| body.contains(it));
    if body.is_empty()
        || is_foreign
        || body.starts_with([',', ';', ')', '/'])
        || body.ends_with(['+', '-', '/', '=', ':', '_', '('])
    {
        return false;
    }
    if body.contains(['^', '=']) || body.contains("_{") || body.starts_with('\\') {
        return true;
    }
    let has_prose = body
        .split(|c: char| !c.is_ascii_alphabetic())
        .any(|letters| letters.len() > 2 && !latex::is_function(letters))
        || (body.contains(' ') && body.split(' ').any(|word| is_word(word) && !latex::is_function(word)));
    // `$5-10$` is a range of prices.
    let is_price_range = body.contains('-')
        && body.starts_with(|c: char| c.is_ascii_digit())
        && !body.contains(char::is_alphabetic);
    let has_operand = body.contains(|c: char| c.is_ascii_alphanumeric());
    body.is_ascii()
        && has_operand
        && !has_prose
        && !is_price_range
        && !body.contains(" | ")
        && !body.ends_with('*')
}
