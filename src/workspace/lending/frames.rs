//! What the server and a lender say to each other. A change that the other side would misread needs a new protocol number.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Approval, Network};
use crate::domain::{Folder, LenderId, Person, SessionId, TurnId};
use crate::misuse::Misuse;
use crate::store::{self, LentProcess};
use crate::workspace::checkpoint::{Look, TurnFacts};
use crate::workspace::{CallId, Edit, Local, Order, Permission, Screenshot, Search, ShellCommand};

/// Visits, calls and questions have one each.
pub type Id = u64;

/// For what must be found again after a restart of the server. Other ids are random.
pub fn id_from(name: &str) -> Id {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(name.as_bytes()).as_bytes();
    Id::from_le_bytes([a, b, c, d, e, f, g, h])
}

/// What the server sends.
#[derive(Serialize, Deserialize)]
pub enum Instruction {
    ToVisit(Id, Box<ToVisit>),
    /// Kill the commands with these tags.
    Stop(Vec<i64>),
}

#[derive(Serialize, Deserialize)]
pub enum ToVisit {
    /// Comes first, and again after each lost connection. Calls that are not `open` are given up.
    Begin {
        turn: TurnSetup,
        open: Vec<Id>,
    },
    /// One that has come before is not run again. Its result is sent again.
    Call {
        id: Id,
        call: Call,
        facts: Option<TurnFacts>,
    },
    /// Send the result of a call that has come before, or say that there is none.
    PickUp(Id),
    /// Stop the call, or drop its result.
    Forget(Id),
    Answer {
        question: Id,
        refusal: Option<String>,
    },
    End,
    /// Comes alone, begins no visit, and is answered with `Done`. Only for a lender that has checkpoint ids.
    Look {
        turn: TurnSetup,
        look: Look,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TurnSetup {
    pub session: SessionId,
    pub id: TurnId,
    pub person: Person,
    pub folder: PathBuf,
    /// The server's settings, which can only narrow the lender's.
    pub approval: Approval,
    pub network: Network,
    pub network_hosts: Vec<String>,
}

impl TurnSetup {
    /// `here` is the turn on the server.
    pub fn of(here: &Local, folder: &Folder) -> TurnSetup {
        let config = here.config();
        TurnSetup {
            session: here.session.clone(),
            id: here.turn,
            person: here.person.clone(),
            folder: folder.path.clone(),
            approval: config.tools.approval,
            network: config.tools.network,
            network_hosts: config.tools.network_hosts.clone(),
        }
    }
}

/// A method of [`Workspace`](crate::workspace::Workspace) with its arguments. Processes go by their tags.
#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    Locate,
    Overview,
    Read {
        path: String,
        max_bytes: u64,
    },
    Search(Search),
    Edit {
        path: String,
        edit: Edit,
    },
    KeepUpload {
        name: String,
        #[serde(with = "baton_api::bytes")]
        bytes: Vec<u8>,
    },
    Run(ShellCommand),
    RunTyped(String),
    Output {
        tag: i64,
        offset: Option<u64>,
    },
    Kill {
        tag: i64,
    },
    Screenshot(Screenshot),
    ReadSkill {
        name: String,
        file: Option<PathBuf>,
    },
    BeginRecord(CallId),
    EndRecord(CallId),
    EndTurn,
    DiffOf(TurnId),
    Checkpoints(Order),
}

impl Call {
    /// Whether it must not be made twice.
    pub fn has_effects(&self) -> bool {
        match self {
            Call::Checkpoints(order) => order.is_undo(),
            call => matches!(call, Call::Edit { .. } | Call::Run(_) | Call::RunTyped(_)),
        }
    }

    pub fn uses_checkpoints(&self) -> bool {
        self.has_effects() || matches!(self, Call::BeginRecord(_) | Call::Checkpoints(_))
    }
}

/// What a lender sends. An empty one says that it is still there.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// Taken in before the frames, which may name them.
    pub processes: Option<Vec<LentProcess>>,
    pub frames: Vec<(Id, FromVisit)>,
    /// The other lenders that are alive on its machine.
    pub siblings: Vec<LenderId>,
    /// Set as it exits, to each call with effects that it has ever begun, after the id of its visit.
    pub begun: Option<Vec<(Id, Id)>>,
}

impl Report {
    /// Puts a failure in its place. `false` if there is no result left to drop.
    pub fn drop_largest_result(&mut self, why: &str) -> bool {
        let results = self.frames.iter_mut().filter_map(|(_, frame)| match frame {
            FromVisit::Done(_, Outcome { result: result @ Ok(_), .. }) => Some(result),
            _ => None,
        });
        let largest = results.max_by_key(|result| result.as_ref().map_or(0, |value| value.to_string().len()));
        let failure =
            CallError::Failed(format!("The call was made, and its result could not be sent back. {why}"));
        largest.map(|result| *result = Err(failure)).is_some()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum FromVisit {
    /// The last lines that a call has printed.
    Output(Id, String),
    Done(Id, Outcome),
    /// The lender has exited. Of the calls with effects it had begun only these, so another may run the rest.
    Exited(Vec<Id>),
    /// All that are open.
    Questions(Vec<(Id, Permission)>),
    Renew {
        permission: Box<Permission>,
        from: String,
        to: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub result: Result<Value, CallError>,
    /// For the model's history.
    pub notes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum CallError {
    Misuse(String),
    Failed(String),
    /// The call was made before, and its result is gone.
    Forgotten,
}

impl From<CallError> for Outcome {
    fn from(fault: CallError) -> Outcome {
        Outcome { result: Err(fault), notes: Vec::new() }
    }
}

impl From<anyhow::Error> for CallError {
    fn from(error: anyhow::Error) -> CallError {
        let text = store::explain(&error);
        if error.is::<Misuse>() { CallError::Misuse(text) } else { CallError::Failed(text) }
    }
}
