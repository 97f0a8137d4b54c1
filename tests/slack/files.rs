//! Files, both ways.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{settle, start};
use crate::attachments::png;
use crate::support::calls::assert_has;
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::provider::{Reply, audio_of};
use crate::support::server::Server;
use crate::support::slack::{Failure, Slack};
use crate::support::world::{OWNER, World};

const DM: Place = Place::Direct(OWNER);

fn share(slack: &Slack, text: &str, files: &[Value]) {
    slack.post(OWNER, &slack.dm(OWNER), json!({ "subtype": "file_share", "text": text, "files": files }));
}

#[test]
fn several_files_and_their_caption_are_one_message() {
    let (world, slack, _gateway) = start();
    let moved = slack.file("moved.txt", "text/plain", b"");
    slack.move_file(&moved, slack.file("moved.txt", "text/plain", b"plums")["url_private"].as_str().unwrap());
    let only_an_id =
        json!({ "id": slack.file("a.txt", "text/plain", b"pears")["id"], "file_access": "check_file_info" });
    share(&slack, "ask1", &[slack.file("a.png", "image/png", &png(40, 30)), moved, only_an_id]);
    settle(&world, &slack, &slack.dm(OWNER), None, "got1");
    let request = world.provider.last();
    assert_eq!((world.provider.count(), request.images().len()), (1, 1));
    ["plums", "pears"].iter().for_each(|content| assert_has(&request.text(), content));
}

#[test]
fn a_voice_clip_is_transcribed_and_answered_with_an_audio_file() {
    let world = World::new();
    let (slack, tasks) = (world.add_slack(), ["transcribe", "speak"].map(|task| world.add_task(task)));
    tasks[0].answer(|_| Reply::say("ask1"));
    let _gateway = world.gateway();
    slack.command(OWNER, &DM, "voice on");
    let mut clip = slack.file("audio_message.webm", "video/webm", &audio_of(""));
    clip["subtype"] = "slack_audio".into();
    share(&slack, "", &[clip]);
    let (_, speech) = crate::support::wait_for("the speech", || slack.files(&DM).pop());
    assert_eq!(speech, audio_of("got1"));
}

#[test]
fn a_sign_in_page_in_place_of_a_file_names_the_scope() {
    let (_world, slack, _gateway) = start();
    slack.send_file(OWNER, "a.txt", b"pears", "ask1");
    slack.wait_to_show(&DM, "got1");
    slack.revoke_scope("files:read");
    slack.send_file(OWNER, "b.txt", b"plums", "ask2");
    slack.wait_to_show(&DM, "lacks the scope files:read");
}

#[test]
fn a_canvas_is_not_taken_for_the_sign_in_page() {
    let (world, slack, _gateway) = start();
    let mut canvas = slack.file("Plan", "text/html", b"<p>Pick the pears.</p>");
    canvas["mimetype"] = "application/vnd.slack-docs".into();
    share(&slack, "ask1", &[canvas]);
    slack.wait_to_show(&DM, "got1");
    assert_has(&world.provider.last().text(), "Pick the pears.");
}

#[test]
fn no_other_host_is_asked_for_a_file_even_after_a_redirect() {
    let (_world, slack, _gateway) = start();
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let other = Server::start(axum::Router::new().fallback(async move || {
        count.fetch_add(1, Ordering::SeqCst);
        "text"
    }));
    let [mut linked, moved] = ["linked.txt", "moved.txt"].map(|name| slack.file(name, "text/plain", b"text"));
    linked["url_private"] = other.url.clone().into();
    slack.move_file(&moved, &other.url);
    for (earlier, file) in [linked, moved].into_iter().enumerate() {
        share(&slack, "", &[file]);
        crate::support::until("the refusal", || {
            slack.shown(&DM).matches("not kept by Slack").count() > earlier
        });
    }
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}

#[test]
fn a_file_arrives_once_whichever_step_fails_and_its_name_pings_nobody() {
    let (world, slack, _gateway) = start();
    let name = "<!here> @here.txt";
    world.put(name, "figures");
    slack.fail_next("files.getUploadURLExternal", Failure::LostResponse);
    slack.break_next_send(Fault::Outage);
    slack.break_next_send(Fault::LostResponse);
    world.provider.script([Reply::call("send_file", json!({ "path": name }))]);
    slack.say(OWNER, &DM, "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, "got1");
    assert_eq!((slack.files(&DM), slack.pings()), (vec![(name.into(), b"figures".into())], 0));
    assert_eq!(slack.calls("files.completeUploadExternal"), 2);
}

#[test]
fn a_file_that_shows_only_after_the_first_look_is_not_sent_again() {
    let (world, slack, _gateway) = start();
    world.put("a.txt", "figures");
    slack.fail_next("files.completeUploadExternal", Failure::Late);
    world.provider.script([Reply::call("send_file", json!({ "path": "a.txt" }))]);
    slack.say(OWNER, &DM, "ask1");
    settle(&world, &slack, &slack.dm(OWNER), None, "got1");
    assert_eq!(slack.files(&DM).len(), 1);
}
