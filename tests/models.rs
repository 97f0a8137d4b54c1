//! Real models' habits, and what providers say of their models.

mod catalogue;
mod loops;
mod refusals;
mod samples;

use crate::support::world::World;

/// One world for each wire format.
fn in_each_format() -> impl Iterator<Item = World> {
    ["openai", "responses", "anthropic"].into_iter().map(|api| {
        let world = World::new();
        world.configure(&format!("providers.main.api = '{api}'"));
        world
    })
}
