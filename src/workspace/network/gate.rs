//! Decides whether a host may be reached, asks the owner where needed, and keeps the answers for the model.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Destination;
use super::address::{is_own, is_public};
use crate::config::{Config, Network};
use crate::domain::{Person, SessionId};
use crate::store::Store;
use crate::sync::lock;
use crate::workspace::waits::Waits;
use crate::workspace::{Approver, Permission};

/// After this many refusals, one call asks nothing more.
const MAX_DENIALS: usize = 3;
/// How many hosts a call remembers and reports.
const MAX_HOSTS: usize = 32;

const NETWORK_OFF: &str = "tools.network is \"off\".";
const NOT_LISTED: &str = "It is not in tools.network_hosts, which only the owner can change.";
const TURN_OVER: &str = "The turn that started this has ended, so the owner cannot be asked.";
const NOT_ASKED: &str = "The owner has not allowed it, and was not asked.";

#[derive(Debug, thiserror::Error)]
#[error("Refused {host}: {why}")]
pub struct Refused {
    host: String,
    why: String,
}

/// On whose behalf questions are asked.
pub struct Asker {
    pub store: Store,
    pub session: SessionId,
    pub person: Person,
    /// It ends with the turn, which a background process may outlive.
    pub approver: Weak<dyn Approver>,
    pub waits: Waits,
}

/// For one tool call, and whatever that leaves running.
#[derive(Clone)]
pub struct Gate(Arc<State>);

struct State {
    config: Arc<Config>,
    asker: Option<Asker>,
    may_ask: AtomicBool,
    /// Held from a question to its answer, so that parallel connections share one.
    asking: Arc<tokio::sync::Mutex<()>>,
    is_asking: watch::Sender<bool>,
    answers: Mutex<BTreeMap<String, Answer>>,
}

#[derive(Clone, PartialEq)]
enum Answer {
    Allowed,
    Refused(String),
}

impl Gate {
    /// Without an asker, as for a member, only public hosts in `tools.network_hosts` pass.
    pub fn new(config: Arc<Config>, asker: Option<Asker>) -> Gate {
        let (asking, is_asking, answers) = Default::default();
        Gate(Arc::new(State { config, asker, may_ask: true.into(), asking, is_asking, answers }))
    }

    /// From now on only hosts that are already allowed pass.
    pub fn stop_asking(&self) {
        self.0.may_ask.store(false, Ordering::Relaxed);
    }

    /// Checks the name alone. A private address is allowed port by port, since each is another service.
    pub async fn allow(&self, destination: &Destination) -> Result<()> {
        let tools = &self.0.config.tools;
        if tools.network == Network::Off {
            return self.record(&destination.host(), Answer::Refused(NETWORK_OFF.into()));
        }
        let is_open = tools.network == Network::Open;
        let is_listed =
            (is_open || destination.is_in(&tools.network_hosts)) && !destination.is_known_private();
        let is_exempt = destination.is_in(&tools.allow_hosts) || (is_open && tools.allow_private_network);
        if is_listed || (self.is_for_owner() && is_exempt) {
            Ok(())
        } else if destination.is_known_private() {
            self.permit(destination.to_string(), "It is on this machine or on a private network.").await
        } else {
            self.permit(destination.host(), "Whatever the model can read could be sent there.").await
        }
    }

    /// The addresses to connect to. Nothing is looked up until the name is allowed, since a lookup
    /// carries data too.
    pub async fn resolve(&self, destination: &Destination) -> Result<Vec<SocketAddr>> {
        self.allow(destination).await?;
        let addresses = destination.resolve().await?;
        let is_exempt = self.is_for_owner() && destination.may_be_private(&self.0.config.tools);
        let private = addresses.iter().map(SocketAddr::ip).find(|ip| !is_public(*ip) || is_own(*ip));
        if let Some(address) = private
            && !is_exempt
            && !destination.is_known_private()
        {
            ensure!(self.0.asker.is_some(), "Refused: {} is a local or private address.", destination.host());
            let why = format!("This name leads to {address}, on this machine or on a private network.");
            self.permit(destination.to_string(), &why).await?;
        }
        Ok(addresses)
    }

