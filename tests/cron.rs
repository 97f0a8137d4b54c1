//! Scheduled jobs: making them, running them, and what downtime does to them.

mod agents;
mod downtime;
mod editing;
mod gates;
mod guests;
mod managing;
mod people;
mod scripts;
mod time;
mod unclear;

use crate::support::until;
use crate::support::world::World;

#[track_caller]
fn cron(world: &World, arguments: &[&str]) -> String {
    world.run(&[&["cron"], arguments].concat()).ok()
}

#[track_caller]
fn add(world: &World, name: &str, schedule: &str, options: &[&str]) -> String {
    cron(world, &[&["add", name, "--schedule", schedule], options].concat())
}

/// Waits until the job's history holds `text`, and gives it.
#[track_caller]
fn history_with(world: &World, name: &str, text: &str) -> String {
    until(&format!("{text:?} in the history"), || cron(world, &["history", name]).contains(text));
    cron(world, &["history", name])
}

/// The lines that scripts have written to a file in the workspace.
fn lines(world: &World, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(world.workspace.join(file)).unwrap_or_default();
    text.lines().map(String::from).collect()
}

/// Makes it look as if every job had been added this many minutes earlier.
fn backdate(world: &World, minutes: i64) {
    let sql = "UPDATE jobs SET job = json_set(job, '$.created_at', (job ->> 'created_at') - ?)";
    world.database().execute(sql, [minutes * 60_000]).unwrap();
}

/// Waits until the gateway has been through all that was due before now.
#[track_caller]
fn wait_for_scheduler(world: &World) {
    add(world, "probe", "in 1s", &["--script", "true"]);
    history_with(world, "probe", "silent");
    world.settle();
}
