//! The `[[cron]]` and `[[webhook]]` entries of `bot.toml`, which the store mirrors so that all jobs work alike.

use std::collections::HashSet;

use anyhow::Result;

use super::doubt::DoubtKind;
use super::schedule::{self, Schedule};
use super::{JobSpec, webhook};
use crate::config::{Config, CronSettings};
use crate::domain::{Person, Time, Zone};
use crate::misuse::misuse;
use crate::store::{self, Db, Job, blob_hash};
use crate::words;

pub fn check(config: &Config) -> Result<()> {
    let mut names = HashSet::new();
    for entry in &config.cron {
        let problem = match job(entry, Zone::UTC, Time::now()) {
            Ok(job) if names.insert(job.id.clone()) => continue,
            Ok(_) => "Two jobs have this name. Rename one.".to_owned(),
            Err(error) => error.to_string(),
        };
        let (file, name) = (config.paths.config.display(), words::one_line(&entry.name, 40));
        return Err(misuse!("{file}, [[cron]] \"{name}\": {problem}"));
    }
    Ok(())
}

/// An unclear schedule is no error here, since Baton would not start with settings that it once took.
pub fn warnings(config: &Config) -> Vec<String> {
    let jobs = config
        .cron
        .iter()
        .filter_map(|entry| job(entry, config.zone_for(&Person::owner()).0, Time::now()).ok());
    jobs.filter_map(|job| warning(&job)).collect()
}

fn warning(job: &Job) -> Option<String> {
    let doubt = schedule::doubt_about(job).filter(|doubt| doubt.kind != DoubtKind::Caveat)?;
    let (name, doubt) = (&job.name, doubt.explain(&job.schedule));
    Some(format!("bot.toml, [[cron]] \"{name}\": {doubt} `baton cron list` shows how it is read."))
}

fn job(entry: &CronSettings, zone: Zone, now: Time) -> Result<Job> {
    match (entry.no_agent, &entry.script) {
        (Some(true), None) => return Err(misuse!("`no_agent = true` needs a `script`.")),
        (Some(false), Some(_)) => {
            return Err(misuse!(
                "A `script` runs with no model. Set `no_agent = true`, or make it the `gate` of a prompt."
            ));
        }
        _ => {}
    }
    let spec = JobSpec {
        name: entry.name.clone(),
        schedule: entry.schedule.clone(),
        prompt: entry.prompt.clone(),
        script: entry.script.clone(),
        gate: entry.gate.clone(),
        deliver: entry.deliver.clone(),
        timezone: entry.timezone.clone(),
        grace: entry.grace,
        timeout: entry.timeout,
        is_from_model: false,
    };
    let job = spec.into_job(&Person::owner(), zone, now)?;
    let job = Job { id: format!("declared:{}", job.name.to_lowercase()), created_at: Time(0), ..job };
    let declared = Some(blob_hash(&serde_json::to_vec(&job)?));
    let declares_zone = entry.timezone.is_some() || schedule::split_zone(&entry.schedule).1.is_some();
    Ok(Job { declared, declares_zone, created_at: now, ..job })
}

/// The jobs to save and the ids to delete for the store to match the settings.
pub fn changes(db: &Db, stored: &[Job], config: &Config, now: Time) -> Result<(Vec<Job>, Vec<String>)> {
    let owners_zone = db.zone_of(config, &Person::owner())?;
    let read = |entry| {
        let new = job(entry, owners_zone, now)?;
        // A job keeps the zone that it began in until its schedule is changed.
        match stored.iter().find(|old| old.id == new.id && old.schedule == new.schedule && !old.declares_zone)
        {
            Some(old) => job(entry, Zone::named(&old.zone)?, now),
            None => Ok(new),
        }
    };
    let webhooks = config.webhook.iter().map(|hook| webhook::job(hook, now));
    let declared: Vec<Job> = config.cron.iter().map(read).chain(webhooks).collect::<Result<_>>()?;
    let is_gone = |old: &&Job| old.declared.is_some() && declared.iter().all(|new| new.id != old.id);
    let gone = stored.iter().filter(is_gone).map(|old| old.id.clone()).collect();
    let changed = declared.into_iter().filter_map(|new| match stored.iter().find(|old| old.id == new.id) {
        Some(old) if old.declared == new.declared && old.declares_zone == new.declares_zone => None,
        Some(old) if old.schedule == new.schedule => {
            Some(Job { paused: old.paused, created_at: old.created_at, ..new })
        }
        old => Some(Job { paused: old.is_some_and(|old| old.paused), ..new }),
    });
    Ok((changed.collect(), gone))
}

/// Whether [`follow_settings`] has anything to write.
pub fn lags_settings(db: &Db, config: &Config) -> Result<bool> {
    Ok(!store::gateway_is_running(&config.paths)
        && changes(db, &db.jobs()?, config, Time::now())? != Default::default())
}

/// Does what a running gateway would have done. With none, nothing else brings these jobs into the store.
pub fn follow_settings(db: &Db, config: &Config) -> Result<()> {
    if store::gateway_is_running(&config.paths) { Ok(()) } else { mirror_declared(db, config) }
}

pub fn mirror_declared(db: &Db, config: &Config) -> Result<()> {
    let now = Time::now();
    let (changed, gone) = changes(db, &db.jobs()?, config, now)?;
    for job in changed {
        // A new schedule has missed nothing, whatever an earlier one of that name did.
        if job.created_at == now && !job.is_webhook && Schedule::of(&job)?.once().is_none() {
            db.set_job_clock(&job.id, now)?;
        }
        if let Some(warning) = warning(&job) {
            tracing::warn!("{warning}");
        }
        db.save_job(&job)?;
    }
    gone.iter().try_for_each(|id| db.delete_job(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_without_a_gate_keeps_the_hash_that_release_1_stored() {
        let entry =
            toml::from_str("name = 'a'\nschedule = '@daily'\nprompt = 'b'\ntimezone = 'UTC'").unwrap();
        let stored = concat!(
            r#"{"id":"declared:a","person":"owner","name":"a","schedule":"@daily","zone":"UTC","created_at":0,"#,
            r#""action":{"prompt":"b"},"destination":{"direct":null},"space":null,"cwd":null,"grace":null,"#,
            r#""timeout":null,"paused":false,"declared":null}"#
        );
        assert_eq!(job(&entry, Zone::UTC, Time::now()).unwrap().declared, Some(blob_hash(stored.as_bytes())));
        assert_eq!(serde_json::from_str::<Job>(stored).unwrap().gate, None);
    }
}
