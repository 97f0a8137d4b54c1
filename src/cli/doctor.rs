//! `baton doctor`: tries each part, and gives a fix for what fails.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use baton_api::Adapter;
use futures_util::future::join_all;
use reqwest::Client;

use super::core::load_settings;
use super::{say, system, wrap};
use crate::config::{Approval, Config, Network, Paths, SearchProvider, can_write};
use crate::domain::{OWNER, Platform};
use crate::recovery::{self, Backend, Check, Recovery, Refused};
use crate::remote::{Connection, Target};
use crate::server::wire::About;
use crate::store::{self, Store};
use crate::workspace::network::why_no_namespace;
use crate::workspace::{guards_signals, why_no_sandbox};
use crate::{provider, webhook, words};

const HOW_TO_SEARCH: &str = "Off: the model has no web search of its own, so web_search is not offered.\n\
    Under [search] in bot.toml, set provider = \"searxng\" and the base_url of your SearXNG server; or provider = \
    \"brave\", \"tavily\" or \"exa\" and an api_key; or model to one at Anthropic, OpenAI, OpenRouter or xAI.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Good,
    Warning,
    Failure,
}

#[derive(Default)]
struct Findings(Vec<Verdict>);

impl Findings {
    fn add(&mut self, verdict: Verdict, part: &str, text: &str) {
        let mark = match verdict {
            Verdict::Good => "ok",
            Verdict::Warning => "warn",
            Verdict::Failure => "FAIL",
        };
        wrap::item(&format!("{mark:6}{part:10}"), text);
        self.0.push(verdict);
    }

    fn judge(&mut self, part: &str, outcome: Result<String>) {
        match outcome {
            Ok(text) => self.add(Verdict::Good, part, &text),
            Err(error) => self.add(Verdict::Failure, part, &format!("{error:#}")),
        }
    }

    fn count(&self, wanted: Verdict) -> u64 {
        self.0.iter().filter(|verdict| **verdict == wanted).count() as u64
    }
}

pub async fn run(paths: &Paths, server: Option<Target>) -> Result<ExitCode> {
    let (mut findings, http) = (Findings::default(), crate::http::client()?);
    let config = settings(&mut findings, paths);
    disk(&mut findings, &paths.home);
    let gaps = system::gaps().into_iter().chain(system::missing_certificates());
    gaps.for_each(|gap| findings.add(Verdict::Warning, "System", &gap));
    let store = if server.is_none() { database(&mut findings, paths) } else { None };
    if let (Some(config), Some(server)) = (&config, server) {
        connection(&mut findings, server).await;
        sandbox(&mut findings, config);
    } else if let Some(config) = &config {
        let first = models(&mut findings, config, store.as_ref(), &http).await;
        search(&mut findings, config, store.as_ref(), &http, first.as_deref()).await;
        for platform in Platform::all() {
            chat_platform(&mut findings, config, &http, platform).await;
        }
        sandbox(&mut findings, config);
        network(&mut findings, config);
        gateway(&mut findings, config, store.as_ref())?;
    }
    store.iter().for_each(Store::close);
    let (failures, warnings) = (findings.count(Verdict::Failure), findings.count(Verdict::Warning));
    say(&format!("\n{}, {}.", words::count(failures, "failure"), words::count(warnings, "warning")));
    Ok(ExitCode::from(if config.is_none() { 2 } else { u8::from(failures > 0) }))
}

async fn connection(findings: &mut Findings, server: Target) {
    server.url.warning().inspect(|warning| findings.add(Verdict::Warning, "Server", warning));
    let about = Connection::new(server.clone(), Duration::ZERO, super::tell_asides()).about().await;
    let describe = |about: About| {
        let (url, machine) = (&server.url, server.machine(&about));
        format!(
            "{url} runs Baton {}, and knows this machine as {machine}. `baton doctor` there checks the rest.",
            about.version
        )
    };
    findings.judge("Server", about.map(describe).map_err(Into::into));
}

