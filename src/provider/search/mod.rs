//! Web search: through a model provider's own tool, or through a search service.

mod hosted;
mod service;

use std::collections::HashSet;

use serde_json::Value;

pub use hosted::{HostedSearch, SearchTool};
pub use service::Service;

use super::draft::{items, text};
use crate::config::is_web_address;

#[derive(Debug, Default)]
pub struct Findings {
    /// What a model made of the pages. A search service gives none.
    pub summary: String,
    /// The best first, each once.
    pub links: Vec<Link>,
    /// Why they may be incomplete.
    pub warning: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Link {
    pub url: String,
    pub title: String,
    pub excerpt: String,
    /// Of publication, as the back end wrote it.
    pub date: String,
}

impl Link {
    /// The back ends differ only in what they call the excerpt and the date.
    fn of(result: &Value) -> Option<Link> {
        let url = result["url"].as_str().filter(|url| is_web_address(url))?;
        let first = |names: &[&str]| names.iter().find_map(|name| result[name].as_str()).map(str::to_owned);
        let highlights = || items(&result["highlights"]).iter().map(text).collect::<Vec<_>>().join(" … ");
        Some(Link {
            url: url.to_owned(),
            title: text(&result["title"]).to_owned(),
            excerpt: first(&["content", "description", "cited_text"]).unwrap_or_else(highlights),
            date: first(&["publishedDate", "published_date", "page_age"]).unwrap_or_default(),
        })
    }
}

fn links<'a>(results: impl IntoIterator<Item = &'a Value>) -> Vec<Link> {
    let mut seen = HashSet::new();
    results.into_iter().filter_map(Link::of).filter(|link| seen.insert(link.url.clone())).collect()
}
