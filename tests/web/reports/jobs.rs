use serde_json::{Value, json};

use super::{as_member, assert_fields, column};
use crate::support::api::{Answer, Api};
use crate::support::calls::assert_has;
use crate::support::wait_for;
use crate::support::world::World;

const YEARLY: &str = "0 9 1 7 *";

/// Gives the job's path.
#[track_caller]
fn add(api: &Api, job: Value) -> String {
    format!("/v1/jobs/{}", api.post("/v1/jobs", job).json(200)["id"].as_str().unwrap())
}

fn news() -> Value {
    json!({"name": "news", "schedule": YEARLY, "prompt": "ask1"})
}

fn act(api: &Api, job: &str, verb: &str) -> Answer {
    api.request("POST", &format!("{job}/{verb}"), &[], b"")
}

fn listed(api: &Api) -> Value {
    api.get("/v1/jobs").json(200)["jobs"].take()
}

#[track_caller]
fn run_to_its_end(api: &Api, job: &str) -> Value {
    act(api, job, "run").json(200);
    wait_for("the run to end", || {
        let run = api.get(&format!("{job}/runs")).json(200)[0].take();
        (!matches!(run["state"].as_str(), Some("waiting" | "running"))).then_some(run)
    })
}

#[test]
fn a_job_keeps_its_text_and_takes_back_what_it_is_listed_with() {
    let world = World::new();
    world.configure("users.owner.timezone = 'Asia/Tokyo'");
    let api = world.add_api();
    let _gateway = world.gateway();
    let typed = json!({"name": "every \"day\" --gate x", "schedule": "every 6h", "gate": "echo 'a'",
        "prompt": "“a” | b --script c\n\n d", "deliver": "telegram:-77/5", "grace": "1h 30m", "timeout": "45s"});
    let job = add(&api, typed.clone());
    let list = api.get("/v1/jobs").json(200);
    assert_fields(&list, json!({"scheduler_running": true, "zone": "Asia/Tokyo"}));
    let before = &list["jobs"][0];
    assert_fields(before, typed.clone());
    assert_fields(before, json!({"person": "owner", "own": true, "script": null, "last": null}));
    let next: Vec<i64> = serde_json::from_value(before["next"].clone()).unwrap();
    assert_eq!(next, [0, 1, 2].map(|step| next[0] + step * 6 * 3_600_000));

    assert_has(api.post(&job, typed).json(200)["text"].as_str().unwrap(), "Changed");
    assert_eq!(&listed(&api)[0], before);
    for (deliver, destination) in [("none", "its history alone"), ("discord", "your Discord chat")] {
        api.post(&job, json!({"deliver": deliver, "name": "short", "timezone": "UTC"})).json(200);
        let expected = json!({"deliver": deliver, "destination": destination, "name": "short", "zone": "UTC",
            "gate": "echo 'a'", "timeout": "45s"});
        assert_fields(&listed(&api)[0], expected);
    }
    api.post(&job, json!({"gate": "", "deliver": "", "timezone": "", "grace": " ", "timeout": ""})).json(200);
    let defaults = json!({"gate": null, "deliver": "", "zone": "Asia/Tokyo", "grace": null, "timeout": null});
    assert_fields(&listed(&api)[0], defaults);
    assert_has(&world.say("/cron show short"), "b --script c");
}

#[test]
fn a_job_is_paused_resumed_run_and_removed() {
    let world = World::new();
    let api = world.add_api();
    let _gateway = world.gateway();
    let job = add(&api, json!({"name": "news", "schedule": YEARLY, "prompt": "ask1", "deliver": "none"}));
    for (verb, paused) in [("pause", true), ("resume", false)] {
        act(&api, &job, verb).json(200);
        assert_eq!(listed(&api)[0]["paused"], paused);
    }
    let first = run_to_its_end(&api, &job);
    assert_fields(&first, json!({"state": "done", "detail": "got1", "due_at": null, "times": 1}));
    api.get(&format!("/v1/sessions/{}", first["session"].as_str().unwrap())).json(200);

    api.post(&job, json!({"script": "pwd; exit 3"})).json(200);
    let second = run_to_its_end(&api, &job);
    assert_fields(&second, json!({"state": "failed", "session": null}));
    assert_has(second["detail"].as_str().unwrap(), world.workspace.to_str().unwrap());
    assert_eq!(api.get(&format!("{job}/runs")).json(200), json!([second, first]));
    assert_fields(&listed(&api)[0], json!({"last": second, "prompt": null}));

    assert_eq!(act(&api, &job, "remove").json(200)["text"], "Removed `news`.");
    assert_eq!(listed(&api), json!([]));
    act(&api, &job, "remove").json(404);
}

