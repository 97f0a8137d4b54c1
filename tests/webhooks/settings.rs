//! Mistakes in `[[webhook]]`, and changes to it while the gateway runs.

use super::{KEY, add_hook, asked, drain, set_hook, standard_secret};
use crate::support::calls::{assert_has, assert_lacks};
use crate::support::provider::{Gate, echo};
use crate::support::until;
use crate::support::world::World;

#[test]
fn a_mistake_is_named_with_its_fix_and_without_the_secret() {
    let world = World::new();
    set_hook(&world, "standard", "");
    assert_has(&world.run(&["gateway"]).failed(2), "listen = ");
    world.configure("server.listen = 0\ncron = [{ name = 'News', schedule = '@daily', prompt = 'x' }]");
    let good = "name = 'a', kind = 'github', prompt = 'b', secret = 'hunter2!hunter2!'";
    for (entry, expected) in [
        (good.replace("github", "standard"), "base64"),
        (good.replace("github", "githb"), "Did you mean `github`"),
        (good.replace("hunter2!hunter2!", " "), "empty"),
        (good.replace("secret", "secret_env"), "name of a variable"),
        (good.replace("secret", "gate"), "no secret"),
        (good.replace("'a'", "'a/b'"), "address"),
        (good.replace("'a'", "'news'"), "Rename"),
        (good.replace("'b'", "''"), "`prompt`"),
        (format!("{good} }}, {{ {good}"), "Rename"),
        (format!("{good}, secret_env = 'A'"), "Keep one"),
        (format!("{good}, events = ['issues.*']"), "`events`"),
        (format!("{good}, tools = ['shell']"), "host, web, mcp"),
        (format!("{good}, max_per_hour = 0"), "above zero"),
        (format!("{good}, deliver = 'pigeon'"), "Cannot deliver"),
    ] {
        world.configure(&format!("webhook = [{{ {entry} }}]"));
        let error = world.run(&["gateway"]).failed(2);
        assert_has(&error, expected);
        assert_lacks(&error, "hunter2");
    }
}

#[test]
fn a_webhook_is_added_and_its_secret_changed_without_a_restart() {
    const NEXT: &str = "curlew-curlew-curlew-curlew";
    let world = World::new();
    let sender = add_hook(&world, "standard", "");
    world.unset("webhook");
    let mut gateway = world.gateway();
    sender.ask(1).text(404);
    world
        .configure("webhook = [{ name = 'hook', kind = 'standard', secret_env = 'HOOK', prompt = 'Look.' }]");
    until("the webhook", || sender.ask(1).status == 503);
    gateway.wait_for_log("secret_env");
    assert_has(&world.run(&["doctor"]).stdout, "HOOK is not set");
    // The doctor has tried the model.
    world.provider.take_requests();

    world.put("../state/.env", format!("HOOK={}\n", standard_secret(KEY)));
    until("the secret", || sender.ask(1).status == 202);
    world.put("../state/.env", format!("HOOK={}\n", standard_secret(NEXT)));
    until("the next secret", || sender.with_key(NEXT).standard("2", &standard_secret(NEXT)).status == 202);
    sender.ask(3).text(401);
    drain(&world);
    assert_eq!((asked(&world), world.provider.count()), (vec![1], 2));
    assert_has(&world.provider.last().last_text(), "[secret]");
}

#[test]
fn removing_a_webhook_drops_its_queue() {
    let (world, first) = (World::new(), Gate::new());
    let sender = add_hook(&world, "standard", "");
    let held = first.clone();
    world.provider.answer(move |request| echo(request).after(&held));
    let _gateway = world.gateway();
    assert_eq!([1, 2].map(|number| sender.ask(number).status), [202, 202]);
    until("the first to begin", || world.provider.count() == 1);
    world.unset("webhook");
    until("its job to go", || world.number("SELECT count(*) FROM jobs") == 0);
    sender.ask(3).text(404);
    first.open();
    drain(&world);
    assert_eq!(asked(&world), [1]);
    assert_eq!(world.number("SELECT count(*) FROM webhook_deliveries WHERE length(payload) > 0"), 0);
}
