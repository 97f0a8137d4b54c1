//! Changing `bot.toml` while keeping the user's comments and layout.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{Config, Paths, read_text};

/// Applies `change`, and saves the file only if the result still loads.
pub fn edit(paths: &Paths, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<Config> {
    let before = read_text(&paths.config)?.unwrap_or_default();
    // Our own errors never quote the file, which holds secrets; toml_edit's do.
    Config::parse(&before, paths)?;
    let mut document: DocumentMut = before.parse().ok().context("bot.toml cannot be edited")?;
    change(&mut document)?;
    let after = document.to_string();
    let config = Config::parse(&after, paths)?;
    write_private(&paths.config, after.as_bytes())?;
    Ok(config)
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

/// Replaces a file in one step, through a link if it is one, with mode 0600.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("Cannot write {}", path.display()))
}
