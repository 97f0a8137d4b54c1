//! All that touches a working folder: files, processes, the sandbox and checkpoints.
//!
//! Tools reach it through [`Workspace`] alone. What goes in and out is plain data, and the checks
//! happen behind it, so that another machine can serve a folder within its own bounds.

mod bounds;
mod browser;
pub mod cd;
mod checkpoint;
mod credentials;
mod disk;
mod edit;
mod files;
mod git;
mod housekeeping;
pub mod lending;
mod links;
mod local;
pub mod network;
mod permission;
pub mod process;
mod review;
mod rules;
mod sandbox;
mod search;
mod self_edit;
mod shell;
mod skills;
mod temp;
mod text;
mod unconfined;
mod waits;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use bounds::is_off_limits;
pub use browser::{Picture, Rendered, Screenshot};
pub use checkpoint::{CallId, CheckpointDiff, CheckpointList, CheckpointRef, Order, gone, remove_garbage};
pub use disk::MAX_FILE_BYTES;
pub use edit::{Edit, Edited};
pub use files::File;
pub use git::run_if_git_hook;
pub use housekeeping::keep_tidy;
pub use local::Local;
pub use permission::{Approver, Permission};
pub use review::Review;
pub use rules::RulesFile;
pub use sandbox::{guards_signals, why_no_sandbox};
pub use search::Search;
pub use self_edit::MAX_SOUL_BYTES;
pub use shell::{Finished, LeftRunning, Ran, Script, ShellCommand};
pub use skills::{MAX_DESCRIPTION_CHARS, Skills};
pub use text::{read_soul, read_text};

use crate::domain::{Folder, TurnId};
use crate::store::Process;

/// Takes the last lines of a command's output while it runs.
pub type LiveOutput = tokio::sync::watch::Sender<String>;

/// One turn's use of one folder. Paths are as the model wrote them: relative, absolute or with `~`.
/// An error is for the model to read, and dropping a future stops its work.
#[async_trait]
pub trait Workspace: Send + Sync {
    /// It may not exist yet.
    fn folder(&self) -> Folder;

    /// Fails if a lent folder cannot be used: with [`lending::Away`] if its machine is not there.
    async fn reach(&self) -> Result<()>;

    /// The same workspace for one call, whose result another process can then ask for by name. `None` if no
    /// call outlives this process.
    fn for_call(&self, call: NamedCall) -> Option<Arc<dyn Workspace>>;

    /// Where `/cd` leads from here.
    async fn find_folder(&self, typed: &str) -> Result<Folder>;

    /// Whether it can take screenshots.
    fn has_browser(&self) -> bool;

    /// What the model is told of the folder.
    async fn overview(&self) -> Result<Overview>;

    async fn read(&self, path: &str, max_bytes: u64) -> Result<File>;

    async fn search(&self, search: Search) -> Result<String>;

    /// Asks first where that is needed.
    async fn edit(&self, path: &str, edit: Edit) -> Result<Edited>;

    /// Puts a file that a person sent where the tools can read it, outside the folder.
    async fn keep_upload(&self, name: &str, bytes: &[u8]) -> Result<PathBuf>;

    /// Asks first where that is needed.
    async fn run(&self, command: ShellCommand, live: &LiveOutput) -> Result<Ran>;

    /// A command that the owner typed. It is their own work: no question, no sandbox and no checkpoint.
    async fn run_typed(&self, script: &str, live: &LiveOutput) -> Result<Finished>;

    /// What this script could run, outside the sandbox, that the model may have written. In Markdown.
    async fn warnings(&self, script: &str) -> Result<Vec<String>>;

    /// The session's background processes, and its ended commands whose output is kept.
    async fn processes(&self) -> Result<Vec<Process>>;

    /// A page from `offset`, or the end.
    async fn output(&self, process: i64, offset: Option<u64>) -> Result<String>;

    /// `false` if it had ended already.
    async fn kill(&self, process: i64) -> Result<bool>;

    async fn screenshot(&self, screenshot: Screenshot) -> Result<Picture>;

    /// A web page, once a browser has run its scripts.
    async fn render(&self, url: url::Url) -> Result<Rendered>;

    /// A skill's instructions, or one of its files.
    async fn read_skill(&self, name: &str, file: Option<PathBuf>) -> Result<String>;

    /// What changes from now until `end_call` is the turn's work. `edit` and `run` need neither: these
    /// are for calls in which another program works on the folder.
    async fn begin_call(&self, call: CallId);

    /// Does nothing for a call that has not begun, or has ended.
    async fn end_call(&self, call: CallId);

    /// Completes the turn's checkpoint. Gives a notice in Markdown if something could not be covered,
    /// or was put back.
    async fn end_turn(&self) -> Option<String>;

    /// What a turn changed, as a unified diff of bounded size.
    async fn diff_of(&self, turn: TurnId) -> Result<String>;

    /// Lists, shows or undoes checkpoints. Gives the reply, in Markdown.
    async fn checkpoints(&self, order: Order) -> Result<String>;
}

#[derive(Clone)]
pub struct NamedCall {
    /// No other call of any session has it.
    pub name: String,
    /// It was made before a restart. Its result is wanted, and it must not be started.
    pub is_pickup: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Overview {
    pub system: String,
    /// Why the folder cannot be used now, if it cannot. In Markdown.
    pub unavailable: Option<String>,
    /// The top of the repository, if the folder lies below it.
    pub root: Option<PathBuf>,
    /// Outermost first.
    pub rules: Vec<RulesFile>,
    pub skills: Skills,
    pub unreadable: Vec<Unreadable>,
}

/// A file of instructions that had to be left out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unreadable {
    pub path: PathBuf,
    pub cause: String,
}

impl Unreadable {
    pub fn new(path: PathBuf, error: &anyhow::Error) -> Unreadable {
        Unreadable { path, cause: format!("{error:#}") }
    }
}
