//! Files, pictures and voice messages.

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::get;
use serde_json::json;

use super::{ask, on_both_servers};
use crate::attachments::png;
use crate::support::calls::assert_has;
use crate::support::chat::ChatPlatform;
use crate::support::matrix::Matrix;
use crate::support::provider::{Reply, audio_of};
use crate::support::server::Server;
use crate::support::wait_for;
use crate::support::world::{OWNER, World};

on_both_servers!(
    several_files_make_one_message_and_a_picture_goes_back_as_a_picture,
    a_voice_message_is_answered_with_one,
    a_file_over_the_homeservers_limit_is_reported,
);

fn several_files_make_one_message_and_a_picture_goes_back_as_a_picture(world: &World, matrix: &Matrix) {
    let (picture, room) = (png(40, 30), &matrix.direct(OWNER));
    world.put("Chart 1.PNG", &picture);
    world.provider.script([Reply::call("send_file", json!({"path": "Chart 1.PNG"}))]);
    let mut notes = matrix.file(OWNER, "m.file", "notes.txt", b"The code is heron.");
    notes["body"] = "ask1".into();
    for content in [matrix.file(OWNER, "m.image", "photo.png", &picture), notes] {
        matrix.send(OWNER, room, content);
    }
    let _gateway = world.gateway();
    matrix.wait_for(room, "got1");
    let first = &world.provider.requests()[0];
    assert_has(&first.text(), "The code is heron.");
    assert_eq!(first.images().len(), 1);
    let sent = matrix.wait_for(room, "Chart 1.PNG").content;
    assert_eq!((&sent["msgtype"], &sent["info"]["mimetype"]), (&json!("m.image"), &json!("image/png")));
    assert_eq!(matrix.download(&sent), picture);
}

fn a_voice_message_is_answered_with_one(world: &World, matrix: &Matrix) {
    let [transcriber, _speaker] = ["transcribe", "speak"].map(|task| world.add_task(task));
    transcriber.script([Reply::say("ask1")]);
    let (_gateway, room) = (world.gateway(), &matrix.direct(OWNER));
    matrix.write(OWNER, room, "!voice on");
    let mut voice = matrix.file(OWNER, "m.audio", "Voice message.ogg", &audio_of(""));
    voice["org.matrix.msc3245.voice"] = json!({});
    matrix.send(OWNER, room, voice);
    let speech = wait_for("speech", || {
        matrix.messages(room).into_iter().find(|it| it.content["msgtype"] == "m.audio")
    });
    assert!(speech.content["org.matrix.msc3245.voice"].is_object(), "{speech:?}");
    assert_eq!(matrix.download(&speech.content), audio_of("got1"));
    let kinds = ["ask1", "got1"].map(|text| matrix.wait_for(room, text).content["msgtype"].clone());
    assert_eq!(kinds, ["m.notice", "m.text"]);
}

fn a_file_over_the_homeservers_limit_is_reported(world: &World, matrix: &Matrix) {
    let (_gateway, room) = (world.gateway(), &matrix.direct(OWNER));
    world.put("large.bin", vec![0; 2 << 20]);
    world.provider.script([Reply::call("send_file", json!({"path": "large.bin"}))]);
    ask(world, matrix, room, 1);
    matrix.wait_for(room, "takes files of up to 1048576 bytes");
}

#[test]
fn a_redirected_download_arrives_and_the_token_stays_with_the_homeserver() {
    let world = super::world();
    let matrix = world.add_matrix();
    let file = async |headers: HeaderMap| format!("Sent a token: {}.", headers.contains_key("authorization"));
    let routes = Router::new().route("/first", get(async || Redirect::temporary("/second")));
    let host = Server::start(routes.route("/second", get(file)));
    matrix.fake().redirect_downloads(&format!("{}/first", host.url));
    let _gateway = world.gateway();
    matrix.send_file(OWNER, "notes.txt", b"not read", "ask1");
    matrix.wait_for(&matrix.direct(OWNER), "got1");
    assert_has(&world.provider.last().text(), "Sent a token: false.");
}

#[test]
fn a_file_that_is_forwarded_from_an_encrypted_room_is_reported() {
    let world = super::world();
    let (matrix, _gateway) = (world.add_matrix(), world.gateway());
    let room = &matrix.direct(OWNER);
    let file = json!({"url": "mxc://localhost/0", "v": "v2"});
    matrix.send(OWNER, room, json!({"msgtype": "m.image", "body": "photo.jpg", "file": file}));
    matrix.wait_for(room, "cannot read this encrypted file");
    assert_eq!(world.provider.count(), 0);
}
