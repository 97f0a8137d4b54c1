//! A limit on how many of something each member has open, so that none can take all connections or memory.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;

use super::failure::Failure;
use crate::domain::Person;
use crate::sync::lock;

pub struct Slots {
    /// In the plural.
    what: &'static str,
    limit: usize,
    holders: Arc<Mutex<Vec<Person>>>,
}

/// Dropping it frees it.
pub struct Slot {
    holder: Person,
    holders: Arc<Mutex<Vec<Person>>>,
}

impl Slots {
    pub fn new(limit: usize, what: &'static str) -> Slots {
        Slots { what, limit, holders: Arc::default() }
    }

    /// The owner has no limit, and needs none.
    pub fn take(&self, person: &Person) -> Result<Option<Slot>, Failure> {
        if person.is_owner() {
            return Ok(None);
        }
        let mut holders = lock(&self.holders);
        if holders.iter().filter(|holder| *holder == person).count() >= self.limit {
            let why =
                format!("You have {} {} open, which is the limit. Let one end first.", self.limit, self.what);
            return Err(Failure(StatusCode::TOO_MANY_REQUESTS, why));
        }
        holders.push(person.clone());
        Ok(Some(Slot { holder: person.clone(), holders: self.holders.clone() }))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut holders = lock(&self.holders);
        if let Some(place) = holders.iter().position(|holder| *holder == self.holder) {
            holders.swap_remove(place);
        }
    }
}
