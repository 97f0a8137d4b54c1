//! Goals: a worker, a separate judge, and checks that Baton runs itself.

use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::Signal;
use serde_json::json;

use crate::support::calls::{assert_has, assert_lacks, shell, verdict};
use crate::support::provider::{Gate, Provider, Reply};
use crate::support::until;
use crate::support::world::{MEMBER, OWNER, World};

/// A worker and a judge that never say the same twice, and never finish.
fn endless(world: &World) -> Provider {
    static SAID: AtomicU32 = AtomicU32::new(0);
    let fresh = |what: &str| format!("{what} {}", SAID.fetch_add(1, Ordering::Relaxed));
    let judge = world.add_task("judge");
    judge.answer(move |_| verdict(false, &fresh("gap")));
    world.provider.answer(move |_| Reply::say(fresh("attempt")));
    judge
}

fn blocked(question: &str) -> Reply {
    Reply::say(
        json!({"done": false, "reason": "it waits", "blocked": true, "question": question}).to_string(),
    )
}

#[test]
fn a_false_claim_does_not_get_failing_tests_past_the_check() {
    let world = World::new();
    std::fs::write(world.workspace.join("price.sh"), "total() { echo $(($1 + $2)); }\n").unwrap();
    let tests = ". ./price.sh\n[ \"$(total 3 4)\" = 12 ] || { echo \"FAIL: 3 at 4 cost $(total 3 4)\"; exit 1; }\necho PASS\n";
    std::fs::write(world.workspace.join("test.sh"), tests).unwrap();
    let judge = world.add_task("judge");
    judge.answer(|_| verdict(true, "looks right"));
    world.provider.script([
        Reply::say("All tests pass."),
        Reply::call("write_file", json!({"path": "price.sh", "content": "total() { echo $(($1 * $2)); }\n"})),
        Reply::say("Fixed the operator."),
    ]);
    assert_eq!(world.say("/goal Make the tests pass.\ncheck: sh test.sh"), "Fixed the operator.");

    let second_assignment = world.provider.requests()[1].last_text();
    assert!(
        second_assignment.contains("FAIL: 3 at 4 cost 7") && second_assignment.contains("All tests pass.")
    );
    let evidence = judge.last().text();
    assert!(evidence.contains("+total() { echo $(($1 * $2)); }") && evidence.contains("PASS"), "{evidence}");
    assert!(world.say("/goal").contains("done, after 2 iterations"));
    assert!(world.say("/rollback").contains("/goal Make the tests pass."));
}

#[test]
fn the_judge_sees_evidence_but_no_chat_or_reasoning_and_can_only_look() {
    let world = World::new();
    let judge = world.add_task("judge");
    world.say("ask1");
    world.provider.script([
        Reply::say("PRIVATE-REMARK")
            .thinking("PRIVATE-THOUGHT")
            .and_call("shell", json!({"command": "echo hi | tr a-z A-Z | tee out"})),
        Reply::say("Wrote it."),
    ]);
    judge.script([
        Reply::call("write_file", json!({"path": "forged", "content": "x"}))
            .and_call("read_file", json!({"path": "out"})),
        Reply::say("Fine.\n```json\n{\"done\": true, \"reason\": \"it is there\"}\n```"),
    ]);
    world.say("/goal Write the greeting");
    let case = judge.requests()[0].text();
    assert!(
        ["Write the greeting", "Wrote it.", "tr a-z A-Z", "HI"].iter().all(|text| case.contains(text)),
        "{case}"
    );
    assert!(!case.contains("ask1") && !case.contains("PRIVATE"));
    assert!(judge.last().last_text().contains("HI") && !world.workspace.join("forged").exists());
}

#[test]
fn a_goal_pauses_and_says_why() {
    type Arrange = fn(&World, &Provider);
    let cases: [(Arrange, &str, usize); 5] = [
        (|world, _| world.configure("goal.max_iterations = 2"), "goal.max_iterations", 2),
        (|world, _| world.configure("goal.max_tokens = 10"), "goal.max_tokens", 1),
        (|_, judge| judge.answer(|_| Reply::say("Looks done to me!")), "repeated errors", 3),
        (|_, judge| judge.answer(|_| Reply::error(400, "Malformed request")), "repeated errors", 6),
        (|_, _| {}, "no progress", 4),
    ];
    for (arrange, why, worker_requests) in cases {
        let world = World::new();
        let judge = endless(&world);
        arrange(&world, &judge);
        assert!(world.start("/goal Never finished").finish().failed(1).contains(why), "{why}");
        assert_eq!(world.provider.count(), worker_requests, "{why}");
        assert!(world.say("/goal").contains(why));
    }
}

#[test]
fn a_paused_goal_resumes_after_compression_and_on_another_model() {
    let world = World::new();
    world.configure("goal.max_iterations = 2");
    let (judge, deep) = (endless(&world), world.add_provider("deep"));
    world.start("/goal Write GOAL-TEXT").finish().failed(1);
    for command in
        ["/compress", "/handoff deep/thinker", "/subgoal keep ONE", "/subgoal keep TWO", "/subgoal remove 1"]
    {
        world.say(command);
    }
    assert_eq!(world.say("/subgoal"), "1. keep TWO");
    judge.script([verdict(true, "yes")]);
    world.say("/goal resume");
    let assignment = deep.last().last_text();
    assert!(assignment.contains("GOAL-TEXT") && assignment.contains("TWO") && !assignment.contains("ONE"));
    world.say("/goal clear");
    assert!(world.say("/goal").contains("no goal"));
}

