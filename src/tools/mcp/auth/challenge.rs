//! What a server asks for in its `WWW-Authenticate` header.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde::{Deserialize, Serialize};

pub type Scopes = BTreeSet<String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Scopes,
    pub lacks_scope: bool,
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Challenge {
        let values = headers.get_all(WWW_AUTHENTICATE).iter();
        let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        let mut found = bearer_parameters(&values.join(", "));
        Challenge {
            resource_metadata: found.remove("resource_metadata"),
            scopes: found.remove("scope").unwrap_or_default().split_whitespace().map(Into::into).collect(),
            lacks_scope: found.remove("error").is_some_and(|error| error == "insufficient_scope"),
        }
    }
}

pub fn spaced(scopes: &Scopes) -> String {
    scopes.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
}

/// A word with no value names a scheme, and the parameters after it belong to that scheme.
fn bearer_parameters(header: &str) -> BTreeMap<String, String> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?"#).expect("a valid pattern")
    });
    let mut parameters = BTreeMap::new();
    let mut in_bearer = false;
    for item in ITEM.captures_iter(header) {
        let name = item[1].to_ascii_lowercase();
        match item.get(2).or(item.get(3)) {
            None => in_bearer = name == "bearer",
            // No URL or scope holds a backslash of its own.
            Some(value) if in_bearer => _ = parameters.insert(name, value.as_str().replace('\\', "")),
            Some(_) => {}
        }
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: &[&str]) -> Challenge {
        Challenge::of(&values.iter().map(|value| (WWW_AUTHENTICATE, value.parse().unwrap())).collect())
    }

    #[test]
    fn only_the_bearer_scheme_counts() {
        let challenge = read(&[
            r#"Basic realm="a, Bearer scope=b""#,
            r#"bearer Error=insufficient_scope,error_description="no \"scope=c\"", scope = "write read""#,
            r#"resource_metadata="https://a.example/m?x=1,2", DPoP scope="d""#,
        ]);
        assert_eq!(spaced(&challenge.scopes), "read write");
        assert_eq!(challenge.resource_metadata.unwrap(), "https://a.example/m?x=1,2");
        assert!(challenge.lacks_scope);
        for nothing in ["", "Bearer", "=\"", "Negotiate abc==", "Bearer scope="] {
            assert_eq!(read(&[nothing]), Challenge::default(), "{nothing}");
        }
    }
}
