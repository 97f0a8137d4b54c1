//! The agent: ask the model, run the tools it calls, and go round until it answers.

mod ageing;
mod briefings;
mod compress;
mod context;
mod conversation;
mod judge;
mod messages;
mod request;
mod run;
mod runaway;
mod steering;
mod system;

use anyhow::Result;
use baton_api::Event;
use tokio::sync::{RwLock, watch};

pub use compress::Keep;
pub use context::{Context, close_crashed_calls, close_stopped_calls};
pub use conversation::Said;
pub use judge::{Case, Verdict};

use crate::config::Settings;
use crate::domain::ToolCall;
use crate::log::TurnLog;
use crate::recovery::{Audience, Meter, Recovery};
use crate::store::Turn;
use crate::tools::{Output, Role, Scope, Toolbox};
use crate::words;

/// What the turns of one process share.
pub struct Services {
    pub settings: Settings,
    pub http: reqwest::Client,
    pub recovery: Recovery,
    pub toolbox: Toolbox,
    /// Held for reading while a step's tools run. Whoever takes it for writing has every turn between steps.
    pub steps: RwLock<()>,
}

/// The agent of one turn.
pub struct Agent<'a> {
    pub services: &'a Services,
    pub log: &'a TurnLog,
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
        Agent { services, log, meter, audience, scope, changes }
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
        self.log.emit(tool_done(Role::Worker, call, &output));
        Ok(output)
    }

    /// Shows a piece of Baton's own work as if it were a tool call.
    pub async fn show_step<T>(
        &self,
        name: &str,
        summary: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.log.emit(Event::Tool { id: name.into(), name: name.into(), summary });
        let outcome = work.await;
        self.log.emit(Event::ToolDone {
            id: name.into(),
            name: name.into(),
            ok: outcome.is_ok(),
            diff: None,
        });
        outcome
    }

    async fn invoke(&self, scope: &Scope, call: &ToolCall) -> Result<Output> {
        let invocation = self.services.toolbox.prepare(scope, call).await;
        let summary = invocation.summary.clone();
        self.log.emit(Event::Tool { id: call.id.clone(), name: shown_name(scope.role, call), summary });
        self.log.flush().await?;
        let output = invocation.run(scope).await;
        tracing::info!(tool = %words::one_line(&call.name, 64), ok = !output.failed, "tool ran");
        Ok(output)
    }

    fn skip(&self, role: Role, call: &ToolCall, why: &str) -> Output {
        self.log.emit(Event::Tool {
            id: call.id.clone(),
            name: shown_name(role, call),
            summary: "(a repeat)".into(),
        });
        Output { failed: true, ..Output::text(why) }
    }
}

fn shown_name(role: Role, call: &ToolCall) -> String {
    match role {
        Role::Worker => call.name.clone(),
        Role::Judge => format!("judge: {}", call.name),
    }
}

/// For a call whose result is no entry of the history.
fn tool_done(role: Role, call: &ToolCall, output: &Output) -> Event {
    Event::ToolDone {
        id: call.id.clone(),
        name: shown_name(role, call),
        ok: !output.failed,
        diff: output.diff.clone(),
    }
}
