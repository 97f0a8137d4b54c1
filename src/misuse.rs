//! The kind of error that is the user's to fix.

/// Bad usage, bad configuration or a name that does not exist. The program exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

/// Builds an `anyhow::Error` that holds a [`Misuse`], as `format!` builds a string.
macro_rules! misuse {
    ($($words:tt)*) => { anyhow::Error::new($crate::misuse::Misuse(format!($($words)*))) };
}
pub(crate) use misuse;
