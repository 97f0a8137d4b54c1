//! Whose things are whose. Only `[users]` decides: nobody gains access by being imported.

use baton_api::Id;

use super::{Hermes, Report};
use crate::config::Config;
use crate::domain::{Person, Platform};

pub fn account(platform: Platform, written: &str) -> Option<Id> {
    (platform.spec().parse_account)(written.trim()).ok()
}

/// An account that is not in `[users]` is a guest.
pub fn holder(config: &Config, platform: Platform, account: &Id) -> Person {
    let linked = config.person_with(platform, account);
    linked.map_or_else(|| Person::guest(platform, account), |name| Person(name.into()))
}

/// "the owner", "sam" or "the unlinked account telegram:22".
pub fn describe(person: &Person) -> String {
    match person.0.strip_prefix("guest:") {
        Some(account) => format!("the unlinked account {account}"),
        None if person.is_owner() => "the owner".into(),
        None => person.0.clone(),
    }
}

pub fn allow_list(platform: Platform) -> String {
    format!("{}_ALLOWED_USERS", platform.key().to_uppercase())
}

pub fn report_unlinked(hermes: &Hermes, config: &Config, report: &mut Report) {
    for platform in Platform::all() {
        let allowed = hermes.variable(&allow_list(platform)).unwrap_or_default();
        let is_linked =
            |id: &&str| account(platform, id).is_some_and(|id| config.person_with(platform, &id).is_some());
        let unlinked: Vec<_> =
            allowed.split(',').map(str::trim).filter(|id| !id.is_empty() && !is_linked(id)).collect();
        if !unlinked.is_empty() {
            report.left_out.push(format!(
                "{platform} access for {}: `baton pair` links you, and `baton pair NAME` a member",
                unlinked.join(", ")
            ));
        }
    }
}
