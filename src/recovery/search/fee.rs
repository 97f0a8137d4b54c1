//! What a search costs apart from tokens. It has a row of its own in the ledger, so that it counts
//! even where the model's price is unknown.

use anyhow::Result;

use crate::domain::{Charge, Cost, Usage};
use crate::recovery::{Meter, Quote};

/// Dropping it settles it, so a search that is cancelled counts too.
pub struct Fee<'a> {
    meter: &'a dyn Meter,
    request: i64,
    /// `None` while nothing is owed.
    pub cost: Option<Cost>,
}

impl<'a> Fee<'a> {
    /// Returns once the budget allows one search at this price.
    pub async fn begin(meter: &'a dyn Meter, provider: &str, price: Cost) -> Result<Fee<'a>> {
        let quote =
            Quote { model: format!("{provider}/web_search"), least: charge(price), most: charge(price) };
        Ok(Fee { meter, request: meter.begin(quote).await?, cost: None })
    }
}

impl Drop for Fee<'_> {
    fn drop(&mut self) {
        self.meter.settle(self.request, self.cost.map(charge));
    }
}

fn charge(cost: Cost) -> Charge {
    Charge { usage: Usage::default(), cost }
}
