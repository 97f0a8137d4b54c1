//! The catalogue, the provider's list and the settings, each outranking the one before.

use serde_json::json;

use crate::support::calls::assert_has;
use crate::support::provider::Reply;
use crate::support::world::{OWNER, World};

#[test]
fn the_list_outranks_the_catalogue_and_the_settings_outrank_both() {
    let world = World::new();
    world.use_preset("anthropic", "claude-haiku-4-5");
    let price_of_a_million = |session: &str, text: &str| {
        let usage = json!({"input_tokens": 1_000_000, "cache_read_input_tokens": 0});
        world.provider.script([Reply::say("fine").using(usage)]);
        world.run(&["-s", session, "-p", text]).ok();
        world.run(&["-s", session, "-p", "/usage"]).ok().lines().next().unwrap().to_owned()
    };
    assert_has(&price_of_a_million("a", "hello"), "$1.00");

    world.provider.models([json!({
        "id": "claude-haiku-4-5", "max_input_tokens": 150_000, "max_tokens": 3000,
        "pricing": {"prompt": "0.000003", "completion": "0.000009"},
    })]);
    world.database().execute("DELETE FROM models", []).unwrap();
    assert_has(&price_of_a_million("b", &"word ".repeat(1500)), "$3.00");
    assert_eq!(world.provider.last().cap(), Some(3000));

    world.configure(
        "models.'anthropic/claude-haiku-4-5' = { input_usd = 7, output_usd = 7, output_limit = 900 }",
    );
    assert_has(&price_of_a_million("c", "hello"), "$7.00");
    assert_eq!(world.provider.last().cap(), Some(900));
}

#[test]
fn a_text_only_model_is_sent_no_image_and_the_user_is_told() {
    let world = World::new();
    world.use_preset("deepseek", "deepseek-v4-pro");
    image::RgbImage::new(8, 8).save(world.workspace.join("dot.png")).unwrap();
    assert_has(&world.start("ask1 @dot.png").finish().stderr, "cannot see images");
    assert_eq!((world.provider.count(), world.provider.last().images().len()), (1, 0));
}

#[test]
fn a_retired_model_is_not_offered_and_its_refusal_names_a_current_one() {
    let world = World::new();
    world.use_preset("deepseek", "deepseek-chat");
    world.provider.answer(|_| Reply::error(400, "Model Not Exist"));
    for advice in
        [world.start("ask1").finish().failed(1), world.say("/status"), world.run(&["doctor"]).stdout]
    {
        assert_has(&advice, "retired");
        assert_has(&advice, "deepseek/deepseek-flash");
    }
    world.configure("model = { default = 'main/worker', fallback_chain = ['deepseek/deepseek-chat'] }");
    let telegram = world.add_telegram();
    let _gateway = world.gateway();
    telegram.write(OWNER, "/model");
    let buttons = telegram.wait_for(OWNER, "main/worker").buttons;
    assert_eq!(
        Vec::from_iter(buttons.iter().map(|it| &it.label)),
        ["main/worker", "deepseek/deepseek-flash"]
    );
}

#[test]
fn half_a_price_or_a_misspelt_provider_is_refused_with_its_table() {
    for (table, complaint) in
        [("'main/worker'.input_usd = 2", "output_usd"), ("'mian/worker'.tools = false", "main")]
    {
        let world = World::new();
        world.configure(&format!("models.{table}"));
        let error = world.start("ask1").finish().failed(2);
        assert_has(&error, complaint);
        assert_has(&error, "/worker");
    }
}
