//! An answer reads the same on every surface, with its values unchanged.

use crate::support::provider::Reply;
use crate::support::world::{OWNER, World};

const ANSWER: &str = "**「箱」**は 2*3*4 cm, see __init__.py\n\n\
                      2**10 and 3**2 cost $5 and $10: $\\frac{a+b}{c}$\n\n\
                      1999. old\n2024. new";
const LINES: [&str; 4] = [
    "「箱」は 2*3*4 cm, see __init__.py",
    "2**10 and 3**2 cost $5 and $10: (a+b)/c",
    "1999. old",
    "2024. new",
];

#[test]
fn values_and_formulas_read_the_same_everywhere() {
    let world = World::new();
    let (telegram, discord) = (world.add_telegram(), world.add_discord());
    world.provider.answer(|_| Reply::say(ANSWER));
    let _gateway = world.gateway();
    telegram.write(OWNER, "how large?");
    discord.write(OWNER, discord.dm(OWNER), "how large?");
    let terminal = world.terminal();
    terminal.type_line("how large?");

    let message = telegram.wait_for(OWNER, "new");
    assert!(message.html.contains("<b>「箱」</b>は"), "{}", message.html);
    for screen in [message.text, terminal.settled("new")] {
        assert!(LINES.iter().all(|line| screen.contains(line)), "{screen}");
    }
    discord.wait_for(discord.dm(OWNER), "new");
    let markup = discord.screen(discord.dm(OWNER));
    for line in [r"**「箱」**は 2\*3\*4 cm, see \_\_init\_\_.py", "$5 and $10: (a+b)/c", r"2024\. new"] {
        assert!(markup.contains(line), "{markup}");
    }
    assert_eq!(world.say("how large?"), ANSWER, "a pipe gets the Markdown as it was written");
}
