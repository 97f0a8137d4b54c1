//! A call in a lent folder goes on while this process restarts. Its result is asked for, and it is never made again.

use anyhow::Result;

use super::Agent;
use super::open_calls::{self, OpenCalls};
use crate::domain::ToolCall;
use crate::tools::{Role, Scope};
use crate::workspace::NamedCall;

impl Agent<'_> {
    /// The scope in which one of the open calls runs. `None` if its result would not outlast a restart.
    fn scope_that_keeps(&self, call: &ToolCall, is_pickup: bool) -> Result<Option<Scope>> {
        let scope = self.scope();
        if scope.is_subagent
            || scope.workspace.folder().here().is_some()
            || !self.services.toolbox.can_pick_up(&scope, call)
        {
            return Ok(None);
        }
        let name = scope.store.read(|db| OpenCalls::load(db, &scope.session))?.name_of(call);
        Ok(scope
            .workspace
            .for_call(NamedCall { name, is_pickup })
            .map(|workspace| Scope { workspace, ..scope }))
    }

    pub(super) fn scope_of_call(&self, role: Role, call: &ToolCall) -> Result<Scope> {
        let keeping = if role == Role::Worker { self.scope_that_keeps(call, false)? } else { None };
        Ok(keeping.unwrap_or_else(|| Scope { role, ..self.scope() }))
    }

    /// Closes the calls that a restart left open in a lent folder. Only the first can have been running.
    pub async fn pick_up_crashed_calls(&self) -> Result<()> {
        let open = self.log.store.read(|db| OpenCalls::load(db, &self.turn().session))?;
        let Some(call) = open.calls.into_iter().next() else { return Ok(()) };
        if let Some(scope) = self.scope_that_keeps(&call, true)? {
            let invocation = self.services.toolbox.prepare(&scope, &call).await;
            let run = |live| async move { invocation.run(&Scope { live, ..scope }).await };
            let output = self.with_live_output(&call.id, run).await;
            self.log.write(move |db, turn| open_calls::close(db, turn, &call, output.clone())).await?;
        }
        self.log.write(open_calls::close_crashed_calls).await
    }
}