fn settings(findings: &mut Findings, paths: &Paths) -> Option<Config> {
    let config = load_settings(paths);
    match &config {
        Ok(_) if paths.config.exists() => {
            findings.add(Verdict::Good, "Settings", &paths.config.to_string_lossy())
        }
        Ok(_) => findings.add(Verdict::Good, "Settings", "There is no bot.toml, so the defaults apply."),
        Err(error) => {
            let text = format!("{error:#}\nFix that first: most other checks need the settings.");
            findings.add(Verdict::Failure, "Settings", &text);
        }
    }
    for warning in config.iter().flat_map(Config::proxy_warnings) {
        findings.add(Verdict::Warning, "Proxy", &warning);
    }
    for warning in config.iter().flat_map(webhook::warnings) {
        findings.add(Verdict::Warning, "Webhook", &warning);
    }
    for file in [&paths.config, &paths.env_file()] {
        if file.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            let text = format!(
                "Its mode lets others read it, and it may hold keys.\nRun: chmod 600 {}",
                file.display()
            );
            findings.add(Verdict::Warning, "Secrets", &text);
        }
    }
    config.ok()
}

fn disk(findings: &mut Findings, home: &Path) {
    let Some(disk) = home.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok()) else { return };
    let out_of_inodes = disk.f_files > 0 && disk.f_favail == 0;
    let free = if out_of_inodes { 0 } else { disk.f_bavail.saturating_mul(disk.f_frsize) };
    let (verdict, text) = judge_free_space(free, home);
    findings.add(verdict, "Disk", &text);
}

fn judge_free_space(bytes: u64, home: &Path) -> (Verdict, String) {
    let (home, mebibytes) = (home.display(), bytes >> 20);
    let room = format!("{} MiB", words::grouped(mebibytes));
    match mebibytes {
        0 => {
            let text = format!(
                "The disk that holds {home} is full, so nothing can be stored or answered.\n\
                 Free some space. Messages from chats wait until then, and /stop still works."
            );
            (Verdict::Failure, text)
        }
        1..100 => {
            (Verdict::Warning, format!("The disk that holds {home} has only {room} left. Free some space."))
        }
        _ => (Verdict::Good, format!("{room} are free.")),
    }
}

fn database(findings: &mut Findings, paths: &Paths) -> Option<Store> {
    let file = paths.database();
    let open = || {
        let size = file.metadata().map_or(0, |file| file.len());
        anyhow::ensure!(
            size == 0 || store::is_sound(&file)?,
            "{} is damaged.\n`baton snapshot` lists your snapshots, and `baton snapshot restore ID` rebuilds it.",
            file.display()
        );
        Store::open(paths)
    };
    let store = open();
    match &store {
        Ok(_) => findings.add(Verdict::Good, "Database", &format!("{} is sound.", file.display())),
        Err(error) if store::is_transient(error) => {
            let fix = "Check its permissions, that the disk has room, and that no other program holds it.";
            findings.add(Verdict::Failure, "Database", &format!("{error:#}\n{fix}"));
        }
        Err(error) => findings.add(Verdict::Failure, "Database", &format!("{error:#}")),
    }
    store.ok()
}

