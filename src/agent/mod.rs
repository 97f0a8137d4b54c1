//! The agent: ask the model, run the tools it calls, and go round until it answers.

mod compress;
mod context;
mod conversation;
mod judge;
mod runaway;
mod steering;
mod system;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use baton_api::Event;
use tokio::sync::watch;

pub use compress::Keep;
pub use context::Context;
pub use judge::{Case, Verdict};

use crate::domain::{Body, SessionId, Time, ToolCall, Work};
use crate::recovery::{Call, Completion, Patience, Recovery, Task};
use crate::store::{Db, Turn};
use crate::tools::{Output, Scope, Toolbox};
use crate::workspace::checkpoint;
use conversation::Conversation;
use runaway::Runaway;

/// Everything that one turn works with.
pub struct Agent<'a> {
    pub recovery: &'a Recovery,
    pub toolbox: &'a Toolbox,
    pub scope: Scope,
    pub turn: &'a Turn,
    pub task: Task,
    /// Whether to wait out an outage of every provider.
    pub patient: bool,
    pub emit: &'a (dyn Fn(Event) + Send + Sync),
    /// Ticks when something about the session may have changed.
    pub changes: watch::Receiver<()>,
    /// Set once a checkpoint has begun, which the caller must end.
    pub checkpointed: &'a AtomicBool,
}

/// A model's answer that is not yet in the log.
#[derive(Clone)]
pub struct Said {
    pub completion: Completion,
    system: String,
}

impl Said {
    pub fn record(&self, db: &Db, session: &SessionId, origin: &str) -> Result<()> {
        let Completion { answer, usage, model, .. } = self.completion.clone();
        db.add_usage(session, &model, usage)?;
        let system = db.keep_blob(session, self.system.as_bytes())?;
        db.append(session, origin, Body::Assistant { answer, model, usage, system }).map(drop)
    }
}

