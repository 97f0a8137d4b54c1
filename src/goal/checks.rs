//! The commands that must pass before a goal is done.

use crate::domain::Goal;

/// The command of each `check:` line.
pub fn checks(goal: &Goal) -> Vec<String> {
    std::iter::once(&goal.text).chain(&goal.subgoals).flat_map(|text| checks_in(text)).collect()
}

/// A check that goes unnoticed lets a goal end unchecked, so it may be in a list or in Markdown,
/// have its command below it, or follow a sentence in a goal that was typed on one line.
fn checks_in(text: &str) -> Vec<String> {
    let (mut checks, mut lines) = (Vec::new(), text.lines().map(str::trim).enumerate());
    while let Some((place, line)) = lines.next() {
        let Some(mut command) = after_label(line).or_else(|| after_sentence(line).filter(|_| place == 0))
        else {
            continue;
        };
        if command.is_empty() {
            command = lines.find(|(_, line)| !line.is_empty()).map_or("", |(_, line)| line);
        }
        if command.starts_with("```") && command.matches("```").count() == 1 {
            let block = lines.by_ref().map(|(_, line)| line).take_while(|line| !line.starts_with("```"));
            checks.push(block.collect::<Vec<_>>().join("\n"));
        } else if let Some(bare) = in_backticks(command) {
            checks.push(bare.into());
        } else {
            checks.extend(command.split("\\ncheck:").map(|command| command.trim().to_owned()));
        }
    }
    checks.retain(|command| !command.is_empty());
    checks
}

fn after_label(line: &str) -> Option<&str> {
    let (label, rest) = line.split_once(':')?;
    let word = label.trim_matches(|c: char| !c.is_alphabetic());
    if !word.eq_ignore_ascii_case("check") {
        return None;
    }
    // A mark that the label opens is closed after the colon, or at the end of the line.
    let opened = ["**", "`"].into_iter().find(|mark| label.matches(mark).count() == 1);
    let closed = opened.and_then(|mark| rest.strip_prefix(mark).or(rest.strip_suffix(mark)));
    Some(closed.unwrap_or(rest).trim())
}

/// In lower case only, since "Check: is it short?" is prose. A shell leaves `\n` in quotes as it is.
fn after_sentence(line: &str) -> Option<&str> {
    let ends_a_sentence = |before: &str| {
        before.ends_with("\\n")
            || (before.ends_with(' ') && before.trim_end().ends_with(['.', '!', '?', ';', ',']))
    };
    let (at, label) = line.match_indices("check:").find(|(at, _)| ends_a_sentence(&line[..*at]))?;
    Some(line[at + label.len()..].trim())
}

/// The code in "`make test`" or "`make test` passes.", but not in "`which make` -s test".
fn in_backticks(command: &str) -> Option<&str> {
    let (code, rest) = command.strip_prefix('`')?.trim_start_matches('`').split_once('`')?;
    let is_prose = rest.trim_start_matches('`').chars().all(|c| c.is_alphanumeric() || " .,".contains(c));
    is_prose.then_some(code.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_found_however_it_is_written() {
        for text in [
            "check: make -s test",
            "Fix it\r\nCheck:make -s test\r\nThanks",
            "Fix it\n1. check: make -s test",
            "Fix it\n• check : `make -s test` passes.",
            "Fix it\n- [ ] **check:** make -s test",
            "Fix it\n**Check**: ```make -s test```",
            "Fix it\n`check: make -s test`",
            "Fix it\ncheck:\n```sh\nmake -s test\n```\nThanks",
            "Fix it\ncheck:\n  make -s test",
            "Fix it: all of it. check: make -s test",
            "Fix it\\ncheck: make -s test",
        ] {
            assert_eq!(checks_in(text), ["make -s test"], "{text}");
        }
        assert_eq!(
            checks_in("Fix it\\ncheck: a\\ncheck: b\ncheck: `which c` -d"),
            ["a", "b", "`which c` -d"]
        );
    }

    #[test]
    fn prose_is_not_run() {
        for text in
            ["Add a sanity check: no nulls", "Write it. Check: is it short?", "Fix\nlog, check: failed"]
        {
            assert!(checks_in(text).is_empty(), "{text}");
        }
    }
}
