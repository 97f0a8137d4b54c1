//! Adding, listing and changing jobs, the same for `/cron`, `baton cron` and the model's tool.

mod prepare;

use anyhow::Result;
use baton_api::Id;

use super::report::Reader;
use super::schedule::Schedule;
use super::{JobFields, JobSpec, JobSummary, declared, due, guests, names, report};
use crate::config::Config;
use crate::domain::{Address, Folder, Person, Source, Time};
use crate::misuse::misuse;
use crate::store::{self, Db, Destination, Job, Run, RunState};
use crate::words;

const RUNS_SHOWN: u32 = 20;
const NO_GATEWAY: &str =
    "No gateway is running, and jobs run only while one is. Start it with `baton gateway`.";

#[derive(Debug, thiserror::Error)]
#[error("There is no such job. It may have been removed.")]
pub struct NoSuchJob;

/// One person's view of their jobs, or the owner's of everyone's. Every answer in words is Markdown.
pub struct JobManager<'a> {
    db: &'a Db,
    config: &'a Config,
    person: &'a Person,
    chat: Option<&'a Address>,
    space: Option<Id>,
    /// Others will read the answers, so only jobs that deliver to this chat exist.
    overheard: bool,
    sees_everyone: bool,
    sees_webhooks: bool,
    takes_ids: bool,
}

