//! Where people keep what no tool may read.

use std::path::{Path, PathBuf};

use super::bounds::real;
use super::disk;
use crate::config::{cargo_home, expand_home};

/// Keys, logins and histories, and the sockets of services that would act outside the sandbox.
const CREDENTIALS: &str = "
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.config/gcloud ~/.config/gh ~/.config/glab-cli
    ~/.config/op ~/.config/rclone ~/.netrc ~/.git-credentials ~/.config/git/credentials ~/.pypirc
    ~/.gem/credentials ~/.pgpass ~/.vault-token ~/.terraform.d/credentials.tfrc.json
    ~/.cache/huggingface/token ~/.password-store ~/.local/share/keyrings ~/.local/share/kwalletd
    ~/.mozilla ~/.config/google-chrome ~/.config/chromium ~/Library/Keychains
    ~/.bash_history ~/.zsh_history ~/.baton ~/.hermes ~/.codex ~/.claude
    /etc/shadow /etc/ssl/private /run/user /run/docker.sock /run/dbus /run/systemd/private";

pub fn credentials() -> impl Iterator<Item = PathBuf> {
    // Without a token in it, this file only says which registry to use, and npm needs that.
    let npm = expand_home(Path::new("~/.npmrc"));
    let settings = disk::read(&real(&npm), disk::MAX_FILE_BYTES).unwrap_or_default();
    let npm = ["_auth", "_password"]
        .iter()
        .any(|key| String::from_utf8_lossy(&settings).contains(key))
        .then_some(npm);
    let cargo = ["credentials", "credentials.toml"].map(|name| cargo_home().join(name));
    CREDENTIALS.split_whitespace().map(|path| expand_home(Path::new(path))).chain(cargo).chain(npm)
}
