//! Keeps the files that people send where their tools can read them, and clears the old ones.
//!
//! They lie outside the state folder, which tools cannot read, and outside the workspace, whose
//! changes count as the agent's.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, DirEntry};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::config::expand_home;

pub const ROOT: &str = "~/.cache/baton-uploads";
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// For each person.
const MAX_BYTES: u64 = 1 << 30;
const ID_DIGITS: usize = 12;
const MAX_STEM_BYTES: usize = 100;
const MAX_EXTENSION_BYTES: usize = 12;

fn root() -> PathBuf {
    expand_home(Path::new(ROOT))
}

fn folder_of(person: &str) -> PathBuf {
    root().join(person)
}

/// The folders of everyone else, whether or not the settings still name them.
pub fn folders_of_others(person: &str) -> impl Iterator<Item = PathBuf> {
    folders_in(&root()).filter(move |entry| entry.file_name() != person).map(|entry| entry.path())
}

pub fn create_folder_of(person: &str) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder_of(person))?;
    // For a home folder that is a repository or a workspace.
    match fs::File::create_new(root().join(".gitignore")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        created => created?.write_all(b"/*\n"),
    }
}

/// The path follows from the content, so a turn that is run again leaves no second copy. Blocks.
pub fn save(person: &str, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    create_folder_of(person)?;
    let name = safe_name(name);
    let id = blake3::Hasher::new().update(name.as_bytes()).update(b"/").update(bytes).finalize().to_hex();
    let folder = folder_of(person).join(&id[..ID_DIGITS]);
    fs::create_dir_all(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    let path = folder.join(name);
    draft.persist(&path)?;
    clear_old();
    Ok(path)
}

/// The ids of the person's files whose paths are in these texts.
pub fn mentioned(person: &str, texts: &[&str]) -> BTreeSet<String> {
    let folder = format!("{}/", folder_of(person).display());
    let after_folder = texts.iter().flat_map(|text| text.split(&folder).skip(1));
    after_folder.filter_map(|rest| rest.get(..ID_DIGITS)).filter(|id| is_id(id)).map(str::to_owned).collect()
}

pub fn remove(person: &str, id: &str) -> io::Result<()> {
    match fs::remove_dir_all(folder_of(person).join(id)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn is_id(name: &str) -> bool {
    name.len() == ID_DIGITS && name.chars().all(|c| c.is_ascii_hexdigit())
}

/// One that needs no quotes in a shell, and is neither hidden nor an option.
fn safe_name(name: &str) -> String {
    let name: String = name.rsplit(['/', '\\']).next().unwrap_or_default().nfc().collect();
    let plain = |part: &str, limit: usize| {
        let words = part.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c) && !"-_.".contains(c));
        let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let joined = joined.trim_matches(['.', '-']);
        joined[..joined.floor_char_boundary(limit)].to_owned()
    };
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let (stem, extension) = (plain(stem, MAX_STEM_BYTES), plain(extension, MAX_EXTENSION_BYTES));
    let stem = if stem.is_empty() { "file".into() } else { stem };
    if extension.is_empty() { stem } else { format!("{stem}.{extension}") }
}

/// Blocks.
pub fn clear_old() {
    for person in folders_in(&root()) {
        let mut uploads: Vec<_> = folders_in(&person.path()).filter_map(Upload::at).collect();
        uploads.sort_by_key(|upload| Reverse(upload.saved));
        let mut total = 0;
        for upload in uploads {
            total += upload.bytes;
            let is_due = total > MAX_BYTES || upload.saved.elapsed().is_ok_and(|age| age > KEPT_FOR);
            if is_due && let Err(error) = fs::remove_dir_all(&upload.folder) {
                tracing::warn!("cannot clear {}: {error}", upload.folder.display());
            }
        }
    }
}

struct Upload {
    folder: PathBuf,
    saved: SystemTime,
    bytes: u64,
}

impl Upload {
    /// `None` for a folder that `save` did not make.
    fn at(entry: DirEntry) -> Option<Upload> {
        let name = entry.file_name().into_string().ok()?;
        if !is_id(&name) {
            return None;
        }
        let files = entry.path().read_dir().ok()?.flatten().filter_map(|file| file.metadata().ok());
        let bytes = files.map(|file| file.len()).sum();
        Some(Upload { folder: entry.path(), saved: entry.metadata().ok()?.modified().ok()?, bytes })
    }
}

/// Links are left out, so that nothing is cleared through one.
fn folders_in(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_its_folder_and_needs_no_quotes() {
        for (sent, saved) in [
            ("Q3 report (final).xlsx", "Q3_report_final.xlsx"),
            ("../../.ssh/authorized_keys", "authorized_keys"),
            ("C:\\Users\\a\\Счёт.tar.gz", "Счёт.tar.gz"),
            ("-rf $(id)\n.sh", "rf_id.sh"),
            ("हिन्दी ที่นี่.pdf", "हिन्दी_ที่นี่.pdf"),
            (".env", "file.env"),
            ("..", "file"),
            ("", "file"),
        ] {
            assert_eq!(safe_name(sent), saved);
        }
        assert_eq!(safe_name(&format!("{}.pdf", "é".repeat(300))), format!("{}.pdf", "é".repeat(50)));
    }
}
