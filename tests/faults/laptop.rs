//! A laptop that lends its folder, and what goes wrong with it and its network.

use fastrand::Rng;
use serde_json::json;

use super::model::{LaptopCall, Outcome};
use crate::support::api::Api;
use crate::support::until;
use crate::support::wire::Wire;
use crate::support::world::{Process, World};

/// A fault that hits a command while it runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blow {
    Cut,
    Outage,
    LenderKill,
    GatewayKill,
}

impl Blow {
    pub const ALL: [Blow; 4] = [Blow::Cut, Blow::LenderKill, Blow::Outage, Blow::GatewayKill];

    /// A result is picked up if the process that has it lives.
    pub fn outcome(self) -> Outcome {
        if self == Blow::LenderKill { Outcome::Unknown } else { Outcome::Success }
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    cuts: u32,
    outages: u32,
    lender_kills: u32,
}

pub struct Laptop {
    lender: Option<Process>,
    pub world: World,
    pub wire: Wire,
    chance: Rng,
    /// The message that a blow is aimed at. No random fault comes meanwhile, so its outcome is the blow's.
    pub held: Option<u32>,
    pub struck: Vec<(u32, Blow)>,
    pub tally: Tally,
}

impl Laptop {
    pub fn new(server: &World, api: &Api, seed: u64) -> Laptop {
        let wire = Wire::to(api.port);
        let world = server.add_laptop("laptop", &wire.url());
        let (held, struck, tally) = Default::default();
        Laptop { lender: Some(world.lend()), world, wire, chance: Rng::with_seed(!seed), held, struck, tally }
    }

    /// An edit or a command. Some lose their connection on the way there, and some on the way back.
    pub fn prepare_call(&mut self, number: u32) -> LaptopCall {
        let (page, is_held) = (format!("page{number}"), self.held == Some(number));
        let (tool, arguments, result) = if self.chance.u8(..3) == 0 && !is_held {
            self.world.put(&page, "end\n");
            let edit = json!({"path": page, "old": "end", "new": format!("paid{number} end")});
            ("edit_file", edit, format!("{page} in 1 place"))
        } else {
            let command = format!(
                "echo paid{number} $MACHINE >> ledger; while [ -e hold{number} ]; do sleep 0.02; done; \
                 echo receipt$(({number}))"
            );
            ("shell", json!({"command": command}), format!("receipt{number}"))
        };
        match self.chance.u8(..6) {
            0 if self.held.is_none() => self.wire.cut_at(&format!("paid{number} ")),
            1 | 2 if self.held.is_none() => self.wire.cut_at(&result),
            _ => {}
        }
        LaptopCall { tool, arguments, result: None }
    }

    pub fn maybe_break(&mut self) {
        match self.chance.u8(..60) {
            _ if self.held.is_some() => {}
            0 | 1 => self.cut(),
            2 => self.begin_outage(),
            3 => self.kill_lender(),
            4..10 => self.end_outage(),
            // The receipt of a message, which is then sent again.
            10..13 => self.wire.cut_at("\"queued\""),
            _ => {}
        }
    }

    fn cut(&mut self) {
        self.wire.cut();
        self.tally.cuts += 1;
    }

    fn begin_outage(&mut self) {
        self.wire.set_down(true);
        self.tally.outages += 1;
    }

    pub fn end_outage(&self) {
        self.wire.set_down(false);
    }

    fn kill_lender(&mut self) {
        self.lender.take().unwrap().crash();
        self.lender = Some(self.world.spawn(&["lend"]));
        self.tally.lender_kills += 1;
    }

    /// Makes the command for this message wait, once it has paid, until it is released.
    pub fn hold(&mut self, number: u32) {
        self.lender.as_mut().unwrap().wait_for_log("Lending");
        self.world.put(&format!("hold{number}"), "");
        self.wire.disarm();
        self.held = Some(number);
    }

    pub fn release(&self) {
        if let Some(number) = self.held {
            std::fs::remove_file(self.world.workspace.join(format!("hold{number}"))).ok();
        }
    }

    /// The gateway is the storm's to kill.
    pub fn strike(&mut self, number: u32, blow: Blow) {
        let payment = format!("paid{number} ");
        until("the held command", || {
            self.world.text_of("ledger").is_some_and(|text| text.contains(&payment))
        });
        match blow {
            Blow::Cut => self.cut(),
            Blow::Outage => {
                let before = self.complaints();
                self.begin_outage();
                self.release();
                until("the lender to notice", || self.complaints() > before);
                self.end_outage();
            }
            Blow::LenderKill => self.kill_lender(),
            Blow::GatewayKill => {}
        }
        self.struck.push((number, blow));
    }

    fn complaints(&self) -> usize {
        self.lender.as_ref().unwrap().log().matches("keeps trying").count()
    }
}
