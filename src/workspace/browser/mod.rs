//! A headless Chromium: a picture of a web page or a local file, or a page as its scripts draw it.

mod chromium;
mod site;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use url::Url;

pub use chromium::find;

use super::network::{Destination, Link};
use super::{Local, Workspace};
use chromium::{Product, Proxied};
use site::Site;

#[derive(Clone, Serialize, Deserialize)]
pub struct Screenshot {
    /// A URL, or a file's path.
    pub page: String,
    pub width: u32,
    pub height: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Picture {
    #[serde(with = "baton_api::bytes")]
    pub png: Vec<u8>,
    /// The hosts that `tools.network` kept from the page.
    pub hosts: Vec<String>,
}

pub struct Rendered {
    pub html: String,
    /// The hosts that were kept from the page.
    pub hosts: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Target {
    Web(Url),
    File(String),
}

pub async fn shoot(local: &Local, Screenshot { page, width, height }: Screenshot) -> Result<Picture> {
    ensure!(
        local.may_leave_sandbox(),
        "A browser runs outside the sandbox, which this machine does not allow."
    );
    let target = target(page.trim(), &local.folder)?;
    let link = Link::open(local).await?;
    let (url, site) = match target {
        Target::Web(url) => (url, None),
        Target::File(path) => {
            let listener = match &link {
                Some(link) => link.listen().await?,
                None => TcpListener::bind(("127.0.0.1", 0)).await?,
            };
            let site = Site::serve(listener, local.bounds(), &path)?;
            (site.url.clone(), Some(site))
        }
    };
    let product = Product::Picture { width, height };
    let Some(link) = link else {
        let png = chromium::load(local, &url, product, None).await?;
        return Ok(Picture { png, hosts: Vec::new() });
    };
    if site.is_none() {
        link.reach(&Destination::of(&url)?).await?;
    }
    let (png, hosts) = load_through(link, local, &url, product, site.as_ref()).await?;
    Ok(Picture { png, hosts })
}

/// For a page that `web_fetch` was allowed to reach. It goes through the proxy even where the network is
/// open, or its scripts could lead to the private addresses that `web_fetch` refuses.
pub async fn render(local: &Local, url: Url) -> Result<Rendered> {
    ensure!(local.has_browser(), "That needs Chromium or Chrome on PATH, which the owner can install.");
    ensure!(matches!(url.scheme(), "http" | "https"), "Only http and https pages can be opened.");
    let link = Link::open(local).await?.unwrap_or_else(|| Link::to_public_hosts(local));
    let (html, hosts) = load_through(link, local, &url, Product::Html, None).await?;
    Ok(Rendered { html: String::from_utf8_lossy(&html).into_owned(), hosts })
}

/// Gives the hosts that were refused too.
async fn load_through(
    mut link: Link,
    local: &Local,
    url: &Url,
    product: Product,
    site: Option<&Site>,
) -> Result<(Vec<u8>, Vec<String>)> {
    // A page may name dozens of hosts, and the browser calls its maker's unbidden.
    link.gate.stop_asking();
    let proxy = link.start_proxy().await?;
    let proxied = Proxied { link: &link, proxy, site: site.map(|site| &site.url) };
    let loaded = chromium::load(local, url, product, Some(proxied)).await;
    let hosts = link.gate.report(|host| !chromium::is_own_service(host));
    match loaded {
        Ok(bytes) => Ok((bytes, hosts)),
        Err(error) => bail!("{error:#}\n{}", hosts.join("\n")),
    }
}

/// Without a scheme, "localhost:3000" is a host and "index.html" is a file.
fn target(text: &str, cwd: &Path) -> Result<Target> {
    if let Some(url) = Url::parse(text).ok().filter(|url| text.contains("://") || url.scheme() == "file") {
        if let (true, Ok(path)) = (url.scheme() == "file", url.to_file_path()) {
            return Ok(Target::File(path.to_string_lossy().into_owned()));
        }
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "Only http and https pages and files can be opened."
        );
        return Ok(Target::Web(url));
    }
    let host = text.split('/').next().unwrap_or_default();
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match Url::parse(&format!("http://{text}")) {
        Ok(url) if (has_port || host == "localhost") && !cwd.join(text).exists() => Ok(Target::Web(url)),
        _ => Ok(Target::File(text.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_browser_is_only_ever_given_a_web_address() {
        let of = |text| target(text, Path::new("/nowhere"));
        assert_eq!(of("localhost:3000/a").unwrap(), Target::Web("http://localhost:3000/a".parse().unwrap()));
        assert_eq!(of("file:///tmp/a%20b.html").unwrap(), Target::File("/tmp/a b.html".into()));
        assert_eq!(of("--no-sandbox").unwrap(), Target::File("--no-sandbox".into()));
        assert!(of("view-source:file:///tmp/a").is_err() && of("chrome://version").is_err());
    }
}