impl Agent<'_> {
    /// Answers the message at the end of the log. The caller records the answer, so that it can
    /// do so in the transaction that ends the turn.
    pub async fn answer(&self) -> Result<Said> {
        let mut conversation = Conversation::new(self);
        let mut runaway = Runaway::new(self.scope.config.tools.max_steps.get());
        loop {
            let said = self.ask(&mut conversation).await?;
            if said.completion.answer.calls.is_empty() {
                return Ok(said);
            }
            // The intent is on disk before any tool runs, so a crash cannot make one run twice.
            let (intent, session, origin) = (said.clone(), self.session(), self.origin());
            self.scope.store.write_retrying(move |db| intent.record(db, &session, &origin)).await?;
            for call in &said.completion.answer.calls {
                let output = self.use_tool(call).await;
                runaway.saw(call, &output.text);
                self.record_result(call, output).await?;
            }
            if let Some(why) = runaway.end_of_step() {
                bail!("{why}");
            }
            if steering::take(&self.scope.store, self.turn).await? {
                runaway.forget_repeats();
            }
        }
    }

    /// One request to the session's model, begun again if `/handoff` changes the model meanwhile.
    async fn ask(&self, conversation: &mut Conversation<'_>) -> Result<Said> {
        loop {
            let model = self.model()?;
            conversation.gather_tools().await;
            conversation.refresh()?;
            let call = self.call(self.task, model.as_deref(), self.emit)?;
            tokio::select! {
                completion = self.recovery.complete(call, conversation) => {
                    return conversation.concluded(completion?).await;
                }
                changed = self.model_changes_from(&model) => changed?,
            }
            (self.emit)(Event::Discard);
        }
    }

    pub async fn use_tool(&self, call: &ToolCall) -> Output {
        let invocation = self.toolbox.prepare(&self.scope, call).await;
        (self.emit)(Event::Tool { name: call.name.clone(), summary: invocation.summary.clone() });
        if invocation.changes_files() {
            self.begin_checkpoint().await;
        }
        let output = invocation.run(&self.scope).await;
        tracing::info!(tool = %crate::words::one_line(&call.name, 64), ok = !output.failed, "tool ran");
        (self.emit)(Event::ToolDone {
            name: call.name.clone(),
            ok: !output.failed,
            diff: output.diff.clone(),
        });
        output
    }

    async fn begin_checkpoint(&self) {
        if self.checkpointed.swap(true, Ordering::Relaxed) {
            return;
        }
        let Scope { store, config, session, cwd, .. } = &self.scope;
        let request = store.read(|db| match self.turn.request.work {
            Work::Goal => Ok(db.goal(session)?.map(|goal| format!("/goal {}", goal.text))),
            _ => Ok(db
                .latest(session, Body::starts_turn)?
                .and_then(|entry| Some(entry.body.speech()?.to_owned()))),
        });
        let label = crate::words::one_line(&request.ok().flatten().unwrap_or_default(), 60);
        if let Err(error) = checkpoint::begin(store, config, session, self.turn.id, cwd, &label).await {
            (self.emit)(Event::notice(format!(
                "No checkpoint was taken, so /rollback cannot undo this turn: {error:#}"
            )));
        }
    }

    async fn record_result(&self, call: &ToolCall, output: Output) -> Result<()> {
        let (call, session, origin) = (call.clone(), self.session(), self.origin());
        let record = move |db: &Db| {
            let (call_id, name, text) = (call.id.clone(), call.name.clone(), output.text.clone());
            let images = db.keep_images(&session, &output.images)?;
            db.append(&session, &origin, Body::ToolResult { call_id, name, text, ok: !output.failed, images })
        };
        self.scope.store.write_lazily_retrying(record).await.map(drop)
    }

    pub fn call<'a>(
        &'a self,
        task: Task,
        model: Option<&'a str>,
        emit: &'a (dyn Fn(Event) + Send + Sync),
    ) -> Result<Call<'a>> {
        let config = &*self.scope.config;
        let parked_since =
            self.scope.store.read(|db| db.turn(self.turn.id))?.and_then(|turn| turn.parked_since);
        let deadline = parked_since.unwrap_or_else(Time::now) + config.recovery.patience;
        let patience = if self.patient { Patience::Until(deadline) } else { Patience::GiveUp };
        Ok(Call { config, task, model, patience, emit })
    }

    /// For side tasks, whose faults are shown and whose words are not.
    fn emit_status(&self) -> impl Fn(Event) + Send + Sync {
        |event| {
            if !matches!(event, Event::Delta { .. } | Event::Discard) {
                (self.emit)(event);
            }
        }
    }

    async fn count_usage(&self, completion: &Completion) -> Result<()> {
        let (session, model, usage) = (self.session(), completion.model.clone(), completion.usage);
        self.scope.store.write_lazily_retrying(move |db| db.add_usage(&session, &model, usage)).await
    }

    fn model(&self) -> Result<Option<String>> {
        Ok(self.scope.store.read(|db| db.session(&self.scope.session))?.model)
    }

    async fn model_changes_from(&self, model: &Option<String>) -> Result<()> {
        let mut changes = self.changes.clone();
        while self.model()? == *model {
            changes.changed().await?;
        }
        Ok(())
    }

    fn session(&self) -> SessionId {
        self.scope.session.clone()
    }

    fn origin(&self) -> String {
        self.turn.request.source.label()
    }
}

/// Gives each call that a stop or a crash left open a result that says so.
pub fn close_open_calls(db: &Db, session: &SessionId, origin: &str, why: &str) -> Result<()> {
    for call in context::open_calls(db, session)? {
        let text = format!(
            "Outcome unknown: {why}. The call may or may not have taken effect; check before repeating it."
        );
        let result =
            Body::ToolResult { call_id: call.id, name: call.name, text, ok: false, images: Vec::new() };
        db.append(session, origin, result)?;
    }
    Ok(())
}
