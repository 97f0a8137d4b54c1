//! Which server to talk to, and remembering that.

use std::fmt;
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::config::{self, Paths};
use crate::domain::is_lender_name;
use crate::misuse::misuse;
use crate::oauth::Secret;
use crate::server::wire::About;

pub const TOKEN_VARIABLE: &str = "BATON_TOKEN";

/// An `http`, `https` or `ssh` URL with a host, and with no password.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ServerUrl(Url);

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub url: ServerUrl,
    pub token: Option<Secret>,
    /// For this machine.
    pub name: Option<String>,
}

impl ServerUrl {
    pub fn parse(text: &str) -> Result<ServerUrl> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ssh"));
        let url = url.filter(|url| url.host_str().is_some_and(|host| !host.is_empty())).ok_or_else(|| {
            misuse!(
                "A server's address starts with https://, http:// or ssh://, as in ssh://kim@example.org."
            )
        })?;
        let has_login = url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty());
        if has_login || url.query().is_some() || url.fragment().is_some() {
            return Err(misuse!("Give the server's address alone. A token goes in {TOKEN_VARIABLE}."));
        }
        Ok(ServerUrl(url))
    }

    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn is_ssh(&self) -> bool {
        self.0.scheme() == "ssh"
    }

    /// What to say if others could read along.
    pub fn warning(&self) -> Option<String> {
        let is_loopback = match self.0.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        (self.0.scheme() == "http" && !is_loopback).then(|| {
            format!("{self} is plain HTTP: anyone on the way can read your token, sessions and files. Prefer https:// or ssh://.")
        })
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.as_str().trim_end_matches('/').fmt(f)
    }
}

impl From<ServerUrl> for String {
    fn from(address: ServerUrl) -> String {
        address.to_string()
    }
}

impl TryFrom<String> for ServerUrl {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<ServerUrl> {
        ServerUrl::parse(&text)
    }
}

impl Target {
    /// The server of `--server`, or else of `baton connect`, if there is one.
    pub fn find(paths: &Paths, flag: Option<&str>) -> Result<Option<Target>> {
        let Some(url) = flag.map(ServerUrl::parse).transpose()? else { return Target::saved(paths) };
        let saved = Target::saved(paths)?.filter(|saved| saved.url == url);
        let (token, name) = saved.map(|saved| (saved.token, saved.name)).unwrap_or_default();
        let token = Target::token_in_environment(paths)?.or(token);
        if token.is_none() && !url.is_ssh() {
            return Err(misuse!(
                "Set {TOKEN_VARIABLE} to a token from `baton token create NAME` on the server."
            ));
        }
        Ok(Some(Target { url, token, name }))
    }

    pub fn token_in_environment(paths: &Paths) -> Result<Option<Secret>> {
        // Empty settings still have `.env`, which is all that this needs.
        Ok(config::Config::parse("", paths)?.env(TOKEN_VARIABLE).map(Secret::from))
    }

    fn saved(paths: &Paths) -> Result<Option<Target>> {
        let file = paths.connection();
        // The parser's own message would quote the token.
        let damaged =
            |_| misuse!("{} is damaged. Run `baton connect` again, or `baton disconnect`.", file.display());
        config::read_text(&file)?.map(|text| toml::from_str(&text).map_err(damaged)).transpose()
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        paths.create_home()?;
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(paths.credentials())?;
        config::write_private(&paths.connection(), toml::to_string(self)?.as_bytes())
    }

    /// `false` if none was saved.
    pub fn forget(paths: &Paths) -> Result<bool> {
        match std::fs::remove_file(paths.connection()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed
                .map(|()| true)
                .with_context(|| format!("Cannot remove {}", paths.connection().display())),
        }
    }

    /// What sessions call this machine: the name that it was given, its token's, or its host name.
    pub fn machine(&self, about: &About) -> String {
        let host = rustix::system::uname().nodename().to_string_lossy().to_lowercase();
        let host = host.split('.').next().filter(|name| is_lender_name(name));
        self.name.as_deref().or(about.token.as_deref()).or(host).unwrap_or("laptop").to_owned()
    }
}
