//! The routes that list and change scheduled jobs, with the rights and limits of `/cron`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use baton_api::markdown::without_markup;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Answer;
use crate::config::Config;
use crate::cron::{self, JobFields, JobManager, JobSummary, NoSuchJob};
use crate::domain::{Person, Zone};
use crate::server::Server;
use crate::server::access::Who;
use crate::server::extract::JsonBody;
use crate::server::failure::Failure;
use crate::server::openapi::Route;
use crate::store::{self, Action, Db, Run, RunState};

/// Room for the longest prompt and gate, however they are escaped.
const MAX_JOB_BYTES: usize = 1 << 20;

#[derive(Serialize, JsonSchema)]
struct JobList {
    /// Your own come first. The owner also gets everyone else's.
    jobs: Vec<JobView>,
    /// Jobs run only while a gateway does.
    scheduler_running: bool,
    /// Your time zone, which a new job gets by default.
    zone: String,
}

/// Its text is plain, except for `doubt`.
#[derive(Serialize, JsonSchema)]
struct JobView {
    id: String,
    name: String,
    person: String,
    /// It is yours. The owner can pause, resume and remove someone else's, but not edit or run it.
    own: bool,
    /// As it was typed. Blank for a webhook.
    schedule: String,
    zone: String,
    prompt: Option<String>,
    script: Option<String>,
    gate: Option<String>,
    /// As an edit takes it. Blank for its person's direct chat, on any platform.
    deliver: String,
    /// The same in words, such as "its history alone".
    destination: String,
    /// As an edit takes it.
    grace: Option<String>,
    /// As an edit takes it.
    timeout: Option<String>,
    paused: bool,
    /// It comes from bot.toml, and can be edited or removed only there.
    declared: bool,
    /// It runs for each delivery to `/hooks/NAME`.
    webhook: bool,
    /// Up to three times, which hold for a paused job once it is resumed. The first is past if it is overdue.
    /// Empty for a webhook, and for a job that has finished.
    next: Vec<i64>,
    /// Markdown: what else the schedule may have been meant as.
    doubt: Option<String>,
    last: Option<RunView>,
}

#[derive(Serialize, JsonSchema)]
struct RunView {
    id: i64,
    state: RunState,
    started_at: i64,
    /// Null for a run that was asked for, and for a webhook's.
    due_at: Option<i64>,
    late: bool,
    /// Skips in a row for one reason share a record.
    times: u32,
    /// Plain text: the result, the error or the reason for a skip.
    detail: String,
    /// The id of the session that it ran in, if you can open that.
    session: Option<String>,
    /// What a webhook's sender called the delivery.
    event: Option<String>,
}

/// It needs a prompt or a script. A blank field counts as left out.
#[derive(Deserialize, JsonSchema)]
#[schemars(transform = require_name_and_schedule)]
struct NewJob(JobFields);

/// In the schema alone: left out, they get the same advice as blank ones.
fn require_name_and_schedule(schema: &mut Schema) {
    let required = ["name", "schedule"];
    for field in required {
        schema.ensure_object()["properties"][field]["type"] = json!("string");
    }
    schema.insert("required".into(), json!(required));
}

/// The fields of `NewJob`. One that is left out or null stays as it is. A blank removes the `gate`, and puts
/// `deliver`, `timezone`, `grace` or `timeout` back to its default. A prompt replaces a script, and the reverse.
#[derive(Deserialize, JsonSchema)]
struct JobEdit(JobFields);

#[derive(Serialize, JsonSchema)]
struct JobChanged {
    id: String,
    /// Markdown: what `/cron` would answer.
    text: String,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/jobs", list, "Scheduled jobs and webhooks").gives::<JobList>(),
        Route::post("/v1/jobs", add, "Add a job").takes::<NewJob>().gives::<JobChanged>(),
        Route::post("/v1/jobs/{job}", edit, "Edit the job with this id")
            .takes::<JobEdit>()
            .gives::<JobChanged>(),
        Route::get("/v1/jobs/{job}/runs", runs, "A job's runs, newest first").gives::<Vec<RunView>>(),
        action("/v1/jobs/{job}/pause", "Pause a job", |jobs, id| jobs.pause(id)),
        action("/v1/jobs/{job}/resume", "Resume a job", |jobs, id| jobs.resume(id)),
        action("/v1/jobs/{job}/run", "Run a job now", |jobs, id| jobs.run(id)),
        action("/v1/jobs/{job}/remove", "Remove a job, with its history", |jobs, id| jobs.remove(id)),
    ]
}

fn action(path: &'static str, summary: &'static str, act: fn(&JobManager, &str) -> Result<String>) -> Route {
    let handler = move |State(server): State<Arc<Server>>,
                        Extension(who): Extension<Who>,
                        Path(id): Path<String>| async move {
        change(&server, who, move |jobs| Ok(JobChanged { text: act(jobs, &id)?, id })).await
    };
    Route::post(path, handler, summary).gives::<JobChanged>()
}

