//! Offering a daily cap on spending.

use anyhow::Result;
use toml_edit::Value;

use super::ask;
use crate::cli::say;
use crate::config::{self, Changes, Config, Paths};

const NONE: &str = "none";
/// The settings take no more.
const LARGEST_CAP: f64 = 1e6;

pub fn daily_cap(paths: &Paths) -> Result<()> {
    let current = Config::load(paths)?.budget.daily_usd;
    match current {
        Some(cap) => say(&format!("Requests stop once a day has cost ${}.", amount(cap))),
        None => say("There is no cap yet. With one, requests stop once a day has cost that much."),
    }
    // A script may have no answer for this step, or a spare one that would remove the cap.
    if !ask::is_at_a_terminal() {
        say("To set a daily cap, run `baton setup` in a terminal, or write daily_usd under [budget].");
        return Ok(());
    }
    let unchanged = current.map_or(NONE.into(), amount);
    loop {
        let typed = ask::text("Daily cap in dollars, or none", &unchanged)?.to_lowercase();
        if typed == unchanged {
            return Ok(());
        }
        if [NONE, "no", "n", "off"].contains(&&*typed) {
            return if current.is_some() { remove(paths) } else { Ok(()) };
        }
        match dollars(&typed) {
            Some(cap) => return set(paths, cap),
            None => say("Type an amount such as 5 or 2.50, above zero and up to a million, or `none`."),
        }
    }
}

fn set(paths: &Paths, cap: f64) -> Result<()> {
    Changes::default().set(&["budget", "daily_usd"], amount(cap).parse::<Value>()?).save(paths)?;
    say(&format!("✓ The cap is ${} a day, as budget.daily_usd.", amount(cap)));
    Ok(())
}

fn remove(paths: &Paths) -> Result<()> {
    config::edit(paths, |document| {
        config::table_at(document, &["budget"])?.remove("daily_usd");
        Ok(())
    })?;
    say("✓ There is no daily cap now.");
    Ok(())
}

/// A comma is refused, since "1,500" means different amounts in different countries.
fn dollars(typed: &str) -> Option<f64> {
    let number = typed.trim_start_matches('$').trim_end_matches('$').trim();
    let is_plain = number.chars().all(|c| c.is_ascii_digit() || c == '.');
    number.parse().ok().filter(|cap| is_plain && *cap > 0.0 && *cap <= LARGEST_CAP)
}

/// "5", "2.50", "0.125".
fn amount(dollars: f64) -> String {
    let text = dollars.to_string();
    if text.split_once('.').is_some_and(|(_, cents)| cents.len() == 1) { text + "0" } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_is_a_plain_amount_above_zero() {
        for (typed, shown) in [("5", "5"), ("$5", "5"), ("$ 2.5", "2.50"), ("10$", "10"), (".125", "0.125")] {
            assert_eq!(dollars(typed).map(amount).as_deref(), Some(shown));
        }
        for typed in
            ["0", "-5", "nan", "inf", "1e3", "1,500", "five", "$", "1.2.3", "1000001", &"9".repeat(400)]
        {
            assert_eq!(dollars(typed), None, "{typed}");
        }
    }
}
