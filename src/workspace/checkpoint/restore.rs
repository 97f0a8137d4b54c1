//! Carrying out a rollback's steps. Paths are opened one name at a time and never through a link,
//! so nothing is written but at the recorded paths, whatever else is running there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, FileType, Mode, OFlags};

use super::changes::{Change, Changes};
use super::objects::Objects;
use super::plan::Left;
use super::tree::Node;

/// Always the same, so that finishing an interrupted rollback clears away the one that it left.
pub const DRAFT: &str = ".baton-rollback";

/// Gives the steps that could not be taken.
pub fn apply(root: &Path, objects: &Objects, steps: &Changes) -> Result<Left> {
    let opened = fs::create_dir_all(root).and_then(|()| File::open(root));
    let root = opened.with_context(|| format!("Cannot open {}", root.display()))?;
    let mut restorer = Restorer { root, objects, modes: BTreeMap::new() };
    let mut left = Left::new();
    for (path, step) in steps.iter().rev() {
        if let Err(error) = restorer.clear(Path::new(path), step) {
            left.insert(path.clone(), reason(&error));
        }
    }
    for (path, step) in steps {
        if let Some(node) = step.after.as_ref().filter(|_| !left.contains_key(path))
            && let Err(error) = restorer.put(Path::new(path), node)
        {
            left.insert(path.clone(), reason(&error));
        }
    }
    // Deepest first, since a mode may lock a folder.
    while let Some((path, mode)) = restorer.modes.pop_last() {
        let set = |folder: File| Ok(rustix::fs::fchmod(folder, mode)?);
        if let Err(error) = restorer.folder(Path::new(&path)).and_then(set) {
            left.insert(path.clone(), reason(&error));
        }
        restorer.modes.remove(&path);
    }
    Ok(left)
}

fn reason(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::DirectoryNotEmpty => "it holds files that are not part of this rollback".into(),
        ErrorKind::NotADirectory => "a folder above it is now a link or a file".into(),
        kind => format!("the system said \"{kind}\""),
    }
}

struct Restorer<'a> {
    root: File,
    objects: &'a Objects,
    /// The modes that folders get once everything in them is in place.
    modes: BTreeMap<OsString, Mode>,
}

impl Restorer<'_> {
    /// Removes what is there, unless the new thing can take its place in one step.
    fn clear(&mut self, path: &Path, step: &Change) -> io::Result<()> {
        let Some(old) = &step.before else { return Ok(()) };
        if step.after.as_ref().is_some_and(|new| new.is_folder() == old.is_folder()) {
            return Ok(());
        }
        let (folder, name) = self.parent_of(path)?;
        rustix::fs::unlinkat(
            folder,
            name,
            if old.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() },
        )?;
        self.modes.remove(path.as_os_str());
        Ok(())
    }

    fn put(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        let (folder, name) = self.parent_of(path)?;
        match node {
            Node::Folder { mode } => match rustix::fs::mkdirat(&folder, name, Mode::RWXU) {
                Ok(()) | Err(rustix::io::Errno::EXIST) => {
                    self.modes.insert(path.into(), Mode::from_raw_mode(*mode as _));
                    Ok(())
                }
                Err(error) => Err(error.into()),
            },
            Node::Link(target) => {
                replace(&folder, name, |draft| Ok(rustix::fs::symlinkat(target, &folder, draft)?))
            }
            Node::File { mode, content } => replace(&folder, name, |draft| {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(rustix::fs::openat(&folder, draft, flags, Mode::RUSR)?);
                io::copy(&mut self.objects.reader(*content)?, &mut file)?;
                file.set_permissions(Permissions::from_mode(*mode))
            }),
            Node::Skipped(_) => Err(ErrorKind::NotFound.into()),
        }
    }

    fn parent_of<'p>(&mut self, path: &'p Path) -> io::Result<(File, &'p OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.folder(parent)?, name))
    }

    /// Opens a folder, making it and those above it writable for now.
    fn folder(&mut self, path: &Path) -> io::Result<File> {
        let (mut folder, mut reached) = (self.root.try_clone()?, PathBuf::new());
        for name in path {
            reached.push(name);
            let stat = rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
            if FileType::from_raw_mode(stat.st_mode) != FileType::Directory {
                return Err(ErrorKind::NotADirectory.into());
            }
            let mode = Mode::from_raw_mode(stat.st_mode);
            if !mode.contains(Mode::RWXU)
                && rustix::fs::chmodat(&folder, name, mode | Mode::RWXU, AtFlags::empty()).is_ok()
            {
                self.modes.entry(reached.clone().into()).or_insert(mode);
            }
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            folder = rustix::fs::openat(&folder, name, flags, Mode::empty())?.into();
        }
        Ok(folder)
    }
}

/// Makes the new thing under another name first, so that a failure leaves the old one whole.
fn replace(folder: &File, name: &OsStr, make: impl FnOnce(&str) -> io::Result<()>) -> io::Result<()> {
    let discard = || _ = rustix::fs::unlinkat(folder, DRAFT, AtFlags::empty());
    discard();
    make(DRAFT)
        .and_then(|()| Ok(rustix::fs::renameat(folder, DRAFT, folder, name)?))
        .inspect_err(|_| discard())
}
