//! One real Synapse for all the tests of a run, with its default limit on how fast a bot may send.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use ring::hmac;
use serde_json::{Value, json};

use super::{PASSWORD, encode, string};
use crate::support::api::free_port;
use crate::support::server::RUNTIME;
use crate::support::until;

const SECRET: &str = "registration-secret";
/// It ends when the tests do, since their end closes its standard input.
const SCRIPT: &str = r#"
    "$0" -m synapse.app.homeserver -c homeserver.json --generate-keys
    "$0" -m synapse.app.homeserver -c homeserver.json & read -r _
    kill $!; wait; rm -r "$1""#;

pub struct Synapse {
    pub url: String,
    http: reqwest::Client,
    admin_token: String,
    _process: Child,
}

fn python() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let python =
        cache.unwrap_or(std::env::home_dir().unwrap().join(".cache")).join("baton-ci/synapse/bin/python");
    assert!(python.exists(), "{} is missing: .ci/run installs Synapse", python.display());
    python
}

impl Synapse {
    pub fn shared() -> &'static Synapse {
        static SHARED: LazyLock<Synapse> = LazyLock::new(Synapse::start);
        &SHARED
    }

    fn start() -> Synapse {
        let (python, folder, port) = (python(), tempfile::tempdir().unwrap().keep(), free_port());
        let plenty = json!({"per_second": 1000, "burst_count": 1000});
        let settings = json!({
            "server_name": "localhost",
            "report_stats": false,
            "signing_key_path": "signing.key",
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "listeners": [
                {"port": port, "type": "http", "bind_addresses": ["127.0.0.1"], "resources": [{"names": ["client"]}]},
            ],
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "registration_shared_secret": SECRET,
            "macaroon_secret_key": SECRET,
            "bcrypt_rounds": 4,
            "max_upload_size": "1M",
            // These count by address, which all tests share.
            "rc_registration": plenty,
            "rc_login": {"address": plenty},
        });
        std::fs::write(folder.join("homeserver.json"), settings.to_string()).unwrap();
        let log = std::fs::File::create(folder.join("log")).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", SCRIPT]).args([&python, &folder]).current_dir(&folder).stdin(Stdio::piped());
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        until("Synapse to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let url = format!("http://127.0.0.1:{port}");
        let synapse = Synapse { url, http, admin_token: String::new(), _process: process };
        Synapse { admin_token: synapse.create_account("admin", true), ..synapse }
    }

    pub fn request(&self, token: &str, method: &str, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        RUNTIME.block_on(async {
            let response = request.bearer_auth(token).body(body.to_vec()).send().await.unwrap();
            (response.status().as_u16(), response.bytes().await.unwrap().into())
        })
    }

    fn administer(&self, method: &str, path: &str, body: Value) -> Value {
        let path = format!("/_synapse/admin/v1/{path}");
        let (status, answer) = self.request(&self.admin_token, method, &path, body.to_string().as_bytes());
        assert_eq!(status, 200, "{path}: {}", String::from_utf8_lossy(&answer));
        serde_json::from_slice(&answer).unwrap()
    }

    fn create_account(&self, name: &str, is_admin: bool) -> String {
        let nonce = string(&self.administer("GET", "register", json!({}))["nonce"]);
        let signed = [&*nonce, name, PASSWORD, if is_admin { "admin" } else { "notadmin" }].join("\0");
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, SECRET.as_bytes());
        let mac: String =
            hmac::sign(&key, signed.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let account =
            json!({"nonce": nonce, "username": name, "password": PASSWORD, "admin": is_admin, "mac": mac});
        string(&self.administer("POST", "register", account)["access_token"])
    }

    /// Gives the account's token. The people in a test type faster than the limit allows.
    pub fn register(&self, name: &str, is_limited: bool) -> String {
        let token = self.create_account(name, false);
        if !is_limited {
            let path = format!("users/{}/override_ratelimit", encode(&format!("@{name}:localhost")));
            self.administer("POST", &path, json!({}));
        }
        token
    }
}
