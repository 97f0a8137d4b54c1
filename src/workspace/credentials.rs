//! Where people keep what no tool may read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::disk;
use super::links::real;
use crate::config::{cargo_home, expand_home};

/// Hidden even before they exist, so that the file tools cannot plant one. The last are the sockets of
/// services that would act outside the sandbox.
const ALWAYS: &str = "
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.config/gcloud ~/.config/gh ~/.config/glab-cli
    ~/.config/op ~/.config/rclone ~/.netrc ~/.git-credentials ~/.config/git/credentials ~/.pypirc
    ~/.gem/credentials ~/.pgpass ~/.vault-token ~/.terraform.d/credentials.tfrc.json
    ~/.cache/huggingface/token ~/.password-store ~/.local/share/keyrings ~/.local/share/kwalletd
    ~/.mozilla ~/.config/google-chrome ~/.config/chromium ~/Library/Keychains
    ~/.bash_history ~/.zsh_history ~/.baton ~/.hermes ~/.codex ~/.claude
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private
    /run/user /run/docker.sock /run/dbus /run/systemd/private";

/// Every check of a path goes through all that is hidden, so of these only what exists is added.
const WHERE_PRESENT: &str = include_str!("credentials.txt");

/// Folders of that list that a variable can move. Programs that ignore it still use the usual place.
const MOVABLE: [(&str, &str); 4] = [
    ("~/.config", "XDG_CONFIG_HOME"),
    ("~/.local/share", "XDG_DATA_HOME"),
    ("~/.local/state", "XDG_STATE_HOME"),
    ("~/.cache", "XDG_CACHE_HOME"),
];

/// Variables that name a credential's file or folder.
const VARIABLES: &str = "
    HISTFILE LESSHISTFILE PYTHON_HISTORY NODE_REPL_HISTORY PSQL_HISTORY MYSQL_HISTFILE SQLITE_HISTORY
    REDISCLI_HISTFILE GNUPGHOME PASSWORD_STORE_DIR NETRC PGPASSFILE KUBECONFIG DOCKER_CONFIG REGISTRY_AUTH_FILE
    AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG
    AZURE_CONFIG_DIR GH_CONFIG_DIR GLAB_CONFIG_DIR RCLONE_CONFIG SOPS_AGE_KEY_FILE ANSIBLE_VAULT_PASSWORD_FILE
    HF_TOKEN_PATH CLAUDE_CONFIG_DIR CODEX_HOME HERMES_HOME OPENCLAW_STATE_DIR";

/// Without a token in them, these only say which registry to use, and builds need that.
const BUILD_SETTINGS: [(&str, &[&str]); 9] = [
    ("~/.npmrc", &["_auth", "_password"]),
    ("~/.config/npm/npmrc", &["_auth", "_password"]),
    ("~/.config/pip/pip.conf", &["@"]),
    ("~/.pip/pip.conf", &["@"]),
    ("~/.bundle/config", &["__com:", "__io:"]),
    ("~/.yarnrc.yml", &["npmauth"]),
    ("~/.bunfig.toml", &["token", "password"]),
    ("~/.m2/settings.xml", &["<password>", "<passphrase>"]),
    ("~/.gradle/gradle.properties", &["password", "token", "secret"]),
];

pub fn credentials() -> impl Iterator<Item = PathBuf> {
    let always = ALWAYS.split_whitespace().map(at_home);
    let cargo = ["credentials", "credentials.toml"].map(|name| cargo_home().join(name));
    let named = VARIABLES.split_whitespace().flat_map(paths_in).filter(|path| is_narrow(&real(path)));
    let settings = BUILD_SETTINGS.into_iter().filter(|(path, signs)| holds_any(&at_home(path), signs));
    always.chain(cargo).chain(present()).chain(named).chain(settings.map(|(path, _)| at_home(path)))
}

fn at_home(path: &str) -> PathBuf {
    expand_home(Path::new(path))
}

fn present() -> Vec<PathBuf> {
    let (mut folders, mut found) = (Vec::new(), Vec::new());
    for line in WHERE_PRESENT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            Some(heading) => folders = folders_for(heading),
            None => found.extend(folders.iter().flat_map(|folder| folder.existing(line))),
        }
    }
    found
}

/// Listing it once costs less than asking for each of a hundred names.
struct Folder {
    path: PathBuf,
    /// In lower case, which some file systems do not tell apart. `None` if it cannot be listed.
    names: Option<BTreeSet<String>>,
}

impl Folder {
    fn list(path: PathBuf) -> Folder {
        let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().to_lowercase();
        let names = path.read_dir().and_then(|entries| entries.map(|entry| entry.map(name)).collect());
        Folder { path, names: names.ok() }
    }

    fn existing(&self, line: &str) -> impl Iterator<Item = PathBuf> {
        let may_exist = |path: &&str| {
            let first = path.split_once('/').map_or(*path, |(first, _)| first);
            self.names.as_ref().is_none_or(|names| names.contains(&first.to_ascii_lowercase()))
        };
        line.split(", ").filter(may_exist).map(|path| self.path.join(path)).filter(|path| path.exists())
    }
}

fn folders_for(heading: &str) -> Vec<Folder> {
    let mut folders = heading.strip_prefix('$').map_or_else(|| vec![at_home(heading)], paths_in);
    let moved = MOVABLE.iter().filter(|(usual, _)| *usual == heading);
    folders.extend(moved.flat_map(|(_, variable)| paths_in(variable)));
    folders.dedup();
    folders.into_iter().filter(|folder| folder.is_dir()).map(Folder::list).collect()
}

/// Some take a list, as `KUBECONFIG` does.
fn paths_in(variable: &str) -> Vec<PathBuf> {
    let Some(value) = std::env::var_os(variable) else { return Vec::new() };
    std::env::split_paths(&value).map(|path| expand_home(&path)).filter(|path| path.is_absolute()).collect()
}

/// People point such variables at `/dev/null`, the temp folder or their home, which commands need.
fn is_narrow(path: &Path) -> bool {
    let needed = [at_home("~/.config"), std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    !path.starts_with("/dev") && !needed.iter().any(|folder| real(folder).starts_with(path))
}

fn holds_any(file: &Path, signs: &[&str]) -> bool {
    if !file.exists() {
        return false;
    }
    let bytes = disk::read(&real(file), disk::MAX_FILE_BYTES).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes).to_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}
