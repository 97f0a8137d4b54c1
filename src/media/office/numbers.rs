//! What a number in a cell means, by its format. Nothing is rounded, and dates are written as in ISO 8601.

use chrono::{NaiveDate, TimeDelta};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Plain,
    Percent,
    Money(String),
    /// With leading zeros, to this many digits.
    Padded(usize),
    /// Between words, such as a unit.
    Labelled(String, Box<Format>, String),
    Date,
    Time,
    Duration,
}

impl Format {
    /// One of those that a file names by number alone.
    pub fn built_in(id: usize) -> Format {
        match id {
            9 | 10 => Format::Percent,
            14..=17 | 22 | 27..=31 | 36 | 50..=58 => Format::Date,
            18..=21 | 32..=35 | 45 | 47 => Format::Time,
            46 => Format::Duration,
            _ => Format::Plain,
        }
    }

    /// From a code such as `"£"#,##0.00` or `[$-409]d-mmm-yy`.
    pub fn parse(code: &str) -> Format {
        let (mut symbols, mut currency) = (String::new(), String::new());
        let (mut rest, mut labels) = (code.chars(), [String::new(), String::new()]);
        while let Some(c) = rest.next() {
            // Scripts write a unit without quotes, as in `0.00 USD`.
            let follows_number =
                symbols.contains(['0', '#']) && symbols.chars().all(|c| "#0,.? ".contains(c));
            let is_unit = follows_number && c.is_alphabetic() && !rest.as_str().starts_with(['+', '-']);
            let mut until = |end: char| rest.by_ref().take_while(|c| *c != end).collect::<String>();
            let literal = match c {
                ';' => break,
                _ if is_unit => c.to_string(),
                '"' => until('"'),
                '[' => {
                    let inner = until(']');
                    if !inner.is_empty() && inner.chars().all(|c| "hms".contains(c.to_ascii_lowercase())) {
                        return Format::Duration;
                    }
                    currency.extend(inner.strip_prefix('$').and_then(|it| it.split('-').next()));
                    continue;
                }
                '\\' => rest.next().into_iter().collect(),
                // Padding as wide as the next character.
                '_' | '*' => {
                    rest.next();
                    continue;
                }
                _ => {
                    symbols.push(c.to_ascii_lowercase());
                    if c.is_ascii() && !"$ ".contains(c) {
                        continue;
                    }
                    c.to_string()
                }
            };
            if literal.contains(['$', '£', '€', '¥', '₹', '₽', '₩', '₪']) {
                currency += literal.trim();
            } else {
                labels[usize::from(symbols.contains(['0', '#']) || symbols.contains("general"))] += &literal;
            }
        }
        let is_mask = symbols.chars().all(|c| "0- ".contains(c));
        let plain = match symbols.matches('0').count() {
            zeros @ 2.. if is_mask => Format::Padded(zeros),
            _ => Format::Plain,
        };
        // In `0,"k"` the word goes with a scaled number, and in `0" Dr";0" Cr"` with its sign.
        let is_scaled = symbols.trim_end().ends_with(',');
        let negative = rest.as_str().split(';').next().unwrap_or_default().replace(['"', '\\'], "");
        let always_holds = negative.is_empty() || labels.iter().all(|label| negative.contains(label.trim()));
        let has_words = labels.concat().contains(|c: char| c.is_alphabetic() || "%°".contains(c));
        let [before, after] = labels;
        match () {
            _ if symbols.contains('%') => Format::Percent,
            _ if symbols.contains(['y', 'd']) => Format::Date,
            _ if symbols.contains(['h', 's']) => Format::Time,
            _ if symbols.contains('m') => Format::Date,
            _ if !currency.is_empty() => Format::Money(currency),
            _ if has_words && always_holds && !is_scaled && symbols.contains(['0', '#', 'g']) => {
                Format::Labelled(before, plain.into(), after)
            }
            _ => plain,
        }
    }

