//! `tools.network`: what commands, the browser and `web_fetch` may connect to.
//!
//! Under `ask` and `off`, a session's commands share a network namespace with only its own loopback.
//! Under `ask`, each also gets an HTTP proxy there, which passes every request through a [`Gate`].

mod address;
mod destination;
mod dial;
mod gate;
mod proxy;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::process::Command;

pub use address::is_public;
pub use destination::Destination;
pub use gate::{Asker, Gate};

use super::Local;
use super::bounds::Bounds;
use super::sandbox::{self, Namespace};
use crate::config::{Approval, Network};
use crate::domain::{Person, SessionId};
use crate::sync::lock;
use dial::Dialer;
use proxy::Proxy;

const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// One program's way to the network. It lasts as long as the program may use it.
pub struct Link {
    pub gate: Gate,
    network: Network,
    namespace: Option<Arc<Namespace>>,
    proxy: Option<Proxy>,
}

impl Link {
    /// `None` if the network is open.
    pub async fn open(local: &Local) -> Result<Option<Link>> {
        if local.config().tools.network == Network::Open {
            return Ok(None);
        }
        let key = (local.session.clone(), local.person.clone());
        let namespace = tokio::task::spawn_blocking(move || namespace_of(key)).await?;
        Ok(Some(Link::new(local, namespace)))
    }

    /// For an open network. Its gate passes every public host, and the private ones that the owner has exempted.
    pub fn to_public_hosts(local: &Local) -> Link {
        Link::new(local, None)
    }

    fn new(local: &Local, namespace: Option<Arc<Namespace>>) -> Link {
        let config = local.config();
        let network = config.tools.network;
        let asker = Asker {
            store: local.store.clone(),
            session: local.session.clone(),
            person: local.person.clone(),
            approver: Arc::downgrade(&local.approver),
            waits: local.recorder.waits.clone(),
        };
        Link { gate: Gate::new(config, Some(asker)), network, namespace, proxy: None }
    }

    /// Holds a command to the setting, unless the owner has approved running it outside the sandbox.
    /// Call this before `sandbox::confine`.
    pub async fn for_command(local: &Local, command: &mut Command, confined: bool) -> Result<Option<Link>> {
        if !confined && local.approval() != Approval::Off {
            return Ok(None);
        }
        let Some(mut link) = Link::open(local).await? else { return Ok(None) };
        sandbox::isolate(command, link.namespace.clone(), &local.bounds(), confined)?;
        remove_proxy(command);
        if link.network == Network::Ask && link.namespace.is_some() {
            let url = format!("http://{}", link.start_proxy().await?);
            command.envs(PROXY_VARIABLES.map(|name| (name, &url))).env("NODE_USE_ENV_PROXY", "1");
        }
        Ok(Some(link))
    }

    /// Puts a program of Baton's own choosing in the session's namespace, if there is one.
    pub fn admit(&self, local: &Local, command: &mut Command) -> Result<()> {
        match &self.namespace {
            Some(namespace) => sandbox::isolate(command, Some(namespace.clone()), &local.bounds(), false),
            None => Ok(()),
        }
    }

    /// A port on the loopback that the program sees.
    pub async fn listen(&self) -> Result<TcpListener> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let Some(namespace) = &self.namespace else { return Ok(TcpListener::bind(address).await?) };
        let socket = namespace.socket(false).await.context("Cannot enter the network namespace")?;
        socket.bind(address)?;
        Ok(socket.listen(1024)?)
    }

    pub async fn start_proxy(&mut self) -> Result<SocketAddr> {
        let listener = self.listen().await?;
        let address = listener.local_addr()?;
        self.proxy = Some(Proxy::serve(listener, self.dialer()));
        Ok(address)
    }

    /// Connects once, asking where that is needed.
    pub async fn reach(&self, destination: &Destination) -> Result<()> {
        self.dialer().connect(destination).await.map(drop)
    }

    fn dialer(&self) -> Dialer {
        Dialer::new(self.gate.clone(), self.namespace.clone())
    }

    /// For the model, when a command's output suggests that it wanted the network.
    pub fn limits(&self) -> &'static str {
        match (self.network, &self.namespace) {
            (_, None) => {
                "tools.network is not open and this system forbids network namespaces, so commands have no \
                 network, not even loopback"
            }
            (Network::Ask, _) => {
                "tools.network is \"ask\", so only the proxy in $http_proxy leads to other hosts and to this \
                 machine's servers"
            }
            _ => "tools.network is \"off\", so commands reach only this session's own servers",
        }
    }
}

/// Leaves a command only a loopback of its own. For one that starts where no proxy can serve it.
pub fn cut_off(command: &mut Command, bounds: &Bounds) -> Result<()> {
    remove_proxy(command);
    sandbox::isolate(command, Namespace::new().ok().map(Arc::new), bounds, true)
}

fn remove_proxy(command: &mut Command) {
    for name in PROXY_VARIABLES.into_iter().chain(["no_proxy", "NO_PROXY"]) {
        command.env_remove(name);
    }
}

/// `None` if commands can have a network namespace here.
pub fn why_no_namespace() -> Option<String> {
    Namespace::new().err().map(|error| error.to_string())
}

/// Shared while any of a person's commands runs in a session, so that one can reach a server that another started.
fn namespace_of(key: (SessionId, Person)) -> Option<Arc<Namespace>> {
    static IN_USE: Mutex<BTreeMap<(SessionId, Person), Weak<Namespace>>> = Mutex::new(BTreeMap::new());
    let mut in_use = lock(&IN_USE);
    in_use.retain(|_, namespace| namespace.strong_count() > 0);
    if let Some(namespace) = in_use.get(&key).and_then(Weak::upgrade) {
        return Some(namespace);
    }
    let namespace = Arc::new(Namespace::new().ok()?);
    in_use.insert(key, Arc::downgrade(&namespace));
    Some(namespace)
}
