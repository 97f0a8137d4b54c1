//! What the model can do besides talk.

mod tool;

pub use tool::{Approver, Output, Permission, Role, Scope, Tool};