/// Gives the model that a chat tries first.
async fn models(
    findings: &mut Findings,
    config: &Config,
    store: Option<&Store>,
    http: &Client,
) -> Option<String> {
    let mut named: Vec<(String, String)> = Vec::new();
    if let (None, Some(store)) = (&config.model.default, store) {
        let recovery = Recovery::new(store.clone(), http.clone());
        match recovery.first_choice(config, None).await {
            Ok(model) => named.push(("found by discovery".into(), model)),
            Err(error) => findings.judge("Model", Err(error)),
        }
    }
    let first = config.model.default.clone().or(named.first().map(|(_, model)| model.clone()));
    for (setting, model) in provider::configured_models(config) {
        if named.iter().all(|(_, other)| other != model) {
            named.push((setting, model.to_owned()));
        }
    }
    let check = Check { http, config, key: None };
    let tries = named.iter().map(async |(setting, model)| {
        let outcome = if setting.contains("transcribe") {
            let (endpoint, _) = provider::resolve(config, model)?;
            // A speech server need not have a list of models.
            let was_reached = |error: &anyhow::Error| {
                error
                    .downcast_ref::<Refused>()
                    .is_some_and(|refused| !refused.blames_key && !refused.blames_address)
            };
            let failure = check.models(&endpoint.name).await.err().filter(|error| !was_reached(error));
            failure.map_or(Ok("can be reached"), Err)
        } else if setting.contains("speak") {
            check.speech(model, store).await.map(|()| "speaks")
        } else {
            check.reply(model, store).await.map(|()| "answers")
        };
        match outcome {
            Ok(verdict) => Ok(format!("{model} ({setting}) {verdict}.")),
            Err(error) => Err(anyhow::anyhow!("{model} ({setting}): {error}")),
        }
    });
    join_all(tries).await.into_iter().for_each(|outcome| findings.judge("Model", outcome));
    for (_, model) in &named {
        let limitations =
            store.and_then(|store| store.read(|db| recovery::limitations(db, config, model)).ok());
        for line in limitations.unwrap_or_default() {
            findings.add(Verdict::Warning, "Model", &format!("{model}: {line}"));
        }
    }
    first
}

async fn search(
    findings: &mut Findings,
    config: &Config,
    store: Option<&Store>,
    http: &Client,
    model: Option<&str>,
) {
    let outcome = match Backend::all(config, model, true).first() {
        _ if config.search.provider == SearchProvider::Off => Ok("Off: search.provider is \"off\".".into()),
        _ if config.tools.network == Network::Off => Ok("Off: tools.network is \"off\".".into()),
        None => Ok(HOW_TO_SEARCH.into()),
        Some(Backend::Hosted(target, _)) => Ok(format!(
            "{} searches with its provider's own tool. It was not tried, since that costs a few cents.",
            target.name()
        )),
        Some(Backend::Service(service)) => {
            let found = Check { http, config, key: None }.search(service, store).await;
            found.map(|found| {
                format!("{} answers, with {}.", service.name, words::count(found as u64, "result"))
            })
        }
    };
    findings.judge("Search", outcome);
}

async fn chat_platform(findings: &mut Findings, config: &Config, http: &Client, platform: Platform) {
    let part = platform.to_string();
    let Some(adapter) = config.adapter(platform, http) else {
        let setup = format!("`baton setup {}`", platform.key());
        return match config.missing_setting(platform) {
            Some(key) => {
                findings.add(Verdict::Warning, &part, &format!("Off: {key} is not set. {setup} asks for it."))
            }
            None => findings.add(Verdict::Good, &part, &format!("Off: it has no token. {setup} adds one.")),
        };
    };
    findings.judge(&part, introduce(config, platform, &*adapter).await);
    if config.account_of(OWNER, platform).is_none() {
        findings.add(Verdict::Warning, &part, "The owner has no account here. `baton pair` links one.");
    }
}

/// Who the bot is or why it cannot be reached, and the proxy on the way.
pub(super) async fn introduce(config: &Config, platform: Platform, adapter: &dyn Adapter) -> Result<String> {
    let outcome = adapter.introduce().await;
    let Some(proxy) = config.proxy(platform) else { return Ok(outcome?) };
    let setting = match config.platform(platform).proxy {
        Some(_) => format!("{}.proxy", platform.key()),
        None => "from the proxy variables".into(),
    };
    match outcome {
        Ok(introduction) => Ok(format!("{introduction}\nIt is reached through {proxy} ({setting}).")),
        Err(refusal) => Err(anyhow::anyhow!(
            "{refusal}\nThe request went through {proxy} ({setting}). If it did not arrive, check that proxy and its password."
        )),
    }
}

