//! The bill: recording each request, holding it to the caps, and telling the owner.

mod caps;
mod meter;
mod milestones;
mod month;
mod refusal;
mod report;

pub use caps::{Cap, Unit, describe_raise};
pub use meter::TurnMeter;
pub use milestones::tell_of_milestones;
pub use month::MonthReport;
pub use refusal::{OverBudget, hold_back};
pub use report::{caps_report, usage_report};
