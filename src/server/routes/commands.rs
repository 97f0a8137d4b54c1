//! What a client needs to complete slash commands.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::{Extension, Json};
use baton_api::Choice;
use baton_api::commands::{Spec, TABLE};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::commands;
use crate::server::Server;
use crate::server::access::Who;
use crate::server::openapi::Route;

#[derive(Serialize, JsonSchema)]
struct SlashCommand {
    /// Without its slash.
    name: &'static str,
    /// Empty if there is none; in brackets if it may be left out.
    argument: &'static str,
    about: &'static str,
    /// `/v1/completions` has values for its argument.
    completes: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Typed {
    /// Without its slash.
    command: String,
    /// The start of its argument.
    #[serde(default)]
    typed: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/commands", list, "The slash commands that you may use").gives::<Vec<SlashCommand>>(),
        Route::get("/v1/completions", complete, "Values for a command's argument")
            .query::<Typed>()
            .gives::<Vec<Choice>>(),
    ]
}

async fn list(State(server): State<Arc<Server>>, Extension(who): Extension<Who>) -> Json<Vec<SlashCommand>> {
    let config = server.settings.current();
    let usable = TABLE.iter().filter(|spec| commands::may_use(&config, &who.person, spec));
    let describe = |spec: &Spec| SlashCommand {
        name: spec.name,
        argument: spec.argument,
        about: spec.about,
        completes: spec.completes(),
    };
    Json(usable.map(describe).collect())
}

async fn complete(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Query(Typed { command, typed }): Query<Typed>,
) -> Answer<Vec<Choice>> {
    Ok(Json(server.client(&who, None).complete(&command, &typed)?))
}
