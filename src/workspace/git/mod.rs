//! What Baton needs to know of git. It reads git's files, since running git would run what they configure.

mod refs;
mod repository;

pub use refs::Refs;
pub use repository::Repository;
