//! A host and a port, in one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use url::{Host, Url};

use super::address::is_public;
use crate::config::ToolSettings;

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    host: Host,
    pub port: u16,
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Result<Destination> {
        let host = Host::parse(host.strip_suffix('.').unwrap_or(host)).context("Bad host name")?;
        if let Host::Domain(name) = &host {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            ensure!(is_plain && name.len() <= 253, "Bad host name");
        }
        Ok(Destination { host, port })
    }

    pub fn of(url: &Url) -> Result<Destination> {
        let (host, port) =
            url.host_str().zip(url.port_or_known_default()).context("The address has no host.")?;
        Destination::new(host, port)
    }

    pub fn host(&self) -> String {
        self.host.to_string()
    }

    /// The addresses that are known without a lookup.
    pub fn known_addresses(&self) -> Option<Vec<SocketAddr>> {
        let addresses: Vec<IpAddr> = match &self.host {
            Host::Ipv4(address) => vec![(*address).into()],
            Host::Ipv6(address) => vec![address.to_canonical()],
            Host::Domain(name) if name == "localhost" || name.ends_with(".localhost") => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            Host::Domain(_) => return None,
        };
        Some(addresses.into_iter().map(|address| (address, self.port).into()).collect())
    }

    pub async fn resolve(&self) -> Result<Vec<SocketAddr>> {
        if let Some(addresses) = self.known_addresses() {
            return Ok(addresses);
        }
        let found = tokio::net::lookup_host((self.host(), self.port)).await;
        Ok(found.with_context(|| format!("Cannot find {}", self.host))?.collect())
    }

    pub fn is_loopback(&self) -> bool {
        self.is_known_as(|address| address.is_loopback() || address.is_unspecified())
    }

    pub fn is_known_private(&self) -> bool {
        self.is_known_as(|address| !is_public(address))
    }

    fn is_known_as(&self, test: impl Fn(IpAddr) -> bool) -> bool {
        self.known_addresses().is_some_and(|addresses| addresses.iter().any(|address| test(address.ip())))
    }

    /// Whether the owner has exempted it from the check for private addresses.
    pub fn may_be_private(&self, settings: &ToolSettings) -> bool {
        settings.allow_private_network || self.is_in(&settings.allow_hosts)
    }

    /// An entry is a host, perhaps with a port. `*.example.org` stands for the names below that one.
    pub fn is_in(&self, list: &[String]) -> bool {
        let spellings = [self.host(), self.to_string()];
        let is_name = matches!(self.host, Host::Domain(_));
        list.iter().map(|entry| entry.to_ascii_lowercase()).any(|entry| match entry.strip_prefix("*.") {
            Some(parent) => is_name && spellings.iter().any(|it| it.ends_with(&format!(".{parent}"))),
            None => spellings.contains(&entry),
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_names_a_host_and_perhaps_a_port_or_the_names_below_it() {
        let list = ["NAS", "localhost:3000", "*.example.org"].map(String::from);
        let is_listed = |host, port| Destination::new(host, port).unwrap().is_in(&list);
        assert!(is_listed("nas", 443) && is_listed("LocalHost.", 3000) && is_listed("a.b.example.org", 80));
        assert!(!is_listed("localhost", 80) && !is_listed("nas.example", 443));
        assert!(!is_listed("example.org", 443) && !is_listed("badexample.org", 443));
    }

    #[test]
    fn loopback_is_known_in_every_spelling_and_odd_names_are_refused() {
        for host in
            ["localhost", "app.localhost", "127.1", "2130706433", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"]
        {
            assert!(Destination::new(host, 80).unwrap().is_loopback(), "{host}");
        }
        assert_eq!(Destination::new("localhost.example", 80).unwrap().known_addresses(), None);
        for host in ["", "a b", "a`b", "a*b", &"a".repeat(300)] {
            assert!(Destination::new(host, 80).is_err(), "{host}");
        }
    }
}
