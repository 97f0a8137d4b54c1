//! Setting a command up: its shell, its environment, its network and its sandbox.

use std::path::Path;

use anyhow::Result;
use tokio::process::Command;

use super::checkout::Checkout;
use super::plan::Plan;
use crate::config::Config;
use crate::workspace::bounds::Bounds;
use crate::workspace::network::Link;
use crate::workspace::{Local, process, sandbox, unconfined};

pub struct Launch<'a> {
    pub local: &'a Local,
    pub config: &'a Config,
    pub script: &'a str,
    pub folder: &'a Path,
    pub plan: &'a Plan,
    pub checkout: Checkout,
    /// It runs outside the sandbox, with the owner's approval.
    pub is_exposed: bool,
}

pub struct Prepared {
    pub command: Command,
    pub link: Option<Link>,
    pub bounds: Bounds,
}

impl Launch<'_> {
    /// It does not start the command.
    pub async fn prepare(&self, bounds: Bounds) -> Result<Prepared> {
        let Launch { local, config, script, folder, plan, .. } = *self;
        let mut command = if self.is_exposed && unconfined::needs_guard(config) {
            unconfined::shell(config, &bounds, script, folder)?
        } else {
            process::shell(config, script, folder)?
        };
        if !local.person.is_owner() {
            config.tools.keep_env.iter().for_each(|name| _ = command.env_remove(name));
        }
        let link = Link::for_command(local, &mut command, plan.confined).await?;
        if plan.confined {
            let widened = (self.checkout != Checkout::NotNeeded).then(|| bounds.clone().with_checkout());
            sandbox::confine(&mut command, widened.as_ref().unwrap_or(&bounds), config.tools.network)?;
        }
        Ok(Prepared { command, link, bounds })
    }
}
