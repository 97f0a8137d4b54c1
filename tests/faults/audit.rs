//! What must hold after the storm.

use std::collections::{HashMap, HashSet};

use baton_api::Outgoing;

use super::laptop::Blow;
use super::model::Outcome;
use super::{Sender, Storm};
use crate::support::markers;

/// What people wrote in all sessions, without the turns that were taken back.
const HISTORIES: &str = "
    WITH RECURSIVE history (session, seq) AS (
        SELECT id, head FROM sessions UNION SELECT session, parent FROM entries JOIN history USING (session, seq)
    )
    SELECT group_concat(body ->> 'text', ' ' ORDER BY id) FROM entries JOIN history USING (session, seq)
    WHERE body ->> 'kind' = 'user'";

impl Storm {
    pub(super) fn audit(&self, messages: u32, kills: u32) {
        let database = self.world.database();
        let text_of = |sql| database.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
        assert_eq!(text_of("PRAGMA integrity_check"), "ok");

        let history = text_of(HISTORIES);
        self.audit_sequels(&history);
        let (logged, mut repeats) = (self.by_sender(markers(&history, "ask")), 0);
        for (sender, written) in &self.written {
            assert_eq!(logged.get(sender), Some(written), "the history of {sender:?}");

            let (marked, plain): (Vec<_>, Vec<_>) =
                self.messages_to(*sender).into_iter().partition(|text| text.contains(Outgoing::REPEAT_MARK));
            assert_eq!(repeats_in(&plain.join("\n"), "got"), 0, "{sender:?} got a repeat with no mark");
            let theirs = repeats_in(&[marked, plain].concat().join("\n"), "got");
            assert!(
                theirs == 0 || matches!(sender, Sender::Telegram(_) | Sender::Topic(_)),
                "{sender:?} got a repeat, which only Telegram cannot prevent"
            );
            repeats += if matches!(sender, Sender::Topic(_)) { 0 } else { theirs };
        }

        let ledger = std::fs::read_to_string(self.world.workspace.join("ledger")).unwrap();
        assert_eq!(repeats_in(&ledger, "paid"), 0, "a tool ran twice");
        let tools = ledger.lines().count() + self.audit_laptop(&ledger);
        for (kind, client) in &self.clients {
            assert!(client.kills > 0, "the {} was never killed", kind.session());
            println!("{} kills of the {}", client.kills, kind.session());
        }
        println!(
            "{} summaries",
            self.world.number("SELECT count(*) FROM entries WHERE body ->> 'kind' = 'summary'")
        );
        let lost: usize = self.written.keys().map(|sender| self.lost_replies(*sender).len()).sum();
        println!(
            "{messages} messages, {kills} kills, {tools} tool runs: {lost} replies lost, {repeats} repeated with a mark"
        );
    }

    fn by_sender(&self, numbers: Vec<u32>) -> HashMap<Sender, Vec<u32>> {
        let senders: HashMap<_, _> = self
            .written
            .iter()
            .flat_map(|(sender, all)| all.iter().map(|number| (*number, *sender)))
            .collect();
        let mut grouped = HashMap::<_, Vec<_>>::new();
        numbers.into_iter().for_each(|number| grouped.entry(senders[&number]).or_default().push(number));
        grouped
    }

    /// Compares what the model was told of each call with what it did. Gives how many ran.
    fn audit_laptop(&self, servers_ledger: &str) -> usize {
        let (calls, laptop) = (&self.model.memory().calls, &self.laptop);
        let strays: Vec<_> =
            markers(servers_ledger, "paid").into_iter().filter(|it| calls.contains_key(it)).collect();
        assert!(strays.is_empty(), "{strays:?} ran in the server's folder");
        let ledger = laptop.world.text_of("ledger").unwrap();
        // The server could reach this path too, but has another environment.
        assert!(ledger.lines().all(|line| line.ends_with(" laptop")), "the server ran some of:\n{ledger}");

        let pages = calls.keys().filter_map(|number| laptop.world.text_of(&format!("page{number}")));
        let mut paid = markers(&pages.fold(ledger, |all, page| all + &page), "paid");
        paid.sort();
        let (mut succeeded, mut unknown, mut refused) = (0, 0, 0);
        for (number, call) in calls {
            let runs = paid.partition_point(|it| it <= number) - paid.partition_point(|it| it < number);
            assert!(runs <= 1, "the call for ask{number} ran {runs} times");
            let told = call.result.as_ref().unwrap_or_else(|| panic!("ask{number} has no result"));
            let outcome = Outcome::of(*number, told);
            match outcome {
                Outcome::Success => succeeded += 1,
                Outcome::Unknown => unknown += 1,
                Outcome::NotRun => refused += 1,
            }
            let is_true = outcome == Outcome::Unknown || runs == usize::from(outcome == Outcome::Success);
            assert!(is_true, "ask{number} ran {runs} times, and the model was told {told:?}");
        }
        for blow in Blow::ALL {
            assert!(laptop.struck.iter().any(|(_, it)| *it == blow), "no call was hit by {blow:?}");
        }
        for (number, blow) in &laptop.struck {
            let told = calls[number].result.as_ref().unwrap();
            assert_eq!(Outcome::of(*number, told), blow.outcome(), "ask{number} after {blow:?}: {told}");
        }
        println!(
            "{} laptop calls, of which {} ran and {} were hit while running: {succeeded} succeeded, \
             {unknown} unknown, {refused} not run; {:?}",
            calls.len(),
            paid.len(),
            laptop.struck.len(),
            laptop.tally
        );
        paid.len()
    }

    /// Each forward is in a history once, and each edit is there or was offered.
    fn audit_sequels(&self, history: &str) {
        let mut forwards = markers(history, "news");
        forwards.sort();
        assert_eq!(forwards, self.forwarded);
        let taken = HashSet::<_>::from_iter(markers(history, "fix"));
        let late = self.by_sender(self.edited.iter().copied().filter(|it| !taken.contains(it)).collect());
        for (sender, numbers) in &late {
            let late = numbers.len();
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

fn repeats_in(text: &str, word: &str) -> usize {
    let mut numbers = markers(text, word);
    let all = numbers.len();
    numbers.sort();
    numbers.dedup();
    all - numbers.len()
}
