//! Nothing is lost: a seeded mix of kills and faults, then an audit of every message.
//!
//! The seed fixes the plan. Where each kill lands within the gateway's work varies from run to run.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use baton_api::Outgoing;
use fastrand::Rng;
use serde_json::json;

use crate::support::discord::{self, Call, Discord};
use crate::support::provider::{Reply, Request, echo};
use crate::support::telegram::{self, Telegram};
use crate::support::world::{OWNER, Process, World};
use crate::support::{markers, until};

/// What people wrote in all sessions, without the turns that were taken back.
const HISTORIES: &str = "
    WITH RECURSIVE history (session, seq) AS (
        SELECT id, head FROM sessions UNION SELECT session, parent FROM entries JOIN history USING (session, seq)
    )
    SELECT group_concat(body ->> 'text', ' ' ORDER BY id) FROM entries JOIN history USING (session, seq)
    WHERE body ->> 'kind' = 'user'";

#[test]
fn nothing_is_lost_in_a_short_run() {
    Storm::new(1, 4).run(120, 8);
}

#[test]
#[ignore = "takes minutes; SEED, MESSAGES and KILLS change its plan"]
fn nothing_is_lost_in_a_long_run() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    Storm::new(setting("SEED", 1).into(), 25).run(setting("MESSAGES", 10_000), setting("KILLS", 500));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Sender {
    Telegram(i64),
    /// A topic of that person's direct chat.
    Topic(i64),
    Discord(i64),
    /// It writes to the session that both of the owner's chats are on.
    Terminal,
}

struct Storm {
    chance: Rng,
    world: World,
    telegram: Telegram,
    discord: Discord,
    senders: Vec<Sender>,
    written: HashMap<Sender, Vec<u32>>,
    /// The numbers of the messages that were edited, and of those that a forward followed.
    edited: Vec<(Sender, u32)>,
    forwarded: Vec<u32>,
    terminal: Option<(u32, Process)>,
}

impl Storm {
    fn new(seed: u64, members: i64) -> Storm {
        let world = World::new();
        let (telegram, discord) = (world.add_telegram(), world.add_discord());
        world.configure("telegram.sends_per_second = 1000\ndiscord.sends_per_second = 1000");
        discord.raise_global_limit(1250);
        let mut senders = vec![Sender::Terminal, Sender::Telegram(OWNER), Sender::Discord(OWNER)];
        for id in 3000..3000 + members {
            world.configure(&format!("users.member{id} = {{ telegram = {id}, discord = {id} }}"));
            senders.extend([Sender::Telegram(id), Sender::Topic(id), Sender::Discord(id)]);
        }
        let model = Mutex::new(Rng::with_seed(seed));
        world.provider.answer(move |request| unreliable_model(request, &mut model.lock().unwrap()));
        let chance = Rng::with_seed(seed);
        let (written, edited, forwarded, terminal) = Default::default();
        Storm { chance, world, telegram, discord, senders, written, edited, forwarded, terminal }
    }

    fn run(mut self, messages: u32, kills: u32) {
        self.world.say("/handoff telegram");
        self.world.say("/handoff discord");
        let mut gateway = self.world.gateway();
        for kill in 0..kills {
            for number in messages * kill / kills..messages * (kill + 1) / kills {
                self.write(number);
                self.maybe_break_a_platform();
                if self.chance.u8(..4) == 0 {
                    std::thread::sleep(Duration::from_millis(self.chance.u64(..40)));
                }
            }
            // Now and then it lives long enough to show drafts and previews, and to release what it holds.
            let lifetime = if kill % 5 == 4 { 900..1500 } else { 0..60 };
            std::thread::sleep(Duration::from_millis(self.chance.u64(lifetime)));
            gateway.crash();
            self.end_unsaved_floods();
            gateway = self.restart();
        }
        self.finish_terminal();
        until("every reply", || self.senders.iter().all(|sender| self.lost_replies(*sender).is_empty()));
        until("every update to be taken", || self.telegram.unacknowledged() == 0);
        self.world.settle();
        self.audit(messages, kills);
    }

