//! What the worker did with its tools in the latest turn, without a word of its own.

use std::ops::ControlFlow;

use anyhow::Result;

use crate::domain::{Body, SessionId};
use crate::store::{Db, blob_hash};
use crate::words;

#[derive(Default)]
pub struct Calls {
    reports: Vec<String>,
    /// A short hash of each call with its result.
    pub fingerprints: Vec<String>,
}

impl Calls {
    pub fn of_latest_turn(db: &Db, session: &SessionId) -> Result<Calls> {
        let mut results = Vec::new();
        let mut calls = Calls::default();
        db.walk_back(session, |entry| {
            match entry.body {
                Body::ToolResult { call_id, text, .. } => results.push((call_id, text)),
                Body::Assistant { answer, .. } => {
                    for call in answer.calls.iter().rev() {
                        let result = results.iter().rfind(|(id, _)| *id == call.id);
                        calls.add(&call.name, &call.arguments, result.map_or("", |(_, text)| text));
                    }
                    results.clear();
                }
                body if body.starts_turn() => return ControlFlow::Break(()),
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        calls.reports.reverse();
        Ok(calls)
    }

    fn add(&mut self, name: &str, arguments: &str, result: &str) {
        self.fingerprints.push(blob_hash([name, arguments, result].join("\0").as_bytes())[..12].into());
        let arguments = words::head_and_tail(arguments, 800);
        self.reports.push(format!("{name} {arguments}\n→ {}\n", words::head_and_tail(result, 1500)));
    }

    /// For the judge.
    pub fn report(&self) -> String {
        if self.reports.is_empty() { "The worker called no tools.".into() } else { self.reports.join("\n") }
    }
}
