//! The `delegate` tool. It only states a task, and the agent runs the subagent.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Scope, Tool};

pub struct Delegate;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    task: String,
}

#[async_trait]
impl Tool for Delegate {
    type Args = Args;

    fn name(&self) -> &str {
        "delegate"
    }

    fn description(&self) -> &str {
        "Give a large, self-contained task to a subagent, and get its report. It has your tools and folder, \
         but sees only the task. Calls in one reply run at once."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[("prompt", "task"), ("goal", "task")]
    }

    fn effect(&self) -> Effect {
        Effect::Delegates
    }

    /// A guest is anyone in an open group, and must not multiply what one message costs.
    fn offered(&self, scope: &Scope) -> bool {
        !scope.is_subagent && !scope.person.is_guest()
    }

    fn summary(&self, args: &Args) -> String {
        args.task.clone()
    }

    async fn run(&self, _: &Scope, Args { task }: Args) -> Result<Output> {
        ensure!(!task.trim().is_empty(), "Bad arguments: `task` is empty.");
        Ok(Output { task: Some(task), ..Output::default() })
    }
}
