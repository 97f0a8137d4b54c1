//! Goals: work that goes round by itself until a judge finds it done.

mod answer;
mod away;
mod calls;
mod checks;
mod iteration;
mod standing;

pub use answer::claim;
pub use away::{is_waiting, resume_waiting, wait_for_folder};
pub use checks::checks;
pub use iteration::{Round, iterate};
pub use standing::{conclude, interrupted, is_queued, open_question, pause, pause_at_cap, resume_after_cap};
