//! The `search_sessions` tool: full-text search of what was said before.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Effect, Output, Role, Scope, Tool};
use crate::domain::{Body, Source, UserMessage};
use crate::store::Db;
use crate::words;

const MAX_HITS: usize = 12;
const CANDIDATES: u32 = 500;
const EXCERPT_CHARS: usize = 500;

pub struct SearchSessions;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    words: String,
}

#[async_trait]
impl Tool for SearchSessions {
    type Args = Args;

    fn name(&self) -> &str {
        "search_sessions"
    }

    fn description(&self) -> &str {
        "Search earlier conversations for messages that hold all the words."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[("query", "words")]
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.role == Role::Worker
    }

    fn summary(&self, args: &Args) -> String {
        args.words.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { words } = args;
        let hits = scope.store.read(|db| search(db, scope, &words))?;
        Ok(Output::text(if hits.is_empty() { "Nothing found.".into() } else { hits.join("\n") }))
    }
}

fn search(db: &Db, scope: &Scope, wanted: &str) -> Result<Vec<String>> {
    let group = scope.source.group();
    // The result stays in this session, so whoever can read it must be able to read the source.
    let readers = db.groups_of(&scope.session)?;
    let zone = db.zone_of(&scope.config, &scope.person)?;
    let mut hits = Vec::new();
    for (id, entry) in db.search(&scope.person, group, wanted, CANDIDATES)? {
        // A stranger's text must not come back as the user's words.
        if id != scope.session && entry.origin == Source::WEBHOOK_LABEL {
            continue;
        }
        let shared = db.groups_of(&id)?;
        let seen_by_all = !readers.is_empty() && readers.iter().all(|reader| shared.contains(reader));
        if hits.len() == MAX_HITS {
            break;
        } else if scope.private || id == scope.session || seen_by_all {
            let who = match &entry.body {
                Body::User(UserMessage { speaker, .. }) => speaker.as_deref().unwrap_or("user"),
                _ => "you",
            };
            let said = words::excerpt(entry.body.speech().unwrap_or_default(), wanted, EXCERPT_CHARS);
            hits.push(format!(
                "[{}, {}] {who}: {said}",
                db.session(&id)?.label(),
                zone.at(entry.at).date_naive()
            ));
        }
    }
    Ok(hits)
}
