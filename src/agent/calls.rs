//! Running the tool calls of one step. Those that read, or that delegate, run together with their
//! neighbours of the same kind. Results are kept in the order of the calls.

use std::time::Instant;

use anyhow::Result;
use baton_api::Event;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio::sync::{Semaphore, mpsc, watch};

use super::Agent;
use super::run::Transcript;
use super::runaway::Runaway;
use super::subagent::Delegation;
use crate::domain::ToolCall;
use crate::tools::{Effect, Output, Role, Scope};
use crate::trace::ms;
use crate::workspace::LiveOutput;

const READS_AT_ONCE: usize = 8;
const SUBAGENTS_AT_ONCE: usize = 5;

/// Calls that may run at once.
pub struct Batch<'a> {
    pub effect: Effect,
    pub calls: &'a [ToolCall],
}

impl Agent<'_> {
    /// The batch that `calls` begins with.
    pub(super) fn first_batch<'c>(&self, role: Role, calls: &'c [ToolCall]) -> Option<Batch<'c>> {
        let scope = Scope { role, ..self.scope() };
        let effect_of = |call| self.services.toolbox.effect(&scope, call);
        let effect = effect_of(calls.first()?);
        let joins = |place: &usize| match effect {
            Effect::Changes => false,
            // A repeat waits for the first result, so that a loop within one reply is noticed.
            Effect::ReadOnly if calls[..*place].iter().any(|other| is_same(other, &calls[*place])) => false,
            _ => effect_of(&calls[*place]) == effect,
        };
        Some(Batch { effect, calls: &calls[..=(1..calls.len()).take_while(joins).count()] })
    }

    pub(super) async fn run_batch(
        &self,
        Batch { effect, calls }: Batch<'_>,
        role: Role,
        runaway: &mut Runaway,
        transcript: &mut impl Transcript,
    ) -> Result<()> {
        let slots =
            &Semaphore::new(if effect == Effect::Delegates { SUBAGENTS_AT_ONCE } else { READS_AT_ONCE });
        let mut running = FuturesOrdered::new();
        for call in calls {
            let refusal = runaway.refusal(call);
            running.push_back(async move {
                let _slot = slots.acquire().await?;
                let output = match refusal {
                    Some(refusal) => self.skip(role, call, refusal),
                    None => self.invoke(&self.scope_of_call(role, call)?, call).await?,
                };
                anyhow::Ok((call, output))
            });
        }
        // The calls must be polled while a result is stored, since one may hold a lock that storing needs.
        let (done, mut results) = mpsc::unbounded_channel();
        let run = async move {
            while let Some(result) = running.next().await {
                done.send(result?).ok();
            }
            anyhow::Ok(())
        };
        let keep = async {
            while let Some((call, mut output)) = results.recv().await {
                if let Some(warning) = runaway.saw(call, &output.text) {
                    output.text = format!("{}\n\n{warning}", output.text);
                }
                transcript.add_result(call, output).await?;
            }
            Ok(())
        };
        tokio::try_join!(run, keep).map(drop)
    }

    pub(super) async fn invoke(&self, scope: &Scope, call: &ToolCall) -> Result<Output> {
        let invocation = self.services.toolbox.prepare(scope, call).await;
        // A name that the model made up could be any text.
        let tool = if self.services.toolbox.offers(scope, call) { &call.name } else { "(unknown)" };
        let began = Instant::now();
        tracing::debug!(%tool, argument_bytes = call.arguments.len(), "tool called");
        self.show_call(scope.role, call, invocation.summary.clone(), invocation.detail.clone());
        self.log.flush().await?;
        let run = |live| async move { invocation.run(&Scope { live, ..scope.clone() }).await };
        let mut output = self.with_live_output(&self.shown_as(scope.role, call).0, run).await;
        if let Some(task) = output.task.take() {
            output = self.delegate(call, task).await?;
        }
        let ok = !output.failed;
        let output_bytes = output.text.len();
        tracing::info!(%tool, ok, output_bytes, ms = ms(began.elapsed()), "tool ran");
        Ok(output)
    }

    /// Shows what `work` prints meanwhile, under the call with this id.
    pub async fn with_live_output<W: Future>(
        &self,
        id: &str,
        work: impl FnOnce(LiveOutput) -> W,
    ) -> W::Output {
        let (live, mut printed) = watch::channel(String::new());
        let mut work = std::pin::pin!(work(live));
        loop {
            tokio::select! {
                outcome = &mut work => return outcome,
                Ok(()) = printed.changed() => {
                    self.log.emit(Event::ToolOutput { id: id.into(), text: printed.borrow_and_update().clone() });
                }
            }
        }
    }

    fn skip(&self, role: Role, call: &ToolCall, why: &str) -> Output {
        tracing::debug!("a repeated tool call was not run");
        self.show_call(role, call, "(a repeat)".into(), None);
        Output::failure(why)
    }

    fn show_call(&self, role: Role, call: &ToolCall, summary: String, detail: Option<String>) {
        let (id, name) = self.shown_as(role, call);
        let parent = self.delegation.as_ref().map(|delegation| delegation.call.clone());
        self.log.emit(Event::Tool { id, name, summary, detail, parent });
    }

    /// For a call whose result is no entry of the turn's own history.
    pub(super) fn show_result(&self, role: Role, call: &ToolCall, output: &Output) {
        let (id, name) = self.shown_as(role, call);
        let Output { text, failed, diff, .. } = output;
        self.log.emit(Event::ToolDone { id, name, ok: !failed, diff: diff.clone(), output: text.clone() });
    }

    /// Its id and its name. Two subagents may be given the same id by their model.
    fn shown_as(&self, role: Role, ToolCall { id, name, .. }: &ToolCall) -> (String, String) {
        match (&self.delegation, role) {
            (Some(Delegation { number, .. }), _) => {
                (format!("{number}/{id}"), format!("subagent {number}: {name}"))
            }
            (None, Role::Worker) => (id.clone(), name.clone()),
            (None, Role::Judge) => (id.clone(), format!("judge: {name}")),
        }
    }
}

fn is_same(one: &ToolCall, other: &ToolCall) -> bool {
    one.name == other.name && one.arguments == other.arguments
}
