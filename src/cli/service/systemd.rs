//! A systemd user unit.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Launch, MARK, Manager, output_of, run_checked};
use crate::config::expand_home;
use crate::misuse::misuse;

const UNIT: &str = "baton.service";

pub struct Systemd;

impl Manager for Systemd {
    fn file(&self) -> PathBuf {
        let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        named.unwrap_or_else(|| expand_home(Path::new("~/.config"))).join("systemd/user").join(UNIT)
    }

    fn definition(&self, launch: &Launch) -> Result<String> {
        if launch.program.contains(|c: char| c.is_control() || "\"'\\".contains(c)) {
            return Err(misuse!(
                "systemd cannot run {}, whose path has a quote or a backslash. Move it.",
                launch.program
            ));
        }
        let arguments = launch.arguments.iter().map(|argument| self.argument(argument));
        let command: Vec<_> = [quoted(&launch.program)].into_iter().chain(arguments).collect();
        let variables = launch.environment.iter().map(|(name, value)| variable(name, value));
        let variables: String = variables.chain([self.home_setting(&launch.home)]).collect();
        Ok(format!(
            "# {MARK}. Make changes with `systemctl --user edit baton`.\n\
             [Unit]\nDescription=Baton {}\nStartLimitIntervalSec=0\n\n\
             [Service]\nType=exec\nExecStart={}\n{variables}\
             Restart=always\nRestartSec={}\nKillMode=mixed\nOOMPolicy=continue\n\n\
             [Install]\nWantedBy=default.target\n",
            launch.arguments[0],
            command.join(" "),
            launch.restart_seconds
        ))
    }

    fn home_setting(&self, home: &str) -> String {
        variable("BATON_HOME", home)
    }

    fn argument(&self, word: &str) -> String {
        // Variables are expanded in arguments, and nowhere else.
        quoted(&word.replace('$', "$$"))
    }

    fn start(&self) -> Result<()> {
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", UNIT])?;
        systemctl(&["restart", UNIT])
    }

    fn remove(&self) -> Result<()> {
        systemctl(&["disable", "--now", UNIT])?;
        std::fs::remove_file(self.file())?;
        systemctl(&["daemon-reload"])
    }

    fn status(&self) -> Result<(bool, String)> {
        output_of("systemctl", &["--user", "status", "--no-pager", "--full", UNIT])
    }

    fn advice(&self, _: &Launch) -> String {
        "Its log: journalctl --user -u baton -f\n\
         To keep it running while you are logged out, run once: loginctl enable-linger"
            .into()
    }
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    let fix = "A user service needs a login session: log in as this user, over SSH if need be, not with su or sudo. \
                Without systemd, run `baton gateway` or `baton lend` under a supervisor of your own.";
    run_checked("systemctl", &[&["--user"], arguments].concat(), fix)
}

fn variable(name: &str, value: &str) -> String {
    format!("Environment={}\n", quoted(&format!("{name}={value}")))
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '%' => "%%".into(),
        _ if c.is_ascii_control() => format!("\\x{:02x}", c as u8),
        _ => c.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
