//! What `/rollback` and `/diff` ask for.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::domain::TurnId;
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
    /// The same for a checkpoint's id. It is a variant of its own so that older lenders can read the other.
    UndoById {
        id: TurnId,
        force: bool,
    },
}

/// How a rollback names a checkpoint. A number shifts with each new checkpoint, and an id does not.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckpointRef {
    Number(usize),
    Id(TurnId),
}

impl CheckpointRef {
    /// Names a checkpoint in the same way as this one, for advice.
    pub fn in_same_form(self, number: usize, id: TurnId) -> CheckpointRef {
        match self {
            CheckpointRef::Number(_) => CheckpointRef::Number(number),
            CheckpointRef::Id(_) => CheckpointRef::Id(id),
        }
    }

    pub fn command(self, force: bool) -> String {
        format!("/rollback {self}{}", if force { " force" } else { "" })
    }
}

impl fmt::Display for CheckpointRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            CheckpointRef::Number(number) => write!(f, "{number}"),
            CheckpointRef::Id(id) => write!(f, "@{id}"),
        }
    }
}

impl Order {
    pub fn is_undo(self) -> bool {
        matches!(self, Order::Undo { .. } | Order::UndoById { .. })
    }

    pub fn of_rollback(argument: &str) -> Result<Order> {
        let number = |text: &str| text.trim_start_matches('#').parse().ok();
        let undo = |text: &str, force| match text.strip_prefix('@') {
            Some(id) => id.parse().ok().map(|id| Order::UndoById { id: TurnId(id), force }),
            None => number(text).map(|number| Order::Undo { number, force }),
        };
        let argument = argument.to_lowercase();
        let order = match argument.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => Some(Order::List),
            ["diff"] => Some(Order::Diff(1)),
            ["diff", text] | [text, "diff"] => number(text).map(Order::Diff),
            [text] => undo(text, false),
            [text, "force" | "--force"] => undo(text, true),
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