async fn list(State(server): State<Arc<Server>>, Extension(who): Extension<Who>) -> Answer<JobList> {
    read(&server, who, |db, config, person| {
        let summaries = JobManager::new(db, config, person, None).summaries()?;
        Ok(JobList {
            jobs: summaries
                .into_iter()
                .map(|summary| JobView::new(db, person, summary))
                .collect::<Result<_>>()?,
            scheduler_running: store::gateway_is_running(&config.paths),
            zone: db.zone_of(config, person)?.name().into(),
        })
    })
    .await
}

async fn runs(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(id): Path<String>,
) -> Answer<Vec<RunView>> {
    read(&server, who, move |db, config, person| {
        let runs = JobManager::new(db, config, person, None).by_id().runs(&id)?;
        runs.into_iter().map(|run| RunView::new(db, person, run)).collect()
    })
    .await
}

async fn add(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    JsonBody(new): JsonBody<NewJob, MAX_JOB_BYTES>,
) -> Answer<JobChanged> {
    change(&server, who, |jobs| {
        let job = jobs.prepare(new.into_fields().into_spec()?, None)?;
        Ok(JobChanged { text: jobs.add_prepared(&job)?, id: job.id })
    })
    .await
}

async fn edit(
    State(server): State<Arc<Server>>,
    Extension(who): Extension<Who>,
    Path(id): Path<String>,
    JsonBody(given): JsonBody<JobEdit, MAX_JOB_BYTES>,
) -> Answer<JobChanged> {
    let edit =
        given.into_fields(server.store.read(|db| db.zone_of(&server.settings.current(), &who.person))?);
    change(&server, who, move |jobs| Ok(JobChanged { text: jobs.edit(&id, &edit)?, id })).await
}

async fn read<T: Send + 'static>(
    server: &Server,
    Who { person, .. }: Who,
    read: impl FnOnce(&Db, &Config, &Person) -> Result<T> + Send + 'static,
) -> Answer<T> {
    let config = server.settings.current();
    if server.store.read(|db| cron::lags_settings(db, &config))? {
        let config = config.clone();
        server.store.write_lazily(move |db| cron::follow_settings(db, &config)).await?;
    }
    server.store.read_aside(move |db| read(db, &config, &person)).await.map(Json).map_err(failure)
}

async fn change(
    server: &Server,
    who: Who,
    act: impl FnOnce(&JobManager) -> Result<JobChanged> + Send + 'static,
) -> Answer<JobChanged> {
    server.count_input(&who)?;
    let config = server.settings.current();
    let act = move |db: &Db| act(&JobManager::open(db, &config, &who.person, None)?.by_id());
    server.store.write(act).await.map(Json).map_err(failure)
}

fn failure(error: anyhow::Error) -> Failure {
    if error.is::<NoSuchJob>() { Failure(StatusCode::NOT_FOUND, error.to_string()) } else { error.into() }
}

impl JobView {
    fn new(db: &Db, reader: &Person, summary: JobSummary) -> Result<JobView> {
        let JobSummary { job, deliver, place, next, doubt, last } = summary;
        let (prompt, script) = match job.action {
            Action::Prompt(prompt) => (Some(prompt), None),
            Action::Script(script) => (None, Some(script)),
        };
        let length = |length: Duration| humantime::format_duration(length).to_string();
        Ok(JobView {
            id: job.id,
            name: job.name,
            own: job.person == *reader,
            person: job.person.0,
            schedule: job.schedule,
            zone: job.zone,
            prompt,
            script,
            gate: job.gate,
            deliver,
            destination: without_markup(&place),
            grace: job.grace.map(length),
            timeout: job.timeout.map(length),
            paused: job.paused,
            declared: job.declared.is_some(),
            webhook: job.is_webhook,
            next: next.iter().map(|time| time.0).collect(),
            doubt,
            last: last.map(|run| RunView::new(db, reader, run)).transpose()?,
        })
    }
}

impl RunView {
    fn new(db: &Db, reader: &Person, run: Run) -> Result<RunView> {
        let session = run.session.map(|id| db.find_session(&id)).transpose()?.flatten();
        Ok(RunView {
            id: run.id,
            state: run.state,
            started_at: run.started_at.0,
            due_at: run.due_at.map(|time| time.0),
            late: run.late,
            times: run.times,
            detail: run.detail,
            session: session.filter(|session| session.owner == *reader).map(|session| session.id.0),
            event: run.event.filter(|event| !event.is_empty()),
        })
    }
}

impl NewJob {
    fn into_fields(self) -> JobFields {
        let NewJob(mut fields) = self;
        for length in [&mut fields.grace, &mut fields.timeout] {
            length.take_if(|text| text.trim().is_empty());
        }
        fields
    }
}

impl JobEdit {
    /// A form's field that was emptied means the default, for which `/cron edit` has a word.
    fn into_fields(self, own_zone: Zone) -> JobFields {
        let JobEdit(fields) = self;
        let blank_as = |word: &str, given: Option<String>| {
            given.map(|text| if text.trim().is_empty() { word.into() } else { text })
        };
        JobFields {
            gate: blank_as("none", fields.gate),
            deliver: blank_as("here", fields.deliver),
            timezone: blank_as(own_zone.name(), fields.timezone),
            grace: blank_as("none", fields.grace),
            timeout: blank_as("none", fields.timeout),
            ..fields
        }
    }
}
