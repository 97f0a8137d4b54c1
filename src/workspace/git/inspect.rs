//! What git would run or reach, outside the sandbox, because of files that the sandbox can write.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::config::{self, Setting};
use super::controls::{children, hooks_folder};
use super::hooks::{HOOKS, is_executable};
use super::query::query;
use super::repository::{Repository, text};
use crate::config::expand_home;
use crate::secrets;
use crate::workspace::bounds::Bounds;
use crate::workspace::disk;
use crate::workspace::links::real;

const MAX_REPOSITORIES: usize = 500;

#[derive(Debug, Default, PartialEq)]
pub struct Setup {
    /// Where the remotes are, without passwords.
    pub remotes: BTreeSet<String>,
    /// `key = value`, for those that can run a program or redirect git.
    pub settings: BTreeSet<String>,
    pub confined_hooks: BTreeSet<String>,
    pub unconfined_hooks: BTreeSet<String>,
    /// Of the settings, the unconfined hooks and the files that they name.
    pub digests: BTreeSet<String>,
}

/// For git in any of `folders`, given these `remotes` on its command line.
/// `wrapped` says whether its hooks will be confined.
pub fn inspect(bounds: &Bounds, folders: &[PathBuf], remotes: &[String], wrapped: bool) -> Result<Setup> {
    let mut inspector = Inspector { bounds, wrapped, seen: BTreeSet::new(), setup: Setup::default() };
    for folder in folders {
        if !inspector.repository(folder, remotes, Role::Own)? {
            // `git clone` needs no repository.
            remotes.iter().try_for_each(|remote| inspector.remote(folder, remote))?;
        }
    }
    Ok(inspector.setup)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Own,
    Submodule,
    /// Git clears its environment for the other end of a push, so the wrappers do not hold there.
    Remote,
}

struct Place {
    /// Git resolves relative paths from here.
    top: PathBuf,
    git_dir: PathBuf,
}

struct Inspector<'a> {
    bounds: &'a Bounds,
    wrapped: bool,
    seen: BTreeSet<(PathBuf, Role)>,
    setup: Setup,
}

