//! What `/rollback` and `/diff` ask for.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::misuse::misuse;

pub const USAGE: &str = "`/rollback diff N` shows a change, and `/rollback N` goes back to before it.";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    List,
    Diff(usize),
    DiffOfLastTurn,
    DiffOfSession,
    /// `force` also undoes what may not be the session's work.
    Undo {
        number: usize,
        force: bool,
    },
}

impl Order {
    pub fn of_rollback(argument: &str) -> Result<Order> {
        let number = |text: &str| text.trim_start_matches('#').parse().ok();
        let argument = argument.to_lowercase();
        let order = match argument.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => Some(Order::List),
            ["diff"] => Some(Order::Diff(1)),
            ["diff", text] | [text, "diff"] => number(text).map(Order::Diff),
            [text] => number(text).map(|number| Order::Undo { number, force: false }),
            [text, "force" | "--force"] => number(text).map(|number| Order::Undo { number, force: true }),
            _ => None,
        };
        order.ok_or_else(|| misuse!("Name a checkpoint by its number in the `/rollback` list. {USAGE}"))
    }

    pub fn of_diff(argument: &str) -> Result<Order> {
        match &*argument.to_lowercase() {
            "" => Ok(Order::DiffOfLastTurn),
            "all" => Ok(Order::DiffOfSession),
            number => number.parse().map(Order::Diff).map_err(|_| {
                misuse!("`/diff` shows what the last turn changed, and `/diff all` the whole session.")
            }),
        }
    }
}
