//! Proxies' addresses, and which one a request goes through.

use std::fmt;
use std::net::IpAddr;

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

use crate::secrets;

/// Its address may hold a password, so it is shown without its user and password.
#[derive(Clone, PartialEq)]
pub struct Proxy(Url);

impl Proxy {
    /// The error gives the fix, and quotes nothing of `text`.
    pub fn parse(text: &str) -> Result<Proxy, &'static str> {
        const FORM: &str = "expected a proxy such as \"socks5h://HOST:1080\" or \"http://USER:PASSWORD@HOST:3128\", \
                            with any / ? or # in the password percent-encoded";
        let text = text.trim();
        let text = match text.split_once("://") {
            // GNOME writes this, and names no version.
            Some(("socks", rest)) => format!("socks5h://{rest}"),
            Some(_) => text.to_owned(),
            None => format!("http://{text}"),
        };
        let url = Url::parse(&text).map_err(|_| FORM)?;
        let has = |name: &str| url.query_pairs().any(|(key, _)| key == name);
        if has("server") {
            return Err(match has("secret") {
                true => {
                    "that is an MTProto proxy, which carries only the chat app's own traffic. Use a SOCKS or HTTP \
                     proxy, such as \"socks5h://HOST:1080\""
                }
                false => {
                    "that is a link for a chat app. Write its server and port as \"socks5h://HOST:PORT\""
                }
            });
        }
        let is_misread = url[url::Position::BeforePath..].contains('@');
        // The client would go direct, without a word, for an address that this does not take.
        let is_usable = Matcher::builder()
            .all(url.as_str())
            .build()
            .intercept(&hyper::Uri::from_static("http://any"))
            .is_some();
        if is_misread || !is_usable || url.host_str().is_none_or(str::is_empty) {
            return Err(FORM);
        }
        url.password().into_iter().for_each(secrets::remember_unless_ordinary);
        Ok(Proxy(url))
    }

    pub fn expose(&self) -> &Url {
        &self.0
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", self.0.scheme(), &self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` come to.
#[derive(Clone, Debug, Default)]
pub struct Proxies {
    pub http: Option<Proxy>,
    pub https: Option<Proxy>,
    /// Hosts, domains and networks, between commas.
    pub exempt: String,
}

impl Proxies {
    pub fn for_url(&self, url: &Url) -> Option<&Proxy> {
        let proxy = if url.scheme() == "http" { &self.http } else { &self.https }.as_ref()?;
        (!is_loopback(&url.host()?) && !self.is_exempt(url)).then_some(proxy)
    }

    fn is_exempt(&self, url: &Url) -> bool {
        // The matcher takes `*` for every name, but for no IP address.
        let matcher = Matcher::builder().all("http://any").no(self.exempt.as_str()).build();
        self.exempt.split(',').any(|entry| entry.trim() == "*")
            || url
                .origin()
                .ascii_serialization()
                .parse()
                .is_ok_and(|origin| matcher.intercept(&origin).is_none())
    }
}

/// A server that listens on `0.0.0.0` is often named by that address too.
fn is_loopback(host: &Host<&str>) -> bool {
    let address = match *host {
        Host::Domain(name) => return name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Host::Ipv4(address) => IpAddr::V4(address),
        Host::Ipv6(address) => address.to_canonical(),
    };
    address.is_loopback() || address.is_unspecified()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them_and_shown_without_a_password() {
        for (written, shown) in [
            (" proxy.test:3128 ", "http://proxy.test:3128"),
            ("kim:p@ss@proxy.test:3128", "http://proxy.test:3128"),
            ("socks://127.0.0.1:1080/", "socks5h://127.0.0.1:1080"),
            ("SOCKS5://kim:a%2Fb@[::1]:1080", "socks5://[::1]:1080"),
        ] {
            assert_eq!(format!("{:?}", Proxy::parse(written).unwrap()), shown);
        }
        for bad in
            ["ftp://proxy.test", "socks5://", "http://a b", "http://kim:12/34@proxy.test", "proxy.test:port"]
        {
            assert!(Proxy::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn loopback_and_exempt_hosts_go_direct() {
        let https = Proxy::parse("proxy.test:3128").ok();
        let proxies = Proxies { http: None, https, exempt: ".corp.test, 10.0.0.0/8".into() };
        let is_proxied = |proxies: &Proxies, url: &str| proxies.for_url(&url.parse().unwrap()).is_some();
        for host in "localhost LOCALHOST. app.localhost 127.9.9.9 0.0.0.0 [::1] [::ffff:127.0.0.1] a.corp.test 10.1.2.3".split(' ') {
            assert!(!is_proxied(&proxies, &format!("https://{host}:8080/v1")), "{host}");
        }
        for host in ["localhost.test", "notcorp.test", "192.0.2.1"] {
            assert!(is_proxied(&proxies, &format!("https://{host}")), "{host}");
        }
        assert!(!is_proxied(&proxies, "http://site.test"));
        assert!(!is_proxied(&Proxies { exempt: "*".into(), ..proxies }, "https://192.0.2.1"));
    }
}