#[test]
fn a_job_that_cannot_be_is_refused_with_the_fix() {
    let world = World::new();
    let api = world.add_api();
    let _gateway = world.gateway();
    let job = add(&api, news());
    for (path, body, fix) in [
        ("/v1/jobs", news(), "already"),
        ("/v1/jobs", json!({"schedule": YEARLY, "prompt": "x"}), "needs a name"),
        ("/v1/jobs", json!({"name": "a", "schedule": YEARLY}), "either a prompt"),
        ("/v1/jobs", json!({"name": "a", "schedule": "sometimes", "prompt": "x"}), "Schedules look like"),
        (&job, json!({}), "Say what to change"),
        (&job, json!({"promt": "x"}), "unknown field"),
        (&job, json!({"timeout": "soon"}), "not a length of time"),
        (&job, json!({"deliver": "pigeon"}), "Cannot deliver"),
    ] {
        assert_has(&api.post(path, body).text(400), fix);
    }
    act(&api, "/v1/jobs/news", "pause").json(404);
    assert_eq!(column(&listed(&api), "prompt"), ["ask1"]);
}

#[test]
fn what_the_settings_declare_can_be_paused_but_not_edited() {
    let world = World::new();
    world.configure(
        "cron = [{ name = 'Tea/time', schedule = 'daily at 4', script = 'true' }]
         webhook = [{ name = 'pay', kind = 'github', secret = 'plover-plover-plover-plover', prompt = 'Look.' }]",
    );
    let api = world.add_api();
    let _gateway = world.gateway();
    let jobs = wait_for("both jobs", || Some(listed(&api)).filter(|jobs| jobs[1].is_object()));
    assert_fields(&jobs[0], json!({"id": "declared:tea/time", "declared": true, "webhook": false}));
    assert_has(jobs[0]["doubt"].as_str().unwrap(), "unclear");
    assert_fields(&jobs[1], json!({"id": "webhook:pay", "declared": true, "webhook": true, "next": []}));
    for job in ["/v1/jobs/declared%3Atea%2Ftime", "/v1/jobs/webhook:pay"] {
        assert_has(&api.post(job, json!({"prompt": "x"})).text(400), "bot.toml");
        assert_has(&act(&api, job, "remove").text(400), "bot.toml");
        act(&api, job, "pause").json(200);
    }
    assert_eq!(column(&listed(&api), "paused"), [true, true]);
}

#[test]
fn with_no_gateway_declared_jobs_are_listed_and_a_poll_needs_no_write_lock() {
    let world = World::new();
    world.configure("cron = [{ name = 'tea', schedule = '@yearly', script = 'true' }]");
    let mut web = world.spawn(&["web", "--no-open"]);
    web.wait_for_log("until Ctrl-C");
    let browser = Api::from_link(web.stdout().trim());
    assert_eq!(column(&listed(&browser), "name"), ["tea"]);

    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(column(&listed(&browser), "name"), ["tea"]);
}

#[test]
fn a_member_reaches_only_their_own_jobs_and_no_shell() {
    let world = World::new();
    let owner = world.add_api();
    let member = as_member(&world, &owner);
    let _gateway = world.gateway();
    let (theirs, owners) = (add(&member, news()), add(&owner, news()));
    assert_eq!(column(&listed(&member), "person"), ["sam"]);
    for verb in ["pause", "resume", "run", "remove"] {
        act(&member, &owners, verb).json(404);
    }
    member.post(&owners, json!({"prompt": "x"})).json(404);
    member.get(&format!("{owners}/runs")).json(404);
    for field in ["script", "gate"] {
        assert_has(&member.post(&theirs, json!({field: "true"})).text(400), "the owner can");
    }
    let script = json!({"name": "a", "schedule": YEARLY, "script": "true"});
    assert_has(&member.post("/v1/jobs", script).text(400), "Only the owner");
    assert_has(&member.post(&theirs, json!({"deliver": "telegram:1001"})).text(400), "You cannot");

    assert!(run_to_its_end(&member, &theirs)["session"].is_string());
    assert_fields(
        &owner.get(&format!("{theirs}/runs")).json(200)[0],
        json!({"state": "done", "session": null}),
    );
    assert_has(&owner.post(&theirs, json!({"prompt": "x"})).text(400), "someone else's");
    assert_eq!(act(&owner, &theirs, "pause").json(200)["text"], "Paused `sam/news`.");
    let jobs = listed(&owner);
    assert_eq!(column(&jobs, "own"), [true, false]);
    assert_eq!(column(&jobs, "paused"), [false, true]);
}

#[test]
fn a_members_changes_count_against_their_rate() {
    let world = World::new();
    world.configure("limits.member_messages_per_minute = 2");
    let member = as_member(&world, &world.add_api());
    let _gateway = world.gateway();
    let job = add(&member, news());
    act(&member, &job, "pause").json(200);
    act(&member, &job, "resume").json(429);
    assert_eq!(listed(&member)[0]["paused"], true);
}