    pub fn show(&self, number: f64, counts_from_1904: bool) -> String {
        let seconds = (number * 86_400.0).round() as i64;
        match self {
            Format::Percent => format!("{}%", digits(number * 100.0)),
            Format::Money(currency) if number < 0.0 => format!("-{currency}{}", digits(-number)),
            Format::Money(currency) => format!("{currency}{}", digits(number)),
            Format::Padded(width) if number >= 0.0 => format!("{:0>width$}", digits(number)),
            Format::Labelled(before, inner, after) => {
                format!("{before}{}{after}", inner.show(number, counts_from_1904))
            }
            Format::Duration => clock(seconds),
            Format::Time | Format::Date if number < 1.0 && (number > 0.0 || *self == Format::Time) => {
                clock(seconds)
            }
            Format::Time | Format::Date => date(seconds, counts_from_1904).unwrap_or_else(|| digits(number)),
            Format::Plain | Format::Padded(_) => digits(number),
        }
    }
}

/// Excel keeps 15 digits, and the rest is noise from binary fractions. A whole number has none.
fn digits(number: f64) -> String {
    if number.fract() == 0.0 {
        return number.to_string();
    }
    format!("{number:.14e}").parse::<f64>().unwrap_or(number).to_string()
}

fn clock(seconds: i64) -> String {
    let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn date(seconds: i64, counts_from_1904: bool) -> Option<String> {
    let (year, month, day) = match seconds / 86_400 {
        _ if counts_from_1904 => (1904, 1, 1),
        // Excel counts a 29 February 1900.
        ..60 => (1899, 12, 31),
        _ => (1899, 12, 30),
    };
    let epoch = NaiveDate::from_ymd_opt(year, month, day)?.and_hms_opt(0, 0, 0)?;
    let time = epoch.checked_add_signed(TimeDelta::try_seconds(seconds)?)?;
    Some(if seconds % 86_400 == 0 { time.date().to_string() } else { time.to_string() })
}

/// A for 1, and AA for 27.
pub fn letters(number: usize) -> String {
    match number.checked_sub(1) {
        Some(index) => format!("{}{}", letters(index / 26), char::from(b'A' + (index % 26) as u8)),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_says_what_a_number_means() {
        for (code, number, shown) in [
            ("General", 0.1 + 0.2, "0.3"),
            ("0%", 0.0725, "7.25%"),
            ("0.0\"%\"", 7.25, "7.25%"),
            ("0 \"days\"", 3.0, "3 days"),
            ("#,##0.00\\ \"kr\";\\-#,##0.00\\ \"kr\"", -4.5, "-4.5 kr"),
            ("#,##0.00 USD", 45.5, "45.5 USD"),
            ("\"INV-\"0000", 12.0, "INV-0012"),
            ("#,##0,\"k\"", 12000.0, "12000"),
            ("0\" Dr\";0\" Cr\"", -5.0, "-5"),
            ("\"Yes\";;\"No\"", 0.0, "0"),
            ("00000-0000", 5011234.0, "005011234"),
            ("0", 1234567890123456.0, "1234567890123456"),
            ("#,##0.00;[Red]-#,##0.00", -1234.567, "-1234.567"),
            ("_(\"$\"* #,##0.00_)", 12.5, "$12.5"),
            ("#,##0.00\\ [$€-407]", -3.0, "-€3"),
            ("00000", 501.0, "00501"),
            ("0.00E+00", 12345.0, "12345"),
            ("[$-409]d\\-mmm\\-yy;@", 45356.0, "2024-03-05"),
            ("DD/MM/YYYY HH:MM", 45356.75, "2024-03-05 18:00:00"),
            ("h:mm AM/PM", 0.395833333333333, "09:30:00"),
            ("[h]:mm", 1.25, "30:00:00"),
        ] {
            assert_eq!(Format::parse(code).show(number, false), shown, "{code}");
        }
        assert_eq!(Format::Date.show(43894.0, true), "2024-03-05");
        assert_eq!(Format::Date.show(1e18, false), "1000000000000000000");
    }
}