fn sandbox(findings: &mut Findings, config: &Config) {
    match (config.tools.approval, why_no_sandbox()) {
        (Approval::Off, _) => findings.add(
            Verdict::Warning,
            "Sandbox",
            "tools.approval is \"off\", so commands run unasked. Set it to \"auto\".",
        ),
        (_, Some(why)) => findings.add(
            Verdict::Warning,
            "Sandbox",
            &format!("There is none: {why}.\nUntil there is, commands wait for your approval."),
        ),
        (_, None) if guards_signals() => {
            findings.add(Verdict::Good, "Sandbox", "Landlock is available to confine commands.")
        }
        (_, None) => findings.add(
            Verdict::Good,
            "Sandbox",
            "Landlock is available to confine commands. They can still signal your other processes, \
             which it prevents from Linux 6.12.",
        ),
    }
    let workspace = config.workspace();
    if can_write(&workspace).is_err() {
        let text =
            format!("{} is not a folder that you can write. Change tools.workspace.", workspace.display());
        findings.add(Verdict::Failure, "Workspace", &text);
    }
}

fn network(findings: &mut Findings, config: &Config) {
    let (verdict, text) = match config.tools.network {
        Network::Open => (Verdict::Good, "commands can reach any host.".into()),
        network => judge_closed_network(network, config.tools.approval),
    };
    findings.add(
        verdict,
        "Network",
        &format!("tools.network is \"{}\": {text}", config.tools.network.name()),
    );
}

fn judge_closed_network(network: Network, approval: Approval) -> (Verdict, String) {
    if approval != Approval::Off && why_no_sandbox().is_some() {
        return (
            Verdict::Warning,
            "with no sandbox, a command that you approve has the whole network.".into(),
        );
    }
    if !cfg!(target_os = "linux") {
        let text = "only Linux can hold commands to it, so none runs. Set tools.approval to \"auto\".";
        return (Verdict::Failure, text.into());
    }
    match why_no_namespace() {
        Some(why) => {
            let text = format!(
                "this system forbids network namespaces ({why}), so commands get no network at all, not even \
                 loopback.\nAllow Baton user namespaces: docs/network.md says how."
            );
            (Verdict::Warning, text)
        }
        None if network == Network::Ask => {
            (Verdict::Good, "commands reach only the hosts that you allow.".into())
        }
        None => (Verdict::Good, "commands reach only their session's own servers.".into()),
    }
}

fn gateway(findings: &mut Findings, config: &Config, store: Option<&Store>) -> Result<()> {
    let Some(store) = store else { return Ok(()) };
    let served = config.served_platforms();
    if !store::gateway_is_running(&config.paths) {
        if served.is_empty()
            && config.cron.is_empty()
            && config.webhook.is_empty()
            && store.read(|db| db.jobs())?.is_empty()
        {
            findings.add(Verdict::Good, "Gateway", "Not running. Only chats and scheduled jobs need it.");
        } else {
            let text = "Not running, so chats get no answer and jobs do not run.\n\
                        Run `baton service install`, or `baton gateway` in a terminal.";
            findings.add(Verdict::Warning, "Gateway", text);
        }
        return Ok(());
    }
    const FIX: &str = "See its log; `baton service status` shows the last lines.";
    findings.add(Verdict::Good, "Gateway", "Running.");
    let patience = config.monitor.unhealthy_after;
    for platform in served {
        let health = store.read(|db| db.platform_health(platform))?;
        if health.trouble.is_some() || health.heard_at.is_none_or(|at| at.elapsed() > patience) {
            findings.add(Verdict::Failure, "Gateway", &format!("{platform}: {}\n{FIX}", health.describe()));
        }
    }
    if let (_, Some(since)) = store.read(|db| db.backlog())?
        && since.elapsed() > patience
    {
        let text = format!("A message has waited {} to be sent.\n{FIX}", words::span(since.elapsed()));
        findings.add(Verdict::Failure, "Gateway", &text);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_a_failure_and_a_nearly_full_one_a_warning() {
        let verdicts =
            [0, 4096, 5 << 20, 100 << 20].map(|free| judge_free_space(free, Path::new("/state")).0);
        assert_eq!(verdicts, [Verdict::Failure, Verdict::Failure, Verdict::Warning, Verdict::Good]);
    }
}
