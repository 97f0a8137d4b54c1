//! The routes for jobs, spending and health.

mod health;
mod jobs;
mod spending;

use serde_json::Value;

use crate::support::api::Api;
use crate::support::world::World;

fn as_member(world: &World, api: &Api) -> Api {
    api.with_token(Some(&world.run(&["token", "create", "tablet", "--user", "sam"]).ok()))
}

/// One field of each object in a list.
fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// `whole` has these fields, among others.
#[track_caller]
fn assert_fields(whole: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(whole.get(name), Some(value), "{name} in {whole:#}");
    }
}
