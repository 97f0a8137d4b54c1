//! A launchd agent, for macOS.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::{Launch, MARK, Manager, output_of, run_checked};
use crate::config::expand_home;

const LABEL: &str = "baton.gateway";
const LOG: &str = crate::config::Paths::LOG;

pub struct Launchd;

impl Manager for Launchd {
    fn file(&self) -> PathBuf {
        expand_home(Path::new("~/Library/LaunchAgents")).join(format!("{LABEL}.plist"))
    }

    fn definition(&self, launch: &Launch) -> Result<String> {
        let command: String =
            [&launch.program].into_iter().chain(&launch.arguments).map(|word| string(word)).collect();
        let variables = launch.environment.iter().map(|(name, value)| entry(name, value));
        let variables: String = variables.chain([self.home_setting(&launch.home)]).collect();
        Ok(format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- {MARK}. -->\n<plist version=\"1.0\">\n<dict>\n{}\
             <key>ProgramArguments</key>\n<array>\n{command}</array>\n\
             <key>EnvironmentVariables</key>\n<dict>\n{variables}</dict>\n{}\
             <key>RunAtLoad</key><true/>\n<key>KeepAlive</key><true/>\n\
             <key>ThrottleInterval</key><integer>{}</integer>\n</dict>\n</plist>\n",
            entry("Label", LABEL),
            entry("StandardErrorPath", &format!("{}/{LOG}", launch.home)),
            launch.restart_seconds,
        ))
    }

    fn home_setting(&self, home: &str) -> String {
        entry("BATON_HOME", home)
    }

    fn argument(&self, word: &str) -> String {
        string(word)
    }

    fn start(&self) -> Result<()> {
        unload()?;
        let fix = "An agent needs a desktop session: log in on the Mac itself, and try again.";
        run_checked("launchctl", &["bootstrap", &domain(), &self.file().to_string_lossy()], fix)
    }

    fn remove(&self) -> Result<()> {
        unload()?;
        Ok(std::fs::remove_file(self.file())?)
    }

    fn status(&self) -> Result<(bool, String)> {
        let (_, said) = output_of("launchctl", &["print", &target()])?;
        let is_telling = |line: &&str| {
            ["state =", "pid =", "last exit", "stderr path"].iter().any(|key| line.starts_with(key))
        };
        let lines: Vec<_> = said.lines().map(str::trim).filter(is_telling).collect();
        Ok((lines.contains(&"state = running"), lines.join("\n")))
    }

    fn advice(&self, launch: &Launch) -> String {
        format!("Its log: {}/{LOG}", launch.home)
    }
}

/// `bootout` returns before the agent has gone, and fails if it was not loaded.
fn unload() -> Result<()> {
    output_of("launchctl", &["bootout", &target()])?;
    for _ in 0..100 {
        if !output_of("launchctl", &["print", &target()])?.0 {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    anyhow::bail!("The agent did not stop. Run `launchctl bootout {}`, then try again.", target())
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

fn string(text: &str) -> String {
    format!("<string>{}</string>\n", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

fn entry(key: &str, value: &str) -> String {
    format!("<key>{key}</key>{}", string(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_in_the_property_list() {
        let launch = Launch {
            program: "/opt/R&D/baton".into(),
            arguments: vec!["gateway".into()],
            environment: Vec::new(),
            home: "/Users/a/<b>".into(),
            restart_seconds: 5,
        };
        let list = Launchd.definition(&launch).unwrap();
        assert!(
            list.contains("<array>\n<string>/opt/R&amp;D/baton</string>\n<string>gateway</string>\n</array>")
        );
        assert!(list.contains("<key>BATON_HOME</key><string>/Users/a/&lt;b&gt;</string>"));
    }
}
