//! Hermes reads cron expressions with croniter, whose dialect is not quite Baton's.

use anyhow::{Result, ensure};

/// The expression that means the same to Baton.
pub fn translate(expression: &str) -> Result<String> {
    let mut fields: Vec<String> = expression.split_whitespace().map(str::to_owned).collect();
    if fields.len() < 5 {
        return Ok(expression.to_owned());
    }
    let mut ranges =
        fields.iter().flat_map(|field| field.split([',', '/', '#'])).filter_map(|it| it.split_once('-'));
    ensure!(
        !ranges.any(|(from, to)| from == to),
        "croniter takes a range such as 5-5 in `{expression}` for the whole field"
    );
    ensure!(
        matches!(&*fields[2], "*" | "?")
            || matches!(&*fields[4], "*" | "?")
            || !(fields[2].contains(['w', 'W']) || fields[4].contains(['#', 'l', 'L'])),
        "croniter joins the day and the weekday of `{expression}` in another way"
    );
    // "L5" is the last Friday, and "W15" the weekday nearest the 15th.
    for (place, letter) in [(4, 'L'), (2, 'W')] {
        let turn = |item: &str| match item.to_uppercase().strip_prefix(letter) {
            Some(number) if number.parse::<u8>().is_ok() => format!("{number}{letter}"),
            _ => item.to_owned(),
        };
        fields[place] = fields[place].split(',').map(turn).collect::<Vec<_>>().join(",");
    }
    // An open step ends on Saturday there, and on the Sunday after it here.
    let close = |item: &str| match item.split_once('/') {
        Some((from, step)) if !from.contains(['*', '-']) => format!("{from}-6/{step}"),
        _ => item.to_owned(),
    };
    fields[4] = fields[4].split(',').map(close).collect::<Vec<_>>().join(",");
    // The second comes after the weekday there, and first here. A year is last in both.
    if fields.len() > 5 {
        let second = fields.remove(5).parse::<u8>().unwrap_or(0);
        if second > 0 || fields.len() > 5 {
            fields.insert(0, second.to_string());
        }
    }
    Ok(fields.join(" ").replace('?', "*"))
}

/// Hermes looks for due jobs once a minute, so it never ran such a job as often as it says.
pub fn has_several_seconds(expression: &str) -> bool {
    expression.split_whitespace().nth(5).is_some_and(|second| second.parse::<u8>().is_err())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_keep_their_meaning_or_are_refused() {
        for (theirs, ours) in [
            ("0 9 * * 1-5", Some("0 9 * * 1-5")),
            ("@daily", Some("@daily")),
            ("0 9 * * * 0", Some("0 9 * * *")),
            ("30 9 * * 1 15", Some("15 30 9 * * 1")),
            ("0 9 1 1 * 0 2030", Some("0 0 9 1 1 * 2030")),
            ("0 9 * * * *", Some("0 9 * * *")),
            ("0 9 ? * l5", Some("0 9 * * 5L")),
            ("0 9 w15 * *", Some("0 9 15W * *")),
            ("0 9 * * 1/2", Some("0 9 * * 1-6/2")),
            ("0 9-9 * * *", None),
            ("0 9 13 * fri#2", None),
        ] {
            assert_eq!(translate(theirs).ok().as_deref(), ours, "{theirs}");
        }
    }
}
