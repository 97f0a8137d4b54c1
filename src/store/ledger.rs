//! The ledger: every request to a model, who made it, and what it cost.

use anyhow::Result;
use rusqlite::{Row, params};

use super::Db;
use crate::domain::{Charge, Cost, Moment, Person, SessionId, Spending, Time, TurnId, Usage, Usd};

/// Whom a request is counted for.
#[derive(Clone)]
pub struct Payer {
    pub person: Person,
    pub session: Option<SessionId>,
    /// Its name.
    pub job: Option<String>,
}

/// Some of the ledger's requests. A period is a day such as `2026-12-27`, or a month such as `2026-12`.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    Session(&'a SessionId),
    Period(&'a str, Option<&'a Person>),
}

#[derive(Clone, Copy)]
pub enum Grouping {
    All,
    Model,
    Person,
    Job,
    Day,
}

#[derive(Debug, Default)]
pub struct Total {
    /// The model, person, job or day.
    pub name: String,
    pub requests: u64,
    pub usage: Usage,
    pub usd: Usd,
    /// How many of the requests have the provider's own figure, a computed cost, or no known price.
    /// A subscription covers the rest.
    pub exact: u64,
    pub computed: u64,
    pub unknown: u64,
}

/// When a provider last answered a request, and when it last refused one or could not be reached.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastOutcomes {
    pub answered_at: Option<Time>,
    pub failed_at: Option<Time>,
}

/// `?1` is a period.
const IN_PERIOD: &str = "day BETWEEN ?1 AND ?1 || '-31'";
const HAS_NO_SESSION: &str = "NOT EXISTS (SELECT 1 FROM sessions WHERE sessions.id = session)";
/// All that a report can tell apart.
const ALIKE: &str = "day, person, job, model, basis";

impl Db {
    pub fn add_request(&self, payer: &Payer, model: &str, charge: Charge) -> Result<i64> {
        let (Payer { person, session, job }, now) = (payer, Time::now());
        let sql = "INSERT INTO requests (at, day, person, session, job, model) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![now, now.local_day(), person, session, job, model])?;
        let request = self.connection.last_insert_rowid();
        self.charge_request(request, Some(charge)).map(|()| request)
    }

    /// Replaces its charge, and frees its reservation. `None` marks it as refused by the provider.
    pub fn charge_request(&self, request: i64, charge: Option<Charge>) -> Result<()> {
        let basis = charge.map_or("refused", |charge| match charge.cost {
            Cost::Exact(_) => "exact",
            Cost::Computed(_) => "computed",
            Cost::Plan => "plan",
            Cost::Unknown => "unknown",
        });
        let Usage { input, cached, cache_writes, output, reasoning } =
            charge.map(|it| it.usage).unwrap_or_default();
        let Spending { usd, tokens, unpriced } = charge.map(Spending::of).unwrap_or_default();
        let [input, cached, cache_writes, output, reasoning, tokens, unpriced] =
            [input, cached, cache_writes, output, reasoning, tokens, unpriced].map(storable);
        self.run(
            "UPDATE requests SET input = ?, cached = ?, cache_writes = ?, output = ?, reasoning = ?, usd = ?, basis = ?,
             tokens = ?, unpriced = ? WHERE id = ?",
            params![input, cached, cache_writes, output, reasoning, usd.0, basis, tokens, unpriced, request],
        )?;
        self.run("DELETE FROM reservations WHERE request = ?", [request]).map(drop)
    }

    /// Everyone's, unless a person is given.
    pub fn spending(&self, period: &str, person: Option<&Person>) -> Result<Spending> {
        let sql = format!(
            "SELECT sum(usd), sum(tokens), sum(unpriced) FROM daily_spending
             WHERE person = coalesce(?2, '') AND {IN_PERIOD}"
        );
        Ok(self.one(&sql, params![period, person], spending)?.unwrap_or_default())
    }

    /// The first in which anything was used, by anyone unless a person is given.
    pub fn first_month(&self, person: Option<&Person>) -> Result<Option<String>> {
        let sql = "SELECT substr(day, 1, 7) FROM daily_spending
                   WHERE person = coalesce(?, '') AND (usd > 0 OR tokens > 0) ORDER BY day LIMIT 1";
        self.value(sql, [person])
    }

    /// By provider. The ledger has no index of models, so this reads only its latest requests.
    pub fn last_outcomes(&self) -> Result<Vec<(String, LastOutcomes)>> {
        // A prompt is charged before it is sent, so only output shows an answer. Audio may have neither.
        let sql = "SELECT substr(model, 1, instr(model, '/') - 1) AS provider,
                          max(at) FILTER (WHERE basis != 'refused' AND (output > 0 OR input = 0)),
                          max(at) FILTER (WHERE basis = 'refused')
                   FROM (SELECT * FROM requests ORDER BY id DESC LIMIT 2000) GROUP BY provider";
        self.all(sql, [], |row| {
            Ok((row.get(0)?, LastOutcomes { answered_at: row.get(1)?, failed_at: row.get(2)? }))
        })
    }

