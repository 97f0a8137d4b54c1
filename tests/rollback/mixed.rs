//! Two sessions and a user work in one folder, with restarts, and each rollback takes back only its own.
//!
//! Each of the three has a subfolder, and a line in a file that they share.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{WAIT, wait_for_exit_mark, wait_until_waiting, write};
use crate::support::calls::shell;
use crate::support::provider::{Gate, Reply};
use crate::support::until;
use crate::support::world::World;

const ACTORS: [&str; 3] = ["one", "two", "user"];
const USER: usize = 2;
const SHARED: &str = "shared";

#[derive(Clone, Copy, Debug)]
enum Edit {
    Write(u8),
    Echo(u8),
    Remove(u8),
    SharedLine,
}

/// What happens while a session's turn is held up.
#[derive(Clone, Debug)]
enum Meanwhile {
    User(Edit),
    OtherTurn(Vec<Edit>),
    OtherRollback,
}

#[derive(Clone, Debug)]
enum Step {
    User(Edit),
    Turn { session: usize, edits: Vec<Edit>, in_command: bool, crashes: bool, meanwhile: Vec<Meanwhile> },
    Rollback(usize),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let edit = || {
        let file = || 0..3u8;
        prop_oneof![
            file().prop_map(Edit::Write),
            file().prop_map(Edit::Echo),
            file().prop_map(Edit::Remove),
            Just(Edit::SharedLine)
        ]
    };
    let meanwhile = prop_oneof![
        edit().prop_map(Meanwhile::User),
        vec(edit(), 0..3).prop_map(Meanwhile::OtherTurn),
        Just(Meanwhile::OtherRollback),
    ];
    let turn = (0..2usize, vec(edit(), 0..3), any::<bool>(), any::<bool>(), vec(meanwhile, 0..3)).prop_map(
        |(session, edits, in_command, crashes, meanwhile)| Step::Turn {
            session,
            edits,
            in_command,
            crashes,
            meanwhile,
        },
    );
    vec(
        prop_oneof![1 => edit().prop_map(Step::User), 3 => turn, 2 => (0..2usize).prop_map(Step::Rollback)],
        4..8,
    )
}

/// One actor's files by name, and under [`SHARED`] their line.
type Own = BTreeMap<String, String>;

struct Play {
    world: World,
    expected: [Own; 3],
    /// What each session had before each of its checkpoints, oldest first.
    earlier: [Vec<Own>; 2],
    edits: u32,
}

impl Play {
    fn new() -> Play {
        let own = |actor: &str| {
            Own::from([(SHARED.into(), format!("{actor} start")), ("0".into(), "start".into())])
        };
        let play =
            Play { world: World::new(), expected: ACTORS.map(own), earlier: Default::default(), edits: 0 };
        ACTORS.iter().for_each(|actor| drop(play.world.put(&format!("{actor}/0"), "start")));
        play.world
            .put(SHARED, play.expected.each_ref().map(|own| format!("{}\n", own[SHARED])).join("between\n"));
        play
    }

    /// Gives the call that makes the edit. The user's is made at once.
    fn edit(&mut self, actor: usize, edit: Edit) -> Reply {
        self.edits += 1;
        let (own, new) = (&mut self.expected[actor], format!("{} v{}.", ACTORS[actor], self.edits));
        let path = |file| format!("{}/{file}", ACTORS[actor]);
        let (call, path, text) = match edit {
            Edit::Write(file) | Edit::Echo(file) => {
                own.insert(file.to_string(), new.clone());
                let by_command = shell(&format!("printf '{new}' > {}", path(file)));
                (
                    if matches!(edit, Edit::Write(_)) { write(&path(file), &new) } else { by_command },
                    path(file),
                    Some(new),
                )
            }
            Edit::Remove(file) => {
                own.remove(&file.to_string());
                (shell(&format!("rm -f {}", path(file))), path(file), None)
            }
            Edit::SharedLine => {
                let old = own.insert(SHARED.into(), new.clone()).unwrap();
                let text = self.world.text_of(SHARED).unwrap().replace(&old, &new);
                (
                    Reply::call("edit_file", json!({"path": SHARED, "old": old, "new": new})),
                    SHARED.into(),
                    Some(text),
                )
            }
        };
        match text {
            Some(text) if actor == USER => drop(self.world.put(&path, text)),
            None if actor == USER => drop(std::fs::remove_file(self.world.workspace.join(path))),
            _ => {}
        }
        call
    }

