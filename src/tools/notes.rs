//! The `notes` tool: facts about the person, kept across sessions.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Role, Scope, Tool, given};
use crate::words;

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
        // Some models fill in every argument, with a blank or a zero for those they do not mean.
        let (add, forget) = (add.filter(|text| !text.trim().is_empty()), forget.filter(|id| *id != 0));
        ensure!(add.is_some() || forget.is_some(), "Bad arguments: give `add`, `forget` or both.");
        let (person, private) = (scope.person.clone(), scope.private);
        let done = scope.store.write(move |db| {
            let mut done = Vec::new();
            if let Some(id) = forget {
                ensure!(db.forget_note(&person, private, id)?, "There is no note {id}.");
                done.push(format!("Forgot note {id}."));
            }
            if let Some(text) = add {
                done.push(format!("Kept as note {}.", db.keep_note(&person, private, &text)?));
            }
            Ok(done.join(" "))
        });
        done.await.map(Output::text)
    }
}

/// The notes that may be shown here.
pub fn recall(scope: &Scope) -> Result<Vec<(i64, String)>> {
    match scope.role {
        Role::Worker => scope.store.read(|db| db.notes(&scope.person, scope.private)),
        _ => Ok(Vec::new()),
    }
}

/// The newest notes that fit, for the system prompt, and a notice if that is not all.
pub fn listing(notes: &[(i64, String)], mut bytes: usize) -> (String, Option<String>) {
    let mut lines = Vec::new();
    for (id, text) in notes.iter().rev() {
        let line = format!("{id}. {}", text.replace('\n', "\n   "));
        if let Some(left) = bytes.checked_sub(line.len()) {
            bytes = left;
            lines.push(line);
        }
    }
    let notice = (lines.len() < notes.len()).then(|| {
        let all = words::count(notes.len() as u64, "note");
        format!("This model's window has room for {} of your {all}. /memory still lists all.", lines.len())
    });
    if !lines.is_empty() {
        lines.push("Your notes about the person you are answering:".into());
    }
    lines.reverse();
    (lines.join("\n"), notice)
}
