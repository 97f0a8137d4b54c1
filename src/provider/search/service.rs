//! SearXNG, Brave, Tavily and Exa.

use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderValue, LOCATION};
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use url::Url;

use super::{Findings, links};
use crate::config::{Config, SearchProvider};
use crate::domain::Usd;
use crate::provider::draft::{items, text};
use crate::provider::exchange::root_cause;
use crate::{secrets, words};

const RESULTS: usize = 8;
const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 5 << 20;

const CHECK_ADDRESS: &str = "Check `provider` and `base_url` under `[search]` in bot.toml.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Searxng,
    Brave,
    Tavily,
    Exa,
}

pub struct Service {
    kind: Kind,
    pub name: &'static str,
    /// Of its search route.
    pub url: Url,
    /// The list price of one search.
    pub usd: f64,
    key_variable: &'static str,
}

#[derive(Debug)]
pub struct ServiceError {
    /// The cause and the fix, in Markdown.
    pub advice: String,
    pub is_transient: bool,
    /// The service may have done the search all the same.
    pub may_be_charged: bool,
}

impl Service {
    /// The one that `[search]` names.
    pub fn of(config: &Config) -> Option<Service> {
        let (kind, name, origin, route, key_variable, usd) = match config.search.provider {
            SearchProvider::Model | SearchProvider::Off => return None,
            SearchProvider::Searxng => (Kind::Searxng, "SearXNG", "", "/search", "SEARXNG_API_KEY", 0.0),
            SearchProvider::Brave => (
                Kind::Brave,
                "Brave",
                "https://api.search.brave.com",
                "/res/v1/web/search",
                "BRAVE_API_KEY",
                0.005,
            ),
            SearchProvider::Tavily => {
                (Kind::Tavily, "Tavily", "https://api.tavily.com", "/search", "TAVILY_API_KEY", 0.008)
            }
            SearchProvider::Exa => (Kind::Exa, "Exa", "https://api.exa.ai", "/search", "EXA_API_KEY", 0.007),
        };
        let url = route_at(config.search.base_url.as_deref().unwrap_or(origin), route)?;
        Some(Service { kind, name, url, usd, key_variable })
    }

    /// Gives the service's own figure for the cost too, if it has one.
    pub async fn search(
        &self,
        http: &Client,
        config: &Config,
        query: &str,
    ) -> Result<(Findings, Option<Usd>), ServiceError> {
        let request = self.request(http, config, query)?.header(ACCEPT, "application/json").timeout(MAX_TIME);
        let mut response = request.send().await.map_err(|error| self.explain_break(error))?;
        let mut body = Vec::new();
        while body.len() <= MAX_BYTES
            && let Some(chunk) = response.chunk().await.map_err(|error| self.explain_break(error))?
        {
            body.extend_from_slice(&chunk);
        }
        if let Some(next) = response.headers().get(LOCATION)
            && response.status().is_redirection()
        {
            let next = words::code(&words::clip(&String::from_utf8_lossy(next.as_bytes()), 200));
            return Err(self.fault(
                &format!("redirects to {next}"),
                "If it has moved, change `search.base_url` in bot.toml.",
            ));
        }
        let json = serde_json::from_slice(&body).unwrap_or_default();
        if !response.status().is_success() {
            return Err(self.explain_refusal(config, response.status(), &json));
        }
        Ok((self.read(&json)?, json["costDollars"]["total"].as_f64().map(Usd::new)))
    }

    fn request(&self, http: &Client, config: &Config, query: &str) -> Result<RequestBuilder, ServiceError> {
        let url = self.url.clone();
        let (request, header, scheme) = match self.kind {
            Kind::Searxng => {
                (http.get(url).query(&[("q", query), ("format", "json")]), "authorization", "Bearer ")
            }
            Kind::Brave => {
                let fields = [("q", query), ("count", &RESULTS.to_string()), ("text_decorations", "false")];
                (http.get(url).query(&fields), "x-subscription-token", "")
            }
            Kind::Tavily => (
                http.post(url).json(&json!({"query": query, "max_results": RESULTS})),
                "authorization",
                "Bearer ",
            ),
            Kind::Exa => {
                let body = json!({"query": query, "numResults": RESULTS, "contents": {"highlights": true}});
                (http.post(url).json(&body), "x-api-key", "")
            }
        };
        let Some(key) = self.key(config) else {
            return match self.kind {
                Kind::Searxng => Ok(request),
                _ => Err(self.fault("needs a key", &self.key_fix(config))),
            };
        };
        secrets::remember(&key);
        let value =
            HeaderValue::from_str(&format!("{scheme}{key}")).ok().filter(|value| value.as_bytes().is_ascii());
        let mut value = value
            .ok_or_else(|| self.fault("was given a key with a stray character", &self.key_fix(config)))?;
        value.set_sensitive(true);
        Ok(request.header(header, value))
    }

    fn key(&self, config: &Config) -> Option<String> {
        let written = config.search.api_key.as_ref().map(|key| key.expose_secret().trim().to_owned());
        written.filter(|key| !key.is_empty()).or_else(|| config.env(self.variable(config)))
    }

