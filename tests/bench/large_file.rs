//! The gateway's peak memory while it sends a large file to a chat.

use serde_json::json;

use super::mib;
use crate::support::provider::Reply;
use crate::support::world::{OWNER, World};

#[test]
#[ignore = "a benchmark"]
fn sending_45_mb() {
    let world = World::new();
    let telegram = world.add_telegram();
    let mut content = vec![0; 45_000_000];
    fastrand::Rng::with_seed(1).fill(&mut content);
    world.put("backup.bin", &content);
    world.provider.script([Reply::call("send_file", json!({"path": "backup.bin"}))]);
    let gateway = world.gateway();
    telegram.write(OWNER, "ask1");
    telegram.wait_for(OWNER, "got1");
    let sent = telegram.messages(OWNER).into_iter().find_map(|message| message.file);
    assert!(sent.is_some_and(|(_, bytes)| bytes == content));
    println!("sending 45 MB: peak {:.0} MiB, then {:.0} MiB", mib(&gateway, "VmHWM"), mib(&gateway, "VmRSS"));
}