impl Inspector<'_> {
    fn git(&self, Place { top, git_dir }: &Place, arguments: &[&str]) -> Result<String> {
        let git_dir = git_dir.to_string_lossy();
        let arguments = [&["--git-dir", &*git_dir], arguments].concat();
        Ok(query(self.bounds, top, &arguments, &[])?.unwrap_or_default())
    }

    /// `false` if git finds none there.
    fn repository(&mut self, folder: &Path, named: &[String], role: Role) -> Result<bool> {
        let bounds = self.bounds;
        let path = |option| -> Result<Option<PathBuf>> {
            let printed = query(bounds, folder, &["rev-parse", option], &[])?.unwrap_or_default();
            printed.strip_suffix('\n').map(|path| Ok(real(&folder.join(readable(path)?)))).transpose()
        };
        let Some((git_dir, common_dir)) = path("--git-dir")?.zip(path("--git-common-dir")?) else {
            return Ok(false);
        };
        if !self.seen.insert((git_dir.clone(), role)) {
            return Ok(true);
        }
        ensure!(self.seen.len() <= MAX_REPOSITORIES, "There are too many repositories here to check.");
        let top = if role == Role::Remote { None } else { path("--show-toplevel")? };
        let top = top.filter(|top| top.is_dir()).unwrap_or_else(|| git_dir.clone());
        let settings = config::in_effect(self.bounds, &top, &git_dir)?;
        let checkout = Repository::around(folder).map(|repository| repository.work_tree);
        let is_wrapped = self.wrapped && role != Role::Remote;

        for setting in &settings {
            let is_covered = setting.is("core.hookspath")
                || (is_wrapped && setting.is("core.fsmonitor"))
                || (setting.is("core.worktree") && Some(setting.path_from(&git_dir)) == checkout);
            let is_risky = !setting.is_harmless() && !setting.is_address() && !is_covered;
            if is_risky && self.bounds.can_supply(&setting.file) && !self.bounds.hides(&setting.file) {
                self.setting(setting, &top);
            }
        }
        self.hooks(&hooks_folder(&top, &common_dir, &settings), is_wrapped);
        if role != Role::Remote {
            let place = Place { top, git_dir };
            self.remotes(&place, &common_dir, &settings, named, role)?;
            self.submodules(&place)?;
        }
        Ok(true)
    }

    fn setting(&mut self, Setting { key, value, file }: &Setting, top: &Path) {
        let words = value.split(|c: char| c.is_whitespace() || "!=;'\"".contains(c));
        let named = words.map(|word| real(&top.join(expand_home(Path::new(word)))));
        let files: Vec<_> = named.filter(|file| file.is_file()).map(|file| self.digest_of(&file)).collect();
        self.setup.digests.insert(digest(format!("{file:?} {key} {value} {files:?}").as_bytes()));
        let shown = if key.ends_with(".extraheader") { "[secret]" } else { value };
        let place = if *file == top.join(".git/config") && self.bounds.workspace.starts_with(top) {
            String::new()
        } else {
            format!(" (in {})", self.bounds.name(file))
        };
        self.setup.settings.insert(without_passwords(&format!("{key} = {shown}{place}")));
    }

    fn digest_of(&self, file: &Path) -> String {
        match disk::read(file, disk::MAX_FILE_BYTES) {
            _ if !self.bounds.can_supply(file) || self.bounds.hides(file) => String::new(),
            Ok(bytes) => digest(&bytes),
            Err(_) => format!("{:?}", file.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))),
        }
    }

    fn hooks(&mut self, folder: &Path, is_wrapped: bool) {
        let names = HOOKS.split_whitespace().chain(["push-to-checkout", "proc-receive"]);
        for hook in names.map(|name| folder.join(name)).filter(|hook| is_executable(hook)) {
            if is_wrapped {
                self.setup.confined_hooks.insert(self.bounds.name(&hook));
            } else if self.bounds.can_supply(&hook) {
                self.setup
                    .digests
                    .insert(digest(format!("{hook:?} {}", self.digest_of(&real(&hook))).as_bytes()));
                self.setup.unconfined_hooks.insert(self.bounds.name(&hook));
            }
        }
    }

    fn remotes(
        &mut self,
        place: &Place,
        common_dir: &Path,
        settings: &[Setting],
        named: &[String],
        role: Role,
    ) -> Result<()> {
        let top = &place.top;
        // These are the addresses after `insteadOf`.
        let listed = self.git(place, &["remote", "-v"])?;
        let listed = listed.lines().filter_map(|line| {
            let (name, rest) = line.split_once('\t')?;
            let (address, _) = rest.rsplit_once(" (")?;
            Some((name, address))
        });
        let (names, addresses): (BTreeSet<_>, BTreeSet<_>) = listed.unzip();
        // A name that is no remote's is an address too.
        let defaults =
            settings.iter().filter(|setting| setting.names_a_remote()).map(|setting| &setting.value);
        let others = named.iter().chain(defaults).map(String::as_str).filter(|name| !names.contains(name));
        // A branch that tracks a local one has this repository as its remote.
        let others = others.filter(|name| *name != ".");
        for address in addresses.into_iter().chain(others) {
            if role == Role::Own {
                self.setup.remotes.insert(without_passwords(address));
            }
            self.remote(top, readable(address)?)?;
        }
        for file in ["remotes", "branches"].iter().flat_map(|name| children(&real(&common_dir.join(name)))) {
            let value = text(&file).unwrap_or_default();
            self.setting(&Setting { key: "remote".into(), value, file }, top);
        }
        Ok(())
    }

    /// Looks into it, if it is on this machine and within the sandbox's reach.
    fn remote(&mut self, top: &Path, address: &str) -> Result<()> {
        let path = top.join(expand_home(Path::new(address.strip_prefix("file://").unwrap_or(address))));
        // Git tries these endings too.
        for ending in ["", ".git"] {
            let mut folder = path.components().as_path().as_os_str().to_owned();
            folder.push(ending);
            let folder = PathBuf::from(folder);
            let is_repository = ["HEAD", ".git"].iter().any(|name| folder.join(name).exists());
            if is_repository && self.bounds.can_supply(&real(&folder).join(".git")) {
                self.repository(&real(&folder), &[], Role::Remote)?;
            }
        }
        Ok(())
    }

    /// Git enters any repository that the index names, even for `git status`.
    fn submodules(&mut self, place: &Place) -> Result<()> {
        let index = self.git(place, &["ls-files", "--stage", "-z"])?;
        let gitlinks = index.split('\0').filter(|entry| entry.starts_with("160000 "));
        for (_, name) in gitlinks.filter_map(|entry| entry.split_once('\t')) {
            let folder = place.top.join(readable(name)?);
            if folder.join(".git").exists() {
                self.repository(&real(&folder), &[], Role::Submodule)?;
            }
        }
        Ok(())
    }
}

/// A path that was not UTF-8 would lead elsewhere, and what is there would go unchecked.
fn readable(path: &str) -> Result<&str> {
    ensure!(
        !path.contains(char::REPLACEMENT_CHARACTER),
        "Cannot check git's settings in {path}: it is not UTF-8."
    );
    Ok(path)
}

fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// An address may hold a token in the place of a user's name, too.
pub fn without_passwords(text: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(https?://)[\w.~%:+=-]+@").expect("it is valid"));
    secrets::mask(&LOGIN.replace_all(text, "$1[secret]@"))
}
