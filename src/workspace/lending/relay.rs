//! The server's end of a lender's connection. It passes frames between that and the turns of every process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;

use super::frames::{FromVisit, Id, Instruction, Report, ToVisit};
use super::lines;
use crate::domain::{LenderId, Moment};
use crate::store::{self, Db, LenderRow, LentProcess, Offer, Store, Wake};
use crate::sync::lock;
use crate::workspace::process;

const KEY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Relay {
    store: Store,
    lender: LenderId,
    offer: Offer,
    key: String,
    listener: UnixListener,
    down: UnboundedSender<Instruction>,
    visits: Mutex<HashMap<Id, UnboundedSender<FromVisit>>>,
    heard_at: Mutex<Moment>,
    /// As the lender last reported them.
    processes: Mutex<Vec<LentProcess>>,
}

impl Relay {
    /// Also gives what is to be sent to the lender. Turns find it once it is [registered](Relay::register).
    pub fn open(
        store: Store,
        lender: LenderId,
        offer: Offer,
    ) -> Result<(Relay, UnboundedReceiver<Instruction>)> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        let key = blake3::Hash::from(random).to_string();
        let listener = std::os::unix::net::UnixListener::bind_addr(&store::local_address(key.as_bytes())?)?;
        listener.set_nonblocking(true)?;
        let (listener, (down, instructions)) = (UnixListener::from_std(listener)?, mpsc::unbounded_channel());
        let (visits, processes, heard_at) = (Mutex::default(), Mutex::default(), Mutex::new(Moment::now()));
        Ok((Relay { store, lender, offer, key, listener, down, visits, heard_at, processes }, instructions))
    }

    pub fn register(&self, db: &Db) -> Result<()> {
        let Offer { machine, identity, .. } = &self.offer;
        let is_namesake =
            |other: &LenderRow| other.offer.machine == *machine && other.offer.identity != *identity;
        for namesake in db.lenders()?.into_iter().filter(is_namesake) {
            ensure!(
                !namesake.is_connected(db),
                "Another machine is connected as {machine}. Give each a token of its own, or a name with `baton connect --name`."
            );
            db.forget_lender(namesake.id)?;
        }
        db.connect_lender(self.lender, &self.offer, &self.key)
    }

    /// Relays until the lender hangs up, says nothing for `silence`, exits or connects again.
    pub async fn serve(&self, silence: Duration) {
        let (mut turns, mut wakes) = (FuturesUnordered::new(), self.store.wakes());
        loop {
            let quiet = silence.saturating_sub(lock(&self.heard_at).elapsed());
            if quiet.is_zero() {
                return;
            }
            tokio::select! {
                () = self.down.closed() => return,
                () = tokio::time::sleep(quiet) => {}
                () = wakes.wait_for(&Wake::Lenders) => {
                    if self.store.read(Db::lenders).is_ok_and(|all| all.iter().all(|lender| lender.key != self.key)) {
                        return;
                    }
                    self.pass_on_stops();
                }
                Ok((socket, _)) = self.listener.accept() => turns.push(self.carry(socket)),
                Some(_) = turns.next() => {}
            }
        }
    }

    /// One turn's connection.
    async fn carry(&self, socket: UnixStream) -> Option<()> {
        let (mut reader, mut writer) = socket.into_split();
        // Anyone can connect, but only those who can read the state folder know the key.
        let mut key = vec![0; self.key.len()];
        timeout(KEY_TIMEOUT, reader.read_exact(&mut key)).await.ok()?.ok()?;
        if blake3::hash(&key) != blake3::hash(self.key.as_bytes()) {
            return None;
        }
        let visit = reader.read_u64().await.ok()?;
        let (up, mut frames) = mpsc::unbounded_channel();
        lock(&self.visits).insert(visit, up.clone());
        // It outlives the relay, so that a lender's last results still reach their turns.
        tokio::spawn(async move {
            while let Some(frame) = frames.recv().await
                && lines::write(&mut writer, &frame).await.is_ok()
            {}
        });
        let mut reader = BufReader::new(reader).lines();
        while let Some(frame) = lines::read(&mut reader).await {
            self.down.send(Instruction::ToVisit(visit, frame)).ok();
        }
        // Another process may have taken the turn over.
        let mut visits = lock(&self.visits);
        visits.get(&visit).filter(|current| current.same_channel(&up))?;
        visits.remove(&visit);
        self.down.send(Instruction::ToVisit(visit, ToVisit::End.into())).ok()
    }

    pub async fn hear(self: &Arc<Self>, Report { processes, frames, siblings, begun }: Report) -> Result<()> {
        *lock(&self.heard_at) = Moment::now();
        if let Some(processes) = processes.filter(|now| *now != *lock(&self.processes)) {
            self.track(processes).await?;
        }
        for (visit, frame) in frames {
            if let Some(turn) = lock(&self.visits).get(&visit) {
                turn.send(frame).ok();
            }
        }
        let mut exited = self.store.read(|db| self.exited_siblings(db, &siblings))?;
        if let Some(begun) = begun {
            for (visit, turn) in lock(&self.visits).iter() {
                let own = begun.iter().filter(|(other, _)| other == visit).map(|(_, call)| *call);
                turn.send(FromVisit::Exited(own.collect())).ok();
            }
            exited.push(self.lender);
        }
        if !exited.is_empty() {
            self.store
                .write_lazily(move |db| exited.into_iter().try_for_each(|id| db.forget_lender(id)))
                .await?;
        }
        Ok(())
    }

    /// Nobody need wait for those.
    fn exited_siblings(&self, db: &Db, alive: &[LenderId]) -> Result<Vec<LenderId>> {
        let has_exited = |other: &LenderRow| {
            let is_sibling = other.id != self.lender && other.offer.identity == self.offer.identity;
            is_sibling && !other.is_connected(db) && !alive.contains(&other.id)
        };
        Ok(db.lenders()?.into_iter().filter(has_exited).map(|other| other.id).collect())
    }

    async fn track(self: &Arc<Self>, processes: Vec<LentProcess>) -> Result<()> {
        let relay = self.clone();
        let track = move |db: &Db| {
            processes
                .iter()
                .try_for_each(|process| db.track_lent_process(relay.lender, process))
                .map(|()| processes)
        };
        let processes = self.store.write_lazily(track).await?;
        *lock(&self.processes) = processes;
        self.pass_on_stops();
        process::prune(&self.store).await
    }

    /// What `/stop` ended, or whose session was deleted, maybe while the lender was away.
    fn pass_on_stops(&self) {
        let is_unwanted = |process: &&LentProcess| {
            let recorded = self.store.read(|db| db.process_tagged(process.tag));
            process.status.is_none() && recorded.is_ok_and(|it| it.is_none_or(|it| it.status.is_some()))
        };
        let tags: Vec<_> =
            lock(&self.processes).iter().filter(is_unwanted).map(|process| process.tag).collect();
        if !tags.is_empty() {
            self.down.send(Instruction::Stop(tags)).ok();
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let (key, heard_at) = (self.key.clone(), *lock(&self.heard_at));
        self.store.write_detached(move |db| db.drop_lender(&key, heard_at));
        if let Some(file) = self.listener.local_addr().ok().as_ref().and_then(|address| address.as_pathname())
        {
            std::fs::remove_file(file).ok();
        }
    }
}
