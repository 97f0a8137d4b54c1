//! `web_search` through SearXNG, Brave, Tavily and Exa.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Query;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::{search, spent};
use crate::support::calls::{assert_has, assert_lacks, verdict};
use crate::support::provider::Reply;
use crate::support::server::Server;
use crate::support::world::{MEMBER, OWNER, World};

const KEY: &str = "key-of-the-search-service";

/// One service, which takes only its own route, fields and key.
struct Engine {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    queries: Vec<String>,
    /// Responses that come before the usual one.
    script: VecDeque<(u16, String)>,
}

impl Engine {
    fn start(world: &World, name: &'static str) -> Engine {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let serve = async move |method: Method,
                                uri: Uri,
                                headers: HeaderMap,
                                Query(fields): Query<HashMap<String, String>>,
                                body: String| {
            let body: Value = serde_json::from_str(&body).unwrap_or_default();
            let query = fields.get("q").map(String::as_str).or(body["query"].as_str()).unwrap_or_default();
            let mut state = shared.lock().unwrap();
            state.queries.push(query.into());
            let has = |header: &str, value: &str| headers.get(header).is_some_and(|given| given == value);
            let (url, title) = ("https://ferries.example/times", format!("About {query}"));
            let usual = match (name, method.as_str(), uri.path()) {
                ("searxng", "GET", "/search") if fields["format"] == "json" => {
                    (200, json!({"results": [{"url": url, "title": title, "content": "Hourly."}]}))
                }
                ("brave", "GET", "/res/v1/web/search") if has("x-subscription-token", KEY) => (
                    200,
                    json!({"web": {"results": [{"url": url, "title": title, "description": "Hourly."}]}}),
                ),
                ("brave", "GET", "/res/v1/web/search") => {
                    (422, json!({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}))
                }
                ("tavily", "POST", "/search") if has("authorization", &format!("Bearer {KEY}")) => {
                    (200, json!({"results": [{"url": url, "title": title, "content": "Hourly."}]}))
                }
                ("exa", "POST", "/search") if has("x-api-key", KEY) => {
                    let result = json!({"url": url, "title": null, "highlights": [title, "Hourly."]});
                    (200, json!({"results": [result], "costDollars": {"total": 0.012}}))
                }
                (_, "POST", "/search") => (401, json!({"error": "Invalid API key"})),
                _ => (404, Value::Null),
            };
            let (status, body) = state.script.pop_front().unwrap_or((usual.0, usual.1.to_string()));
            (StatusCode::from_u16(status).unwrap(), body)
        };
        let server = Server::start(Router::new().fallback(serve));
        world.configure(&format!("search = {{ provider = '{name}', base_url = '{}' }}", server.url));
        Engine { server, state }
    }

    fn with_key(world: &World, name: &'static str) -> Engine {
        let engine = Engine::start(world, name);
        world.configure(&format!("search.api_key = '{KEY}'"));
        engine
    }

    fn next(&self, status: u16, body: impl ToString) {
        self.state.lock().unwrap().script.push_back((status, body.to_string()));
    }

    fn queries(&self) -> Vec<String> {
        self.state.lock().unwrap().queries.clone()
    }

    fn host(&self) -> &str {
        self.server.url.trim_start_matches("http://")
    }
}

fn call(query: &str) -> Reply {
    Reply::call("web_search", json!({"query": query}))
}

fn is_offered(world: &World) -> bool {
    world.say("hello");
    world.provider.last().tools.contains(&"web_search".into())
}

#[test]
fn each_service_gives_links_and_is_on_the_bill() {
    for (name, millionths) in [("searxng", 0), ("brave", 5000), ("tavily", 8000), ("exa", 12_000)] {
        let world = World::new();
        let _engine = Engine::start(&world, name);
        world.set_env(&format!("{}_API_KEY", name.to_uppercase()), KEY);
        let found = search(&world, "Zoë & ferries?#=");
        ["About Zoë & ferries?#=", "https://ferries.example/times", "Hourly."]
            .iter()
            .for_each(|part| assert_has(&found, part));
        assert_eq!(spent(&world, &format!("{name}/web_search")), millionths);
        assert_has(&world.run(&["usage"]).ok(), &format!("{name}/web_search"));
        assert_has(&world.run(&["doctor"]).stdout, "answers, with 1 result");
    }
}

#[test]
fn without_a_back_end_the_tool_is_not_offered_and_doctor_says_how_to_get_one() {
    let world = World::new();
    assert!(!is_offered(&world));
    assert_has(&world.run(&["doctor"]).stdout, "[search]");
    world.use_preset("openai", "some-model");
    assert!(is_offered(&world));
    world.configure("search.provider = 'off'");
    assert!(!is_offered(&world));
}

#[test]
fn settings_that_cannot_work_name_their_fix() {
    for (settings, fix) in [
        ("search.provider = 'searxng'", "base_url"),
        ("search.provider = 'searx'", "`searxng`"),
        ("search.api_key = 'some-key-or-other'", "provider ="),
        ("search.model = 'nowhere/model'", "search.model"),
    ] {
        let world = World::new();
        world.configure(settings);
        assert_has(&world.start("hello").finish().failed(2), fix);
    }
}

