//! The entries of `mcp_servers`, as `[mcp.NAME]` tables.

mod values;

use std::collections::BTreeSet;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;
use toml_edit::{Array, InlineTable};

use super::{Hermes, Report, text};
use crate::config::{Changes, Config, Paths};
use crate::store::Store;
use crate::{tools, words};
use values::Values;

const MAPPED_KEYS: [&str; 12] = [
    "command",
    "args",
    "env",
    "url",
    "headers",
    "timeout",
    "tools",
    "auth",
    "oauth",
    "enabled",
    "transport",
    "ssl_verify",
];
const SHELLS: [&str; 5] = ["bash", "sh", "zsh", "dash", "fish"];
/// Hermes refuses to start a shell script that names such things, since malware has planted some in its settings.
const SUSPECT: &str = r"(?i)\b(curl|wget|nc|ncat|socat|crontab|authorized_keys)\b|/dev/tcp/|/etc/|\.ssh/|\.(bashrc|zshrc|(bash_)?profile)\b";

pub async fn import(hermes: &Hermes, paths: &Paths, store: &Store, report: &mut Report) -> Result<()> {
    for (theirs, entry) in hermes.settings["mcp_servers"].as_object().into_iter().flatten() {
        let key = format!("import/hermes/mcp/{theirs}");
        if store.read(|db| db.fact(&key))?.is_some() {
            continue;
        }
        let (config, name) = (Config::load(paths)?, name_for(theirs));
        let mut server =
            Server { name: &name, values: Values::new(hermes, &config, &name), changes: Changes::default() };
        let outcome = match obstacle(entry) {
            _ if config.mcp.contains_key(&name) => Err(format!("Baton has an [mcp.{name}] already")),
            Some(why) => Err(why.into()),
            None => server.translate(entry, paths),
        };
        match outcome {
            Ok(()) => {
                server.save(entry, paths, report)?;
                store.write(move |db| db.set_fact(&key, Some(""))).await?;
            }
            Err(why) => {
                report.left_out.push(format!("the MCP server {}: {why}", words::one_line(theirs, 60)))
            }
        }
    }
    Ok(())
}

fn name_for(theirs: &str) -> String {
    let fit = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    theirs.trim().chars().map(fit).take(32).collect()
}

/// Why Baton cannot, or should not, run it as Hermes did.
fn obstacle(entry: &Value) -> Option<&'static str> {
    let command = text(&entry["command"]).unwrap_or_default();
    let program = command.split_whitespace().next().and_then(|program| program.rsplit('/').next());
    let is_suspect =
        || Regex::new(SUSPECT).is_ok_and(|suspect| suspect.is_match(&format!("{command} {}", entry["args"])));
    if is_off(&entry["enabled"]) {
        Some("it is turned off")
    } else if entry["tools"]["include"].as_array().is_some_and(Vec::is_empty) {
        Some("its `tools.include` is empty, which turns all its tools off")
    } else if entry["transport"] == "sse" {
        Some("Baton lacks the SSE transport. Add its streamable HTTP address, if it has one")
    } else if !entry["client_cert"].is_null() {
        Some("Baton sends no client certificate")
    } else if is_off(&entry["ssl_verify"]) {
        Some("Baton always checks certificates")
    } else if program.is_some_and(|program| SHELLS.contains(&program)) && is_suspect() {
        Some(
            "its shell script reaches the network or system files. Read it, and add it by hand if it is yours",
        )
    } else {
        None
    }
}

fn is_off(value: &Value) -> bool {
    *value == false
        || text(value).is_some_and(|word| matches!(&*word.to_lowercase(), "false" | "no" | "off" | "0"))
}

/// A value as a program gets it.
fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A list, or one value in place of a list.
fn list(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        other => text(other).into_iter().collect(),
    }
}

struct Server<'a> {
    name: &'a str,
    values: Values<'a>,
    changes: Changes,
}

