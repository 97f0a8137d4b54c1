//! Scheduled jobs. One that Baton would run differently comes over paused.

mod croniter;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use baton_api::{Chat, ChatKind};
use serde_json::Value;

use super::{Hermes, Report, people, text};
use crate::config::{Config, expand_home};
use crate::cron::JobSpec;
use crate::domain::{Person, Platform, Time};
use crate::store::{Action, Db, Job, Store, blob_hash};
use crate::words;

pub async fn import(hermes: &Hermes, config: &Config, store: &Store, report: &mut Report) -> Result<()> {
    for saved in &hermes.jobs {
        let id = text(&saved["id"]).unwrap_or_else(|| blob_hash(saved.to_string().as_bytes()));
        let key = format!("import/hermes/job/{id}");
        if store.read(|db| db.fact(&key))?.is_some() {
            continue;
        }
        let name = words::one_line(&text(&saved["name"]).unwrap_or(id), 72);
        let mut job = match translate(hermes, config, saved, &name) {
            Ok(job) => job,
            Err(why) => {
                report.left_out.push(format!("the job \"{name}\": {why}"));
                continue;
            }
        };
        let lacks = lacks(hermes, saved, &job);
        job.paused = !lacks.is_empty() || saved["enabled"] == false || saved["state"] == "paused";
        if job.script().is_some() {
            report.to_do.push(format!(
                "Keep {}: the job \"{name}\" runs from there.",
                hermes.folder.join("scripts").display()
            ));
        }
        let job = store.write(move |db| save(db, &key, job)).await?;
        let state = if job.paused { ", paused" } else { "" };
        report.added.push(format!("the job \"{}\" ({}{state})", job.name, job.schedule));
        if !lacks.is_empty() {
            report.left_out.push(format!(
                "{} of the job \"{}\", so it is paused",
                lacks.join(" and "),
                job.name
            ));
        }
        if text(&saved["model"]).is_some() {
            report
                .left_out
                .push(format!("the model of the job \"{}\": all jobs use tasks.cron.model", job.name));
        }
    }
    Ok(())
}

fn save(db: &Db, key: &str, mut job: Job) -> Result<Job> {
    let taken: Vec<_> = db.jobs_of(&job.person)?.iter().map(|other| other.name.to_lowercase()).collect();
    let numbered = (2..).map(|number| format!("{}-{number}", job.name));
    let free =
        [job.name.clone()].into_iter().chain(numbered).find(|name| !taken.contains(&name.to_lowercase()));
    job.name = free.unwrap_or_default();
    db.save_job(&job)?;
    db.set_fact(key, Some(&job.id)).map(|()| job)
}

fn translate(hermes: &Hermes, config: &Config, saved: &Value, name: &str) -> Result<Job> {
    ensure!(saved["state"] != "completed", "it has finished");
    let (schedule, person) = (schedule(&saved["schedule"])?, creator(config, &saved["origin"])?);
    let is_script = saved["no_agent"] == true;
    // Hermes also gives a script's output to the prompt, and asks no model when there is none.
    let gate = if !is_script && person.is_owner() { script(hermes, saved).ok() } else { None };
    let script = is_script.then(|| script(hermes, saved)).transpose()?;
    let spec = JobSpec {
        name: name.to_owned(),
        schedule,
        prompt: text(&saved["prompt"]).filter(|_| script.is_none()),
        script,
        gate,
        deliver: Some(destination(hermes, config, saved, &person)?),
        timezone: hermes.variable("HERMES_TIMEZONE").or(text(&hermes.settings["timezone"])),
        ..JobSpec::default()
    };
    let cwd = text(&saved["workdir"]).map(PathBuf::from).filter(|_| person.is_owner()).map(Into::into);
    Ok(Job { cwd, ..spec.into_job(&person, config.default_zone().0, Time::now())? })
}

