//! Moving in from Hermes Agent. Its home is only read, and nothing that Baton has is replaced.

mod content;
mod jobs;
mod mcp;
mod memory;
mod people;
mod routes;
mod sessions;
mod settings;
mod transcript;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::config::{self, Config, Paths};
use crate::domain::Platform;
use crate::misuse::misuse;
use crate::secrets;
use crate::store::{HermesDb, Store};

const JOBS: &str = "cron/jobs.json";

/// Lines for the user.
#[derive(Default)]
pub struct Report {
    pub added: Vec<String>,
    pub left_out: Vec<String>,
    pub to_do: Vec<String>,
}

/// A Hermes home. All of it is opened before anything is written, so a broken file stops the import whole.
pub struct Hermes {
    folder: PathBuf,
    settings: Value,
    variables: BTreeMap<String, String>,
    jobs: Vec<Value>,
    database: Option<HermesDb>,
}

impl Hermes {
    pub fn open(folder: &Path) -> Result<Hermes> {
        if !["state.db", "config.yaml", JOBS].iter().any(|name| folder.join(name).is_file()) {
            return Err(misuse!(
                "{} is not a Hermes Agent home: it has no state.db or config.yaml. Name the folder, as in \
                 `baton import hermes ~/.hermes`.",
                folder.display()
            ));
        }
        let variables = config::read_variables(&folder.join(".env"))?;
        secrets::remember_variables(variables.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let database = folder.join("state.db");
        Ok(Hermes {
            folder: folder.to_owned(),
            settings: read_settings(&folder.join("config.yaml"))?,
            variables,
            jobs: read_jobs(&folder.join(JOBS))?,
            database: database.exists().then(|| HermesDb::open(&database)).transpose()?,
        })
    }

    pub async fn import(&self, paths: &Paths) -> Result<Report> {
        let (store, mut report) = (Store::open(paths)?, Report::default());
        let used_variables = settings::import(self, paths, &mut report)?;
        mcp::import(self, paths, &store, &mut report).await?;
        let config = Config::load(paths)?;
        settings::report_unmapped(self, &config, &used_variables, &mut report);
        memory::import_soul(self, paths, &store, &mut report).await?;
        memory::import_notes(self, &store, &mut report).await?;
        if let Some(database) = &self.database {
            sessions::import(database, &config, &store, &mut report).await?;
        }
        jobs::import(self, &config, &store, &mut report).await?;
        people::report_unlinked(self, &config, &mut report);
        self.report_other_files(&mut report);
        let serves = Platform::all()
            .flat_map(|platform| platform.spec().secrets)
            .any(|secret| self.variable(secret.variable).is_some());
        if !report.added.is_empty() && (serves || !self.jobs.is_empty()) {
            let why = "two programs cannot share a bot, and both would run the jobs";
            report.to_do.insert(0, format!("Stop Hermes's gateway first: {why}."));
        }
        Ok(report)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The first of these keys that has a value, with its `${VARIABLES}` filled in.
    fn setting(&self, table: &Value, keys: &[&str]) -> Option<String> {
        let written = keys.iter().find_map(|key| text(&table[key]))?;
        Some(config::env_file::expand(&written, &self.variables)).filter(|value| !value.contains("${"))
    }

    fn report_other_files(&self, report: &mut Report) {
        for (name, why) in [
            ("skills", "to use them, add the folder to `tools.skills` in bot.toml"),
            ("auth.json", "Baton uses API keys, not logins"),
            ("pairing", "link each person with `baton pair NAME`"),
            ("profiles", "each is a Hermes home, which you can import in turn"),
        ] {
            let path = self.folder.join(name);
            if path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
                report.left_out.push(format!("{name}: {why}"));
            }
        }
    }
}

/// A string or a number, unless it is blank.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Errors give the line alone, because the parser's own words may quote a key.
fn read_settings(file: &Path) -> Result<Value> {
    let broken = |error: serde_yaml_ng::Error| {
        let line = error.location().map(|at| format!(", line {}", at.line())).unwrap_or_default();
        misuse!("{}{line}: this is not valid YAML. Fix it, then import again.", file.display())
    };
    let text = config::read_text(file)?.unwrap_or_default();
    // Through JSON's types first, which take a repeated key as Hermes does.
    let mut yaml: serde_yaml_ng::Value = match serde_yaml_ng::from_str::<Value>(&text) {
        Ok(json) => serde_yaml_ng::to_value(json)?,
        Err(_) => serde_yaml_ng::from_str(&text).map_err(broken)?,
    };
    yaml.apply_merge().map_err(broken)?;
    Ok(serde_json::to_value(yaml).unwrap_or_default())
}

fn read_jobs(file: &Path) -> Result<Vec<Value>> {
    let Some(text) = config::read_text(file)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(Vec::new());
    };
    let saved: Value = serde_json::from_str(&text)
        .map_err(|error| misuse!("{}: {error}. Fix it, then import again.", file.display()))?;
    Ok(saved["jobs"].as_array().or(saved.as_array()).cloned().unwrap_or_default())
}
