//! Start-up, latency, a burst and idle memory: Baton's and, if `HERMES` names its program, Hermes Agent's.

use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{answer_all, median_ms, mib, time, with_users};
use crate::support::telegram::{TOKEN, Telegram};
use crate::support::until;
use crate::support::world::{Process, World};

/// How to run a bot in a world.
struct Bot<'a> {
    command: &'a dyn Fn(&[&str]) -> Command,
    one_shot: &'static str,
    gateway: &'static [&'static str],
}

#[test]
#[ignore = "a benchmark"]
fn latency_and_memory() {
    let (world, telegram, users) = new_world();
    // Hermes Agent does not pace its sends either.
    world.configure("telegram.sends_per_second = 10000");
    let baton = Bot { command: &|arguments| world.command(arguments), one_shot: "-p", gateway: &["gateway"] };
    println!("\nBaton: {}", measure(&baton, &world, &telegram, users));

    let Some(program) = std::env::var_os("HERMES") else { return };
    let (world, telegram, users) = new_world();
    configure_hermes(&world, &telegram, users.clone());
    let command = |arguments: &[&str]| {
        let (mut hermes, baton) = (Command::new(&program), world.command(&[]));
        hermes.env_clear().envs(baton.get_envs().filter_map(|(name, value)| Some((name, value?))));
        hermes.args(arguments).current_dir(&world.workspace).stdin(Stdio::null());
        hermes
    };
    let hermes = Bot { command: &command, one_shot: "-z", gateway: &["gateway", "run"] };
    println!("Hermes Agent: {}", measure(&hermes, &world, &telegram, users));
}

fn new_world() -> (World, Telegram, Range<i64>) {
    let world = World::new();
    let (telegram, users) = (world.add_telegram(), with_users(&world, 72));
    (world, telegram, users)
}

fn measure(bot: &Bot, world: &World, telegram: &Telegram, mut users: Range<i64>) -> String {
    let one_shot = median_ms(11, || time((bot.command)(&[bot.one_shot, "ask1"])));
    let bytes = world.provider.requests().iter().map(|request| request.size).max().unwrap();
    let gateway = Process::start((bot.command)(bot.gateway));
    until("the gateway to poll", || telegram.polls() > 0);
    std::thread::sleep(Duration::from_secs(3));
    let idle = mib(&gateway, "VmRSS");
    let reply = median_ms(21, || {
        // Lets the last turn's work end.
        std::thread::sleep(Duration::from_millis(200));
        let user = users.next().unwrap();
        answer_all(telegram, user..user + 1, 1)
    });
    std::thread::sleep(Duration::from_secs(2));
    let chats = users.end - users.start;
    let burst = answer_all(telegram, users, 1);
    format!(
        "one-shot turn {one_shot:.1} ms, message to reply {reply:.1} ms, {chats} chats at once {burst:.2?}, \
         idle {idle:.1} MiB, first request {bytes} bytes"
    )
}

/// Points Hermes Agent 0.19.0 at the fakes, and spares it the look-ups that would fail without a network.
fn configure_hermes(world: &World, telegram: &Telegram, users: Range<i64>) {
    let home = world.root.join(".hermes");
    std::fs::create_dir_all(home.join("cache")).unwrap();
    let save = |name: &str, content: serde_json::Value| {
        std::fs::write(home.join(name), content.to_string()).unwrap()
    };
    let model = json!({
        "provider": "custom",
        "base_url": world.provider.url(),
        "api_key": "unused",
        "default": "worker",
        "context_length": 128_000,
    });
    let bot_api = json!({"base_url": format!("{}/bot", telegram.url()), "fallback_ips": ["233.252.0.1"]});
    save(
        "config.yaml",
        json!({
            "model": model,
            "platforms": {"telegram": {"enabled": true, "extra": bot_api}},
            "security": {"allow_lazy_installs": false, "tirith_enabled": false},
            "lsp": {"enabled": false},
            "model_catalog": {"enabled": false},
        }),
    );
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    save(".update_check", json!({"ver": "0.19.0", "ts": now, "behind": 0, "rev": null}));
    save("models_dev_cache.json", json!({"fake": {"models": {}}}));
    save("cache/openrouter_model_metadata.json", json!({"fake": {"context_length": 128_000}}));

    world.set_env("TELEGRAM_BOT_TOKEN", TOKEN);
    world.set_env("TELEGRAM_ALLOWED_USERS", users.map(|user| user.to_string()).collect::<Vec<_>>().join(","));
    let switches = [
        "TELEGRAM_HOME_CHANNEL",
        "HERMES_DISABLE_LAZY_INSTALLS",
        "HERMES_SKIP_NODE_BOOTSTRAP",
        "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS",
    ];
    switches.into_iter().for_each(|name| world.set_env(name, 1));
    world.set_env("AWS_EC2_METADATA_DISABLED", "true");
}