#[test]
fn searxngs_faults_name_their_fix_and_no_result_is_no_fault() {
    let world = World::new();
    let engine = Engine::start(&world, "searxng");
    let failed = json!([["bing", "CAPTCHA"]]);
    let hit = json!({"url": "https://a.example/", "title": "A"});
    for (status, body, wanted) in [
        (403, "<h1>Forbidden</h1>".into(), "search.formats"),
        (200, "<h1>A router's page</h1>".into(), "base_url"),
        (200, json!({"results": [], "unresponsive_engines": failed}).to_string(), "settings.yml"),
        (
            200,
            json!({"results": [hit], "unresponsive_engines": failed}).to_string(),
            "a.example/\n\n[These engines failed: bing",
        ),
        (200, json!({"results": [], "unresponsive_engines": []}).to_string(), "found no pages"),
    ] {
        engine.next(status, body);
        assert_has(&search(&world, "ferries"), wanted);
    }
    engine.next(403, "");
    assert_has(&world.run(&["doctor"]).stdout, "search.formats");
    let asked = engine.queries().len();
    assert_has(&search(&world, " "), "empty");
    assert_has(&search(&world, &"long ".repeat(100)), "400 characters");
    assert_eq!(engine.queries().len(), asked);
}

#[test]
fn a_refused_search_costs_nothing_and_a_busy_service_is_tried_again() {
    let world = World::new();
    let engine = Engine::start(&world, "brave");
    assert_has(&search(&world, "a"), "BRAVE_API_KEY");
    world.configure("search.api_key = 'a-key-that-was-revoked'");
    assert_has(&search(&world, "b"), "search.api_key");
    world.configure(&format!("search.api_key = '{KEY}'"));
    engine.next(402, "");
    assert_has(&search(&world, "c"), "quota");
    assert_eq!(spent(&world, "brave/web_search"), 0);
    engine.next(429, "");
    engine.next(503, "");
    assert_has(&search(&world, "d"), "About d");
    assert_eq!((engine.queries().concat(), spent(&world, "brave/web_search")), ("bcddd".into(), 5000));
    engine.next(200, json!({"type": "search"}));
    assert_has(&search(&world, "e"), "found no pages");
}

#[test]
fn the_key_reaches_neither_the_model_nor_commands_and_no_secret_is_searched_for() {
    let world = World::new();
    let engine = Engine::start(&world, "tavily");
    world.configure("search.api_key_env = 'FINDER'");
    world.set_env("FINDER", KEY);
    world.put("copy", KEY);
    assert_has(&world.shell("echo \"<$FINDER>\"; cat copy"), "<>\n[secret]");
    engine.next(401, json!({"detail": {"error": format!("{KEY} has expired")}}));
    assert_has(&search(&world, "what is secret-key-main"), "has expired");
    assert_lacks(&world.tool_result(), KEY);
    assert_eq!(engine.queries(), ["what is [secret]"]);
}

#[test]
fn a_cap_stops_searches_however_many_one_reply_asks_for() {
    let world = World::new();
    let engine = Engine::with_key(&world, "brave");
    world.configure("search.usd = 0.4\nbudget.daily_usd = 1");
    let more = |reply: Reply, query| reply.and_call("web_search", json!({"query": query}));
    world.provider.script([["b", "c", "d"].into_iter().fold(call("a"), more)]);
    assert_has(&world.start("ask1").finish().failed(1), "budget.daily_usd");
    assert!(engine.queries().len() <= 2);
    assert_eq!(spent(&world, "brave/web_search"), 800_000);
    world.say("/budget more");
    assert_has(&search(&world, "e"), "About e");
}

#[test]
fn a_member_may_search_but_does_not_learn_why_it_failed() {
    let world = World::new();
    let (engine, telegram) = (Engine::with_key(&world, "tavily"), world.add_telegram());
    let _gateway = world.gateway();
    assert_has(&world.call_from(&telegram, MEMBER, MEMBER, call("a")), "About a");
    assert_eq!(
        world.number("SELECT count(*) FROM requests WHERE person = 'sam' AND model = 'tavily/web_search'"),
        1
    );
    engine.next(432, json!({"detail": {"error": "Account 4417 is over its limit"}}));
    let told = world.call_from(&telegram, MEMBER, MEMBER, call("b"));
    assert_has(&told, "failed");
    ["4417", engine.host()].iter().for_each(|detail| assert_lacks(&told, detail));
    telegram.write(OWNER, "/status");
    telegram.wait_for(OWNER, "4417");
}

#[test]
fn a_closed_network_holds_searches_too() {
    let world = World::new();
    let (engine, telegram) = (Engine::start(&world, "searxng"), world.add_telegram());
    world.configure("tools.network = 'off'");
    assert_has(&search(&world, "a"), "no tool `web_search`");
    world.configure("tools.network = 'ask'");
    assert_has(&search(&world, "b"), "nobody to ask");
    let gateway = world.gateway();
    assert_has(&world.call_from(&telegram, MEMBER, MEMBER, call("c")), "tools.network_hosts");
    world.provider.script([call("d")]);
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, engine.host());
    assert_eq!(engine.queries().len(), 0);
    telegram.write(OWNER, "/approve");
    telegram.wait_for(OWNER, "got1");
    world.settle();
    drop(gateway);

    world.configure(&format!("tools.network_hosts = ['{}']", engine.host()));
    let _gateway = world.gateway();
    assert_has(&world.call_from(&telegram, MEMBER, MEMBER, call("e")), "About e");
    assert_eq!(engine.queries(), ["d", "e"]);
}

#[test]
fn the_judge_cannot_search() {
    let world = World::new();
    let (engine, judge) = (Engine::start(&world, "searxng"), world.add_task("judge"));
    judge.script([call("a"), verdict(true, "done")]);
    world.say("/goal Find the timetable");
    assert_has(&judge.last().last_text(), "no tool `web_search`");
    assert_eq!(engine.queries().len(), 0);
}
