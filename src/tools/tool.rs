//! What a tool is, and what it is given.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments;
use crate::config::{Config, ToolGroup};
use crate::domain::{Image, Person, SessionId, Source, ToolSchema};
use crate::provider::Findings;
use crate::recovery::Backend;
use crate::store::Store;
use crate::workspace::network::{Asker, Gate};
use crate::workspace::{Approver, Edited, LiveOutput, Workspace};

#[async_trait]
pub trait Tool: Send + Sync {
    /// The one source of the tool's schema. Comments on its fields are descriptions for the model.
    type Args: DeserializeOwned + JsonSchema + Send;

    fn name(&self) -> &str;

    fn description(&self) -> &str;

    /// Overridden only where the schema is not known at compile time.
    fn parameters(&self) -> Value {
        super::schema::of::<Self::Args>()
    }

    /// Other names that models have learned for an argument, each with its real name.
    fn aliases(&self) -> &[(&str, &str)] {
        &[]
    }

    fn effect(&self) -> Effect;

    /// A tool that is not offered cannot be run either.
    fn offered(&self, scope: &Scope) -> bool;

    /// Whether its only effect is one call of the workspace, so that the result of that is all it needs.
    fn is_one_workspace_call(&self) -> bool {
        false
    }

    /// What a webhook must be granted to have it. Without a group, no webhook can.
    fn group(&self) -> Option<ToolGroup> {
        None
    }

    /// What a person is shown of a call, after the tool's name.
    fn summary(&self, args: &Self::Args) -> String;

    /// An error goes back to the model. Dropping the future stops the work.
    async fn run(&self, scope: &Scope, args: Self::Args) -> Result<Output>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Such calls run together, and are all that the judge may make.
    ReadOnly,
    /// Such a call runs alone.
    Changes,
    /// Such calls run together, and the agent carries out their [`Output::task`].
    Delegates,
}

/// A [`Tool`] without its argument type, so that all tools fit in one list.
#[async_trait]
pub trait AnyTool: Send + Sync {
    fn is_named(&self, name: &str) -> bool;
    fn schema(&self) -> ToolSchema;
    fn is_offered(&self, scope: &Scope) -> bool;
    fn has_effect(&self) -> Effect;
    fn can_be_picked_up(&self) -> bool;
    /// The arguments as the tool takes them, or why it does not.
    fn conform(&self, arguments: Value) -> Result<Value>;
    /// `None` if the arguments do not fit.
    fn summarise(&self, arguments: &Value) -> Option<String>;
    async fn call(&self, scope: &Scope, arguments: Value) -> Result<Output>;
}

#[async_trait]
impl<T: Tool> AnyTool for T {
    fn is_named(&self, name: &str) -> bool {
        self.name() == name
    }

    fn schema(&self) -> ToolSchema {
        ToolSchema::new(self.name().into(), self.description().into(), self.parameters())
    }

    fn is_offered(&self, scope: &Scope) -> bool {
        (scope.role == Role::Worker || self.effect() == Effect::ReadOnly)
            && self.group().map_or(!scope.is_webhook(), |group| scope.may_use(group))
            && self.offered(scope)
    }

    fn has_effect(&self) -> Effect {
        self.effect()
    }

    fn can_be_picked_up(&self) -> bool {
        self.is_one_workspace_call()
    }

    fn conform(&self, arguments: Value) -> Result<Value> {
        // A struct would drop the names that it lacks, and a map keeps them.
        let is_map =
            super::schema::of::<T::Args>().get("additionalProperties").is_some_and(|rest| rest != false);
        let schema = if is_map { self.parameters() } else { arguments::closed(self.parameters()) };
        arguments::conform(&schema, arguments::unalias(self.aliases(), arguments)?)
    }

    fn summarise(&self, arguments: &Value) -> Option<String> {
        T::Args::deserialize(arguments).ok().map(|args| self.summary(&args))
    }

    async fn call(&self, scope: &Scope, arguments: Value) -> Result<Output> {
        let args = serde_json::from_value(arguments).context("Bad arguments")?;
        self.run(scope, args).await
    }
}

/// A summary made of the arguments that were given.
pub fn given<const N: usize>(arguments: [Option<&str>; N]) -> String {
    arguments.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// For whom, where and within what bounds a turn's tools run.
#[derive(Clone)]
pub struct Scope {
    pub config: Arc<Config>,
    pub store: Store,
    pub session: SessionId,
    pub workspace: Arc<dyn Workspace>,
    pub person: Person,
    pub source: Source,
    /// Nobody but `person` can read this session.
    pub private: bool,
    pub role: Role,
    pub is_subagent: bool,
    /// Each call is given its own.
    pub live: LiveOutput,
    pub approver: Arc<dyn Approver>,
    pub searcher: Arc<dyn Searcher>,
}

/// Searches the web at the turn's expense. Several searches may run at once.
#[async_trait]
pub trait Searcher: Send + Sync {
    /// In the order to try them.
    fn backends(&self, config: &Config) -> Result<Vec<Backend>>;

    /// At a spending cap it never returns, and the turn ends.
    async fn search(&self, config: &Config, backend: &Backend, query: &str) -> Result<Findings>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Worker,
    /// Looks, and changes nothing.
    Judge,
}

impl Scope {
    /// Then the turn is the owner's, but a stranger wrote part of its prompt.
    pub fn is_webhook(&self) -> bool {
        self.source.webhook().is_some()
    }

    /// `false` in the turn of a webhook whose settings do not grant the group now.
    fn may_use(&self, group: ToolGroup) -> bool {
        let grants = |name| self.config.webhook_named(name).is_some_and(|hook| hook.tools.contains(&group));
        self.source.webhook().is_none_or(grants)
    }

    pub fn may_see_host(&self) -> bool {
        self.config.has_host_tools(&self.person) && self.may_use(ToolGroup::Host)
    }

    /// The browser runs outside it.
    pub fn may_leave_sandbox(&self) -> bool {
        self.person.is_owner() && !self.is_webhook()
    }

    /// MCP servers run outside the sandbox.
    pub fn may_use_mcp(&self) -> bool {
        self.person.is_owner() && self.role == Role::Worker && self.may_use(ToolGroup::Mcp)
    }

    pub fn may_change_host(&self) -> bool {
        self.may_see_host() && self.role == Role::Worker
    }

    /// For one call's connections. Members cannot raise questions, or any of them could flood the owner.
    pub fn gate(&self) -> Gate {
        let asker = self.may_see_host().then(|| Asker {
            store: self.store.clone(),
            session: self.session.clone(),
            person: self.person.clone(),
            approver: Arc::downgrade(&self.approver),
            waits: Default::default(),
        });
        Gate::new(self.config.clone(), asker)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub text: String,
    pub failed: bool,
    /// A unified diff, for the terminal.
    pub diff: Option<String>,
    pub images: Vec<Image>,
    /// Work for a subagent, whose report is then the call's result.
    pub task: Option<String>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Output {
        Output { text: text.into(), ..Output::default() }
    }

    pub fn edited(Edited { text, diff }: Edited) -> Output {
        Output { diff: Some(diff).filter(|diff| !diff.is_empty()), ..Output::text(text) }
    }

    pub fn failure(text: impl Into<String>) -> Output {
        Output { failed: true, ..Output::text(text) }
    }
}
