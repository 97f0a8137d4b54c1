//! Finding Chromium, and running it once with a profile that is thrown away.

use std::fs::File;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Command;
use tokio::sync::Semaphore;
use url::Url;

use crate::words;
use crate::workspace::network::Link;
use crate::workspace::process::{self, ExitStatus, Spool, Tree};
use crate::workspace::{Local, temp, unconfined};

/// Each takes hundreds of megabytes, and one reply may ask for many pages.
static BROWSERS: Semaphore = Semaphore::const_new(2);

const NAMES: [&str; 5] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-extensions --disable-dev-shm-usage --password-store=basic \
    --use-mock-keychain --hide-scrollbars";
/// The first lets the page's scripts and requests settle. A page that keeps a request open never
/// does, and is taken as it stands.
const WAYS_TO_WAIT: [(&str, Duration); 2] =
    [("--virtual-time-budget=5000", Duration::from_secs(15)), ("--timeout=5000", Duration::from_secs(45))];

/// Chromium calls these whatever its flags say.
const OWN_SERVICES: [&str; 4] =
    ["clients2.google.com", "android.clients.google.com", "accounts.google.com", "update.googleapis.com"];

const MAX_HTML_BYTES: u64 = 20 << 20;

/// What the browser is to make of a page.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Picture {
        width: u32,
        height: u32,
    },
    /// As it stands once the page's scripts have run.
    Html,
}

impl Product {
    /// Has the browser write it into `scratch`, and gives the file.
    fn direct(self, command: &mut Command, scratch: &Path) -> Result<PathBuf> {
        match self {
            Product::Picture { width, height } => {
                let file = scratch.join("page.png");
                command
                    .arg(format!("--screenshot={}", file.display()))
                    .arg(format!("--window-size={width},{height}"));
                Ok(file)
            }
            Product::Html => {
                let file = scratch.join("page.html");
                command.args([
                    "--dump-dom",
                    "--window-size=1280,2000",
                    "--blink-settings=imagesEnabled=false",
                ]);
                command.stdout(File::create(&file)?);
                Ok(file)
            }
        }
    }
}

/// How the browser connects when it is held to a gate.
pub struct Proxied<'a> {
    pub link: &'a Link,
    pub proxy: SocketAddr,
    /// Baton's own server of local files.
    pub site: Option<&'a Url>,
}

impl Proxied<'_> {
    /// Where there is no namespace, these alone hold the browser to the proxy.
    fn flags(&self, product: Product) -> [String; 5] {
        // Past the proxy no name is found, so the browser's own calls go nowhere.
        let direct = match product {
            Product::Html => OWN_SERVICES.join(";"),
            Product::Picture { .. } => self.site.map(Url::authority).unwrap_or_default().into(),
        };
        [
            format!("--proxy-server=http://{}", self.proxy),
            format!("--proxy-bypass-list=<-loopback>;{direct}"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost".into(),
            // Chromium and its headless shell name this differently.
            "--webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp".into(),
        ]
    }
}

pub fn is_own_service(host: &str) -> bool {
    OWN_SERVICES.contains(&host)
}

pub fn find(folders: &[PathBuf]) -> Option<PathBuf> {
    let runs = |file: &PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    folders.iter().flat_map(|folder| NAMES.map(|name| folder.join(name))).find(runs)
}

pub async fn load(
    local: &Local,
    url: &Url,
    product: Product,
    proxied: Option<Proxied<'_>>,
) -> Result<Vec<u8>> {
    let _slot = BROWSERS.acquire().await?;
    for (wait, limit) in WAYS_TO_WAIT {
        // A crash leaves a profile behind.
        let make = || temp::new_folder("baton-browser-", Duration::from_hours(24));
        let scratch = tokio::task::spawn_blocking(make).await??;
        let mut command = command(local, scratch.path())?;
        if let Some(proxied) = &proxied {
            proxied.link.admit(local, command.args(proxied.flags(product)))?;
        }
        let file = product.direct(&mut command, scratch.path())?;
        command.arg(wait).arg(url.as_str());
        let (tree, mut child) = Tree::spawn(&local.store, None, "browser", command).await?;
        let (mut stderr, mut log) =
            (child.stderr.take().context("The browser has no pipe.")?, Spool::new(4000));
        let status = process::read_until(
            log.fill(&mut stderr),
            tree.wait(&mut child, limit),
            Duration::from_millis(100),
        )
        .await?;
        match file.metadata().map_or(0, |file| file.len()) {
            0 if matches!(status, ExitStatus::TimedOut(_)) => {}
            0 => bail!(explain(status, &log.text())),
            MAX_HTML_BYTES.. if product == Product::Html => {
                bail!("The page grew to over {} MiB.", MAX_HTML_BYTES >> 20)
            }
            _ => return Ok(std::fs::read(file)?),
        }
    }
    bail!("The page did not load within a minute.")
}

/// It starts unasked and outside the sandbox, so it must not be the model's own program.
fn browser(local: &Local) -> Result<Command> {
    let config = local.config();
    if !unconfined::needs_guard(&config) {
        let browser = find(&process::folders_on_path()).context("Chromium is no longer on PATH.")?;
        return Ok(process::command(&config, browser));
    }
    let bounds = local.bounds();
    let browser = find(&bounds.trusted_path())
        .context("Chromium is on PATH only in a folder that commands can write, so it was not started.")?;
    let mut command = process::command(&config, browser);
    unconfined::guard_environment(&mut command, &bounds)?;
    Ok(command)
}

fn command(local: &Local, scratch: &Path) -> Result<Command> {
    let mut command = browser(local)?;
    command.args(FLAGS.split_whitespace());
    command.arg(format!("--user-data-dir={}", scratch.join("profile").display()));
    // As root it does not start otherwise.
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    // What a page downloads, and what a killed browser leaves, goes with the profile.
    command.envs(["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "TMPDIR"].map(|name| (name, scratch)));
    command.current_dir(scratch).stdout(Stdio::null()).stderr(Stdio::piped());
    Ok(command)
}

fn explain(status: ExitStatus, log: &str) -> String {
    match log.split_whitespace().rfind(|word| word.starts_with("net::ERR_")) {
        Some(cause) if log.contains("Page load failed") => {
            format!("The page did not load: {cause}. Is its server running?")
        }
        _ => format!("The browser gave nothing ({status}):\n{}", words::head_and_tail(log.trim(), 1000)),
    }
}
