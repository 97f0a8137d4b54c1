//! What a tool is, and what it is given.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::config::Config;
use crate::domain::{Image, Person, SessionId, Source, ToolSchema};
use crate::store::Store;
use crate::workspace::bounds::Bounds;

#[async_trait]
pub trait Tool: Send + Sync {
    fn schema(&self) -> ToolSchema;

    /// A tool that is not offered cannot be run either.
    fn offered(&self, scope: &Scope) -> bool;

    /// An error goes back to the model. Dropping the future stops the work.
    async fn run(&self, scope: &Scope, arguments: Value) -> Result<Output>;
}

/// For whom, where and within what bounds a turn's tools run.
#[derive(Clone)]
pub struct Scope {
    pub config: Arc<Config>,
    pub store: Store,
    pub session: SessionId,
    /// It may not exist yet.
    pub cwd: PathBuf,
    pub person: Person,
    pub source: Source,
    /// Nobody but `person` can read this session.
    pub private: bool,
    pub role: Role,
    pub approver: Arc<dyn Approver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Worker,
    /// Looks, and changes nothing.
    Judge,
}

impl Scope {
    pub fn bounds(&self) -> Bounds {
        Bounds::new(&self.config, &self.cwd)
    }

    pub fn may_see_host(&self) -> bool {
        self.person.is_owner()
    }

    pub fn may_change_host(&self) -> bool {
        self.may_see_host() && self.role == Role::Worker
    }
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub text: String,
    pub failed: bool,
    /// A unified diff, for the terminal.
    pub diff: Option<String>,
    pub images: Vec<Image>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Output {
        Output { text: text.into(), ..Output::default() }
    }

    pub fn failure(text: impl Into<String>) -> Output {
        Output { failed: true, ..Output::text(text) }
    }
}

#[derive(Clone, Debug)]
pub struct Permission {
    /// Exactly what would run.
    pub action: String,
    /// A sentence on why it needs asking.
    pub why: String,
    /// An answer "for this session" allows every later permission with this same text.
    pub grants: String,
}

#[async_trait]
pub trait Approver: Send + Sync {
    /// The error tells the model why not: denied, expired, or nobody to ask.
    async fn approve(&self, permission: Permission) -> Result<()>;
}

/// The schema of a tool whose arguments are the object's `properties`.
pub fn schema(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSchema {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    ToolSchema { name: name.into(), description: description.into(), parameters }
}

pub fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments).context("Bad arguments")
}