    async fn permit(&self, host: String, why: &str) -> Result<()> {
        let permission = Permission::host(&host, why);
        if self.is_granted(&permission)? {
            return Ok(());
        }
        let asking = self.0.asking.clone().lock_owned().await;
        let gate = self.clone();
        // In a task of its own, so that the question stays open if the client gives up.
        let question = tokio::spawn(async move {
            let _asking = asking;
            if gate.is_granted(&permission)? {
                return Ok(());
            }
            let answer = gate.ask(&host, permission).await;
            gate.record(&host, answer)
        });
        question.await?
    }

    fn is_for_owner(&self) -> bool {
        self.0.asker.as_ref().is_some_and(|asker| asker.person.is_owner())
    }

    fn is_granted(&self, Permission { grants, terms, .. }: &Permission) -> Result<bool> {
        let Some(Asker { store, session, person, .. }) = &self.0.asker else { return Ok(false) };
        Ok(!store.read(|db| db.grants_covering(person, session, grants, terms))?.is_empty())
    }

    async fn ask(&self, host: &str, permission: Permission) -> Answer {
        let Some(asker) = &self.0.asker else { return Answer::Refused(NOT_LISTED.into()) };
        if let Some(refusal) = self.refusal_without_asking(host) {
            return refusal;
        }
        let Some(approver) = asker.approver.upgrade() else { return Answer::Refused(TURN_OVER.into()) };
        self.0.is_asking.send_replace(true);
        let approval = asker.waits.during(approver.approve(permission)).await;
        self.0.is_asking.send_replace(false);
        approval.map_or_else(|error| Answer::Refused(format!("{error:#}")), |()| Answer::Allowed)
    }

    fn refusal_without_asking(&self, host: &str) -> Option<Answer> {
        let answers = lock(&self.0.answers);
        if let Some(earlier @ Answer::Refused(_)) = answers.get(host) {
            return Some(earlier.clone());
        }
        let denials = answers.values().filter(|answer| **answer != Answer::Allowed).count();
        let may_ask =
            self.0.may_ask.load(Ordering::Relaxed) && denials < MAX_DENIALS && answers.len() < MAX_HOSTS;
        (!may_ask).then(|| Answer::Refused(NOT_ASKED.into()))
    }

    fn record(&self, host: &str, answer: Answer) -> Result<()> {
        let mut answers = lock(&self.0.answers);
        if answers.len() < MAX_HOSTS {
            answers.insert(host.into(), answer.clone());
        }
        match answer {
            Answer::Allowed => Ok(()),
            Answer::Refused(why) => Err(anyhow!(Refused { host: host.into(), why })),
        }
    }

    /// Like `tokio::time::timeout`, but time spent waiting for the owner does not count.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut is_asking = self.0.is_asking.subscribe();
        let clock = async {
            let mut left = limit;
            loop {
                is_asking.wait_for(|is_asking| !is_asking).await.ok();
                let started = Instant::now();
                if tokio::time::timeout(left, is_asking.wait_for(|is_asking| *is_asking)).await.is_err() {
                    return;
                }
                left = left.saturating_sub(started.elapsed());
            }
        };
        tokio::select! {
            outcome = work => Some(outcome),
            () = clock => None,
        }
    }

    /// Waits for the answer to a question that is still open.
    pub async fn settle(&self) {
        drop(self.0.asking.lock().await);
    }

    /// For the model: the hosts that were asked about or refused, a line for each kind of answer.
    pub fn report(&self, is_of_interest: impl Fn(&str) -> bool) -> Vec<String> {
        let answers = lock(&self.0.answers);
        let mut groups: BTreeMap<Option<&str>, Vec<&str>> = BTreeMap::new();
        for (host, answer) in answers.iter().filter(|(host, _)| is_of_interest(host)) {
            let why = if let Answer::Refused(why) = answer { Some(why.as_str()) } else { None };
            groups.entry(why).or_default().push(host);
        }
        let line = |(why, hosts): (Option<&str>, Vec<&str>)| match why {
            Some(why) => format!("Refused {}: {why}", hosts.join(", ")),
            None => format!("The owner allowed {}. Retry if a request gave up meanwhile.", hosts.join(", ")),
        };
        groups.into_iter().map(line).collect()
    }
}
