//! The page's files, and Markdown as the trees that it shows.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::api::{Answer, Api};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::world::World;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/adapters/web/page");

fn header<'a>(answer: &'a Answer, name: &str) -> &'a str {
    answer.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
}

fn render(api: &Api, texts: &[&str]) -> Vec<String> {
    let answer = api.post("/v1/render", json!({ "texts": texts })).json(200);
    answer["documents"].as_array().unwrap().iter().map(outline).collect()
}

/// An element is written as `tag:attribute{children}`.
fn outline(nodes: &Value) -> String {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let node = |node: &Value| {
        if node.is_string() {
            return text(node);
        }
        let head = ["tag", "href", "class", "start", "language"].iter().filter_map(|key| node.get(key));
        format!("{}{{{}}}", head.map(text).collect::<Vec<_>>().join(":"), outline(&node["children"]))
    };
    nodes.as_array().unwrap().iter().map(node).collect::<Vec<_>>().join("·")
}

#[track_caller]
fn assert_rendered(cases: &[(&str, &str)]) {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    for (markdown, expected) in cases {
        assert_eq!(render(&api, &[markdown]), [*expected], "{markdown:?}");
    }
}

#[test]
fn every_file_of_the_page_is_served_without_a_token_and_described() {
    let world = World::new();
    let (api, _gateway) = (world.add_api().with_token(None), world.gateway());
    let described = &api.get("/openapi.json").json(200)["paths"];
    let files = ignore::Walk::new(PAGE).map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    for file in files {
        let path = format!("/{}", file.strip_prefix(PAGE).unwrap().display()).replace("/index.html", "/");
        let answer = api.get(&path);
        let kind = header(&answer, "content-type");
        assert!(described[&path]["get"]["responses"]["200"]["content"][kind].is_object(), "{path} {kind}");
        assert_eq!(header(&answer, "content-length"), file.metadata().unwrap().len().to_string());
        assert_has(header(&answer, "content-security-policy"), "default-src 'none'; script-src 'self';");
    }

    let page = api.get("/");
    for (name, value) in [
        ("content-type", "text/html; charset=utf-8"),
        ("cache-control", "no-cache"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        assert_eq!(header(&page, name), value);
    }
    assert_eq!(page.text(200), std::fs::read_to_string(Path::new(PAGE).join("index.html")).unwrap());
}

#[test]
fn a_file_that_the_browser_has_is_not_sent_again() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let etag = header(&api.get("/"), "etag").to_owned();
    let ask = |known: &str| api.request("GET", "/", &[("If-None-Match", known)], b"");
    for known in [etag.clone(), format!("\"older\", W/{etag}")] {
        let answer = ask(&known);
        assert_eq!(header(&answer, "etag"), etag);
        assert_eq!(answer.text(304), "");
    }
    assert_has(&ask("\"older\"").text(200), "<title>");
}

#[test]
fn the_page_hides_no_refusal_and_no_answer_is_kept() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    for (answer, status) in [
        (api.get("/v1/about"), 200),
        (api.get("/missing.js"), 404),
        (api.get("/../Cargo.toml"), 404),
        (api.post("/missing", json!({})), 404),
        (api.post("/", json!({})), 405),
        (api.get("/v1/render"), 405),
        (api.request("GET", "/", &[("Host", "example.org")], b""), 403),
        (api.with_token(None).post("/v1/render", json!({ "texts": [] })), 401),
        (api.post("/v1/render", json!({ "texts": "one" })), 400),
    ] {
        assert_eq!(header(&answer, "cache-control"), "no-store");
        assert_eq!(header(&answer, "x-content-type-options"), "nosniff");
        assert_eq!(answer.json(status)["error"].is_string(), status != 200);
    }
    api.send("pay", "m1", "hello");
    assert_eq!(header(&api.get("/v1/sessions/pay/events"), "cache-control"), "no-cache, no-transform");
}

#[test]
fn text_keeps_its_values_and_its_lines() {
    assert_rendered(&[
        ("", ""),
        ("## Plan\none\n**two** *a* ~~b~~", "h2{Plan}·p{one·br{}·strong{two}· ·em{a}· ·del{b}}"),
        (r"2*3*4 in __init__.py, C:\_temp &lt;", r"p{2*3*4 in __init__.py, C:\_temp &lt;}"),
        (r"$\sqrt{x^2}$ for $5", "p{√(x²) for $5}"),
        ("> a `b`\n\n---", "blockquote{p{a ·code{b}}}·hr{}"),
        ("a <img src=x> b", "p{a <img src=x> b}"),
        ("<script>\n  go()\n</script>\n", "p{<script>·br{}·  go()·br{}·</script>}"),
        (
            "| a | b | c |\n|---|:-:|--:|\n| 1 | *2* | 3 |",
            "table{thead{tr{th{a}·th:center{b}·th:right{c}}}·tbody{tr{td{1}·td:center{em{2}}·td:right{3}}}}",
        ),
    ]);
}

