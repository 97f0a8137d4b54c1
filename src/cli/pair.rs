//! `baton pair`, and the link and QR code that pair with one tap.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use tokio::time::timeout;

use super::{say, tell};
use crate::config::{Config, Paths};
use crate::domain::{OWNER, Platform};
use crate::gateway::pairing;
use crate::store::{self, Store};
use crate::words;

/// The code works without a link, so a platform that is slow to name its bot is not waited for.
const LINK_TIME: Duration = Duration::from_secs(5);
/// From the fixed part of the palette, which themes leave alone.
const WHITE_ON_BLACK: &str = "\x1b[38;5;231;48;5;16m";

pub async fn run(paths: &Paths, user: &str) -> Result<ExitCode> {
    let code = pairing::new_code(&Store::open(paths)?, user).await?;
    say(&format!("/pair {code}"));
    let role = if user == OWNER { "the owner".into() } else { format!("the member {user}") };
    let lasts = words::span(pairing::CODE_LASTS);
    tell(&format!(
        "Send that to the bot in a direct chat, to link the account as {role}. It works once, for {lasts}."
    ));
    for platform in Config::load(paths).map(|config| config.served_platforms()).unwrap_or_default() {
        match platform.spec().capabilities.command_prefix {
            '/' => {}
            prefix => tell(&format!("On {platform}, write {prefix}pair {code}")),
        }
        show_link(paths, platform, &code).await;
    }
    if !store::gateway_is_running(paths) {
        tell("The gateway is not running. Start it with `baton gateway`.");
    }
    Ok(ExitCode::SUCCESS)
}

/// On standard error, if the platform is set up, has such links and can be reached.
pub async fn show_link(paths: &Paths, platform: Platform, code: &str) {
    let Some(link) = link(paths, platform, code).await else { return };
    if let Some(picture) = qr_code(&link, io::stderr().is_terminal()) {
        writeln!(io::stderr(), "{picture}").ok();
    }
    tell(&format!("For {platform}, scan this or open {link}"));
}

async fn link(paths: &Paths, platform: Platform, code: &str) -> Option<String> {
    let adapter = Config::load(paths).ok()?.adapter(platform, &crate::http::client().ok()?)?;
    timeout(LINK_TIME, adapter.pairing_link(code)).await.ok()?
}

/// The blocks are the light modules, so that without colours it is right on a dark background.
fn qr_code(link: &str, has_colours: bool) -> Option<String> {
    // A screen has no smudges, and the least correction gives the smallest code.
    let code = QrCode::with_error_correction_level(link, EcLevel::L).ok()?;
    let picture = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let paint = |line: &str| if has_colours { format!("{WHITE_ON_BLACK}{line}\x1b[0m") } else { line.into() };
    Some(picture.lines().map(paint).collect::<Vec<_>>().join("\n"))
}
