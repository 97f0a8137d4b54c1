//! One month's spending, as data.

use anyhow::Result;
use chrono::{Datelike, NaiveDate};

use super::caps::{self, Cap};
use crate::config::BudgetSettings;
use crate::domain::{Person, Time};
use crate::misuse::misuse;
use crate::store::{Db, Grouping, Selection, Total};
use crate::words;

/// The owner's is of everyone's spending and caps. Anyone else's is of their own.
pub struct MonthReport {
    pub month: String,
    pub today: String,
    pub first_month: Option<String>,
    pub total: Total,
    /// Every day of the month, in order.
    pub days: Vec<Total>,
    pub by_model: Vec<Total>,
    pub by_person: Vec<Total>,
    pub by_job: Vec<Total>,
    /// Today's and the month's.
    pub caps: Vec<Cap>,
}

impl MonthReport {
    /// `month` is such as `2026-12`, and by default this one.
    pub fn read(
        db: &Db,
        budget: &BudgetSettings,
        reader: &Person,
        month: Option<String>,
    ) -> Result<MonthReport> {
        let now = Time::now();
        let month = month.unwrap_or_else(|| now.local_month());
        let dates = days_of(&month)?;
        let person = (!reader.is_owner()).then_some(reader);
        let totals = |grouping| db.totals(Selection::Period(&month, person), grouping);
        let mut spent = totals(Grouping::Day)?;
        let day = |date: String| match spent.iter().position(|day| day.name == date) {
            Some(place) => spent.swap_remove(place),
            None => Total { name: date, ..Total::default() },
        };
        let mut caps = caps::caps_in(db, budget, reader, now.local_day(), month.clone())?;
        caps.retain(|cap| cap.id.person.as_ref() == person);
        Ok(MonthReport {
            today: now.local_day(),
            first_month: db.first_month(person)?,
            total: totals(Grouping::All)?.pop().unwrap_or_default(),
            days: dates.into_iter().map(day).collect(),
            by_model: totals(Grouping::Model)?,
            by_person: if person.is_none() { totals(Grouping::Person)? } else { Vec::new() },
            by_job: totals(Grouping::Job)?,
            caps,
            month,
        })
    }
}

/// The ledger stores each request's date, so a day's length does not matter.
fn days_of(month: &str) -> Result<Vec<String>> {
    let written = format!("{month}-01");
    let first =
        written.parse::<NaiveDate>().ok().filter(|first| month.len() == 7 && first.to_string() == written);
    let Some(first) = first else {
        return Err(misuse!(
            "{} is not a month. Write it like `2027-03`.",
            words::code(&words::one_line(month, 40))
        ));
    };
    Ok(first.iter_days().take_while(|day| day.month() == first.month()).map(|day| day.to_string()).collect())
}