#[test]
fn lists_keep_their_numbers_and_signs() {
    assert_rendered(&[
        ("7. a\n   - [x] b\n   - [ ] c\n8. d", "ol:7{li{a·ul{li{☑ b}·li{☐ c}}}·li{d}}"),
        ("1. a\n2. b\n5. c\n5. d", "ol:1{li{a}·li{b}}·ol:5{li{c}}·ol:5{li{d}}"),
        ("+ fast\n\n+ small", "ul:typed{li{p{+ fast}}·li{p{+ small}}}"),
        ("007. Bond", "ul:typed{li{007. Bond}}"),
    ]);
}

#[test]
fn only_web_and_mail_addresses_become_links_and_no_image_is_shown() {
    assert_rendered(&[
        ("[a](https://example.org/x)", "p{a:https://example.org/x{a}}"),
        ("[a](mailto:kim@example.org)", "p{a:mailto:kim@example.org{a}}"),
        (
            "[a](JavaScript:go) [b](src/b.rs) [c](/v1/about)",
            "p{a (JavaScript:go) b (src/b.rs) c (/v1/about)}",
        ),
        ("[a](https://example.com@example.org)", "p{a (https://example.com@example.org)}"),
        ("![chart](https://example.org/c.png)", "p{a:https://example.org/c.png{chart}}"),
        ("![](https://example.org/c.png)", "p{a:https://example.org/c.png{https://example.org/c.png}}"),
        (
            "[![b](https://example.org/b)](https://example.org/)",
            "p{a:https://example.org/{b (https://example.org/b)}}",
        ),
        (
            "(see http://example.org/a_(b).)",
            "p{(see ·a:http://example.org/a_(b){http://example.org/a_(b)}·.)}",
        ),
        ("见https://example.org/。好", "p{见·a:https://example.org/{https://example.org/}·。好}"),
        ("`https://example.org` or https://", "p{code{https://example.org}· or https://}"),
    ]);
}

#[test]
fn code_is_highlighted_and_never_changed() {
    assert_rendered(&[
        (
            "```rust\nfn a() { \"b\"; 1 } // c\n```",
            "pre:rust{code{span:keyword{fn}· ·span:function{a}·() { ·span:string{\"b\"}·; ·span:constant{1}· } ·\
             span:comment{// c}}}",
        ),
        ("```diff\n+new\n```", "pre:diff{code{span:inserted{+new}}}"),
        (
            "```unheard-of\n  *a* <b>\n\nhttps://c.example\n```",
            "pre:unheard-of{code{  *a* <b>\n\nhttps://c.example}}",
        ),
    ]);
}

#[test]
fn a_page_of_long_replies_fits_and_more_texts_are_refused() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());
    let reply = "Some **words** in a line.\n\n".repeat(200);
    let documents = render(&api, &[&*reply; 100]);
    assert_eq!(documents.len(), 100);
    assert_eq!(documents[99].matches("strong{words}").count(), 200);

    let refusal = api.post("/v1/render", json!({ "texts": vec![""; 501] })).text(413);
    assert_has(&refusal, "500 texts");
}

#[test]
fn what_would_cost_too_much_is_shown_plainly() {
    let world = World::new();
    let (api, _gateway) = (world.add_api(), world.gateway());

    let (small, large) = ("```json\n1\n```", format!("```json\n{}\n```", "1".repeat(199_997)));
    let documents = render(&api, &[small, &large, small]);
    assert_eq!([&documents[0], &documents[2]], ["pre:json{code{span:constant{1}}}", "pre:json{code{1}}"]);

    let long = "word".repeat(1 << 20);
    let dense = "- a\n".repeat(100_001);
    let padded = format!("{}|\n{}|\n{}", "|a".repeat(500), "|-".repeat(500), "b\n".repeat(500));
    for text in [long, dense, padded] {
        let expected = [format!("pre{{code{{{}}}}}", text.trim_end_matches('\n')), "p{em{b}}".into()];
        assert!(render(&api, &[&text, "*b*"]) == expected);
    }

    for (marker, tag) in [("> ", "blockquote{"), ("1. ", "li{")] {
        let deep = render(&api, &[&format!("{}end", marker.repeat(5000))]).concat();
        assert!((10..=24).contains(&deep.matches(tag).count()));
        assert_has(&deep, "end}");
        assert_lacks(&deep, "pre{");
    }
}
