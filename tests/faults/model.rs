//! A model that fails now and then, makes each payment once, and remembers what it was told of the laptop's.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;

use crate::support::calls::shell;
use crate::support::markers;
use crate::support::provider::{Provider, Reply, Request, echo};
use crate::support::world::World;

pub struct Model {
    memory: Arc<Mutex<Memory>>,
    summariser: Provider,
}

#[derive(Default)]
pub struct Memory {
    /// By the number of the message that asks for it.
    pub calls: BTreeMap<u32, LaptopCall>,
    pub asked: HashSet<u32>,
}

pub struct LaptopCall {
    pub tool: &'static str,
    /// They hold the word `paidN`, which the call writes each time that it runs.
    pub arguments: serde_json::Value,
    pub result: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Success,
    Unknown,
    NotRun,
}

impl Outcome {
    pub fn of(number: u32, result: &str) -> Outcome {
        let has = |text: &str| result.contains(text);
        if has(&format!("receipt{number}\n[exit status 0]")) || has(&format!("page{number} in 1 place")) {
            Outcome::Success
        } else if has("Outcome unknown") {
            Outcome::Unknown
        } else {
            assert!(has("Not run") || has("cannot be reached"), "ask{number} had the result {result:?}");
            Outcome::NotRun
        }
    }
}

impl Model {
    pub fn install(world: &World, seed: u64) -> Model {
        let (chance, memory) = (Mutex::new(Rng::with_seed(seed)), Arc::<Mutex<Memory>>::default());
        let known = memory.clone();
        world
            .provider
            .answer(move |request| answer(request, &mut chance.lock().unwrap(), &mut known.lock().unwrap()));
        // Or each request would grow with its session, and a run's time with the square of its length.
        world.configure("model.compress_at = 4000");
        let summariser = world.add_task("compress");
        summariser.answer(|_| Reply::say("All that was asked is done.").delayed(Duration::from_millis(20)));
        Model { memory, summariser }
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap()
    }

    /// The fakes would otherwise keep them all.
    pub fn forget_requests(&self, world: &World) {
        world.provider.take_requests();
        self.summariser.take_requests();
    }
}

fn answer(request: &Request, chance: &mut Rng, Memory { calls, asked }: &mut Memory) -> Reply {
    let unanswered = request.unanswered();
    asked.extend(&unanswered);
    let mut made = Vec::new();
    for (place, turn) in request.turns.iter().enumerate().filter(|(_, turn)| turn.role == "tool") {
        let number = markers(&request.body["messages"][place - 1]["tool_calls"].to_string(), "paid")[0];
        calls.get_mut(&number).map(|call| call.result.get_or_insert_with(|| turn.text.clone()));
        made.push(number);
    }
    // On the server it pays for each even message of the owner's.
    let payment = |number: u32| match calls.get(&number) {
        Some(call) => Some(Reply::call(call.tool, call.arguments.clone())),
        None => number.is_multiple_of(2).then(|| shell(&format!("echo paid{number} >> ledger"))),
    };
    let mut unpaid = unanswered.into_iter().filter(|number| !made.contains(number));
    let owed = request.tools.contains(&"shell".into()).then(|| unpaid.find_map(payment)).flatten();
    let reply = match (chance.u8(..40), owed) {
        (0, _) => Reply::error(500, "Internal server error"),
        (1, _) => Reply::error(529, "Overloaded"),
        (2, _) => Reply::error(429, "Rate limit reached").header("retry-after-ms", 20),
        (3, _) => Reply::say("half a sent").cut(),
        (_, Some(call)) => call,
        // Slow enough for a preview.
        (4..8, _) => echo(request).paced(Duration::from_millis(300)),
        _ => echo(request),
    };
    reply.delayed(Duration::from_millis(chance.u64(..30)))
}