    fn write(&mut self, number: u32) {
        let (sender, text) = (self.senders[self.chance.usize(..self.senders.len())], format!("ask{number}"));
        self.written.entry(sender).or_default().push(number);
        match sender {
            Sender::Telegram(id) | Sender::Topic(id) => self.write_on_telegram(sender, id, number),
            Sender::Discord(id) => _ = self.discord.write(id, self.discord.dm(id), &text),
            Sender::Terminal => {
                self.finish_terminal();
                self.terminal = Some((number, self.world.start(&text)));
            }
        }
    }

    /// Some messages are then edited, and some turn out to be the comment on a forward.
    fn write_on_telegram(&mut self, sender: Sender, id: i64, number: u32) {
        let message = |text: String| match sender {
            Sender::Topic(_) => json!({"text": text, "message_thread_id": 7, "is_topic_message": true}),
            _ => json!({"text": text}),
        };
        let sent = self.telegram.send(id, id, message(format!("ask{number}")));
        let sequel = self.chance.u8(..10);
        if sequel < 2 {
            std::thread::sleep(Duration::from_millis(self.chance.u64(..30)));
        }
        if sequel == 0 {
            self.telegram.edit(id, sent, &format!("ask{number} fix{number}"));
            self.edited.push((sender, number));
        } else if sequel == 1 {
            let mut forward = message(format!("news{number}"));
            forward["forward_origin"] = json!({"type": "hidden_user", "sender_user_name": "Someone"});
            self.telegram.send(id, id, forward);
            self.forwarded.push(number);
        }
    }

    fn finish_terminal(&mut self) {
        if let Some((number, terminal)) = self.terminal.take() {
            let reply = terminal.finish().ok();
            assert!(markers(&reply, "got").contains(&number), "ask{number} got {reply:?}");
        }
    }

