//! What Baton needs of the system and a small container may lack, each with its fix.

use std::path::Path;

use crate::config::{can_write, expand_home};
use crate::http;
use crate::media::uploads;

pub fn gaps() -> Vec<String> {
    let mut gaps = Vec::new();
    if !Path::new("/bin/sh").exists() {
        gaps.push("There is no /bin/sh, which commands need. Install a shell.".into());
    }
    let temp = std::env::temp_dir();
    if can_write(&temp).is_err() {
        gaps.push(format!(
            "{} cannot be written, so commands cannot run. Point TMPDIR at a folder that you can write.",
            temp.display()
        ));
    }
    let uploads = expand_home(Path::new(uploads::ROOT));
    if can_write(&uploads).is_err() {
        gaps.push(format!(
            "{} cannot be written, so files that people send are not saved. Point HOME at a folder that you can write.",
            uploads.display()
        ));
    }
    gaps
}

/// Not among [`gaps`], which the gateway logs, because loading the certificates is slow and costs memory.
pub fn missing_certificates() -> Option<String> {
    http::has_no_roots().then(|| format!("{}.", http::NO_ROOTS))
}
