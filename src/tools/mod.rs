//! What the model can do besides talk.

mod arguments;
mod delegate;
mod edit_file;
mod instructions;
mod mcp;
mod notes;
mod processes;
mod read_file;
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
mod web_search;
mod write_file;

pub use instructions::{Instructions, instructions};
pub use mcp::{Listing, Mcp, McpServer, check_mcp, sign_out};
pub use tool::{Effect, Output, Role, Scope, Searcher, Tool, given};
pub use toolbox::{Toolbox, fit};
