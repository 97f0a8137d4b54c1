//! An editor and an interactive terminal. Each has a session of its own, and runs that session's turns itself.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::editor::Editor;
use crate::support::pty::Pty;
use crate::support::world::World;
use crate::support::{markers, until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Editor,
    Terminal,
}

impl Kind {
    pub const ALL: [Kind; 2] = [Kind::Editor, Kind::Terminal];

    pub fn session(self) -> &'static str {
        match self {
            Kind::Editor => "editor",
            Kind::Terminal => "terminal",
        }
    }
}

enum Program {
    /// With the id of its latest prompt.
    Editor(Box<Editor>, Value),
    Terminal(Pty),
}

pub struct Client {
    kind: Kind,
    /// `None` after a kill, until the next message.
    program: Option<Program>,
    unanswered: Option<u32>,
    sent: u32,
    pub kills: u32,
}

impl Client {
    pub fn new(kind: Kind) -> Client {
        Client { kind, program: None, unanswered: None, sent: 0, kills: 0 }
    }

    pub fn write(&mut self, world: &World, number: u32) {
        self.finish(world);
        let text = format!("ask{number}");
        match self.program.get_or_insert_with(|| start(world, self.kind)) {
            Program::Editor(editor, prompt) => *prompt = editor.start(&text),
            Program::Terminal(terminal) => terminal.type_line(&text),
        }
        self.unanswered = Some(number);
        self.sent += 1;
    }

    /// In every third turn, which also keeps the output that each wait reads short.
    pub fn is_due_a_kill(&self) -> bool {
        self.sent % 3 == 1
    }

    pub fn kill(&mut self) {
        if let Some(Program::Terminal(mut terminal)) = self.program.take() {
            terminal.signal(Signal::KILL);
            terminal.exit_code();
        }
        self.kills += 1;
    }

    /// Waits for the latest reply. After a kill the gateway must give it, and the audit finds it in the log.
    pub fn finish(&mut self, world: &World) {
        let Some(number) = self.unanswered.take() else { return };
        let has_reply = |text: &str| markers(text, "got").contains(&number);
        match &self.program {
            Some(Program::Editor(editor, prompt)) => {
                assert_eq!(editor.stop_reason(prompt), "end_turn");
                assert!(has_reply(&editor.said()), "ask{number} got {:?}", editor.said());
            }
            Some(Program::Terminal(terminal)) => {
                terminal.wait_until(&format!("got{number}"), has_reply);
            }
            None => {}
        }
        let sql = format!(
            "SELECT count(*) FROM inbox WHERE session IN (SELECT id FROM sessions WHERE name = '{}')",
            self.kind.session()
        );
        until(&format!("the turn of ask{number} to end"), || world.number(&sql) == 0);
    }
}

fn start(world: &World, kind: Kind) -> Program {
    match kind {
        Kind::Editor => {
            let mut editor = world.editor();
            // Unlike `load`, this does not replay the whole history.
            editor.resume(kind.session());
            Program::Editor(Box::new(editor), Value::Null)
        }
        Kind::Terminal => {
            let terminal = Pty::spawn(&world.command(&["-s", kind.session()]));
            terminal.wait_for(&format!("{} · main/worker", kind.session()));
            Program::Terminal(terminal)
        }
    }
}
