//! A picture of a web page or a local file, from a headless Chromium.

mod browser;
mod site;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::tool::{Effect, Output, Scope, Tool};
use crate::domain::Image;
use crate::media::{self, Media};
use site::Site;

pub struct Screenshot;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// URL, localhost too, or file path
    url: String,
    width: Option<u32>,
    height: Option<u32>,
}

#[derive(Debug, PartialEq)]
enum Target {
    Web(Url),
    File(String),
}

#[async_trait]
impl Tool for Screenshot {
    type Args = Args;

    fn name(&self) -> &str {
        "screenshot"
    }

    fn description(&self) -> &str {
        "See a web page or HTML file as a browser shows it (default 1280x800)."
    }

    fn aliases(&self) -> &[(&str, &str)] {
        &[("path", "url")]
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn offered(&self, scope: &Scope) -> bool {
        scope.may_see_host() && browser::find().is_some()
    }

    fn summary(&self, args: &Args) -> String {
        args.url.clone()
    }

    async fn run(&self, scope: &Scope, args: Args) -> Result<Output> {
        let Args { url, width, height } = args;
        let (width, height) =
            (width.unwrap_or(1280).clamp(200, 4000), height.unwrap_or(800).clamp(200, 8000));
        let png = match target(url.trim(), &scope.cwd)? {
            Target::Web(url) => browser::shoot(scope, &url, width, height).await?,
            Target::File(path) => {
                let site = Site::serve(scope.bounds(), &path).await?;
                browser::shoot(scope, &site.url, width, height).await?
            }
        };
        let picture = tokio::task::spawn_blocking(move || media::read("The screenshot", &png)).await??;
        let Media::Image { mime, bytes } = picture else { bail!("The browser wrote no picture.") };
        Ok(Output {
            images: vec![Image { mime, bytes }],
            ..Output::text(format!("{url} at {width}x{height}"))
        })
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
