//! Git's settings as git itself reads them, and which of them are harmless.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::query::query;
use crate::config::expand_home;
use crate::workspace::bounds::Bounds;
use crate::workspace::links::real;

/// They neither run a program nor choose where data goes. Git has too many others to list those.
/// `*` stands for any subsection, or at the end for any name.
const HARMLESS: &str = "
    user.name user.email author.* committer.* color.* color.*.* advice.* index.* rerere.* status.* log.* pack.*
    init.defaultbranch pull.rebase pull.ff push.autosetupremote fetch.prune gc.auto maintenance.auto
    commit.gpgsign commit.verbose tag.gpgsign merge.ff merge.conflictstyle diff.algorithm diff.renames
    rebase.autostash rebase.autosquash rebase.updaterefs branch.autosetupmerge branch.autosetuprebase branch.sort
    core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
    core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.abbrev core.whitespace
    core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.commentchar core.sharedrepository
    extensions.worktreeconfig extensions.objectformat extensions.refstorage extensions.relativeworktrees
    branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base
    remote.*.fetch remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved
    user.signingkey user.useconfigonly diff.colormoved diff.colormovedws diff.context diff.mnemonicprefix
    diff.noprefix diff.indentheuristic column.* tag.sort blame.date blame.ignorerevsfile grep.* merge.log
    fetch.prunetags fetch.parallel fetch.writecommitgraph feature.manyfiles core.longpaths core.compression
    submodule.active submodule.*.active submodule.*.url submodule.*.branch
    lfs.repositoryformatversion lfs.*.access lfs.*.locksverify receive.denynonfastforwards";
/// They take a remote's name, but also an address.
const NAME_A_REMOTE: &str = "branch.*.remote branch.*.pushremote remote.pushdefault";

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub key: String,
    pub value: String,
    pub file: PathBuf,
}

impl Setting {
    pub fn is(&self, patterns: &str) -> bool {
        matches(patterns, &self.key)
    }

    pub fn is_harmless(&self) -> bool {
        is_harmless(&self.key, &self.value)
    }

    pub fn is_address(&self) -> bool {
        self.is("remote.*.url remote.*.pushurl")
    }

    pub fn names_a_remote(&self) -> bool {
        self.is(NAME_A_REMOTE)
    }

    /// The value as a path.
    pub fn path_from(&self, folder: &Path) -> PathBuf {
        real(&folder.join(expand_home(Path::new(&self.value))))
    }
}

pub fn is_harmless(key: &str, value: &str) -> bool {
    matches(HARMLESS, key)
        || (matches(NAME_A_REMOTE, key) && !value.contains(['/', ':', '$']))
        || (matches("push.default", key) && value != "matching")
}

fn matches(patterns: &str, key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let Some(((section, _), (rest, name))) = key.split_once('.').zip(key.rsplit_once('.')) else {
        return false;
    };
    let start = if rest == section { section.to_owned() } else { format!("{section}.*") };
    let forms = [format!("{start}.{name}"), format!("{start}.*")];
    patterns.split_whitespace().any(|pattern| forms.iter().any(|form| form == pattern))
}

/// All that hold in the repository at `top`, from every file and its includes. Later ones win.
pub fn in_effect(bounds: &Bounds, top: &Path, git_dir: &Path) -> Result<Vec<Setting>> {
    let arguments = ["--git-dir", &git_dir.to_string_lossy(), "config", "--list", "-z", "--show-origin"];
    let listed = query(bounds, top, &arguments, &[])?.unwrap_or_default();
    let fields: Vec<_> = listed.split_terminator('\0').collect();
    let from_file = |pair: &[&str]| Some(setting(pair[1], real(&top.join(pair[0].strip_prefix("file:")?))));
    Ok(fields.chunks_exact(2).filter_map(from_file).collect())
}

/// One file's, without its includes. `None` if git cannot read it.
pub fn parse(bounds: &Bounds, text: &[u8]) -> Option<Vec<Setting>> {
    let listed = query(bounds, Path::new("/"), &["config", "--file", "-", "--list", "-z"], text).ok()??;
    Some(listed.split_terminator('\0').map(|field| setting(field, PathBuf::new())).collect())
}

fn setting(field: &str, file: PathBuf) -> Setting {
    let (key, value) = field.split_once('\n').unwrap_or((field, ""));
    Setting { key: key.into(), value: value.into(), file }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_settings_are_harmless() {
        for (key, value) in [("User.Name", "x"), ("branch.v1.2.merge", "x"), ("branch.a/b.remote", "origin")]
        {
            assert!(is_harmless(key, value), "{key}");
        }
        for (key, value) in [
            ("core.sshCommand", "x"),
            ("branch.main.remote", "/tmp/x"),
            ("submodule.x.update", "!x"),
            ("alias.user.name", "x"),
            ("log.x.y", "x"),
            ("user", ""),
        ] {
            assert!(!is_harmless(key, value), "{key}");
        }
    }
}
