//! What the model can do besides talk.

mod arguments;
mod change;
mod edit_file;
mod instructions;
mod mcp;
mod notes;
mod processes;
mod read_file;
mod risk;
mod schema;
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

pub use instructions::instructions;
pub use mcp::{Listing, McpServer, check_mcp, sign_out};
pub use tool::{Approver, Effect, Output, Permission, Role, Scope, Tool, given};
pub use toolbox::Toolbox;
