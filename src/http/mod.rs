//! The HTTP client, which trusts the system's certificate store and goes through the user's proxy.

mod proxy;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::redirect::Policy;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use url::Url;

pub use proxy::{Proxies, Proxy};

use crate::sync::lock;

const MAX_REDIRECTS: usize = 10;

pub const NO_ROOTS: &str = "This system has no CA certificates, so HTTPS cannot work. Install the package \
    ca-certificates, or point SSL_CERT_FILE at a bundle";

/// For the whole process, as the variables are. Clients consult it for each new connection.
static PROXIES: Mutex<Option<Proxies>> = Mutex::new(None);

pub fn set_proxies(proxies: Proxies) {
    *lock(&PROXIES) = Some(proxies);
}

pub fn proxy_for(url: &Url) -> Option<Proxy> {
    lock(&PROXIES).as_ref()?.for_url(url).cloned()
}

/// Sends everything through `proxy`, even to loopback and to the hosts of `NO_PROXY`.
pub fn client_through(proxy: &Proxy) -> anyhow::Result<reqwest::Client> {
    Ok(builder()?.no_proxy().proxy(reqwest::Proxy::all(proxy.expose().clone())?).build()?)
}

/// Callers set their own time limit on each request. A redirect to another server comes back as the response.
pub fn client() -> anyhow::Result<reqwest::Client> {
    Ok(builder()?.build()?)
}

pub fn builder() -> anyhow::Result<reqwest::ClientBuilder> {
    #[expect(deprecated, reason = "the post-quantum provider is aws-lc, which takes minutes to build")]
    let crypto = Arc::new(crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(crypto.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SystemRoots(crypto)))
        .with_no_client_auth();
    Ok(reqwest::Client::builder()
        .use_preconfigured_tls(tls)
        .redirect(Policy::custom(|hop| match hop.previous() {
            [first, rest @ ..] if rest.len() < MAX_REDIRECTS && is_same_server(first, hop.url()) => {
                hop.follow()
            }
            _ => hop.stop(),
        }))
        .proxy(reqwest::Proxy::custom(|url| proxy_for(url).map(|proxy| proxy.expose().clone())))
        .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .tcp_keepalive(Duration::from_secs(30))
        .pool_max_idle_per_host(16))
}

/// A key may be in any header, in the body or in the path, and reqwest would pass each of those on.
fn is_same_server(from: &Url, to: &Url) -> bool {
    let adds_tls = (from.scheme(), from.port(), to.scheme(), to.port()) == ("http", None, "https", None);
    from.origin() == to.origin() || (adds_tls && from.host() == to.host())
}

/// It reads the whole certificate store, so it is for explaining a failure.
pub fn has_no_roots() -> bool {
    rustls_native_certs::load_native_certs().certs.is_empty()
}

/// The standard verifier, built at the first handshake: reading the store takes longer than a
/// whole turn with a local model.
#[derive(Debug)]
struct SystemRoots(Arc<CryptoProvider>);

impl ServerCertVerifier for SystemRoots {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        static VERIFIER: OnceLock<Option<Arc<WebPkiServerVerifier>>> = OnceLock::new();
        let verifier = VERIFIER.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), self.0.clone()).build().ok()
        });
        verifier
            .as_ref()
            .ok_or_else(|| Error::General(NO_ROOTS.into()))?
            .verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.0.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.0.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_may_add_tls_and_change_nothing_else_of_the_origin() {
        let follows = |from: &str, to: &str| is_same_server(&from.parse().unwrap(), &to.parse().unwrap());
        assert!(follows("http://a.test/v1", "https://a.test/v2"));
        assert!(!follows("https://a.test", "http://a.test"));
        assert!(!follows("http://a.test", "https://b.test"));
        assert!(!follows("http://a.test:8080", "https://a.test"));
    }
}
