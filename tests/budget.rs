//! The bill: counting it, capping it, and keeping requests small.

mod caps;
mod ledger;
mod raises;
mod size;

use serde_json::json;

use crate::support::provider::{Provider, echo};
use crate::support::telegram::Telegram;
use crate::support::world::{OWNER, Process, World};

const GROUP: i64 = -77;

/// The provider reports this cost for each answer from now on.
fn charge(provider: &Provider, usd: f64) {
    provider.answer(move |request| echo(request).using(json!({"cost": usd})));
}

/// A gateway that has met the owner, and serves everyone in [`GROUP`].
fn with_telegram(world: &World) -> (Telegram, Process) {
    let telegram = world.add_telegram();
    let gateway = world.gateway();
    telegram.write(OWNER, "/status");
    telegram.write_in(GROUP, OWNER, "/open");
    telegram.wait_for(OWNER, "main/worker");
    crate::support::until("the group to open", || !telegram.messages(GROUP).is_empty());
    (telegram, gateway)
}

#[track_caller]
fn ask(telegram: &Telegram, chat: i64, user: i64, number: u32) {
    telegram.write_in(chat, user, &format!("/ask ask{number}"));
    telegram.wait_for(chat, &format!("got{number}"));
}

/// The first line that holds `text`.
#[track_caller]
fn line_with(report: &str, text: &str) -> String {
    report
        .lines()
        .find(|line| line.contains(text))
        .unwrap_or_else(|| panic!("no {text:?} in:\n{report}"))
        .into()
}

#[track_caller]
fn today(world: &World) -> String {
    line_with(&world.run(&["usage"]).ok(), "Today")
}
