//! The `notes` tool: short facts about the person, kept across sessions.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Role, Scope, Tool, given};
use crate::secrets;

const MAX_NOTES: usize = 40;
const MAX_CHARS: usize = 200;

pub struct Notes;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    add: Option<String>,
    forget: Option<i64>,
}

#[async_trait]
impl Tool for Notes {
    type Args = Args;

    fn name(&self) -> &str {
        "notes"
    }

    fn description(&self) -> &str {
        "Keep a short, lasting fact about this person for later sessions, or forget one by its number."
    }

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.role == Role::Worker
    }

    fn summary(&self, args: &Args) -> String {
        given([args.add.as_deref(), args.forget.map(|id| id.to_string()).as_deref()])
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { add, forget } = args;
        let add = add.map(|text| secrets::mask(&text.split_whitespace().collect::<Vec<_>>().join(" ")));
        // Some models fill in every argument, with a blank or a zero for those they do not mean.
        let (add, forget) = (add.filter(|text| !text.is_empty()), forget.filter(|id| *id != 0));
        ensure!(add.is_some() || forget.is_some(), "Bad arguments: give `add`, `forget` or both.");
        let (person, private) = (scope.person.clone(), scope.private);
        let done = scope.store.write(move |db| {
            let mut done = Vec::new();
            if let Some(id) = forget {
                ensure!(db.forget_note(&person, private, id)?, "There is no note {id}.");
                done.push(format!("Forgot note {id}."));
            }
            if let Some(text) = add {
                ensure!(text.chars().count() <= MAX_CHARS, "A note has at most {MAX_CHARS} characters.");
                let notes = db.notes(&person, private)?;
                let id = match notes.iter().find(|(_, known)| *known == text) {
                    Some((id, _)) => *id,
                    None => {
                        ensure!(
                            notes.len() < MAX_NOTES,
                            "There are {MAX_NOTES} notes already. Forget one first."
                        );
                        db.add_note(&person, &text, private)?
                    }
                };
                done.push(format!("Kept as note {id}."));
            }
            Ok(done.join(" "))
        });
        done.await.map(Output::text)
    }
}

/// The notes that may be shown here, for the system prompt.
pub fn recall(scope: &Scope) -> Option<String> {
    let notes = scope.store.read(|db| db.notes(&scope.person, scope.private)).ok()?;
    let lines: Vec<_> = notes.iter().map(|(id, text)| format!("{id}. {text}")).collect();
    (scope.role == Role::Worker && !lines.is_empty())
        .then(|| format!("Your notes about the person you are answering:\n{}", lines.join("\n")))
}