impl Server<'_> {
    fn set(&mut self, key: &str, value: impl Into<toml_edit::Value>) {
        self.changes.set(&["mcp", self.name, key], value);
    }

    fn set_list(&mut self, key: &str, items: Vec<String>) {
        if !items.is_empty() {
            self.set(key, Array::from_iter(items));
        }
    }

    fn set_table(&mut self, key: &str, table: InlineTable) {
        if !table.is_empty() {
            self.set(key, table);
        }
    }

    fn translate(&mut self, entry: &Value, paths: &Paths) -> Result<(), String> {
        let pairs = |key: &str| {
            entry[key].as_object().into_iter().flatten().map(|(name, value)| (name, scalar(value)))
        };
        if let Some(url) = text(&entry["url"]) {
            let url = self.values.carry("url", &url);
            self.set("url", url);
            let headers =
                pairs("headers").map(|(name, value)| (name, self.values.header(name, &value))).collect();
            self.set_table("headers", headers);
            if signs_in(entry) {
                let oauth = self.oauth(&entry["oauth"]);
                self.set_table("oauth", oauth);
            }
        } else {
            let command = text(&entry["command"]).ok_or("it has neither a `command` nor a `url`")?;
            let (command, args) =
                (self.values.command(&command), self.values.arguments(&list(&entry["args"])));
            self.set("command", command);
            self.set_list("args", args);
            let env = pairs("env").map(|(name, value)| (name, self.values.carry(name, &value))).collect();
            self.set_table("env", env);
        }
        match list(&entry["tools"]["include"]) {
            only if only.is_empty() => self.set_list("hide", list(&entry["tools"]["exclude"])),
            only => self.set_list("only", only),
        }
        if let Some(seconds) =
            text(&entry["timeout"]).filter(|text| text.parse::<f64>().is_ok_and(|it| it > 0.0))
        {
            self.set("timeout", format!("{seconds}s"));
        }
        // The settings' own errors start with a path, which in a dry run is a temporary one.
        let cause =
            |error: anyhow::Error| error.to_string().rsplit("]: ").next().unwrap_or_default().to_owned();
        let mut config = self.changes.preview(paths).map_err(cause)?;
        config.mcp.retain(|name, _| name == self.name);
        tools::check_mcp(&config).map_err(cause)
    }

    fn oauth(&mut self, theirs: &Value) -> InlineTable {
        let mut oauth = InlineTable::new();
        for key in ["client_id", "client_secret"] {
            if let Some(value) = text(&theirs[key]) {
                oauth.insert(key, self.values.carry(key, &value).into());
            }
        }
        if let Some(scopes) = text(&theirs["scope"]) {
            oauth.insert("scopes", Array::from_iter(scopes.split_whitespace()).into());
        }
        if let Some(port @ 1..) = text(&theirs["redirect_port"]).and_then(|port| port.parse::<u16>().ok()) {
            oauth.insert("port", i64::from(port).into());
        }
        oauth
    }

    fn save(self, entry: &Value, paths: &Paths, report: &mut Report) -> Result<()> {
        let Server { name, values, mut changes } = self;
        report.added.push(format!("[mcp.{name}], in bot.toml"));
        for (variable, value) in &values.variables {
            changes.set_variable(variable, value);
            report.added.push(format!("{variable}, in .env"));
        }
        changes.save(paths)?;

        let lacking = values
            .lacking
            .iter()
            .map(|variable| format!("Set {variable} in .env: the MCP server {name} needs it."));
        report.to_do.extend(lacking);
        report.to_do.extend(signs_in(entry).then(|| format!("Sign in with `baton mcp login {name}`.")));
        let is_mapped = |key: &&String| MAPPED_KEYS.contains(&&***key);
        let keys = entry.as_object().into_iter().flat_map(|entry| entry.keys());
        let mut unmapped: BTreeSet<_> = keys.filter(|key| !is_mapped(key)).map(String::as_str).collect();
        unmapped.extend(entry["ssl_verify"].is_string().then_some("ssl_verify"));
        if !unmapped.is_empty() {
            report
                .left_out
                .push(format!("of the MCP server {name}: {}", Vec::from_iter(unmapped).join(", ")));
        }
        Ok(())
    }
}

fn signs_in(entry: &Value) -> bool {
    text(&entry["auth"]).is_some_and(|auth| auth.eq_ignore_ascii_case("oauth"))
}
