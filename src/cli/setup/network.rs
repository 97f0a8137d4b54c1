//! Offering to restrict what tools may connect to.

use anyhow::Result;

use super::ask;
use crate::cli::say;
use crate::config::{Changes, Config, Network, Paths};

const CHOICES: [(Network, &str); 3] = [
    (Network::Open, "commands can reach any host"),
    (Network::Ask, "Baton asks once for each host, for commands and web pages"),
    (Network::Off, "commands and web pages get no network"),
];

pub fn choose(paths: &Paths) -> Result<()> {
    let current = Config::load(paths)?.tools.network;
    // A script has no answer for this step.
    if !ask::is_at_a_terminal() {
        say(&format!(
            "The network is set to {}. To change it, run `baton setup` in a terminal, or write network under [tools].",
            current.name()
        ));
        return Ok(());
    }
    for (number, (network, meaning)) in (1..).zip(CHOICES) {
        say(&format!("{number:>3} {:6}{meaning}", network.name()));
    }
    let names = CHOICES.map(|(network, _)| network.name().to_owned());
    loop {
        let typed = ask::pick("Network", &names, current.name())?.to_lowercase();
        if typed == current.name() {
            return Ok(());
        }
        if names.contains(&typed) {
            Changes::default().set(&["tools", "network"], &typed).save(paths)?;
            say(&format!("✓ tools.network is {typed}. `baton doctor` says what that holds on this machine."));
            return Ok(());
        }
        say("Type open, ask or off.");
    }
}
