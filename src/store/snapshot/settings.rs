//! Putting back a snapshot's settings, all but `[users]`, so that revoked access stays revoked.

use anyhow::Result;
use toml::Table;
use toml_edit::DocumentMut;

use super::snapshot_dir::{Snapshot, copy_if_present};
use crate::config::{Config, Paths, read_text, write_private};
use crate::domain::OWNER;

/// Gives a sentence on what became of the settings. `all` is every snapshot, newest first.
pub fn restore(live: &Paths, snapshot: &Snapshot, all: &[Snapshot]) -> Result<&'static str> {
    let Some(saved) = text_of(&snapshot.paths).filter(|text| Config::parse(text, &snapshot.paths).is_ok())
    else {
        return Ok("Settings: left as they are, because it holds no bot.toml that loads.");
    };
    let (users, sentence) = match text_of(live).as_deref().and_then(users_in) {
        Some(users) => (users, "Settings: put back, except `[users]`, which stays as it is today."),
        None => (
            last_known_owner(all),
            "Settings: put back. Today's `[users]` could not be read, so only the owner has access. Add the \
             others again with `baton pair NAME`.",
        ),
    };
    let text = with_users(&saved, users)?;
    if Config::parse(&text, &snapshot.paths).is_err() {
        return Ok("Settings: left as they are, because today's `[users]` cannot be joined to them.");
    }
    copy_if_present(&snapshot.paths.env_file(), &live.env_file())?;
    write_private(&live.config, text.as_bytes())?;
    Ok(sentence)
}

/// Gives a sentence on what became of `SOUL.md`, if there is one.
pub fn restore_soul(live: &Paths, snapshot: &Snapshot) -> Result<Option<&'static str>> {
    if !snapshot.paths.soul().exists() {
        return Ok(live
            .soul()
            .exists()
            .then_some("SOUL.md: left as it is, because the snapshot holds none."));
    }
    let Ok(soul) = live.checked_soul() else {
        return Ok(Some("SOUL.md: left as it is, because it is a link to another kind of file."));
    };
    copy_if_present(&snapshot.paths.soul(), &soul)?;
    Ok(Some("SOUL.md: put back."))
}

fn text_of(paths: &Paths) -> Option<String> {
    read_text(&paths.config).ok().flatten()
}

/// A file's `[users]` tables alone, if they make sense, even when the rest of it does not.
fn users_in(text: &str) -> Option<DocumentMut> {
    let mut document: DocumentMut = text.parse().ok().or_else(|| users_sections(text)?.parse().ok())?;
    document.retain(|key, _| key == "users");
    toml::from_str::<Config>(&document.to_string()).ok().map(|_| document)
}

fn users_sections(text: &str) -> Option<String> {
    let mut inside = false;
    let wanted = |line: &&str| {
        if let Some(heading) = line.trim_start().strip_prefix('[') {
            inside = heading.trim_start().starts_with("users");
        }
        inside
    };
    Some(text.lines().filter(wanted).collect::<Vec<_>>().join("\n")).filter(|kept| !kept.is_empty())
}

fn last_known_owner(all: &[Snapshot]) -> DocumentMut {
    let mut document =
        all.iter().find_map(|snapshot| users_in(&text_of(&snapshot.paths)?)).unwrap_or_default();
    if let Some(users) = document.get_mut("users").and_then(|users| users.as_table_like_mut()) {
        let members: Vec<_> =
            users.iter().map(|(name, _)| name.to_owned()).filter(|name| name != OWNER).collect();
        members.iter().for_each(|name| drop(users.remove(name)));
    }
    document
}

fn with_users(saved: &str, mut users: DocumentMut) -> Result<String> {
    let meaning = |text: &str| text.parse::<Table>().ok().and_then(|mut table| table.remove("users"));
    if meaning(saved) == meaning(&users.to_string()) {
        return Ok(saved.to_owned());
    }
    let mut document: DocumentMut = saved.parse()?;
    document.remove("users");
    if let Some(users) = users.remove("users") {
        document.insert("users", users);
    }
    Ok(document.to_string())
}
