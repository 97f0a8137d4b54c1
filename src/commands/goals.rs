//! `/goal` and `/subgoal`.

use anyhow::Result;
use baton_api::commands::Command;

use super::{Caller, CommandResult, usage};
use crate::domain::{Attached, Goal, GoalStatus, Work};
use crate::goal::{self, checks};
use crate::misuse::misuse;
use crate::session::queue::{self, Content};
use crate::store::Db;
use crate::words;

const NO_GOAL: &str =
    "This session has no goal. `/goal TEXT` sets one; a line `check: COMMAND` must then pass too.";

pub fn may_change(caller: &Caller, goal: &Goal) -> bool {
    goal.person == caller.person || caller.person.is_owner()
}

fn own_goal(db: &Db, caller: &Caller) -> Result<Goal> {
    let goal = db.goal(&caller.session)?.ok_or_else(|| misuse!("{NO_GOAL}"))?;
    if may_change(caller, &goal) { Ok(goal) } else { Err(misuse!("This goal is someone else's.")) }
}

#[derive(PartialEq)]
enum Verb {
    Show,
    Pause,
    Resume,
    Help,
    Clear,
    Set,
}

fn verb(argument: &str) -> Verb {
    match argument.to_lowercase().as_str() {
        "" | "status" | "show" | "list" => Verb::Show,
        "pause" | "stop" => Verb::Pause,
        "resume" | "continue" => Verb::Resume,
        "help" => Verb::Help,
        "clear" | "cancel" | "delete" | "remove" => Verb::Clear,
        _ => Verb::Set,
    }
}

pub fn sets_goal(argument: &str) -> bool {
    verb(argument) == Verb::Set
}

pub fn goal(db: &Db, caller: &Caller, argument: &str, content: &Content) -> Result<CommandResult> {
    Ok(match verb(argument) {
        Verb::Show => match db.goal(&caller.session)? {
            Some(goal) => describe(db, caller, goal)?,
            None => NO_GOAL.into(),
        },
        Verb::Pause => {
            goal::pause(db, &caller.session, unfinished(own_goal(db, caller)?)?, "paused with /goal pause")?;
            "The goal is paused. `/goal resume` continues.".into()
        }
        Verb::Resume => return resume(db, caller),
        Verb::Help => return Err(usage(Command::Goal)),
        Verb::Clear => {
            goal::pause(db, &caller.session, own_goal(db, caller)?, "cleared")?;
            db.clear_goal(&caller.session)?;
            "The goal is cleared.".into()
        }
        Verb::Set => {
            match db.goal(&caller.session)? {
                Some(Goal { status: GoalStatus::Active, .. }) => {
                    return Err(misuse!(
                        "A goal is already running here. Add to it with /subgoal, or end it with \
                         `/goal clear`."
                    ));
                }
                Some(goal @ Goal { status: GoalStatus::Paused(_), .. }) if !may_change(caller, &goal) => {
                    return Err(misuse!("Someone else's goal is paused here. Set yours in a /new session."));
                }
                _ => {}
            }
            let mut goal = Goal::new(argument, caller.person.clone(), caller.source.clone());
            add_material(&mut goal, caller, content);
            return start(db, caller, goal);
        }
    }
    .into())
}

/// The messages that the command replied to or came with, and their files.
fn add_material(goal: &mut Goal, caller: &Caller, content: &Content) {
    let more = content.quoted().into_iter().chain(content.context.clone());
    goal.material = words::paragraphs([goal.material.clone()].into_iter().chain(more));
    goal.unread.extend(Attached::new(&caller.source, &content.attachments, &content.files));
}

fn unfinished(goal: Goal) -> Result<Goal> {
    match goal.status {
        GoalStatus::Done(_) => {
            Err(misuse!("The goal is done. Add to it with /subgoal, or set another with `/goal TEXT`."))
        }
        _ => Ok(goal),
    }
}

fn resume(db: &Db, caller: &Caller) -> Result<CommandResult> {
    let goal = unfinished(own_goal(db, caller)?)?;
    if goal::is_queued(db, &caller.session)? {
        return Ok("The goal is already running.".into());
    }
    if goal.person != caller.person {
        return Err(misuse!("Only the person who set this goal can resume it."));
    }
    let (source, resumed_at) = (caller.source.clone(), (goal.iterations, goal.tokens));
    start(
        db,
        caller,
        Goal {
            status: GoalStatus::Active,
            source,
            resumed_at,
            errors_in_a_row: 0,
            stalls_in_a_row: 0,
            question: None,
            ..goal
        },
    )
}