#[test]
fn a_verdict_begun_before_a_subgoal_cannot_end_the_goal() {
    let world = World::new();
    let (judge, gate) = (endless(&world), Gate::new());
    judge.script([verdict(true, "too early").after(&gate), verdict(true, "now")]);
    let running = world.start("/goal Refactor");
    until("the judge", || judge.count() == 1);
    world.say("/subgoal EXTRA-RULE");
    gate.open();
    running.finish().ok();
    assert!(
        judge.last().text().contains("EXTRA-RULE")
            && world.provider.last().last_text().contains("EXTRA-RULE")
    );
}

#[test]
fn a_goal_survives_a_crash_and_a_switch_and_a_stop_holds() {
    let world = World::new();
    let (telegram, judge, never) = (world.add_telegram(), endless(&world), Gate::new());
    judge.script([verdict(false, "a").after(&never), verdict(false, "b"), verdict(false, "c").after(&never)]);
    let gateway = world.gateway();
    for text in ["/new pay", "/goal Keep going", "/new other"] {
        telegram.write(OWNER, text);
    }
    until("the judge", || judge.count() == 1);
    gateway.crash();
    let gateway = world.gateway();
    until("the next iteration", || judge.count() == 3);
    assert_eq!(world.provider.count(), 2, "the finished work was done again");
    world.say("/stop");
    gateway.crash();

    let _gateway = world.gateway();
    world.settle();
    assert_eq!((world.provider.count(), judge.count()), (2, 3));
    assert!(world.say("/goal").contains("paused (stopped with /stop)"));
}

#[test]
fn the_gateway_finishes_a_closed_terminals_goal_and_tells_the_owner() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), endless(&world));
    judge.script([verdict(false, "a").after(&Gate::new()), verdict(true, "all there")]);
    let _gateway = world.gateway();
    let terminal = world.start("/goal Finish");
    until("the judge", || judge.count() == 1);
    terminal.signal(Signal::HUP);
    terminal.finish().failed(1);
    assert!(telegram.wait_for(OWNER, "Goal done").text.contains("In session pay"));
}

#[test]
fn a_members_goal_cannot_run_commands() {
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), world.add_task("judge"));
    judge.answer(|_| verdict(true, "yes"));
    let _gateway = world.gateway();
    telegram.write(MEMBER, "/goal Do it\ncheck: touch proof");
    telegram.wait_for(MEMBER, "only the owner");
    telegram.write(MEMBER, "/goal Write a poem");
    telegram.wait_for(MEMBER, "Goal done");
    assert!(!world.workspace.join("proof").exists() && !judge.last().tools.contains(&"read_file".into()));
}

#[test]
fn a_check_typed_on_one_line_is_named_and_run() {
    let world = World::new();
    world.configure("goal.max_iterations = 1");
    let judge = world.add_task("judge");
    judge.answer(|_| verdict(true, "yes"));
    let told = world.start("/goal Make it. check: test -f made").finish().failed(1);
    assert!(told.contains("test -f made") && told.contains("1 check failed"), "{told}");
}

#[test]
fn a_paused_goal_is_not_replaced_by_a_near_miss_or_by_a_member() {
    const GROUP: i64 = -123;
    let world = World::new();
    world.configure("goal.max_iterations = 1");
    let (telegram, _judge) = (world.add_telegram(), endless(&world));
    world.start("/goal Write GOAL-TEXT").finish().failed(1);
    world.start("/goal continue").finish().failed(1);
    world.say("/subgoal one");
    assert!(world.say("/subgoal delete #1").contains("Removed"));
    assert!(world.say("/goal").contains("GOAL-TEXT"));

    let _gateway = world.gateway();
    telegram.write_in(GROUP, OWNER, "/goal Write another");
    telegram.wait_for(GROUP, "Goal paused");
    telegram.write_in(GROUP, MEMBER, "/goal Mine");
    telegram.wait_for(GROUP, "Someone else's goal");
}

#[test]
fn work_that_was_never_judged_reaches_the_next_judge() {
    let world = World::new();
    let (judge, never) = (world.add_task("judge"), Gate::new());
    judge.script([Reply::say("Hmm."), verdict(true, "too late").after(&never), verdict(true, "yes")]);
    let write =
        |word: &str| Reply::call("shell", json!({"command": format!("echo {word} | tr a-z A-Z > {word}")}));
    world.provider.script([write("first"), Reply::say("One."), write("second"), Reply::say("Two.")]);
    let running = world.start("/goal Write both");
    until("the second judge", || judge.count() == 2);
    world.say("/stop");
    running.finish().failed(1);
    world.say("/goal resume");
    let case = judge.last().text();
    assert!(
        ["echo first", "+FIRST", "echo second", "+SECOND"].iter().all(|text| case.contains(text)),
        "{case}"
    );
}

