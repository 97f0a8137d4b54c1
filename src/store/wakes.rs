//! Telling tasks what a commit changed, in this process and in others.
//!
//! Each process that listens has a Unix datagram socket. A wake-up that is lost, because a suspended
//! process let its socket fill up, is made up for by the writer's slow poll.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;

use dashmap::DashMap;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};

use super::StopKind;
use super::process_lock::{ProcessLock, address_of};
use crate::domain::{Address, RunnerId, SessionId, TurnId};

/// A listener that falls further behind is told [`Wake::Everything`].
const BACKLOG: usize = 512;
/// The most that macOS takes. A longer list of wake-ups is sent as [`Wake::Everything`].
const DATAGRAM_BYTES: usize = 2048;

/// Something that a task may be waiting for, announced once it is committed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wake {
    /// Its inbox, its settings or its watchers changed.
    Session(SessionId),
    /// Its log or its draft grew.
    Log(SessionId),
    Chat(Address),
    Jobs,
    /// One was revoked.
    Tokens,
    /// One came or went, or a command of one is to be stopped.
    Lenders,
    /// A deleted session has entries left to purge.
    Purge,
    /// A stop that could not be stored.
    Stop(SessionId, TurnId, StopKind),
    Everything,
}

pub struct Wakes(broadcast::Receiver<Wake>);

impl Wakes {
    pub async fn next(&mut self) -> Wake {
        match self.0.recv().await {
            Ok(wake) => wake,
            Err(RecvError::Lagged(_)) => Wake::Everything,
            Err(RecvError::Closed) => std::future::pending().await,
        }
    }

    /// Returns at `wanted`, or at a wake-up that may stand for it.
    pub async fn wait_for(&mut self, wanted: &Wake) {
        while ![wanted, &Wake::Everything].contains(&&self.next().await) {}
    }
}

/// The sessions whose logs are followed. With [`Wakes`], each commit would wake the followers of them all.
#[derive(Clone, Default)]
struct FollowedLogs(Arc<DashMap<SessionId, watch::Sender<()>>>);

impl FollowedLogs {
    fn follow(&self, session: SessionId) -> LogWakes {
        let changes = self.0.entry(session.clone()).or_default().subscribe();
        LogWakes { changes, _place: Place(self.clone(), session) }
    }

    fn announce(&self, wake: &Wake) {
        match wake {
            Wake::Log(session) => self.0.get(session).iter().for_each(|log| log.send_replace(())),
            Wake::Everything => self.0.iter().for_each(|log| log.send_replace(())),
            _ => {}
        }
    }
}

/// The wake-ups of one session's log.
pub struct LogWakes {
    changes: watch::Receiver<()>,
    /// Dropped after `changes`, so that the last follower finds none left.
    _place: Place,
}

impl LogWakes {
    pub async fn next(&mut self) {
        self.changes.changed().await.expect("a log is kept while it is followed");
    }
}

struct Place(FollowedLogs, SessionId);

impl Drop for Place {
    fn drop(&mut self) {
        let Place(FollowedLogs(logs), session) = self;
        logs.remove_if(session, |_, log| log.is_closed());
    }
}

#[derive(Clone)]
pub(super) struct Announcer {
    local: broadcast::Sender<Wake>,
    logs: FollowedLogs,
    process: Arc<ProcessLock>,
}

impl Announcer {
    pub fn new(process: Arc<ProcessLock>) -> Announcer {
        Announcer { local: broadcast::Sender::new(BACKLOG), logs: FollowedLogs::default(), process }
    }

    pub fn subscribe(&self) -> Wakes {
        Wakes(self.local.subscribe())
    }

    pub fn follow_log(&self, session: SessionId) -> LogWakes {
        self.logs.follow(session)
    }

    pub fn announce_here(&self, wake: Wake) {
        self.logs.announce(&wake);
        self.local.send(wake).ok();
    }

    pub fn announce(&self, wakes: &[Wake]) {
        if wakes.is_empty() {
            return;
        }
        wakes.iter().for_each(|wake| self.announce_here(wake.clone()));
        for other in self.process.others() {
            send(other, wakes).ok();
        }
    }

    /// Starts passing on the wake-ups of other processes.
    pub fn listen(&self) -> io::Result<()> {
        let (me, local, logs) = (self.process.id, self.local.clone(), self.logs.clone());
        let socket = UnixDatagram::bind_addr(&address_of(me)?)?;
        socket.set_nonblocking(true)?;
        let socket = tokio::net::UnixDatagram::from_std(socket)?;
        tokio::spawn(async move {
            let mut datagram = vec![0; DATAGRAM_BYTES];
            while let Ok(length) = socket.recv(&mut datagram).await {
                // Anyone can send to the socket, but only those who can read the state folder know the id.
                if let Ok((to, wakes)) = serde_json::from_slice::<(RunnerId, Vec<Wake>)>(&datagram[..length])
                    && to == me
                {
                    wakes.iter().for_each(|wake| logs.announce(wake));
                    wakes.into_iter().for_each(|wake| drop(local.send(wake)));
                }
            }
        });
        Ok(())
    }
}

fn send(to: RunnerId, wakes: &[Wake]) -> io::Result<()> {
    let datagram = serde_json::to_vec(&(to, wakes))?;
    if datagram.len() > DATAGRAM_BYTES {
        return send(to, &[Wake::Everything]);
    }
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(&datagram, &address_of(to)?).map(drop)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_log_wakes_its_own_followers_alone_and_is_forgotten_with_the_last() {
        let (logs, session) = (FollowedLogs::default(), |name: &str| SessionId(name.into()));
        let mut followers = Vec::from(["a", "a", "b"].map(|name| logs.follow(session(name))));
        let woken_by = |wake, followers: &mut [LogWakes]| -> Vec<_> {
            logs.announce(&wake);
            followers.iter_mut().map(|follower| follower.next().now_or_never().is_some()).collect()
        };
        assert_eq!(woken_by(Wake::Log(session("a")), &mut followers), [true, true, false]);
        assert_eq!(woken_by(Wake::Jobs, &mut followers), [false; 3]);
        followers.remove(0);
        assert_eq!(woken_by(Wake::Everything, &mut followers), [true, true]);
        drop(followers);
        assert!(logs.0.is_empty());
    }
}