fn start(db: &Db, caller: &Caller, mut goal: Goal) -> Result<CommandResult> {
    goal.session_tokens = db.tokens_used(&caller.session)?;
    save(db, caller, &goal)?;
    let queued = queue::add(db, &caller.config, &caller.session, &caller.request(Work::Goal))?;
    let limit = words::count(caller.config.goal.max_iterations.into(), "iteration");
    let checks = must_pass(&goal);
    Ok(CommandResult {
        started: Some(queued.turn),
        ..format!("Working on the goal, for up to {limit}. /stop pauses it.{checks}").into()
    })
}

/// Says which checks were understood, so that one that was taken for prose does not go unnoticed.
fn must_pass(goal: &Goal) -> String {
    let checks: Vec<_> = checks(goal).iter().map(|check| words::code(&words::one_line(check, 200))).collect();
    let mentions_one =
        || std::iter::once(&goal.text).chain(&goal.subgoals).any(|text| text.contains("check:"));
    if !checks.is_empty() {
        format!(" It is not done until Baton has run {} with success.", checks.join(" and "))
    } else if mentions_one() {
        " No command will be run as a check: for that, send `/subgoal check: COMMAND`.".into()
    } else {
        String::new()
    }
}

fn save(db: &Db, caller: &Caller, goal: &Goal) -> Result<()> {
    if !caller.config.has_host_tools(&goal.person) && !checks(goal).is_empty() {
        return Err(misuse!(
            "A `check:` line runs a command on the host, so only the owner's and operators' goals can have one."
        ));
    }
    db.save_goal(&caller.session, goal)
}

pub fn subgoal(db: &Db, caller: &Caller, argument: &str, content: &Content) -> Result<CommandResult> {
    let mut goal = own_goal(db, caller)?;
    let (word, rest) = words::first_word(argument);
    let word = if matches!(&*word, "delete" | "rm") { "remove" } else { &word };
    let text = match (word, rest.trim_start_matches('#').parse::<usize>()) {
        ("" | "list", _) if rest.is_empty() => return Ok(criteria(&goal).into()),
        ("remove", _) if rest.is_empty() => return Err(usage(Command::Subgoal)),
        ("clear", _) if rest.is_empty() => {
            goal.subgoals.clear();
            "Removed every subgoal.".into()
        }
        ("remove", Ok(number)) if (1..=goal.subgoals.len()).contains(&number) => {
            format!("Removed “{}”.", words::escape(&goal.subgoals.remove(number - 1)))
        }
        ("remove", Ok(number)) => return Err(misuse!("There is no subgoal {number}. /subgoal lists them.")),
        _ => {
            goal.subgoals.push(argument.into());
            add_material(&mut goal, caller, content);
            if matches!(goal.status, GoalStatus::Done(_)) {
                goal.status = GoalStatus::Paused("a criterion was added after it was done".into());
            }
            let idle =
                if goal.status == GoalStatus::Active { "" } else { " `/goal resume` continues with it." };
            format!("Added subgoal {}.{idle}", goal.subgoals.len())
        }
    };
    goal.revision += 1;
    save(db, caller, &goal)?;
    Ok(text.into())
}

fn criteria(goal: &Goal) -> String {
    let line = |(place, text): (usize, &String)| {
        format!("{}. {}", place + 1, words::escape(&words::one_line(text, 300)))
    };
    match goal.subgoals.iter().enumerate().map(line).collect::<Vec<_>>().join("\n") {
        list if list.is_empty() => "There are no subgoals. `/subgoal TEXT` adds one.".into(),
        list => list,
    }
}

pub fn status_text(goal: &Goal) -> String {
    match &goal.status {
        GoalStatus::Active => "active".into(),
        GoalStatus::Paused(why) => format!("paused ({why})"),
        GoalStatus::Done(_) => "done".into(),
    }
}

fn describe(db: &Db, caller: &Caller, mut goal: Goal) -> Result<String> {
    if goal.status == GoalStatus::Active {
        goal.count_tokens(db.tokens_used(&caller.session)?);
    }
    let (iterations, tokens) =
        (words::count(goal.iterations.into(), "iteration"), words::count(goal.tokens, "token"));
    let question = if goal.person == caller.person { goal::open_question(&goal) } else { None };
    let mut parts = vec![format!(
        "**Goal:** {}\n**Status:** {}, after {iterations} and {tokens}",
        words::escape(&words::clip(&goal.text, 1000)),
        status_text(&goal)
    )];
    parts.extend((!goal.subgoals.is_empty()).then(|| criteria(&goal)));
    parts.extend(
        goal.missing
            .map(|missing| format!("**Missing:** {}", words::escape(&words::one_line(&missing, 400)))),
    );
    parts.extend(question);
    Ok(parts.join("\n\n"))
}
