//! A session's life: who may speak in it, its queue, and the start and the end of each turn.

pub mod access;
pub mod approvals;
pub mod attachments;
pub mod audience;
mod commit;
pub mod delete;
pub mod export;
pub mod lookup;
mod output;
pub mod overview;
pub mod queue;
mod recap;
pub mod sign_in;
pub mod tokens;

pub use commit::{EndedTurn, TurnEnd, claim, commit, log_message};
pub use output::TurnOutput;
pub use recap::{SHARED_NOTICE, recap};