    fn recount_spending(&self) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO daily_spending
                   SELECT day, person, sum(usd), sum(tokens), sum(unpriced) FROM requests GROUP BY day, person
                   UNION ALL
                   SELECT day, '', sum(usd), sum(tokens), sum(unpriced) FROM requests GROUP BY day";
        self.run(sql, []).map(drop)
    }

    /// The days before `day` that have requests to sum.
    pub(super) fn days_to_sum(&self, day: &str) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT DISTINCT day FROM requests WHERE day < ? AND {HAS_NO_SESSION} GROUP BY {ALIKE} HAVING count(*) > 1"
        );
        self.column(&sql, [day])
    }

    /// Replaces the rows that are alike with their sum, under the last of their ids. `false` if there were none.
    pub(super) fn sum_requests_of_deleted_sessions(&self, day: &str) -> Result<bool> {
        let rows = format!("FROM requests WHERE day = ?1 AND {HAS_NO_SESSION}");
        // An update would be charged to `daily_spending` again.
        let sum = format!(
            "INSERT OR REPLACE INTO requests (id, at, {ALIKE}, times, input, cached, cache_writes, output, reasoning,
                                              usd, tokens, unpriced)
             SELECT max(id), max(at), {ALIKE}, sum(times), sum(input), sum(cached), sum(cache_writes), sum(output),
                    sum(reasoning), sum(usd), sum(tokens), sum(unpriced)
             {rows} GROUP BY {ALIKE} HAVING count(*) > 1"
        );
        self.run(&sum, [day])?;
        Ok(self
            .run(&format!("DELETE {rows} AND id NOT IN (SELECT max(id) {rows} GROUP BY {ALIKE})"), [day])?
            > 0)
    }

    /// Carries over what can be read of a newer ledger.
    pub(super) fn rescue_ledger(&self, newer: &Db) -> Result<()> {
        // This ledger may still have the parts of a sum, so such a day is replaced whole or not at all.
        let summed = newer.column::<String>("SELECT DISTINCT day FROM requests WHERE times > 1", []);
        for day in summed.unwrap_or_default() {
            let replace = |db: &Db| {
                db.run("DELETE FROM requests WHERE day = ?", [&day])?;
                db.copy_rows_where(newer, "requests", "day = ?", [&day])
            };
            self.atomically(replace).ok();
        }
        self.copy_rows_where(newer, "requests", "times = 1", []).ok();
        self.recount_spending()
    }

    pub fn reserve(
        &self,
        turn: TurnId,
        request: i64,
        person: &Person,
        most: Spending,
        until: Moment,
    ) -> Result<()> {
        self.run(
            "INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                turn,
                request,
                person,
                self.me,
                until,
                most.usd.0,
                storable(most.tokens),
                storable(most.unpriced)
            ],
        )
        .map(drop)
    }

    /// Those of processes that are alive.
    pub fn reservations(&self) -> Result<Vec<(Person, Spending)>> {
        let sql = "SELECT usd, tokens, unpriced, person, runner FROM reservations WHERE until > ?";
        let all = self.all(sql, [Moment::now()], |row| Ok((row.get(4)?, (row.get(3)?, spending(row)?))))?;
        Ok(all
            .into_iter()
            .filter(|(runner, _)| self.is_alive(*runner))
            .map(|(_, reserved)| reserved)
            .collect())
    }

    pub fn tokens_used(&self, session: &SessionId) -> Result<u64> {
        let totals = self.totals(Selection::Session(session), Grouping::All)?;
        Ok(totals.first().map_or(0, |total| total.usage.total()))
    }

    /// The dearest first.
    pub fn totals(&self, selection: Selection, grouping: Grouping) -> Result<Vec<Total>> {
        const COLUMNS: &str =
            "model, person, job, day, times AS n, input, cached, cache_writes, output, reasoning, usd, basis";
        const BEFORE_THE_LEDGER: &str = "SELECT model, NULL, NULL, NULL, requests, input, cached, 0, output, 0, 0, 'unknown' FROM usage WHERE session = ?1";
        let name = match grouping {
            Grouping::All => "''",
            Grouping::Model => "model",
            Grouping::Person => "person",
            Grouping::Job => "job",
            Grouping::Day => "day",
        };
        let sql = |rows: &str| {
            format!(
                "SELECT {name} AS name, sum(n), sum(input), sum(cached), sum(cache_writes), sum(output), sum(reasoning),
                        sum(usd), sum(n * (basis = 'exact')), sum(n * (basis = 'computed')), sum(n * (basis = 'unknown'))
                 FROM (SELECT {COLUMNS} FROM requests WHERE basis != 'refused' AND {rows}) WHERE name NOT NULL
                 GROUP BY name ORDER BY sum(usd) DESC, sum(input + output) DESC"
            )
        };
        match selection {
            Selection::Session(id) => {
                self.all(&sql(&format!("session = ?1 UNION ALL {BEFORE_THE_LEDGER}")), [id], total)
            }
            Selection::Period(period, person) => {
                let rows = format!("{IN_PERIOD} AND person = coalesce(?2, person)");
                self.all(&sql(&rows), params![period, person], total)
            }
        }
    }
}

/// No sum of these overflows.
fn storable(tokens: u64) -> i64 {
    tokens.min(1 << 40) as i64
}

fn number(row: &Row, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, Option<i64>>(column)?.unwrap_or(0) as u64)
}

fn spending(row: &Row) -> rusqlite::Result<Spending> {
    Ok(Spending { usd: Usd(number(row, 0)? as i64), tokens: number(row, 1)?, unpriced: number(row, 2)? })
}

fn total(row: &Row) -> rusqlite::Result<Total> {
    let at = |column| number(row, column);
    Ok(Total {
        name: row.get(0)?,
        requests: at(1)?,
        usage: Usage {
            input: at(2)?,
            cached: at(3)?,
            cache_writes: at(4)?,
            output: at(5)?,
            reasoning: at(6)?,
        },
        usd: Usd(row.get(7)?),
        exact: at(8)?,
        computed: at(9)?,
        unknown: at(10)?,
    })
}