impl<'a> JobManager<'a> {
    /// For reading alone. `source` is `None` on the command line.
    pub fn new(
        db: &'a Db,
        config: &'a Config,
        person: &'a Person,
        source: Option<&'a Source>,
    ) -> JobManager<'a> {
        let group = source.and_then(Source::group);
        let space = group.map(|group| group.id.clone());
        JobManager {
            db,
            config,
            person,
            chat: source.and_then(Source::chat),
            space,
            overheard: group.is_some(),
            sees_everyone: person.is_owner(),
            sees_webhooks: true,
            takes_ids: false,
        }
    }

    /// Like `new`, but first does what a running gateway would have done about `[[cron]]`.
    pub fn open(
        db: &'a Db,
        config: &'a Config,
        person: &'a Person,
        source: Option<&'a Source>,
    ) -> Result<JobManager<'a>> {
        declared::follow_settings(db, config)?;
        Ok(JobManager::new(db, config, person, source))
    }

    pub fn overheard(self, overheard: bool) -> JobManager<'a> {
        JobManager { overheard: self.overheard || overheard, ..self }
    }

    /// For the model, which has the owner's rights and so must not read what others wrote.
    pub fn own_jobs_only(self) -> JobManager<'a> {
        JobManager { sees_everyone: false, sees_webhooks: false, ..self }
    }

    /// Takes a job's id wherever it would take a name, and fails with [`NoSuchJob`].
    pub fn by_id(self) -> JobManager<'a> {
        JobManager { takes_ids: true, ..self }
    }

    /// The person's own come first.
    fn visible(&self) -> Result<Vec<Job>> {
        let mut jobs = if self.sees_everyone { self.db.jobs()? } else { self.db.jobs_of(self.person)? };
        jobs.sort_by_key(|job| (job.person != *self.person, job.person.0.clone()));
        let delivers_here =
            |job: &Job| self.chat.is_some_and(|chat| job.destination == Destination::Chat(chat.clone()));
        jobs.retain(|job| (!self.overheard || delivers_here(job)) && (self.sees_webhooks || !job.is_webhook));
        Ok(jobs)
    }

    fn find(&self, name: &str) -> Result<Job> {
        let jobs = self.visible()?;
        if self.takes_ids {
            return Ok(jobs.into_iter().find(|job| job.id == name).ok_or(NoSuchJob)?);
        }
        names::find(&jobs, self.person, name).cloned()
    }

    /// Like `find`, for what a group must not be shown of someone else's job.
    fn find_readable(&self, name: &str) -> Result<Job> {
        let job = self.find(name)?;
        if self.overheard && job.person != *self.person {
            return Err(misuse!("{} is someone else's. Ask about it in private.", self.label(&job)));
        }
        Ok(job)
    }

    fn reader(&self) -> Result<Reader<'_>> {
        let (config, person) = (self.config, self.person);
        let zone = self.db.zone_of(config, person)?;
        Ok(Reader { config, person, zone, chat: self.chat, overheard: self.overheard })
    }

    fn label(&self, job: &Job) -> String {
        words::code(&names::label(job, self.person))
    }

    fn next_run(&self, job: &Job) -> Result<Option<Time>> {
        let not_before = guests::not_before(self.db, self.config, &job.person)?;
        let due = due::next_run(job, &Schedule::of(job)?, self.db.job_clock(&job.id)?);
        Ok(due.map(|due| due.max(not_before)))
    }

    fn with_gateway_warning(&self, text: String) -> String {
        if store::gateway_is_running(&self.config.paths) { text } else { format!("{text}\n\n{NO_GATEWAY}") }
    }

    pub fn add(&self, spec: JobSpec, cwd: Option<Folder>) -> Result<String> {
        self.add_prepared(&self.prepare(spec, cwd)?)
    }

    pub fn add_prepared(&self, job: &Job) -> Result<String> {
        self.save("Added", job)
    }

    /// The job keeps its history, its folder and its pause.
    pub fn edit(&self, name: &str, edit: &JobFields) -> Result<String> {
        let (old, job) = self.prepare_edit(name, edit)?;
        // A new schedule has missed nothing.
        if let Some(now) = job.edited_at.filter(|_| is_rescheduled(&old, &job)) {
            self.db.set_job_clock(&job.id, now)?;
        }
        // Whether a repair has worked is news, even if it fails as before.
        self.db.set_job_alert(&job.id, None)?;
        self.save("Changed", &job)
    }

    /// It takes the place of a finished job of its name.
    fn save(&self, verb: &str, job: &Job) -> Result<String> {
        for other in self.db.jobs_of(self.person)? {
            if other.id != job.id && names::same(&other.name, &job.name) {
                self.db.delete_job(&other.id)?;
            }
        }
        self.db.save_job(job)?;
        Ok(self.with_gateway_warning(report::saved(&self.reader()?, verb, job, &Schedule::of(job)?)))
    }

    pub fn show(&self, name: &str) -> Result<String> {
        let job = self.find_readable(name)?;
        if job.is_webhook {
            return Ok(report::webhook_in_full(&self.reader()?, &job));
        }
        Ok(report::in_full(&self.reader()?, &job, &Schedule::of(&job)?))
    }

    pub fn list(&self) -> Result<String> {
        let reader = self.reader()?;
        let describe = |job: &Job| {
            let last = self.db.runs_of(&job.id, 1)?.pop();
            if job.is_webhook {
                return Ok(report::webhook_listed(&reader, job, last));
            }
            Ok(report::listed(&reader, job, &Schedule::of(job)?, self.next_run(job)?, last))
        };
        let lines = self.visible()?.iter().map(describe).collect::<Result<Vec<_>>>()?;
        Ok(match (lines.is_empty(), self.overheard) {
            (true, true) => "None of your jobs delivers to this chat.".into(),
            (true, false) => "You have no scheduled jobs.".into(),
            (false, _) => self.with_gateway_warning(lines.join("\n")),
        })
    }

    /// What `list` says, as data.
    pub fn summaries(&self) -> Result<Vec<JobSummary>> {
        let reader = self.reader()?;
        let summarise = |job: Job| {
            let next = if job.is_webhook { None } else { self.next_run(&job)? };
            let last = self.db.runs_of(&job.id, 1)?.pop();
            JobSummary::new(&reader, job, next, last)
        };
        self.visible()?.into_iter().map(summarise).collect()
    }

    /// All that are kept, newest first.
    pub fn runs(&self, name: &str) -> Result<Vec<Run>> {
        self.db.runs_of(&self.find_readable(name)?.id, u32::MAX)
    }

    /// The latest runs of one job, or of all the person's own.
    pub fn history(&self, name: Option<&str>) -> Result<String> {
        let jobs = match name {
            Some(name) => vec![self.find_readable(name)?],
            None => self.visible()?.into_iter().filter(|job| job.person == *self.person).collect(),
        };
        let (reader, mut runs) = (self.reader()?, Vec::new());
        for job in &jobs {
            let of_job = self.db.runs_of(&job.id, RUNS_SHOWN)?;
            runs.extend(of_job.iter().map(|run| (run.id, report::ran(&reader, job, run))));
        }
        runs.sort_by_key(|(id, _)| std::cmp::Reverse(*id));
        let lines: Vec<String> = runs.into_iter().take(RUNS_SHOWN as usize).map(|(_, line)| line).collect();
        Ok(if lines.is_empty() { "No runs yet.".into() } else { lines.join("\n") })
    }

    fn open_run(&self, job: &Job) -> Result<Option<Run>> {
        Ok(self.db.open_runs()?.into_iter().find(|run| run.job == job.id))
    }

    /// A run outside the schedule, or the one that is under way.
    pub fn request_run(&self, name: &str) -> Result<Run> {
        let job = self.find(name)?;
        if job.person != *self.person {
            return Err(misuse!("{} is someone else's, and only they can run it.", self.label(&job)));
        } else if job.is_webhook {
            return Err(misuse!("{} is a webhook, so it runs when it is sent a delivery.", self.label(&job)));
        }
        let run = match self.open_run(&job)? {
            None => {
                guests::count_requested_run(self.db, self.config, self.person)?;
                self.db.add_run(&job.id, None, false)?
            }
            open => open,
        };
        run.ok_or_else(|| anyhow::anyhow!("The run could not be recorded"))
    }

    pub fn run(&self, name: &str) -> Result<String> {
        let job = self.find(name)?;
        let label = self.label(&job);
        if self.request_run(name)?.state == RunState::Running {
            return Ok(format!("{label} is running already."));
        }
        Ok(match store::gateway_is_running(&self.config.paths) {
            true => format!("Running {label}. {}", report::result_goes(&self.reader()?, &job)),
            false => {
                format!("No gateway is running, so {label} waits for one. `baton cron run` needs no gateway.")
            }
        })
    }

    pub fn pause(&self, name: &str) -> Result<String> {
        let job = Job { paused: true, ..self.find(name)? };
        self.db.save_job(&job)?;
        Ok(format!("Paused {}.", self.label(&job)))
    }

    pub fn resume(&self, name: &str) -> Result<String> {
        let job = self.find(name)?;
        if job.is_webhook {
            let text = format!("Resumed {}.", self.label(&job));
            return self.db.save_job(&Job { paused: false, ..job }).map(|()| self.with_gateway_warning(text));
        }
        let schedule = Schedule::of(&job)?;
        // What a pause left out is not made up for, but a reminder is never dropped.
        if job.paused && schedule.once().is_none() {
            self.db.set_job_clock(&job.id, Time::now())?;
        }
        let (label, next) = (self.label(&job), self.next_run(&job)?);
        let next = next.ok_or_else(|| misuse!("{label} has finished. Edit it to give it a new schedule."))?;
        self.db.save_job(&Job { paused: false, ..job })?;
        Ok(self
            .with_gateway_warning(format!("Resumed {label}. Next run: {}.", report::moment(next, &schedule))))
    }

    pub fn remove(&self, name: &str) -> Result<String> {
        let job = self.find(name)?;
        let label = self.label(&job);
        if job.declared.is_some() {
            return Err(misuse!(
                "{label} comes from `{}` in bot.toml. Delete it there, or pause it.",
                table_of(&job)
            ));
        }
        self.open_run(&job)?.map_or(Ok(()), |run| due::stop(self.db, &run))?;
        self.db.delete_job(&job.id)?;
        Ok(format!("Removed {label}."))
    }
}

fn table_of(declared: &Job) -> &'static str {
    if declared.is_webhook { "[[webhook]]" } else { "[[cron]]" }
}

fn is_rescheduled(old: &Job, new: &Job) -> bool {
    (&old.schedule, &old.zone, old.created_at) != (&new.schedule, &new.zone, new.created_at)
}
