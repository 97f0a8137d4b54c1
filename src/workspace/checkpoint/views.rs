//! Checkpoints as data. A lender sends these, and their comments are the descriptions in `/openapi.json`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CheckpointList {
    /// A path, or `machine:path` if it is lent.
    pub folder: String,
    /// The session's own, newest first, then those of other sessions in the same folder.
    pub checkpoints: Vec<CheckpointRow>,
    /// What the list leaves out and checkpoints do not cover, in Markdown.
    pub notes: Option<String>,
}

/// What one turn changed.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CheckpointRow {
    /// It never changes. `/rollback @ID` takes it.
    pub id: i64,
    /// Its place in `/rollback`, which shifts with each new checkpoint.
    pub number: usize,
    /// What the turn was asked to do, or "another session". Plain text.
    pub label: String,
    /// In Unix milliseconds.
    pub at: i64,
    /// This session made it.
    pub own: bool,
    /// It is itself a rollback.
    pub rollback: bool,
    /// Its record cannot be read, so its files are not known.
    pub damaged: bool,
    pub files: usize,
    /// The first few.
    pub paths: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CheckpointDiff {
    pub checkpoint: CheckpointRow,
    pub files: Vec<FileDiff>,
    /// How many more files did not fit.
    pub omitted: usize,
    /// What else the turn did or may have done, and a rollback leaves alone. In Markdown.
    pub notes: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    /// Relative inside the folder, and absolute outside.
    pub path: String,
    pub change: FileChange,
    /// Lines, with those that were cut from `diff`.
    pub added: usize,
    pub removed: usize,
    /// What `diff` does not show: binary or large content, a mode, a link, an encoding, a cut. Plain text.
    pub note: Option<String>,
    /// Unified hunks, from the first `@@` line on. It may be empty.
    pub diff: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
}
