//! People's names, which events do not carry.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;

use crate::api::Api;
use crate::text::Names;

/// A message waits no longer for a detail that it can do without.
pub const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const KEPT_FOR: Duration = Duration::from_hours(1);
const FAILURE_KEPT_FOR: Duration = Duration::from_mins(1);
const MAX_KEPT: usize = 1000;
const MAX_A_MESSAGE: usize = 20;

/// Each name, with the time until which it is good.
#[derive(Default)]
pub struct NameCache(Mutex<HashMap<String, (Option<String>, Instant)>>);

impl NameCache {
    /// Those that cannot be found are left out.
    pub async fn of(&self, api: &Api, mut users: Vec<&str>) -> Names {
        users.truncate(MAX_A_MESSAGE);
        users.sort_unstable();
        users.dedup();
        let names = join_all(users.iter().map(|user| self.name(api, user))).await;
        users.into_iter().zip(names).filter_map(|(user, name)| Some((user.into(), name?))).collect()
    }

    async fn name(&self, api: &Api, user: &str) -> Option<String> {
        let known = self.0.lock().unwrap().get(user).cloned();
        if let Some((name, _)) = known.filter(|(_, until)| *until > Instant::now()) {
            return name;
        }
        let name = tokio::time::timeout(LOOKUP_TIMEOUT, fetch(api, user)).await.ok().flatten();
        let until = Instant::now() + if name.is_some() { KEPT_FOR } else { FAILURE_KEPT_FOR };
        let mut known = self.0.lock().unwrap();
        if known.len() >= MAX_KEPT {
            known.clear();
        }
        known.insert(user.into(), (name.clone(), until));
        name
    }
}

async fn fetch(api: &Api, user: &str) -> Option<String> {
    let user = &api.call("users.info", json!({ "user": user })).await.ok()?["user"];
    let names = [&user["profile"]["display_name"], &user["real_name"], &user["name"]];
    names.into_iter().filter_map(|name| name.as_str()).find(|name| !name.is_empty()).map(str::to_owned)
}
