//! Where `/cd` leads: to a folder of the server's, or to one that another machine lends.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::Local;
use super::lending::Lent;
use crate::config::expand_home;
use crate::domain::{Folder, SERVER, split_machine};
use crate::misuse::misuse;
use crate::store::{Db, Offer};
use crate::words;

/// Without a machine's name, `typed` is on the machine of `current`. `here` is on the server.
pub async fn find(here: &Local, current: &Folder, typed: &str) -> Result<Folder> {
    let typed = typed.trim_matches(['"', '\'', '`']);
    let is_plain_folder = current.here().is_some_and(|path| path.join(typed).is_dir());
    match (split_machine(typed).filter(|_| !is_plain_folder), &current.machine) {
        (Some((machine, "")), _) if machine.eq_ignore_ascii_case(SERVER) => {
            Ok(here.config().workspace().into())
        }
        (Some((machine, rest)), _) if machine.eq_ignore_ascii_case(SERVER) => {
            on_server(here, &expand_home(Path::new("~")), rest.trim_start())
        }
        (Some((machine, rest)), _) => on_lender(here, machine, None, rest.trim_start()).await,
        (None, Some(machine)) => on_lender(here, machine, Some(&current.path), typed).await,
        (None, None) => on_server(here, &current.path, typed),
    }
}

fn on_server(here: &Local, from: &Path, typed: &str) -> Result<Folder> {
    let wanted = from.join(expand_home(Path::new(typed)));
    let folder = wanted.canonicalize().ok().filter(|folder| folder.is_dir() && folder.to_str().is_some());
    let folder =
        folder.ok_or_else(|| misuse!("There is no folder {}.", words::code(&wanted.to_string_lossy())))?;
    if here.config().paths.home.canonicalize().is_ok_and(|home| folder.starts_with(home)) {
        return Err(misuse!("That is Baton's own state folder, which tools may not touch. Choose another."));
    }
    Ok(folder.into())
}

async fn on_lender(here: &Local, machine: &str, from: Option<&Path>, typed: &str) -> Result<Folder> {
    let offers = here.store.read(connected_offers)?;
    let mut own = offers.iter().rev().filter(|offer| offer.machine.eq_ignore_ascii_case(machine));
    let Some(folder) = own.find_map(|offer| lent_folder(offer, from, typed)) else {
        let is_there = offers.iter().any(|offer| offer.machine.eq_ignore_ascii_case(machine));
        let why = if is_there { "is not lending that folder" } else { "is away, or is no machine's name" };
        let fix = format!("Run `baton lend` in the folder, or choose another:\n\n{}", choices(&offers));
        return Err(misuse!("{} {why}. {fix}", words::code(machine)));
    };
    Lent::new(here.clone(), folder, None).locate().await
}

/// With no folder to start `from`, a relative path starts at the home folder, or at a lent folder's own name.
fn lent_folder(offer: &Offer, from: Option<&Path>, typed: &str) -> Option<Folder> {
    let typed = Path::new(typed);
    let readings = match (typed.strip_prefix("~"), from) {
        (Ok(rest), _) => vec![offer.home.join(rest)],
        (_, Some(from)) => vec![from.join(typed)],
        _ if typed.as_os_str().is_empty() => offer.folders.clone(),
        _ => {
            let parents = offer.folders.iter().filter_map(|folder| folder.parent());
            [&*offer.home].into_iter().chain(parents).map(|start| start.join(typed)).collect()
        }
    };
    readings
        .iter()
        .map(|path| Folder::on(&offer.machine, without_dots(path)))
        .find(|folder| offer.covers(folder))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

pub fn connected_offers(db: &Db) -> Result<Vec<Offer>> {
    Ok(db
        .lenders()?
        .into_iter()
        .filter(|lender| lender.is_connected(db))
        .map(|lender| lender.offer)
        .collect())
}

/// Where a session can move to, in Markdown.
pub fn choices(offers: &[Offer]) -> String {
    let lent =
        offers.iter().flat_map(|offer| offer.folders.iter().map(|path| Folder::on(&offer.machine, path)));
    let mut lines: Vec<_> =
        lent.map(|folder| format!("- {}", words::code(&format!("/cd {folder}")))).collect();
    lines.sort();
    lines.dedup();
    lines.push(format!("- `/cd {SERVER}:` for the server's own workspace"));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::LenderKind;

    #[test]
    fn a_lent_folder_is_found_as_people_type_it() {
        let offer = Offer {
            machine: "laptop".into(),
            identity: String::new(),
            kind: LenderKind::Service,
            folders: vec!["/home/kim/code/pay".into()],
            home: "/home/kim".into(),
            has_browser: false,
            has_checkpoint_ids: true,
        };
        let find = |from: Option<&str>, typed| {
            lent_folder(&offer, from.map(Path::new), typed).map(|found| found.path)
        };
        for typed in ["", "pay", "pay/", "code/pay", "~/code/pay", "/home/kim/code/pay/src/.."] {
            assert_eq!(find(None, typed), Some("/home/kim/code/pay".into()), "{typed}");
        }
        assert_eq!(find(Some("/home/kim/code/pay/src"), "../docs"), Some("/home/kim/code/pay/docs".into()));
        for typed in ["~", "pay/..", "code/payroll", "/etc"] {
            assert_eq!(find(None, typed), None, "{typed}");
        }
    }
}
