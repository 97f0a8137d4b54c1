//! `SOUL.md`, and the memories, which become the owner's notes.

use anyhow::Result;

use super::{Hermes, Report};
use crate::config::{Paths, write_private};
use crate::domain::Person;
use crate::misuse::Misuse;
use crate::store::{Db, MAX_NOTE_CHARS, Store, blob_hash};
use crate::words;
use crate::workspace::{self, MAX_SOUL_BYTES};

const SOUL: &str = "SOUL.md";
/// What is about the user comes first, in case not all fits.
const MEMORIES: [&str; 2] = ["memories/USER.md", "memories/MEMORY.md"];
/// The hashes of the texts that Hermes's installers put in `SOUL.md`.
const STOCK_SOULS: [&str; 3] = [
    "83d01da847ad6f9bf049519159357b31",
    "6d451cb361ce887c2291c9a23b4a46e4",
    "aecda0790e807bbd62236a42e8851cea",
];

/// `None` if it is missing or blank, or cannot be read.
fn read(hermes: &Hermes, name: &str, report: &mut Report) -> Option<String> {
    let text = workspace::read_text(&hermes.folder.join(name));
    let text = text.map_err(|error| report.left_out.push(format!("{name}: {error:#}"))).ok()??;
    Some(text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())
}

pub async fn import_soul(hermes: &Hermes, paths: &Paths, store: &Store, report: &mut Report) -> Result<()> {
    let Some(text) = read(hermes, SOUL, report) else { return Ok(()) };
    let hash = blob_hash(text.as_bytes());
    let key = format!("import/hermes/soul/{hash}");
    if store.read(|db| db.fact(&key))?.is_some() {
        return Ok(());
    } else if STOCK_SOULS.contains(&&*hash) {
        report.left_out.push(format!("{SOUL}: it is the one that Hermes comes with"));
        return Ok(());
    }
    match workspace::read_soul(paths).as_deref() {
        Ok("") => {
            write_private(&paths.soul(), format!("{text}\n").as_bytes())?;
            report.added.push(SOUL.into());
            if text.len() > MAX_SOUL_BYTES {
                let limit = words::grouped(MAX_SOUL_BYTES as u64);
                report.to_do.push(format!("Shorten {SOUL}: the model gets at most {limit} bytes of it."));
            }
        }
        Ok(ours) if ours.contains(&text) => {}
        _ => {
            report.left_out.push(format!("{SOUL}: Baton has another. Copy over what you want of it"));
            return Ok(());
        }
    }
    store.write(move |db| db.set_fact(&key, Some(""))).await
}

pub async fn import_notes(hermes: &Hermes, store: &Store, report: &mut Report) -> Result<()> {
    for name in MEMORIES {
        let (mut added, mut refusals) = (0, Vec::new());
        for note in notes_in(&read(hermes, name, report).unwrap_or_default()) {
            match store.write(move |db| add(db, &note)).await {
                Ok(is_new) => added += u64::from(is_new),
                Err(error) => refusals.push(error.downcast::<Misuse>()?.0),
            }
        }
        if added > 0 {
            report.added.push(format!("{} from {name}, which /memory lists", words::count(added, "note")));
        }
        refusals.sort();
        for same in refusals.chunk_by(|a, b| a == b) {
            let count = words::count(same.len() as u64, "note");
            report.left_out.push(format!("{count} from {name}. {} Then import again.", same[0]));
        }
    }
    Ok(())
}

/// `false` if the owner has the note, or has had it.
fn add(db: &Db, note: &str) -> Result<bool> {
    let (owner, key) = (Person::owner(), format!("import/hermes/note/{}", blob_hash(note.as_bytes())));
    if db.fact(&key)?.is_some() {
        return Ok(false);
    }
    let known = db.notes(&owner, true)?;
    let id = db.keep_note(&owner, true, note)?;
    db.set_fact(&key, Some(""))?;
    Ok(known.iter().all(|(other, _)| *other != id))
}

/// Entries end at a line of `§`. One that is too long for a note is split between lines.
fn notes_in(text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let mut notes = Vec::new();
    for entry in lines.split(|line| line.trim() == "§") {
        let mut pieces: Vec<String> = Vec::new();
        for line in entry {
            match pieces.last_mut() {
                Some(piece) if piece.chars().count() + line.chars().count() < MAX_NOTE_CHARS => {
                    piece.extend(["\n", line]);
                }
                _ => pieces.push((*line).to_owned()),
            }
        }
        notes.append(&mut pieces);
    }
    notes
}
