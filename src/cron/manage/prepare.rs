//! The checks that a new or changed job passes before it is saved: its schedule, its destination and the limits.

use std::time::Duration;

use anyhow::Result;

use super::{JobManager, is_rescheduled, table_of};
use crate::cron::schedule::Schedule;
use crate::cron::{JobFields, JobSpec, destination, guests, names, report, spec};
use crate::domain::{Address, Folder, Time};
use crate::misuse::misuse;
use crate::store::{Action, Destination, Job, RunState};
use crate::words;

const MAX_JOBS_OF_OWNER: usize = 1000;
const MAX_JOBS_OF_MEMBER: usize = 100;

impl JobManager<'_> {
    /// The job that `add` would save. `cwd` is where the owner's job will run.
    pub fn prepare(&self, spec: JobSpec, cwd: Option<Folder>) -> Result<Job> {
        let (now, written) = (Time::now(), spec.schedule.clone());
        let mut job = spec.into_job(self.person, self.db.zone_of(self.config, self.person)?, now)?;
        spec::refuse_unclear_schedule(&job, &written, job.is_from_model)?;
        self.default_to_this_chat(&mut job);
        job.cwd = cwd.filter(|_| self.person.is_owner());
        self.check_schedule(&job, now)?;
        self.check_destination(&job)?;
        self.check_room(&job)?;
        check_folder(&job)?;
        Ok(job)
    }

    /// A job as it is, and as `edit` would save it.
    pub fn prepare_edit(&self, name: &str, edit: &JobFields) -> Result<(Job, Job)> {
        let (now, old) = (Time::now(), self.find(name)?);
        let label = self.label(&old);
        if old.person != *self.person {
            return Err(misuse!("{label} is someone else's, and only they can edit it."));
        } else if old.declared.is_some() {
            return Err(misuse!("{label} comes from `{}` in bot.toml. Edit it there.", table_of(&old)));
        }
        let mut job = edit.applied_to(&old, now)?;
        if let Some(written) = edit.schedule.as_ref().filter(|_| job.created_at != old.created_at) {
            spec::refuse_unclear_schedule(&job, written, edit.is_from_model)?;
        }
        if edit.deliver.is_some() {
            self.default_to_this_chat(&mut job);
        }
        if is_rescheduled(&old, &job) {
            self.check_schedule(&job, now)?;
        } else if self.next_run(&old)?.is_none() {
            return Err(misuse!("{label} has finished. Give it a new schedule too."));
        }
        // A run may draw on private notes because of where it was to deliver when it began.
        let is_answering = matches!(old.action, Action::Prompt(_))
            && self.open_run(&old)?.is_some_and(|run| run.state == RunState::Running);
        if is_answering && job.destination != old.destination {
            return Err(misuse!("{label} is running. Change where it delivers once that run has ended."));
        }
        self.check_destination(&job)?;
        self.check_room(&job)?;
        check_folder(&job)?;
        Ok((old, job))
    }

    fn default_to_this_chat(&self, job: &mut Job) {
        if let (Destination::Direct(None), Some(chat)) = (&job.destination, self.chat) {
            (job.destination, job.space) = (destination::of_chat(chat), self.space.clone());
        }
    }

    fn check_schedule(&self, job: &Job, now: Time) -> Result<()> {
        let schedule = Schedule::of(job)?;
        if schedule.next_after(now).is_none() {
            let (text, now) = (words::code(&job.schedule), report::moment(now, &schedule));
            return Err(misuse!("The schedule {text} is in the past. It is now {now}."));
        }
        guests::check_new(self.db, self.config, job, &schedule, now)
    }

    fn check_destination(&self, job: &Job) -> Result<()> {
        let may_reach = |chat: &Address| {
            Some(chat) == self.chat
                || destination::is_own(self.config, self.person, chat)
                || (self.person.is_owner() && !chat.direct)
        };
        match &job.destination {
            Destination::Chat(chat) if !may_reach(chat) => Err(misuse!(
                "You cannot have a job deliver to {chat}. Do this from the chat that it should write to."
            )),
            Destination::Direct(Some(platform)) if destination::resolve(self.config, job).is_none() => {
                Err(misuse!("You have no {platform} account linked. The owner links one with `baton pair`."))
            }
            _ if !destination::has_access(self.db, self.config, job)? => {
                Err(misuse!("A guest's job can only deliver to this chat. Leave out where to deliver."))
            }
            _ => Ok(()),
        }
    }

    fn is_active(&self, job: &Job) -> Result<bool> {
        Ok(job.declared.is_some() || self.next_run(job)?.is_some() || self.open_run(job)?.is_some())
    }

    fn check_room(&self, job: &Job) -> Result<()> {
        let mut active = vec![job.clone()];
        for other in self.db.jobs_of(self.person)? {
            if other.id != job.id && self.is_active(&other)? {
                active.push(other);
            }
        }
        let most = if self.person.is_owner() { MAX_JOBS_OF_OWNER } else { MAX_JOBS_OF_MEMBER };
        let allowed = self.config.limits.member_messages_per_minute;
        if active[1..].iter().any(|other| names::same(&other.name, &job.name)) {
            Err(misuse!(
                "You have a job named {} already. Edit or remove it, or pick another name.",
                words::code(&job.name)
            ))
        } else if active.len() > most {
            Err(misuse!("You have {most} jobs, which is the limit. Remove some first."))
        } else if !self.person.is_owner() && active.iter().map(runs_in_a_minute).sum::<usize>() > allowed {
            Err(misuse!(
                "Your jobs would run more than {allowed} times a minute, which is the limit. Space them out."
            ))
        } else {
            Ok(())
        }
    }
}

/// A script that was written for a lent folder must not run on the server's files instead.
fn check_folder(job: &Job) -> Result<()> {
    match job.cwd.as_ref().filter(|folder| folder.here().is_none() && job.script().is_some()) {
        Some(folder) => Err(misuse!(
            "Scripts and gates run only on the server, and this job would work in {}. Give it a prompt alone, or add it \
             after `/cd server:`.",
            words::code(&folder.to_string())
        )),
        None => Ok(()),
    }
}

/// In a minute that starts with a run.
fn runs_in_a_minute(job: &Job) -> usize {
    let Ok(schedule) = Schedule::of(job) else { return 0 };
    let mut runs = schedule.after(Time::now()).peekable();
    let end = runs.peek().map(|first| *first + Duration::from_mins(1));
    runs.take_while(|time| Some(*time) < end).count()
}
