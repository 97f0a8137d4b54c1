//! Thinking tags in a model's text.

use crate::support::provider::Reply;
use crate::support::world::World;

#[test]
fn leading_thinking_is_removed_and_tags_in_prose_stay() {
    let world = World::new();
    let prose = "Models write <think>a plan</think> first, and </thinking> ends one too.";
    for thinking in
        ["", "<think>a secret plan</think>\n\n", "A secret plan.\n</think>\n\n", "A secret plan.</think>"]
    {
        world.provider.script([Reply::say(format!("{thinking}{prose}"))]);
        assert_eq!(world.say("explain the tags"), prose);
    }
    assert!(!world.provider.last().text().contains("secret plan"));
}