    /// The last one makes sure that the turn changes something.
    fn calls(&mut self, session: usize, edits: &[Edit]) -> Vec<Reply> {
        self.earlier[session].push(self.expected[session].clone());
        edits.iter().chain([&Edit::Echo(9)]).map(|edit| self.edit(session, *edit)).collect()
    }

    fn say(&self, session: usize, text: &str) {
        self.world.run(&["-s", ACTORS[session], "-p", text]).ok();
    }

    fn roll_back(&mut self, session: usize) {
        if let Some(before) = self.earlier[session].last().cloned() {
            self.say(session, "/rollback 1");
            self.earlier[session].push(std::mem::replace(&mut self.expected[session], before));
        }
    }

    fn turn(
        &mut self,
        session: usize,
        edits: &[Edit],
        in_command: bool,
        crashes: bool,
        meanwhile: &[Meanwhile],
    ) {
        let (mut calls, gate) = (self.calls(session, edits), Gate::new());
        let held_at = self.world.provider.count() + calls.len() + 1;
        calls.push(if in_command { shell(WAIT) } else { Reply::say("done").after(&gate) });
        self.world.provider.script(calls);
        let mut turn = Some(self.world.spawn(&["-s", ACTORS[session], "-p", "go"]));
        until("the turn to be held up", || self.world.provider.count() == held_at);
        if in_command {
            wait_until_waiting(&self.world);
        }
        if crashes {
            turn = None;
            if in_command {
                wait_for_exit_mark(&self.world);
            }
        }
        for event in meanwhile {
            match event {
                // What is saved under a running command cannot be told from its work.
                Meanwhile::User(_) if in_command && !crashes => {}
                Meanwhile::User(edit) => drop(self.edit(USER, *edit)),
                Meanwhile::OtherRollback => self.roll_back(1 - session),
                Meanwhile::OtherTurn(edits) => {
                    let calls = self.calls(1 - session, edits);
                    self.world.provider.script(calls);
                    self.say(1 - session, "go");
                }
            }
        }
        gate.open();
        let go = self.world.put("../go", "");
        match turn {
            Some(turn) => drop(turn.finish().ok()),
            None => self.say(session, "are you back?"),
        }
        std::fs::remove_file(go).unwrap();
    }

    fn found(&self) -> [Own; 3] {
        let shared = self.world.text_of(SHARED).unwrap();
        ACTORS.map(|actor| {
            let files = self.world.workspace.join(actor).read_dir().unwrap().map(Result::unwrap);
            let files = files.map(|file| {
                (file.file_name().into_string().unwrap(), std::fs::read_to_string(file.path()).unwrap())
            });
            let lines = shared.lines().filter(|line| line.starts_with(actor));
            files.chain(lines.map(|line| (SHARED.into(), line.into()))).collect()
        })
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(12),
        max_shrink_iters: 40,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_rollback_takes_back_only_its_own(steps in steps()) {
        let mut play = Play::new();
        for step in steps.into_iter().chain([Step::Rollback(0), Step::Rollback(1)]) {
            match &step {
                Step::User(edit) => drop(play.edit(USER, *edit)),
                Step::Rollback(session) => play.roll_back(*session),
                Step::Turn { session, edits, in_command, crashes, meanwhile } => {
                    play.turn(*session, edits, *in_command, *crashes, meanwhile);
                }
            }
            prop_assert_eq!(&play.found(), &play.expected, "after {:?}", step);
        }
    }
}
