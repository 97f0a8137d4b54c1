//! Finds LaTeX formulas, and tells them from prices, shell variables, regular expressions and escaped brackets.

use std::ops::Range;

use super::latex;

const MAX_BYTES: usize = 2000;
/// How far to look on each side for the rest of a regular expression. The bound keeps the search linear.
const CONTEXT_BYTES: usize = 80;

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
            let is_tex = latex::has_known_command(body) || has_money_or_norm(body);
            !is_joined && (is_tight || (is_padded && is_tex)) && is_math(body) && !is_between_prices(body)
        }
        // Escaped brackets look the same.
        "\\[" => {
            let is_alone = (before.is_empty() || before.ends_with('\n'))
                && (after.is_empty() || after.starts_with('\n'));
            let is_tex = has_money_or_norm(body);
            // A shell's `[ $a = b ]` or `[ a || b ]`, escaped.
            let is_escaped = !is_tex && (body.contains("\\$") || body.contains("\\|"));
            let has_operator = body.contains(['^', '=', '+']) || body.contains("\\|_");
            let is_likely =
                !is_escaped && if is_padded { has_operator || is_tex } else { is_alone && has_operator };
            latex::has_known_command(body) || (is_likely && is_math(body))
        }
        // A restaurant's `$$ to $$$`.
        "$$" => is_math(body) && !after.starts_with('$') && !(is_padded && is_word(body)),
        _ => latex::has_known_command(body) || (is_math(body) && !is_regex_group(before, body, after)),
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

/// `\$5` or `\|x\|`.
fn has_money_or_norm(body: &str) -> bool {
    let has_money = body.split("\\$").skip(1).any(|amount| amount.starts_with(|c: char| c.is_ascii_digit()));
    has_money || has_norm(body)
}

/// Between alternatives and in a pipeline, as in `a\|b\|c`, each bar has an operand on both sides.
fn has_norm(body: &str) -> bool {
    let [before, inside, after, ..] = body.split("\\|").map(str::trim).collect::<Vec<_>>()[..] else {
        return false;
    };
    let opens = before.is_empty() || before.ends_with(['=', '+', '-', '/', '<', '>', '(']);
    let closes = after.is_empty() || after.starts_with(['_', '=', '<', '>']) || after.starts_with("^2");
    !inside.is_empty() && (opens || closes)
}

/// Whether the opening `$` belongs to the number after it, and the closing one to the number before it.
fn is_between_prices(body: &str) -> bool {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.' || c == ',';
    if !body.starts_with(is_numeric) || body.contains(['\\', '^', '_']) {
        return false;
    }
    let without_scale = body.strip_suffix(['k', 'K', 'M', 'B']).unwrap_or(body);
    let head = without_scale.trim_end_matches(is_numeric);
    let ends_with_number = head.len() < without_scale.len() && head.ends_with([' ', '(', '~']);
    let is_operand = head.trim_end().ends_with(['+', '-', '*', '/', '=', '<', '>', ':']);
    let is_sequence = body.matches(", ").count() > 1 && !body.contains(char::is_alphabetic);
    let is_unclosed = body.matches(['(', '[']).count() > body.matches([')', ']']).count();
    is_unclosed || (ends_with_number && !is_operand && !is_sequence)
}

/// Whether `\(body\)` is a group, or a pair of literal brackets, in a regular expression.
fn is_regex_group(before: &str, body: &str, after: &str) -> bool {
    let left = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..];
    let right = &after[..after.floor_char_boundary(CONTEXT_BYTES)];
    let mut context = left.rsplit(['\n', '`']).take(1).chain(right.split(['\n', '`']).take(1));
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    // `m\(^2\)` and `\(a\)/\(b\)` are formulas.
    let is_joined_before = (before.ends_with(is_alphanumeric) && !body.starts_with(['^', '_']))
        || (before.ends_with(['/', '^', '\'', '"']) && !before.ends_with("\\)/"))
        || ["\\)", "\\|", ".*"].iter().any(|it| before.ends_with(it));
    // So are `\(n\)th` and `**\(ab\)**`.
    let is_joined_after = after.starts_with(['\\', '$', '{'])
        || (is_word(body)
            && after.starts_with(|c| is_alphanumeric(c) || c == '*' || c == '+')
            && !after.starts_with("**"));
    let has_alternatives = body.contains("\\|") && !has_norm(body);
    is_joined_before || is_joined_after || has_alternatives || context.any(has_regex_syntax)
}

/// Classes, anchors, back references and counts that mean nothing in LaTeX.
fn has_regex_syntax(text: &str) -> bool {
    let has_escape = text.match_indices('\\').any(|(at, _)| match &text.as_bytes()[at + 1..] {
        [b'1'..=b'9' | b'.' | b'+' | b'?' | b'/' | b'<', ..] => true,
        // `a\{3\}` is a count, and `x\in\{3\}` a set.
        [b'{', b'0'..=b'9', ..] => {
            text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "].".contains(c))
                && !text[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic()).ends_with('\\')
        }
        [letter, rest @ ..] => {
            b"bdDnsStwW".contains(letter) && !rest.first().is_some_and(u8::is_ascii_alphabetic)
        }
        [] => false,
    });
    has_escape || [" ^(", " ^[", "[^", "[[:", "[a-z", "[A-Z", "[0-9"].iter().any(|it| text.contains(it))
}

fn is_math(body: &str) -> bool {
    if latex::has_known_command(body) {
        return true;
    }
    // The marks that Baton's own escaping puts a backslash before, and those of a shell.
    let is_foreign = body.replace("\\$", "").contains(['"', '$', '#', '@', '&'])
        || ["\\_", "\\*", "\\\\"].iter().any(|it| body.contains(it));
    // In `^(a)$|^(b)$` and `;$\|,$`, each `$` ends an alternative.
    let is_regex = has_regex_syntax(body)
        || body.contains(".*")
        || body.starts_with("|^")
        || body.rfind("\\|") == Some(0);
    if body.is_empty()
        || is_foreign
        || is_regex
        || body.starts_with([',', ';', ')', '/'])
        || body.ends_with(['+', '-', '/', '=', ':', '_', '('])
    {
        return false;
    }
    if body.contains(['^', '=']) || body.contains("_{") || body.starts_with('\\') || has_money_or_norm(body) {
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
