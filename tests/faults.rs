//! Nothing is lost: a seeded mix of kills and faults, then an audit of every message.
//!
//! The seed fixes the plan. Where each kill lands within the gateway's work varies from run to run.

mod audit;
mod clients;
mod laptop;
mod model;
mod script;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use self::clients::Client;
use self::laptop::{Blow, Laptop};
use self::model::Model;
use self::script::Script;
use crate::support::chat::{ChatPlatform, Fault, Place};
use crate::support::discord::Discord;
use crate::support::matrix::Matrix;
use crate::support::slack::Slack;
use crate::support::telegram::{self, Telegram};
use crate::support::world::{OWNER, Process, SESSION, World};
use crate::support::{markers, until};

#[test]
fn nothing_is_lost_in_a_short_run() {
    Storm::new(1, 4).run(180, 8);
}

#[test]
#[ignore = "takes minutes; SEED, MEMBERS, MESSAGES and KILLS change its plan"]
fn nothing_is_lost_in_a_long_run() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let storm = Storm::new(setting("SEED", 1).into(), setting("MEMBERS", 25).into());
    storm.run(setting("MESSAGES", 10_000), setting("KILLS", 500));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Sender {
    Telegram(i64),
    /// A topic of that person's direct chat.
    Topic(i64),
    Discord(i64),
    Matrix(i64),
    Slack(i64),
    /// `baton -p`, in the session that all of the owner's chats are on.
    Terminal,
    /// The web page's requests, to that session too.
    Page,
    Client(clients::Kind),
    /// `baton -p` on the laptop, which lends the folder too while it runs.
    LaptopTerminal,
    /// A script on the laptop that posts to the session of this name.
    Api(&'static str),
}

/// The owner's topic works in the laptop's folder.
const PHONE: Sender = Sender::Topic(OWNER);
/// Only calls that a [`Blow`] is aimed at are made here, so they wait behind nothing.
const TARGET: Sender = Sender::Api("target");

impl Sender {
    fn works_on_laptop(self) -> bool {
        matches!(self, PHONE | Sender::LaptopTerminal | Sender::Api(_))
    }
}

struct Storm {
    chance: Rng,
    world: World,
    telegram: Telegram,
    discord: Discord,
    matrix: Matrix,
    slack: Slack,
    senders: Vec<Sender>,
    written: HashMap<Sender, Vec<u32>>,
    /// The numbers of the messages that were edited, and of those that a forward followed.
    edited: Vec<u32>,
    forwarded: Vec<u32>,
    terminals: HashMap<Sender, (u32, Process)>,
    gateway: Option<Process>,
    laptop: Laptop,
    script: Script,
    page: Script,
    clients: HashMap<clients::Kind, Client>,
    model: Model,
}

impl Storm {
    fn new(seed: u64, members: i64) -> Storm {
        let world = World::new();
        let (telegram, discord) = (world.add_telegram(), world.add_discord());
        let (matrix, slack) = (world.add_matrix(), world.add_slack());
        let platforms: [&dyn ChatPlatform; 4] = [&telegram, &discord, &matrix, &slack];
        platforms.iter().for_each(|platform| platform.lift_limits(&world));
        // A kill can fall between the deletion of a preview and its record, and the next process deletes it again.
        discord.expect_refusals("Unknown Message");
        slack.expect_refusals("message_not_found");
        let mut senders = vec![Sender::Terminal, Sender::Telegram(OWNER), Sender::Discord(OWNER)];
        senders.extend([Sender::Matrix(OWNER), Sender::Slack(OWNER)]);
        senders.extend([PHONE, Sender::LaptopTerminal, Sender::Api("script"), Sender::Page]);
        senders.extend(clients::Kind::ALL.map(Sender::Client));
        for id in 3000..3000 + members {
            for platform in platforms {
                world.configure(&format!("users.member{id}.{} = '{}'", platform.key(), platform.account(id)));
            }
            senders.extend(
                [Sender::Telegram, Sender::Topic, Sender::Discord, Sender::Matrix, Sender::Slack]
                    .map(|on| on(id)),
            );
        }
        let (api, model) = (world.add_api(), Model::install(&world, seed));
        for platform in platforms {
            world.say(&format!("/handoff {}", platform.key()));
        }
        for kind in clients::Kind::ALL {
            world.run(&["-s", kind.session(), "-p", "hello"]).ok();
        }
        let gateway = Some(world.gateway());
        let laptop = Laptop::new(&world, &api, seed);
        let page = Script::new(api.browser(), &laptop.wire, !seed);
        let script = Script::new(api, &laptop.wire, seed);
        for session in ["script", "target"] {
            laptop.world.run(&["-s", session, "-p", "hello"]).ok();
        }
        let folder = laptop.world.workspace.display();
        telegram.send(OWNER, OWNER, in_topic(format!("/cd laptop:{folder}")));
        let sql = "SELECT count(*) FROM sessions WHERE cwd LIKE 'laptop:%'";
        until("three sessions on the laptop", || world.number(sql) == 3);

        let chance = Rng::with_seed(seed);
        let (written, edited, forwarded, terminals) = Default::default();
        Storm {
            chance,
            world,
            telegram,
            discord,
            matrix,
            slack,
            senders,
            written,
            edited,
            forwarded,
            terminals,
            gateway,
            laptop,
            script,
            page,
            clients: clients::Kind::ALL.map(|kind| (kind, Client::new(kind))).into(),
            model,
        }
    }

    fn run(mut self, messages: u32, kills: u32) {
        let began = Instant::now();
        let sent_before = |kill: u32| (u64::from(messages) * u64::from(kill) / u64::from(kills)) as u32;
        for kill in 0..kills {
            if kill > 0 && kill % 20 == 0 {
                self.print_progress(sent_before(kill), kill, began);
            }
            let mut numbers = sent_before(kill)..sent_before(kill + 1);
            // Only every other time, since the gateway catches up with its work meanwhile.
            if kill % 2 == 0
                && let Some(number) = numbers.next()
            {
                self.strike(number, Blow::ALL[kill as usize / 2 % Blow::ALL.len()]);
            }
            for number in numbers {
                let sender = self.senders[self.chance.usize(..self.senders.len())];
                self.write(sender, number);
                self.maybe_break_a_platform();
                self.laptop.maybe_break();
                self.script.keep_trying();
                self.page.keep_trying();
                // Five pauses between two kills, however many messages there are.
                if self.chance.u32(..messages.div_ceil(kills)) < 5 {
                    std::thread::sleep(Duration::from_millis(self.chance.u64(..40)));
                }
            }
            // Now and then it lives long enough to show drafts and previews, and to release what it holds.
            let lifetime = if kill % 5 == 4 { 900..1500 } else { 0..60 };
            std::thread::sleep(Duration::from_millis(self.chance.u64(lifetime)));
            self.gateway.take().unwrap().crash();
            self.laptop.release();
            self.end_unsaved_floods();
            self.gateway = Some(self.restart());
            self.finish_held_call();
        }
        self.finish_terminal(Sender::Terminal);
        self.finish_laptops_input();
        self.clients.values_mut().for_each(|client| client.finish(&self.world));
        // A chat takes about one message a second, so its backlog may outlast one wait.
        let backlog = || self.world.number("SELECT count(*) FROM outbox");
        while let before @ 1.. = backlog() {
            until("the outbox to shrink", || backlog() < before);
        }
        for sender in self.written.keys() {
            until("every reply", || self.lost_replies(*sender).is_empty());
        }
        until("every update to be taken", || self.telegram.unacknowledged() == 0);
        self.world.settle();
        self.print_progress(messages, kills, began);
        self.audit(messages, kills);
    }

    fn print_progress(&self, messages: u32, kills: u32, began: Instant) {
        let [inbox, outbox] =
            ["inbox", "outbox"].map(|table| self.world.number(&format!("SELECT count(*) FROM {table}")));
        let seconds = began.elapsed().as_secs();
        println!(
            "{seconds} s: {messages} messages, {kills} kills; {inbox} in the inbox, {outbox} in the outbox"
        );
    }

    /// Random faults seldom fall within a command, so this one waits for its fault.
    fn strike(&mut self, number: u32, blow: Blow) {
        self.finish_laptops_input();
        self.laptop.hold(number);
        self.write(TARGET, number);
        self.finish_laptops_input();
        self.laptop.strike(number, blow);
        if blow != Blow::GatewayKill {
            self.finish_held_call();
        }
    }

    fn finish_held_call(&mut self) {
        self.laptop.release();
        if let Some(number) = self.laptop.held.take() {
            until("the result of the held call", || self.model.memory().calls[&number].result.is_some());
        }
    }

    fn write(&mut self, sender: Sender, number: u32) {
        self.written.entry(sender).or_default().push(number);
        if sender.works_on_laptop() {
            let call = self.laptop.prepare_call(number);
            self.model.memory().calls.insert(number, call);
        }
        match sender {
            Sender::Telegram(id) | Sender::Topic(id) => self.write_on_telegram(sender, id, number),
            Sender::Discord(id) => self.discord.say(id, &Place::Direct(id), &format!("ask{number}")),
            Sender::Matrix(id) => self.matrix.say(id, &Place::Direct(id), &format!("ask{number}")),
            Sender::Slack(id) => self.slack.say(id, &Place::Direct(id), &format!("ask{number}")),
            Sender::Api(session) => self.script.write(session, number),
            Sender::Page => self.page.write(SESSION, number),
            Sender::Client(kind) => {
                let client = self.clients.get_mut(&kind).unwrap();
                client.write(&self.world, number);
                if client.is_due_a_kill() {
                    // Before that, nothing shows that the message has been stored.
                    until("the model to be asked", || self.model.memory().asked.contains(&number));
                    client.kill();
                }
            }
            Sender::Terminal | Sender::LaptopTerminal => {
                self.finish_terminal(sender);
                self.terminals.insert(sender, (number, self.start_terminal(sender, number)));
            }
        }
    }

    /// Some messages are then edited, and some turn out to be the comment on a forward.
    fn write_on_telegram(&mut self, sender: Sender, id: i64, number: u32) {
        let message = |text: String| match sender {
            Sender::Topic(_) => in_topic(text),
            _ => json!({"text": text}),
        };
        let sent = self.telegram.send(id, id, message(format!("ask{number}")));
        let sequel = self.chance.u8(..10);
        if sequel < 2 {
            std::thread::sleep(Duration::from_millis(self.chance.u64(..30)));
        }
        if sequel == 0 {
            self.telegram.edit(id, sent, &format!("ask{number} fix{number}"));
            self.edited.push(number);
        } else if sequel == 1 {
            let mut forward = message(format!("news{number}"));
            forward["forward_origin"] = json!({"type": "hidden_user", "sender_user_name": "Someone"});
            self.telegram.send(id, id, forward);
            self.forwarded.push(number);
        }
    }

    fn finish_laptops_input(&mut self) {
        self.laptop.end_outage();
        self.finish_terminal(Sender::LaptopTerminal);
        until("the script's messages to be accepted", || self.script.send_pending());
        until("the page's messages to be accepted", || self.page.send_pending());
    }

    fn start_terminal(&self, sender: Sender, number: u32) -> Process {
        let text = format!("ask{number}");
        match sender {
            Sender::LaptopTerminal => self.laptop.world.spawn(&["-s", "print", "-p", &text]),
            _ => self.world.start(&text),
        }
    }

    fn finish_terminal(&mut self, sender: Sender) {
        let Some((number, terminal)) = self.terminals.remove(&sender) else { return };
        if sender.works_on_laptop() {
            self.laptop.end_outage();
        }
        let mut run = terminal.finish();
        // It gives up at once on a server that it has never reached. Had it sent the message, the audit would find two.
        if run.code == Some(1) && run.stderr.starts_with("baton: Cannot reach") {
            self.laptop.wire.disarm();
            run = self.start_terminal(sender, number).finish();
        }
        let reply = run.ok();
        assert!(markers(&reply, "got").contains(&number), "ask{number} got {reply:?}");
    }

    fn maybe_break_a_platform(&mut self) {
        let platforms: [&dyn ChatPlatform; 4] = [&self.telegram, &self.discord, &self.matrix, &self.slack];
        let faults = [Fault::Flood, Fault::Outage, Fault::LostResponse];
        match self.chance.usize(..120) {
            pick @ 0..12 => platforms[pick / 3].break_next_send(faults[pick % 3]),
            12 => self.telegram.fail("getUpdates", [telegram::Fault::Error(502, "Bad Gateway")]),
            13 => self.telegram.fail("getUpdates", [telegram::Fault::Error(401, "Unauthorized")]),
            14 => self.telegram.lose_next_topic(),
            15 => self.telegram.fail("sendMessageDraft", [telegram::Fault::Flood(1)]),
            16 => self.telegram.fail("setMessageReaction", [telegram::Fault::LostResponse]),
            17 => self.discord.drop_connection(),
            18 => self.matrix.fake().fail_next_poll(),
            19 => self.slack.drop_sockets(),
            _ => {}
        }
    }

    /// A kill can fall between a 429 and the saving of its wait, which the next process then cannot know of.
    fn end_unsaved_floods(&self) {
        let database = self.world.database();
        let sql = "SELECT count(*) FROM chats WHERE chat = ? AND flood_until > unixepoch('subsec') * 1000";
        for sender in &self.senders {
            if let Sender::Discord(id) = sender
                && database.query_row(sql, [format!("discord:@{id}")], |row| row.get(0)) == Ok(0)
            {
                self.discord.end_flood_at_sign_in(self.discord.dm(*id));
            }
        }
    }

    /// Two guards against crash loops would rightly fire here, and each has its own test. So this
    /// clears the count of Discord connections, and lets a turn that was cut twice finish.
    fn restart(&self) -> Process {
        let database = self.world.database();
        assert_eq!(
            database.execute("DELETE FROM facts WHERE key LIKE 'adapter/discord/%/identifies'", []),
            Ok(1)
        );
        let sql = "SELECT json_group_array(id) FROM inbox WHERE attempts >= 2";
        let cut_twice: String = database.query_row(sql, [], |row| row.get(0)).unwrap();
        drop(database);
        let gateway = self.world.gateway();
        let (database, sql) = (
            self.world.database(),
            "SELECT count(*) FROM inbox WHERE id IN (SELECT value FROM json_each(?))",
        );
        if cut_twice != "[]" {
            self.laptop.end_outage();
        }
        until("turns that were cut twice", || {
            database.query_row(sql, [&cut_twice], |row| row.get(0)) == Ok(0)
        });
        self.model.forget_requests(&self.world);
        gateway
    }

    fn messages_to(&self, sender: Sender) -> Vec<String> {
        match sender {
            Sender::Telegram(id) | Sender::Topic(id) => {
                self.telegram.messages(id).into_iter().map(|message| message.text).collect()
            }
            Sender::Discord(id) => self.discord.texts(&Place::Direct(id)),
            Sender::Matrix(id) => self.matrix.texts(&Place::Direct(id)),
            Sender::Slack(id) => self.slack.texts(&Place::Direct(id)),
            Sender::Api(session) => self.script.replies(session),
            Sender::Page => self.page.replies(SESSION),
            Sender::Client(kind) => self.script.replies(kind.session()),
            Sender::Terminal | Sender::LaptopTerminal => Vec::new(),
        }
    }

    fn lost_replies(&self, sender: Sender) -> Vec<u32> {
        let answered = HashSet::<_>::from_iter(markers(&self.messages_to(sender).join("\n"), "got"));
        let asked = self
            .written
            .get(&sender)
            .filter(|_| !matches!(sender, Sender::Terminal | Sender::LaptopTerminal));
        asked.into_iter().flatten().copied().filter(|number| !answered.contains(number)).collect()
    }
}

impl Drop for Storm {
    /// A failure here is hard to repeat, so it says what is missing and keeps the database.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for sender in self.written.keys().copied() {
            let lost = self.lost_replies(sender);
            if !lost.is_empty() {
                let messages = self.messages_to(sender);
                let latest = &messages[messages.len().saturating_sub(50)..];
                eprintln!("{sender:?} has no reply to {lost:?}. Its latest messages are {latest:?}");
            }
        }
        let copy = format!("{}/faults-{}.db", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        if self.world.database().execute("VACUUM INTO ?", [&copy]).is_ok() {
            eprintln!("The database is kept as {copy}");
        }
    }
}

fn in_topic(text: String) -> Value {
    json!({"text": text, "message_thread_id": 7, "is_topic_message": true})
}
