//! Real clients under `ask`, against a registry that speaks HTTPS.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, Uri};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::{Chat, world_with};
use crate::support::calls::{assert_has, shell};
use crate::support::server::{RUNTIME, Server};
use crate::support::world::World;

/// Serves the workspace's folder `registry`.
pub struct Registry {
    pub url: String,
    pub certificate: PathBuf,
    _plain: Server,
    tls: JoinHandle<()>,
}

impl Registry {
    pub fn start(world: &World) -> Registry {
        let folder = world.workspace.join("registry");
        let serve = async move |uri: Uri| {
            let path = folder.join(uri.path().trim_matches('/'));
            let kind = if uri.path().ends_with('/') { "text/html" } else { "application/octet-stream" };
            std::fs::read(path).map(|bytes| ([("content-type", kind)], bytes)).or(Err(StatusCode::NOT_FOUND))
        };
        let plain = Server::start(Router::new().fallback(serve));
        let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "ring is the only provider that is built in")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        Registry {
            url: format!("https://localhost:{}", listener.local_addr().unwrap().port()),
            certificate: world.put("../registry.pem", identity.cert.pem()),
            tls: RUNTIME.spawn(terminate_tls(
                listener,
                Arc::new(config).into(),
                plain.url.replace("http://", ""),
            )),
            _plain: plain,
        }
    }

    /// Runs a script that must ask about the registry once, and about nothing else.
    #[track_caller]
    pub fn serves(&self, world: &World, script: &str) -> String {
        let mut chat = Chat::open(world);
        chat.begin(shell(&format!("set -e; {script}")));
        chat.answer(&self.url.replace("https://", ""), "/approve");
        let result = chat.result();
        assert!(result.ends_with("[exit status 0]"), "{result}");
        result
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.tls.abort();
    }
}

async fn terminate_tls(listener: TcpListener, acceptor: TlsAcceptor, plain: String) {
    while let Ok((stream, _)) = listener.accept().await {
        let (handshake, plain) = (acceptor.accept(stream), TcpStream::connect(plain.clone()));
        tokio::spawn(async { tokio::io::copy_bidirectional(&mut handshake.await?, &mut plain.await?).await });
    }
}

#[track_caller]
pub fn prepare(world: &World, script: &str) {
    let mut command = std::process::Command::new("bash");
    command.args(["-ec", script]).current_dir(&world.workspace).env_clear();
    let output =
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &world.root).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn git_clones_after_one_question() {
    let world = world_with("ask");
    let registry = Registry::start(&world);
    world.set_env("GIT_SSL_CAINFO", registry.certificate.display());
    world.put("source/readme", "from the repository");
    prepare(
        &world,
        "cd source; git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm one
         git clone -q --bare . ../registry/demo.git; git -C ../registry/demo.git update-server-info",
    );
    let script = format!("git clone -q {}/demo.git; git -C demo fetch -q; cat demo/readme", registry.url);
    assert_has(&registry.serves(&world, &script), "from the repository");
}