    fn maybe_break_a_platform(&mut self) {
        match self.chance.u8(..120) {
            0 => self.telegram.fail("sendMessage", [telegram::Fault::Flood(1)]),
            1 => self.telegram.fail("sendMessage", [telegram::Fault::Error(502, "Bad Gateway")]),
            2 => self.telegram.fail("sendMessage", [telegram::Fault::LostResponse]),
            3 => self.telegram.fail("getUpdates", [telegram::Fault::Error(502, "Bad Gateway")]),
            4 => self.discord.fail_next(Call::Send, discord::Fault::Flood(0.3)),
            5 => self.discord.fail_next(Call::Send, discord::Fault::Status(502)),
            6 => self.discord.fail_next(Call::Send, discord::Fault::LostResponse),
            7 => self.discord.drop_connection(),
            8 => self.telegram.lose_next_topic(),
            9 => self.telegram.fail("sendMessageDraft", [telegram::Fault::Flood(1)]),
            10 => self.telegram.fail("setMessageReaction", [telegram::Fault::LostResponse]),
            11 => self.telegram.fail("getUpdates", [telegram::Fault::Error(401, "Unauthorized")]),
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
                self.discord.end_flood(self.discord.dm(*id));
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
        until("turns that were cut twice", || {
            database.query_row(sql, [&cut_twice], |row| row.get(0)) == Ok(0)
        });
        self.world.provider.take_requests();
        gateway
    }

    fn messages_to(&self, sender: Sender) -> Vec<String> {
        match sender {
            Sender::Telegram(id) | Sender::Topic(id) => {
                self.telegram.messages(id).into_iter().map(|message| message.text).collect()
            }
            Sender::Discord(id) => {
                self.discord.messages(self.discord.dm(id)).into_iter().map(|(_, text)| text).collect()
            }
            Sender::Terminal => Vec::new(),
        }
    }

    fn lost_replies(&self, sender: Sender) -> Vec<u32> {
        let answered = markers(&self.messages_to(sender).join("\n"), "got");
        let asked = self.written.get(&sender).filter(|_| sender != Sender::Terminal);
        asked.into_iter().flatten().copied().filter(|number| !answered.contains(number)).collect()
    }

    fn audit(&self, messages: u32, kills: u32) {
        let database = self.world.database();
        let text_of = |sql| database.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
        assert_eq!(text_of("PRAGMA integrity_check"), "ok");

        let history = text_of(HISTORIES);
        self.audit_sequels(&history);
        let (logged, mut repeats) = (markers(&history, "ask"), 0);
        for (sender, written) in &self.written {
            let theirs: Vec<_> =
                logged.iter().copied().filter(|number| written.binary_search(number).is_ok()).collect();
            assert_eq!(&theirs, written, "the history of {sender:?}");

            let (marked, plain): (Vec<_>, Vec<_>) =
                self.messages_to(*sender).into_iter().partition(|text| text.contains(Outgoing::REPEAT_MARK));
            assert_eq!(repeats_in(&plain.join("\n"), "got"), 0, "{sender:?} got a repeat with no mark");
            let theirs = repeats_in(&[marked, plain].concat().join("\n"), "got");
            assert!(
                theirs == 0 || !matches!(sender, Sender::Discord(_)),
                "{sender:?} got a repeat despite the nonce"
            );
            repeats += if matches!(sender, Sender::Topic(_)) { 0 } else { theirs };
        }

        let ledger = std::fs::read_to_string(self.world.workspace.join("ledger")).unwrap();
        assert_eq!(repeats_in(&ledger, "paid"), 0, "a tool ran twice");
        let (lost, tools) = (
            self.senders.iter().map(|sender| self.lost_replies(*sender).len()).sum::<usize>(),
            ledger.lines().count(),
        );
        println!(
            "{messages} messages, {kills} kills, {tools} tool runs: {lost} replies lost, {repeats} repeated with a mark"
        );
    }

    /// Each forward is in a history once, and each edit is there or was offered.
    fn audit_sequels(&self, history: &str) {
        let mut forwards = markers(history, "news");
        forwards.sort();
        assert_eq!(forwards, self.forwarded);
        let taken = markers(history, "fix");
        for sender in &self.senders {
            let late = self
                .edited
                .iter()
                .filter(|(editor, number)| editor == sender && !taken.contains(number))
                .count();
            let offers =
                self.messages_to(*sender).iter().filter(|text| text.contains("you edited it")).count();
            assert!(offers >= late, "{sender:?} got {offers} offers for {late} late edits");
        }
        let (edits, drafts) = (self.edited.len(), self.telegram.calls("sendMessageDraft"));
        println!(
            "{} forwards, {drafts} drafts, {edits} edits of which {} came in time",
            forwards.len(),
            taken.len()
        );
    }
}

impl Drop for Storm {
    /// A failure here is hard to repeat, so it says what is missing and keeps the database.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for sender in self.senders.iter().copied() {
            let lost = self.lost_replies(sender);
            if !lost.is_empty() {
                eprintln!("{sender:?} has no reply to {lost:?} among {:?}", self.messages_to(sender));
            }
        }
        let copy = format!("{}/faults-{}.db", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        if self.world.database().execute("VACUUM INTO ?", [&copy]).is_ok() {
            eprintln!("The database is kept as {copy}");
        }
    }
}

fn repeats_in(text: &str, word: &str) -> usize {
    let mut numbers = markers(text, word);
    let all = numbers.len();
    numbers.sort();
    numbers.dedup();
    all - numbers.len()
}

/// It fails now and then, and pays once for each even message of the owner's.
fn unreliable_model(request: &Request, chance: &mut Rng) -> Reply {
    let payment = |number: &u32| format!("echo paid{number} >> ledger");
    let unpaid =
        |number: &u32| number.is_multiple_of(2) && !request.body.to_string().contains(&payment(number));
    let owed = request
        .tools
        .contains(&"shell".into())
        .then(|| request.unanswered().into_iter().find(unpaid))
        .flatten();
    let reply = match (chance.u8(..40), owed) {
        (0, _) => Reply::error(500, "Internal server error"),
        (1, _) => Reply::error(529, "Overloaded"),
        (2, _) => Reply::error(429, "Rate limit reached").header("retry-after-ms", 20),
        (3, _) => Reply::say("half a sent").cut(),
        (_, Some(number)) => Reply::call("shell", json!({"command": payment(&number)})),
        // Slow enough for a preview.
        (4..8, _) => echo(request).paced(Duration::from_millis(300)),
        _ => echo(request),
    };
    reply.delayed(Duration::from_millis(chance.u64(..30)))
}
