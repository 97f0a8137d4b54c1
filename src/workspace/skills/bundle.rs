//! The files of a skill, which may lie in a folder that is otherwise hidden from the model.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::store::blob_hash;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;
use crate::workspace::{Local, temp, text};

pub const MAIN_FILE: &str = "SKILL.md";
const MAX_FILES: usize = 2000;
const LARGEST_COPY: u64 = 100 << 20;
const COPY_PREFIX: &str = "baton-skill-";

pub struct Reader {
    bounds: Bounds,
    installed: PathBuf,
    /// The owner's `tools.skills` that are hidden, as another agent's home is.
    borrowed: Vec<PathBuf>,
}

impl Reader {
    pub fn new(local: &Local) -> Reader {
        let (config, bounds) = (local.config(), local.bounds());
        let configured = config.tools.skills.iter().map(|path| real(&config.resolve(path)));
        let borrowed = configured.filter(|root| local.person.is_owner() && bounds.hides(root)).collect();
        Reader { bounds, installed: real(&config.paths.skills()), borrowed }
    }

    /// A link in a skill leads nowhere that the file tools may not go.
    fn locate(&self, folder: &Path, file: &Path) -> Result<PathBuf> {
        let stays_inside =
            file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(stays_inside, "`file` is a path relative to the skill's folder.");
        let path = real(&folder.join(file));
        let is_borrowed = |root: &PathBuf| real(folder).starts_with(root) && path.starts_with(real(folder));
        if path.starts_with(&self.installed) || self.borrowed.iter().any(is_borrowed) {
            Ok(path)
        } else {
            self.bounds.visible(&path.to_string_lossy())
        }
    }

    pub fn text(&self, folder: &Path, file: &Path) -> Result<String> {
        let path = self.locate(folder, file)?;
        ensure!(path.is_file(), "The skill has no such file.");
        Ok(text::read(&path)?.replace("\r\n", "\n"))
    }

    /// A folder from which commands can run the skill's scripts: its own or, since the sandbox
    /// hides the state folder, a copy.
    pub fn within_reach(&self, folder: &Path, files: &[PathBuf]) -> Result<PathBuf> {
        if !self.bounds.hides(&real(folder)) {
            return Ok(folder.to_owned());
        }
        let sources: Vec<_> =
            files.iter().filter_map(|file| Some((file, self.locate(folder, file).ok()?))).collect();
        let stamp = |(_, path): &(_, PathBuf)| {
            path.metadata().map(|file| (path.clone(), file.len(), file.modified().ok()))
        };
        let stamps = sources.iter().map(stamp).collect::<Result<Vec<_>, _>>()?;
        ensure!(
            stamps.iter().map(|(_, bytes, _)| bytes).sum::<u64>() <= LARGEST_COPY,
            "The skill is over 100 MiB. The owner can move it to a folder named in tools.skills."
        );
        let copy = std::env::temp_dir()
            .join(format!("{COPY_PREFIX}{}", &blob_hash(format!("{stamps:?}").as_bytes())[..temp::DIGITS]));
        let is_ours = copy
            .symlink_metadata()
            .is_ok_and(|copy| copy.is_dir() && copy.uid() == rustix::process::geteuid().as_raw());
        if is_ours && sources.iter().all(|(file, _)| copy.join(file).exists()) {
            temp::mark_as_used(&copy);
            return Ok(copy);
        }
        // Each edit of a skill leaves the copy before it behind.
        let fresh = temp::new_folder(COPY_PREFIX, temp::CACHES_KEPT_FOR)?;
        for (file, source) in sources {
            let target = fresh.path().join(file);
            std::fs::create_dir_all(target.parent().unwrap_or(fresh.path()))?;
            std::fs::copy(source, target)?;
        }
        let fresh = fresh.keep();
        Ok(if std::fs::rename(&fresh, &copy).is_ok() { copy } else { fresh })
    }
}

pub fn is_clutter(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "node_modules" || name == "__pycache__"
}

/// All but `SKILL.md`, relative to the folder.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| !is_clutter(entry.file_name()));
    let files = walk.build().flatten().filter(|entry| entry.path().is_file());
    let names = files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
    names.filter(|name| name != Path::new(MAIN_FILE)).take(MAX_FILES).collect()
}
