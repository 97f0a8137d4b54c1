//! Systems other than Linux, which have no sandbox.

use std::io;
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::net::TcpSocket;
use tokio::process::Command;

use crate::config::{Config, Network};
use crate::workspace::bounds::Bounds;

pub fn why_no_sandbox() -> Option<&'static str> {
    Some("the sandbox needs Landlock, which only Linux has")
}

pub fn guards_signals() -> bool {
    false
}

pub fn confine(_: &mut Command, _: &Bounds, _: Network) -> Result<()> {
    bail!("There is no sandbox on this system.")
}

pub fn isolate(_: &mut Command, _: Option<Arc<Namespace>>, _: &Bounds, _: bool) -> Result<()> {
    bail!(
        "Not run: only Linux can hold a command to tools.network. \
         The owner can set tools.approval to \"auto\", which asks before each command."
    )
}

pub fn remove_unused_caches(_: &Config) {}

pub struct Namespace;

impl Namespace {
    pub fn new() -> io::Result<Namespace> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn socket(self: &Arc<Self>, _ipv6: bool) -> io::Result<TcpSocket> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
