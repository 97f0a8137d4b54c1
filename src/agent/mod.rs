//! The agent: ask the model, run the tools it calls, and go round until it answers.

mod ageing;
mod briefings;
mod calls;
mod clock;
mod compress;
mod context;
mod conversation;
mod judge;
mod messages;
mod open_calls;
mod pickup;
mod request;
mod run;
mod runaway;
mod steering;
mod subagent;
mod system;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;
use baton_api::Event;
use tokio::sync::{RwLock, watch};

pub use clock::stamp;
pub use compress::Keep;
pub use context::Context;
pub use conversation::Said;
pub use judge::{Case, Verdict};
pub use open_calls::{close_crashed_calls, close_stopped_calls};

use crate::config::Settings;
use crate::domain::ToolCall;
use crate::log::TurnLog;
use crate::recovery::{Audience, Meter, Recovery};
use crate::store::Turn;
use crate::tools::{Output, Role, Scope, Toolbox};

/// What the turns of one process share.
pub struct Services {
    pub settings: Settings,
    pub http: reqwest::Client,
    pub recovery: Arc<Recovery>,
    pub toolbox: Toolbox,
    /// Held for reading while a step's tools run. Whoever takes it for writing has every turn between steps.
    pub steps: RwLock<()>,
}

/// The agent of one turn, or one of its subagents.
pub struct Agent<'a> {
    pub services: &'a Services,
    /// The turn's, where people see what happens.
    pub log: &'a TurnLog,
    /// Where its conversation is kept. For a subagent that is a child session, and otherwise `log`.
    history: &'a TurnLog,
    /// Set for a subagent, which is one of so many in the turn.
    delegation: Option<subagent::Delegation>,
    subagents: AtomicUsize,
    meter: &'a dyn Meter,
    audience: &'a dyn Audience,
    scope: Scope,
    /// Ticks when something about the session may have changed.
    changes: watch::Receiver<()>,
}

impl<'a> Agent<'a> {
    pub fn new(
        services: &'a Services,
        log: &'a TurnLog,
        meter: &'a dyn Meter,
        audience: &'a dyn Audience,
        scope: Scope,
        changes: watch::Receiver<()>,
    ) -> Agent<'a> {
        let subagents = AtomicUsize::new(0);
        Agent { services, log, history: log, delegation: None, subagents, meter, audience, scope, changes }
    }

    pub fn turn(&self) -> &Turn {
        &self.log.turn
    }

    /// With the settings as they are now.
    pub fn scope(&self) -> Scope {
        Scope { config: self.services.settings.current(), ..self.scope.clone() }
    }

    /// Runs a tool for Baton itself. The model does not see the call.
    pub async fn use_tool(&self, call: &ToolCall) -> Result<Output> {
        let _step = self.services.steps.read().await;
        let output = self.invoke(&self.scope(), call).await?;
        self.show_result(Role::Worker, call, &output);
        Ok(output)
    }

    /// Shows a piece of Baton's own work as if it were a tool call.
    pub async fn show_step<T>(
        &self,
        name: &str,
        summary: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.log.emit(Event::Tool {
            id: name.into(),
            name: name.into(),
            summary,
            detail: None,
            parent: None,
        });
        let outcome = work.await;
        self.log.emit(Event::ToolDone {
            id: name.into(),
            name: name.into(),
            ok: outcome.is_ok(),
            diff: None,
            output: String::new(),
        });
        outcome
    }
}