    fn variable<'a>(&self, config: &'a Config) -> &'a str {
        config.search.api_key_env.as_deref().unwrap_or(self.key_variable)
    }

    fn key_fix(&self, config: &Config) -> String {
        if config.search.api_key.is_some() {
            return "Check `search.api_key` in bot.toml.".into();
        }
        format!(
            "Put a working key in `{}`, in `{}`.",
            self.variable(config),
            config.paths.env_file().display()
        )
    }

    fn read(&self, json: &Value) -> Result<Findings, ServiceError> {
        let results = if self.kind == Kind::Brave { &json["web"]["results"] } else { &json["results"] };
        // Brave leaves `web` out when nothing matches.
        let is_from_brave =
            self.kind == Kind::Brave && (json["type"] == "search" || json["query"].is_object());
        if !results.is_array() && !is_from_brave {
            return Err(self.fault("did not answer with search results", CHECK_ADDRESS));
        }
        let mut links = links(items(results));
        links.truncate(RESULTS);
        let engine = |pair: &Value| format!("{} ({})", text(&pair[0]), text(&pair[1]));
        let failed: Vec<_> = items(&json["unresponsive_engines"]).iter().map(engine).collect();
        let failed = words::one_line(&failed.join(", "), 300);
        if links.is_empty() && !failed.is_empty() {
            let fix = "Try again later, or enable other engines in its settings.yml.";
            return Err(self.fault(
                &format!("has no results, and these engines failed: {}", words::escape(&failed)),
                fix,
            ));
        }
        let warning = (!failed.is_empty()).then(|| format!("These engines failed: {failed}."));
        Ok(Findings { summary: String::new(), links, warning })
    }

    fn explain_refusal(&self, config: &Config, status: StatusCode, json: &Value) -> ServiceError {
        let is_searxng = self.kind == Kind::Searxng;
        let blames_key = json["error"]["code"] == "SUBSCRIPTION_TOKEN_INVALID";
        let fix = match status.as_u16() {
            403 if is_searxng => "Add `json` to `search.formats` in its settings.yml, and restart it.".into(),
            429 if is_searxng => {
                "Its limiter takes Baton for a bot. Set `server.limiter: false` in its settings.yml.".into()
            }
            401 if is_searxng => {
                "Put its user and password in `search.base_url`, or a token in `search.api_key`.".into()
            }
            401 | 403 => self.key_fix(config),
            _ if blames_key => self.key_fix(config),
            402 | 432 | 433 => {
                "The account's credit or quota is used up. Add to it, or wait until it is renewed.".into()
            }
            429 => "The account's rate limit or quota is reached. Try again later.".into(),
            404 | 405 => CHECK_ADDRESS.into(),
            500.. => "Try again later.".into(),
            _ => "Try a shorter, plainer query.".into(),
        };
        let places = [
            &json["error"]["detail"],
            &json["detail"]["error"],
            &json["error"],
            &json["detail"],
            &json["message"],
        ];
        let said =
            places.into_iter().find_map(Value::as_str).map(|said| words::one_line(&secrets::mask(said), 300));
        let said =
            said.map(|said| format!(": {}", words::escape(said.trim_end_matches('.')))).unwrap_or_default();
        ServiceError {
            is_transient: status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error(),
            ..self.fault(&format!("answered HTTP {}{said}", status.as_u16()), &fix)
        }
    }

    fn explain_break(&self, error: reqwest::Error) -> ServiceError {
        let may_be_charged = !error.is_connect();
        let cause = words::escape(&root_cause(error));
        let fix = "Check that it is up and can be reached, and `search.base_url` if bot.toml has one.";
        ServiceError { may_be_charged, ..self.fault(&format!("did not answer ({cause})"), fix) }
    }

    fn fault(&self, what: &str, fix: &str) -> ServiceError {
        let host = &self.url[url::Position::BeforeHost..url::Position::AfterPort];
        let advice = secrets::mask(&format!("{} at {host} {what}. {fix}", self.name));
        ServiceError { advice, is_transient: false, may_be_charged: false }
    }
}

/// People paste a root, a part of the route, or the address of a whole search.
fn route_at(base: &str, route: &str) -> Option<Url> {
    let mut url = Url::parse(base).ok()?;
    let path = url.path().trim_end_matches('/');
    let mut starts = route.match_indices('/').map(|(end, _)| &route[..end]).chain([route]).rev();
    let root = starts.find_map(|start| path.strip_suffix(start))?;
    url.set_path(&format!("{root}{route}"));
    url.set_query(None);
    url.set_fragment(None);
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_address_leads_to_the_route() {
        for (base, route, url) in [
            ("http://box:8888", "/search", "http://box:8888/search"),
            ("http://box/searx/", "/search", "http://box/searx/search"),
            ("http://box/searx/search?q=%s#top", "/search", "http://box/searx/search"),
            ("http://box/research", "/search", "http://box/research/search"),
            ("https://a.test/res/v1", "/res/v1/web/search", "https://a.test/res/v1/web/search"),
        ] {
            assert_eq!(route_at(base, route).unwrap().as_str(), url);
        }
    }
}
