//! Finding out how a server wants a connection to begin.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use futures_util::future::{Either, select};
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;
use rmcp::{Peer, RoleClient};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::auth::Denied;
use super::failure::Rejected;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handshake {
    /// Up to revision 2025-11-25.
    Initialize,
    /// From revision 2026-07-28.
    Discover,
}

impl Handshake {
    pub fn of(server: &Peer<RoleClient>) -> Handshake {
        let is_older = server.peer_info().is_none_or(|info| info.protocol_version.has_initialize());
        if is_older { Handshake::Initialize } else { Handshake::Discover }
    }

    /// Not rmcp's `Auto`, which waits 10 s for a silent server and gives up on one that exits.
    pub fn lifecycle(self) -> ClientLifecycleMode {
        match self {
            Handshake::Initialize => ClientLifecycleMode::Initialize,
            Handshake::Discover => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
        }
    }
}

/// Tries `first`, and the other handshake if need be. Each `attempt` makes a connection of its own.
///
/// A newer server must reject `initialize` with an error. An older one may do anything about `server/discover`,
/// so after `patience` both run side by side.
pub async fn negotiate<T, F: Future<Output = Result<T>>>(
    first: Handshake,
    patience: Duration,
    attempt: impl Fn(Handshake) -> F,
) -> Result<T> {
    let mut discover = pin!(attempt(Handshake::Discover));
    let initialize = pin!(attempt(Handshake::Initialize));
    let earlier = match first {
        Handshake::Initialize => Either::Right((initialize.await, discover)),
        Handshake::Discover => match timeout(patience, &mut discover).await {
            Ok(outcome) => Either::Left((outcome, initialize)),
            Err(_) => select(discover, initialize).await,
        },
    };
    match earlier {
        Either::Left((Ok(link), _)) | Either::Right((Ok(link), _)) => Ok(link),
        Either::Left((Err(error), initialize)) => initialize.await.map_err(|other| cause(other, error)),
        Either::Right((Err(error), discover)) if error.is::<Rejected>() => {
            discover.await.map_err(|other| cause(error, other))
        }
        Either::Right((Err(error), _)) => Err(error),
    }
}

fn cause(of_initialize: Error, of_discover: Error) -> Error {
    if !of_initialize.is::<Rejected>() || of_initialize.to_string() == of_discover.to_string() {
        return of_initialize;
    }
    if of_discover.is::<Denied>() {
        return of_discover;
    }
    anyhow!("it refused `initialize` ({of_initialize}), and `server/discover` failed too: {of_discover:#}")
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::Handshake::{Discover, Initialize};
    use super::*;

    const NEVER: u64 = 1_000_000;

    /// For each handshake: the seconds that its answer takes, and whether it is `ok`, `rejected` or `broken`.
    async fn outcome(first: Handshake, discover: (u64, &str), initialize: (u64, &str)) -> (u64, String) {
        let began = Instant::now();
        let attempt = async |handshake| {
            let (seconds, answer) = if handshake == Discover { discover } else { initialize };
            sleep(Duration::from_secs(seconds)).await;
            match answer {
                "ok" => Ok(format!("{handshake:?}")),
                "rejected" => Err(Rejected(format!("no {handshake:?}")).into()),
                _ => Err(anyhow!("broken {handshake:?}")),
            }
        };
        let said = negotiate(first, Duration::from_secs(1), &attempt).await;
        (began.elapsed().as_secs(), said.unwrap_or_else(|error| error.to_string()))
    }

    #[tokio::test(start_paused = true)]
    async fn neither_a_silent_older_server_nor_a_slow_newer_one_is_lost() {
        assert_eq!(outcome(Discover, (NEVER, ""), (0, "ok")).await, (1, "Initialize".into()));
        assert_eq!(outcome(Discover, (0, "broken"), (0, "ok")).await, (0, "Initialize".into()));
        assert_eq!(outcome(Discover, (9, "ok"), (0, "rejected")).await, (9, "Discover".into()));
        assert_eq!(outcome(Initialize, (0, "ok"), (9, "ok")).await, (9, "Initialize".into()));
        assert_eq!(outcome(Initialize, (0, "ok"), (0, "rejected")).await, (0, "Discover".into()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_names_the_cause_that_matters() {
        assert_eq!(outcome(Initialize, (0, "ok"), (0, "broken")).await.1, "broken Initialize");
        assert_eq!(outcome(Discover, (NEVER, ""), (0, "broken")).await, (1, "broken Initialize".into()));
        let (_, both) = outcome(Discover, (0, "broken"), (0, "rejected")).await;
        assert!(both.contains("no Initialize") && both.contains("broken Discover"), "{both}");
    }
}
