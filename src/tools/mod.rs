//! What the model can do besides talk.

mod bounds;
mod change;
mod disk;
mod edit_file;
mod encoding;
mod instructions;
mod jobs;
mod mcp;
mod notes;
mod process;
mod read_file;
mod risk;
mod sandbox;
mod schedule;
mod screenshot;
mod search_files;
mod search_sessions;
mod send_file;
mod shell;
mod skills;
mod tool;
mod toolbox;
mod web_fetch;
mod write_file;

pub use bounds::credentials;
pub use instructions::instructions;
pub use mcp::check_mcp;
pub use process::{clean_up, forget_jobs, run_script, stop_jobs};
pub use sandbox::why_no_sandbox;
pub use tool::{Approver, Output, Permission, Role, Scope};
pub use toolbox::{Toolbox, may_change_files, summary};
