//! One MCP server's values as `bot.toml` holds them, with their secrets moved to `.env`.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::ExposeSecret;

use crate::config::Config;
use crate::import::Hermes;
use crate::secrets;

pub struct Values<'a> {
    hermes: &'a Hermes,
    config: &'a Config,
    server: String,
    /// To be added to `.env`.
    pub variables: BTreeMap<String, String>,
    /// The variables that are named, and that neither `.env` sets.
    pub lacking: BTreeSet<String>,
}

impl<'a> Values<'a> {
    pub fn new(hermes: &'a Hermes, config: &'a Config, server: &str) -> Values<'a> {
        let (variables, lacking) = Default::default();
        Values { hermes, config, server: variable_name(server), variables, lacking }
    }

    /// `label` is the name of the variable, header or option that has this value.
    pub fn carry(&mut self, label: &str, value: &str) -> String {
        let pieces = pieces(value);
        if let [Piece::Text(_)] = pieces[..] {
            return if is_secret(label, value) { self.hide(label, value) } else { value.into() };
        }
        let carry = |piece| match piece {
            Piece::Text(text) if is_secret("", text) => self.hide(label, text),
            Piece::Text(text) => text.into(),
            Piece::Variable(name) => self.variable(name),
        };
        pieces.into_iter().map(carry).collect()
    }

    /// A scheme such as `Bearer` stays outside the variable, so that the token is masked by itself too.
    pub fn header(&mut self, name: &str, value: &str) -> String {
        match value.trim().split_once(' ') {
            Some((scheme, token)) if name.to_lowercase().ends_with("authorization") => {
                format!("{scheme} {}", self.carry("token", token.trim()))
            }
            _ => self.carry(name, value),
        }
    }

    /// People often write the whole line there.
    pub fn command(&mut self, line: &str) -> String {
        let words = shlex::split(line).filter(|words| words.len() > 1).unwrap_or_else(|| vec![line.into()]);
        match self.arguments(&words) {
            carried if carried == words => line.into(),
            carried => shlex::try_join(carried.iter().map(String::as_str)).unwrap_or_default(),
        }
    }

    /// A secret comes as `--key VALUE`, `--key=VALUE`, `KEY=VALUE`, `Header: VALUE` or by itself.
    pub fn arguments(&mut self, arguments: &[String]) -> Vec<String> {
        let is_label = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_option = |text: &&str| text.starts_with('-') && is_label(text);
        let carry = |(place, argument): (usize, &String)| {
            let labelled = |separator| argument.split_once(separator).filter(|(label, _)| is_label(label));
            let option = arguments[..place].last().map(String::as_str).filter(is_option);
            match (labelled("="), labelled(": ")) {
                // In base64, the signs at the end are padding.
                (Some((label, value)), _) if !value.trim_matches('=').is_empty() => {
                    format!("{label}={}", self.carry(label, value))
                }
                (_, Some((name, value))) => format!("{name}: {}", self.header(name, value)),
                _ if is_option(&argument.as_str()) => argument.clone(),
                _ => self.carry(option.unwrap_or("argument"), argument),
            }
        };
        arguments.iter().enumerate().map(carry).collect()
    }

    fn variable(&mut self, name: &str) -> String {
        let ours = self.config.env_file.get(name).map(|value| value.expose_secret());
        match self.hermes.variable(name) {
            Some(value) if ours != Some(&value) => return self.store(name, &value),
            None if ours.is_none() && self.config.env(name).is_none() => _ = self.lacking.insert(name.into()),
            _ => {}
        }
        format!("${{{name}}}")
    }

    /// Values in `.env` are masked by their names.
    fn hide(&mut self, label: &str, value: &str) -> String {
        match secrets::is_secret_name(label) {
            true => self.store(label, value),
            false => self.store(&format!("{label}_SECRET"), value),
        }
    }

    /// The name is the server's own, since one such as `OPENAI_API_KEY` would change what Baton itself does.
    fn store(&mut self, label: &str, value: &str) -> String {
        let (label, prefix) = (variable_name(label), format!("{}_", self.server));
        let label = label.strip_prefix("MCP_").unwrap_or(&label);
        let stem = format!("MCP_{prefix}{}", label.strip_prefix(&prefix).unwrap_or(label));
        let held = |name: &str| self.variables.get(name).cloned().or_else(|| self.config.env(name));
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut names = std::iter::once(stem.clone()).chain(numbered);
        let name = names.find(|name| held(name).is_none_or(|other| other == value)).unwrap_or_default();
        if self.config.env_file.get(&name).is_none_or(|ours| ours.expose_secret() != value) {
            self.variables.insert(name.clone(), value.into());
        }
        format!("${{{name}}}")
    }
}

fn variable_name(name: &str) -> String {
    name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_").trim_matches('_').into()
}

fn is_secret(label: &str, value: &str) -> bool {
    let named = secrets::credential_variables([(label.into(), value.into())].into_iter());
    !value.trim().is_empty() && (!named.is_empty() || (secrets::is_random(value) && !secrets::is_path(value)))
}

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str),
}

/// Hermes fills in both `${NAME}` and `${env:NAME}`.
fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        pieces.extend([Piece::Text(before), Piece::Variable(name.trim().trim_start_matches("env:").trim())]);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    pieces
}