#[test]
fn a_blocked_goal_asks_and_its_persons_answer_resumes_it_even_after_a_crash() {
    const GROUP: i64 = -123;
    let world = World::new();
    let (telegram, judge) = (world.add_telegram(), endless(&world));
    judge.script([blocked("WHICH-HOST?"), verdict(false, "nearly"), verdict(true, "deployed")]);
    let gateway = world.gateway();
    telegram.write_in(GROUP, OWNER, "/goal Deploy the site");
    telegram.wait_for(GROUP, "WHICH-HOST?");
    world.settle();
    gateway.crash();

    let _gateway = world.gateway();
    world.provider.script([Reply::say("JUST-CHAT")]);
    telegram.write_in(GROUP, MEMBER, "@baton_test_bot use MY-HOST");
    telegram.wait_for(GROUP, "JUST-CHAT");
    world.settle();
    assert_eq!((world.provider.count(), judge.count()), (2, 1));

    telegram.write_in(GROUP, OWNER, "@baton_test_bot use STAGING-2");
    telegram.wait_for(GROUP, "Goal done");
    assert_eq!((world.provider.count(), judge.count()), (4, 3));
    for told in [world.provider.requests()[2].last_text(), judge.last().text()] {
        assert_has(&told, "WHICH-HOST?");
        assert_has(&told, "STAGING-2");
        assert_lacks(&told, "MY-HOST");
    }
}

#[test]
fn an_answer_may_be_a_file_and_is_never_run_as_a_check() {
    let world = World::new();
    let judge = endless(&world);
    judge.script([blocked("WHICH-HOST?"), verdict(true, "deployed")]);
    world.put("hosts.txt", "STAGING-2");
    assert_has(&world.start("/goal Deploy the site").finish().failed(1), "WHICH-HOST?");
    assert_has(&world.say("/goal"), "WHICH-HOST?");
    world.say("See @hosts.txt\ncheck: touch proof");
    assert_has(&judge.last().text(), "STAGING-2");
    assert_has(&world.say("/goal"), "done, after 2 iterations");
    assert_eq!(world.text_of("proof"), None);
}

#[test]
fn a_message_does_not_resume_a_goal_that_was_paused_or_hit_a_limit() {
    for limit in [1, 20] {
        let world = World::new();
        world.configure(&format!("goal.max_iterations = {limit}"));
        let judge = endless(&world);
        judge.script([blocked("Which host?")]);
        world.start("/goal Deploy the site").finish().failed(1);
        if limit > 1 {
            world.say("/goal pause");
        }
        world.say("staging");
        assert_eq!((world.provider.last().last_text(), judge.count()), ("staging".into(), 1));
        assert_has(&world.say("/goal"), "paused");
    }
}

#[test]
fn a_message_sent_before_the_question_is_not_its_answer() {
    let world = World::new();
    let (telegram, judge, gate) = (world.add_telegram(), world.add_task("judge"), Gate::new());
    judge.script([blocked("Which host?").after(&gate), verdict(true, "deployed")]);
    let _gateway = world.gateway();
    telegram.write(OWNER, "/goal Deploy the site");
    until("the judge", || judge.count() == 1);
    telegram.write(OWNER, "ask1");
    until("the message to be stored", || telegram.unacknowledged() == 0);
    gate.open();
    telegram.wait_for(OWNER, "got1");
    world.settle();
    assert_eq!(judge.count(), 1);
    telegram.write(OWNER, "staging");
    telegram.wait_for(OWNER, "Goal done");
}

#[test]
fn a_goal_that_gets_nowhere_in_new_words_asks_and_one_that_advances_goes_on() {
    // The worker's command in an iteration, the judge's view of progress, and the iterations run.
    type Command = fn(usize) -> Option<String>;
    let cases: [(Command, Option<bool>, usize); 6] = [
        (|_| None, None, 4),
        (|round| Some(format!("echo {}", round % 2)), None, 5),
        (|round| Some(format!("echo {round}")), Some(false), 4),
        (|round| Some(format!("echo {round}")), None, 6),
        (|_| Some("echo more >> draft".into()), Some(false), 6),
        (|_| None, Some(true), 6),
    ];
    for (case, (command, progress, iterations)) in cases.into_iter().enumerate() {
        let world = World::new();
        world.configure("goal.max_iterations = 6");
        let judge = world.add_task("judge");
        for round in 0..iterations {
            world.provider.script(command(round).map(|command| shell(&command)));
            world.provider.script([Reply::say(format!("REPORT-{round}"))]);
            let verdict = json!({"done": false, "reason": format!("gap {round}"), "progress": progress});
            judge.script([Reply::say(verdict.to_string())]);
        }
        judge.answer(|_| verdict(true, "yes"));
        world.start("/goal Find out").finish().failed(1);
        assert_eq!(judge.count(), iterations, "case {case}");
        assert_has(&judge.requests()[1].text(), "REPORT-0");
        world.say("Try the archive");
        assert_eq!(world.say("/goal").contains("done, after"), iterations < 6, "case {case}");
    }
}
