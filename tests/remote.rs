//! A laptop that works with a server.

mod away;
mod bounds;
mod connecting;
mod folders;
mod outside;
mod reconnecting;
mod ssh;

use crate::support::api::Api;
use crate::support::provider::Reply;
use crate::support::telegram::Telegram;
use crate::support::wire::Wire;
use crate::support::world::{OWNER, Process, World};

pub struct Two {
    pub gateway: Option<Process>,
    pub server: World,
    pub laptop: World,
    pub telegram: Telegram,
    pub api: Api,
    pub wire: Wire,
}

impl Two {
    pub fn new() -> Two {
        let server = World::new();
        let (telegram, api, gateway) = (server.add_telegram(), server.add_api(), Some(server.gateway()));
        let wire = Wire::to(api.port);
        Two { laptop: server.add_laptop("laptop", &wire.url()), gateway, server, telegram, api, wire }
    }

    /// The phone is on a session that was begun on the laptop.
    pub fn with_phone() -> Two {
        let two = Two::new();
        two.laptop.say("ask0");
        two.telegram.write(OWNER, "/resume pay");
        two.telegram.wait_for(OWNER, "got0");
        two
    }

    /// Changes the server's settings, and waits until they are in force.
    pub fn configure(&mut self, settings: &str) {
        self.server.configure(settings);
        self.gateway.as_mut().unwrap().wait_for_log("the settings were reloaded");
    }

    /// What the model is told when it makes this call in a turn begun with `-p` on the laptop.
    #[track_caller]
    pub fn call(&self, call: Reply) -> String {
        self.server.provider.script([call]);
        self.laptop.say("use a tool");
        self.server.tool_result()
    }

    /// The same in a turn begun on the phone.
    #[track_caller]
    pub fn call_from_phone(&self, call: Reply) -> String {
        self.server.call_from(&self.telegram, OWNER, OWNER, call)
    }

    /// Gives the message that holds `expected`.
    #[track_caller]
    pub fn on_phone(&self, text: &str, expected: &str) -> String {
        self.telegram.write(OWNER, text);
        self.telegram.wait_for(OWNER, expected).text
    }

    /// The laptop's folder, as sessions name it.
    pub fn folder(&self) -> String {
        format!("laptop:{}", self.laptop.workspace.display())
    }
}