fn schedule(schedule: &Value) -> Result<String> {
    let field = |name: &str| text(&schedule[name]).context("its schedule is incomplete");
    match schedule["kind"].as_str() {
        Some("interval") => Ok(format!("every {}m", field("minutes")?)),
        Some("cron") => croniter::translate(&field("expr")?),
        Some("once") => {
            let at = field("run_at")?;
            let time = chrono::DateTime::parse_from_rfc3339(&at).ok().context("its time has no zone")?;
            ensure!(time.timestamp_millis() > Time::now().0, "its time has passed");
            Ok(time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
        }
        _ => bail!("its kind of schedule is unknown"),
    }
}

/// A job runs with its person's rights, so someone else's never becomes the owner's.
fn creator(config: &Config, origin: &Value) -> Result<Person> {
    let Some(source) = text(&origin["platform"]).filter(|source| source != "cli" && source != "local") else {
        return Ok(Person::owner());
    };
    let platform = Platform::named(&source).with_context(|| format!("it was made on {source}"))?;
    let account_in = |field: &str| people::account(platform, &text(&origin[field])?);
    let direct = account_in("chat_id").filter(|id| is_direct(platform, &id.0));
    let account = account_in("user_id").or(direct).context("it does not say who made it")?;
    let person = people::holder(config, platform, &account);
    ensure!(
        !person.is_guest(),
        "{} made it; link that account, then import again",
        people::describe(&person)
    );
    Ok(person)
}

fn is_direct(platform: Platform, chat: &str) -> bool {
    (platform.spec().chat_kind)(&Chat::new(chat)) == Some(ChatKind::Direct)
}

fn script_file(hermes: &Hermes, saved: &Value) -> Option<PathBuf> {
    Some(hermes.folder.join("scripts").join(expand_home(text(&saved["script"])?.as_ref())))
}

/// Such a script may print `{"wakeAgent": false}` to stay silent, which would open a gate.
fn uses_wake_agent(hermes: &Hermes, saved: &Value) -> bool {
    let source = script_file(hermes, saved).and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    String::from_utf8_lossy(&source).contains("wakeAgent")
}

/// Hermes runs a script in its own folder, with bash or Python.
fn script(hermes: &Hermes, saved: &Value) -> Result<String> {
    let file = script_file(hermes, saved).context("it names no script")?;
    ensure!(file.is_file(), "its script {} is missing", file.display());
    let is_shell = file
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("sh") || end.eq_ignore_ascii_case("bash"));
    let folder = text(&saved["workdir"]).map_or_else(|| file.with_file_name(""), PathBuf::from);
    let [folder, file] =
        [folder, file].map(|path| shlex::try_quote(&path.to_string_lossy()).map(String::from));
    Ok(format!("cd {} && {} {}", folder?, if is_shell { "bash" } else { "python3" }, file?))
}

fn targets(saved: &Value) -> Vec<String> {
    let written: Vec<_> = match &saved["deliver"] {
        Value::Array(targets) => targets.iter().filter_map(text).collect(),
        one => text(one).into_iter().collect(),
    };
    // A chat's id keeps its case.
    let normal = |target: &str| match target.trim().split_once(':') {
        Some((platform, chat)) => format!("{}:{chat}", platform.to_lowercase()),
        None => target.trim().to_lowercase(),
    };
    written.iter().flat_map(|list| list.split(',')).map(normal).collect()
}

/// In the words of `deliver` in bot.toml.
fn destination(hermes: &Hermes, config: &Config, saved: &Value, person: &Person) -> Result<String> {
    let (target, origin) = (targets(saved).into_iter().next().unwrap_or("local".into()), &saved["origin"]);
    // Matrix's ids hold colons of their own.
    let mut parts = target.splitn(if target.starts_with("matrix:") { 2 } else { 3 }, ':').map(str::to_owned);
    let (source, chat, thread) = match &*target {
        "local" => return Ok("none".into()),
        "origin" => (text(&origin["platform"]), text(&origin["chat_id"]), text(&origin["thread_id"])),
        "all" => (None, None, None),
        _ => (parts.next(), parts.next(), parts.next()),
    };
    let Some(source) = source else { return Ok(String::new()) };
    let platform = Platform::named(&source).with_context(|| format!("it delivers to {source}"))?;
    let home = || hermes.variable(&format!("{}_HOME_CHANNEL", source.to_uppercase()));
    let Some(chat) = chat.or_else(home) else { return Ok(source) };
    // Slack's id for a direct chat names nobody, but a job that was made there is its person's.
    if target == "origin" && (platform.spec().chat_kind)(&Chat::new(&*chat)).is_none() {
        return Ok(source);
    }
    let is_direct = is_direct(platform, &chat);
    let own = config.account_of(&person.0, platform).map(|account| account.to_string());
    ensure!(
        !is_direct || own.as_ref() == Some(&chat),
        "it delivers to {source}:{chat}, which is not linked to {}; if it should be, link it and import again",
        people::describe(person)
    );
    Ok(match thread {
        None if is_direct => source,
        None => format!("{source}:{chat}"),
        Some(thread) if platform.key() == "discord" => format!("{source}:{thread}"),
        Some(topic) => format!("{source}:{chat}/{topic}"),
    })
}

/// What the job had in Hermes that Baton's jobs do not.
fn lacks(hermes: &Hermes, saved: &Value, job: &Job) -> Vec<&'static str> {
    let has = |field: &str| {
        text(&saved[field]).is_some() || saved[field].as_array().is_some_and(|list| !list.is_empty())
    };
    let is_prompt = matches!(job.action, Action::Prompt(_));
    let features = [
        (is_prompt && has("script") && job.gate.is_none(), "the script"),
        (job.gate.is_some() && uses_wake_agent(hermes, saved), "the wakeAgent switch in the script"),
        (is_prompt && (has("skills") || has("skill")), "the skills"),
        (has("context_from"), "the input from other jobs"),
        (has("enabled_toolsets"), "the limit on tools"),
        (saved["repeat"]["times"].is_number() && saved["schedule"]["kind"] != "once", "the limit on runs"),
        (
            text(&saved["schedule"]["expr"]).is_some_and(|it| croniter::has_several_seconds(&it)),
            "the runs within a minute",
        ),
        (targets(saved).len() > 1, "the other destinations"),
    ];
    features.into_iter().filter_map(|(is_used, name)| is_used.then_some(name)).collect()
}
