//! Changing `bot.toml` and `.env` while keeping the user's comments and layout.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{Config, Paths, env_file, pasted, read_text, write_private};

/// Settings and variables that can be tried out before they are saved.
#[derive(Clone, Default)]
pub struct Changes {
    settings: Vec<(Vec<String>, Value)>,
    variables: Vec<(String, String)>,
}

impl Changes {
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) -> &mut Changes {
        self.settings.push((path.iter().map(|key| key.to_string()).collect(), value.into()));
        self
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> &mut Changes {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// The settings as they would be, with `.env` as it is.
    pub fn preview(&self, paths: &Paths) -> Result<Config> {
        Ok(edited(paths, |document| self.apply(document))?.1)
    }

    /// Variables go first, so that a running gateway never sees a provider without its key.
    pub fn save(&self, paths: &Paths) -> Result<()> {
        self.preview(paths)?;
        if !self.variables.is_empty() {
            let before = read_text(&paths.env_file())?.unwrap_or_default();
            let after =
                self.variables.iter().fold(before, |text, (name, value)| env_file::with(&text, name, value));
            write_private(&paths.env_file(), after.as_bytes())?;
        }
        if !self.settings.is_empty() {
            edit(paths, |document| self.apply(document))?;
        }
        Ok(())
    }

    fn apply(&self, document: &mut DocumentMut) -> Result<()> {
        self.settings.iter().try_for_each(|(path, value)| {
            set(document, &path.iter().map(String::as_str).collect::<Vec<_>>(), value.clone())
        })
    }
}

/// Applies `change`, and saves the file only if the result still loads.
pub fn edit(paths: &Paths, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<Config> {
    let (text, config) = edited(paths, change)?;
    write_private(&paths.config, text.as_bytes())?;
    Ok(config)
}

fn edited(paths: &Paths, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<(String, Config)> {
    let before = pasted::repair(read_text(&paths.config)?.unwrap_or_default());
    // Our own errors never quote the file, which holds secrets; toml_edit's do.
    Config::parse(&before, paths)?;
    let mut document: DocumentMut = before.parse().ok().context("bot.toml cannot be edited")?;
    change(&mut document)?;
    let after = document.to_string();
    Config::parse(&after, paths).map(|config| (after, config))
}

/// Sets a value such as `["model", "default"]`, and keeps the comments above and beside the old one.
pub fn set(document: &mut DocumentMut, path: &[&str], mut value: Value) -> Result<()> {
    let (key, tables) = path.split_last().context("a setting has a name")?;
    let table = table_at(document, tables)?;
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
    Ok(())
}

/// The table at a path such as `["users", "owner"]`, created if need be.
pub fn table_at<'a>(document: &'a mut DocumentMut, path: &[&str]) -> Result<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in path {
        if !table.contains_key(key) {
            let mut fresh = Table::new();
            fresh.set_implicit(true);
            table.insert(key, Item::Table(fresh));
        }
        let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
        table = inner.with_context(|| format!("`{key}` in bot.toml is not a table"))?;
    }
    Ok(table)
}
