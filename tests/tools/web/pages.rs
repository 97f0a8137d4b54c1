//! What `web_fetch` makes of long, compressed and empty pages.

use std::io::Read;

use axum::Router;
use axum::http::HeaderMap;
use axum::response::{Html, Redirect};
use axum::routing::get;
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::json;

use super::{fetch, world_without_browser};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::server::Server;
use crate::support::world::World;

fn all_of(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn compressed_pages_are_unpacked_within_the_limit() {
    let (page, fast) = (&b"<p>Ferries run hourly."[..], Compression::fast());
    let gzip = |bytes: &[u8]| all_of(GzEncoder::new(bytes, fast));
    // One stored block of the page's length, then the last block.
    let header = ((page.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
    let brotli = [&header[..3], page, &[3]].concat();
    let cases = [
        ("gzip", gzip(page), "Ferries run hourly."),
        ("gzip", [gzip(page), b"\n".into()].concat(), "Ferries run hourly."),
        ("GZIP, gzip", gzip(&gzip(page)), "Ferries run hourly."),
        ("deflate", all_of(ZlibEncoder::new(page, fast)), "Ferries run hourly."),
        ("deflate", all_of(DeflateEncoder::new(page, fast)), "Ferries run hourly."),
        ("br", brotli, "Ferries run hourly."),
        ("identity", page.into(), "Ferries run hourly."),
        ("gzip", gzip(&vec![b' '; 1 << 20]).repeat(100), "over 5 MiB when unpacked"),
        ("gzip", gzip(page)[..20].into(), "is damaged"),
        ("zstd", page.into(), "cannot unpack (zstd)"),
    ];
    let offered = async |headers: HeaderMap| headers["accept-encoding"].to_str().unwrap().to_owned();
    let mut router = Router::new().route("/offered", get(offered));
    for (number, (encoding, body, _)) in cases.iter().enumerate() {
        let headers = [("content-type", "text/html"), ("content-encoding", *encoding)];
        router = router.route(&format!("/{number}"), get((headers, body.clone())));
    }
    let server = Server::start(router);
    let world = world_without_browser(&server);
    for (number, (_, _, wanted)) in cases.iter().enumerate() {
        assert_has(&fetch(&world, &format!("{}/{number}", server.url)), wanted);
    }
    assert_has(&fetch(&world, &format!("{}/offered", server.url)), "gzip");
    assert!(!world.provider.last().headers.contains_key("accept-encoding"));
}

#[test]
fn an_article_is_read_before_a_long_menu_and_its_table_keeps_its_headings_in_every_part() {
    let menu = "<div><a href='/a'>Another page</a></div>".repeat(1500);
    let rows: String = (0..1500).map(|number| format!("<tr><th>Stop {number}<td>at {number}")).collect();
    let page =
        format!("{menu}<article><h1>Timetable</h1><table><tr><th>Stop<th>Leaves{rows}</table></article>");
    let server = Server::start(Router::new().fallback(Html(page)));
    let world = world_without_browser(&server);
    let first = fetch(&world, &server.url);
    assert!(first.starts_with("# Timetable\n\n| Stop | Leaves |"), "{first}");
    let offset: usize = first.rsplit(' ').next().unwrap().trim_end_matches(".]").parse().unwrap();
    let second = world.call("web_fetch", json!({"url": server.url, "offset": offset}));
    assert!(second.starts_with("| Stop | Leaves |\n| --- | --- |\n| Stop "), "{second}");
    assert_has(&second, "[Another page](/a)");
    let both = first + &second;
    (0..1500).for_each(|number| {
        assert_eq!(both.matches(&format!("| Stop {number} | at {number} |\n")).count(), 1)
    });
}

#[test]
fn the_model_is_told_where_a_redirect_led() {
    let router = Router::new().route("/old", get(Redirect::to("/guide/new")));
    let server = Server::start(router.fallback(Html("<a href=next>Next</a>")));
    let (world, new) = (world_without_browser(&server), format!("{}/guide/new", server.url));
    assert_has(&fetch(&world, &format!("{}/old", server.url)), &new);
    assert_eq!(fetch(&world, &new), "[Next](next)");
}

#[test]
fn without_a_browser_the_model_is_told_why_a_page_is_empty() {
    let full = format!("<script>track()</script><p>{}", "Plenty to read. ".repeat(30));
    let router = Router::new().route("/app", get(Html("<div id=root></div><script src=a.js></script>")));
    let server = Server::start(router.route("/full", get(Html(full))));
    let world = world_without_browser(&server);
    let empty = fetch(&world, &format!("{}/app", server.url));
    assert_has(&empty, "scripts");
    assert_has(&empty, "Chromium");
    let url = format!("{}/full", server.url);
    assert_lacks(&fetch(&world, &url), "Chromium");
    let forced = world.call("web_fetch", json!({"url": url, "render": true}));
    assert_has(&forced, "Plenty to read.");
    assert_has(&forced, "Chromium");
}

#[test]
fn the_browser_skill_is_built_in_and_yields_to_one_of_the_same_name() {
    let world = World::new();
    assert_has(&world.call("skill", json!({"name": "browser"})), "agent-browser");
    assert_has(&world.provider.last().turns[0].text, "- browser: ");
    world.put("../state/skills/browser/SKILL.md", "---\ndescription: Our own way\n---\nUse lynx.");
    assert_eq!(world.call("skill", json!({"name": "browser"})), "Use lynx.");
    assert_has(&world.provider.last().text(), "- browser: Our own way");
}
