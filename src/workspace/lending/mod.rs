//! Folders that another machine lends. That machine dials out, and does all the work within its own bounds.
//!
//! ```text
//!            on the server                     │           on the laptop
//! turn ─ Lent ─ channel ─ Unix socket ─ Relay ─┼─ HTTP or SSH ─ Lender ─ visit ─ Local
//! ```
//!
//! A turn may run in any process of the server, so it calls through the relay of the one that holds the
//! connection. A *visit* is a turn as the lender sees it.

mod calls;
mod channel;
mod frames;
mod lender;
mod lent;
mod lines;
mod loan;
mod look;
mod presence;
mod questions;
mod relay;
mod typed;
mod visit;

pub use frames::Report;
pub use lender::Lender;
pub use lent::Lent;
pub use loan::{Loan, TO_LEAVE_SANDBOX, may_leave_sandbox};
pub(super) use look::ask as look;
pub use presence::{Away, is_lent};
pub use relay::Relay;
pub(super) use visit::masked;
