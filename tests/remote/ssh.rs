//! `ssh://`, with a script in the place of `ssh`.

use crate::support::calls::{assert_has, shell};
use crate::support::ssh::OverSsh;

#[test]
fn a_turn_runs_on_the_server_and_its_command_on_the_laptop() {
    let pair = OverSsh::stand_in().connected();
    pair.server.provider.script([shell("echo on $MACHINE")]);
    assert_eq!(pair.laptop.say("ask1"), "got1");
    assert_has(&pair.server.tool_result(), "on laptop");
    pair.assert_nothing_is_left();
    assert_eq!(pair.server.history(), [1]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_ssh_that_has_not_logged_in_ends_with_baton() {
    let pair = OverSsh::stand_in();
    pair.set_ssh("echo $$ > waiting; exec sleep 100");
    let connect = pair.laptop.spawn(&["connect", &pair.url]);
    let ssh = pair.laptop.pid_in("waiting");
    connect.crash();
    crate::support::calls::wait_for_death(ssh);
}
