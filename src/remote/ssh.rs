//! Reaching a server through the system's `ssh`, which starts a Baton there and carries HTTP/2 to it.

use std::process::Stdio;
use std::time::Duration;

use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStderr, Command};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::transport::Fault;
use crate::server::wire::{HEARTBEAT, SILENCE};
use crate::words;

pub const SUBCOMMAND: &str = "serve-stdio";
/// The server's first line. A shell's start-up files may print before it.
pub const GREETING: &str = "baton is serving";

/// With nobody to type a password.
const UNATTENDED_TIMEOUT: Duration = Duration::from_secs(30);
const LINES_KEPT: usize = 8;
/// The host's entry in `~/.ssh/config` may be meant for logins. This `ssh` takes none of their ports, and they do not
/// share its connection, which ends with Baton.
const OPTIONS: [&str; 4] =
    ["ConnectTimeout=15", "RemoteCommand=none", "ClearAllForwardings=yes", "ControlMaster=no"];

/// Dropping it ends `ssh`.
pub struct Tunnel {
    pub requests: SendRequest<reqwest::Body>,
    _running: AbortOnDropHandle<()>,
}

/// `may_ask` lets `ssh` ask on the terminal for a password, or about a new host.
pub async fn open(url: &Url, may_ask: bool) -> Result<Tunnel, Fault> {
    let opened =
        tokio::time::timeout(if may_ask { Duration::MAX } else { UNATTENDED_TIMEOUT }, start(url, may_ask));
    opened.await.unwrap_or_else(|_| Err(Fault::Unreachable("ssh did not get through in time".into())))
}

async fn start(url: &Url, may_ask: bool) -> Result<Tunnel, Fault> {
    let mut command = Command::new("ssh");
    command
        .args(arguments(url, may_ask)?)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // SAFETY: both calls are safe after a fork.
    unsafe {
        command.pre_exec(|| {
            // Ctrl-C and a closed terminal reach `ssh` too, and Baton needs it after both.
            for number in [libc::SIGINT, libc::SIGHUP] {
                libc::signal(number, libc::SIG_IGN);
            }
            // Until it has logged in, it would not notice that its input is closed.
            #[cfg(target_os = "linux")]
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM))?;
            Ok(())
        })
    };
    let no_ssh = |error| Fault::Refused(format!("Cannot run ssh: {error}. Install OpenSSH's client."));
    let mut ssh = command.kill_on_drop(true).spawn().map_err(no_ssh)?;
    let (Some(input), Some(output), Some(errors)) = (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
    else {
        return Err(Fault::Failed("ssh was started without its pipes.".into()));
    };
    let complaints = AbortOnDropHandle::new(tokio::spawn(last_lines(errors)));

    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while !line.trim_ascii_end().ends_with(GREETING.as_bytes()) {
        line.clear();
        if output.read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
            let status = ssh.wait().await.ok().and_then(|status| status.code());
            // A shared connection's master keeps the pipe open.
            let said = tokio::time::timeout(Duration::from_secs(1), complaints).await;
            return Err(explain(url, status, &said.ok().and_then(Result::ok).unwrap_or_default()));
        }
    }
    let mut http = http2::Builder::new(TokioExecutor::new());
    http.timer(TokioTimer::new()).keep_alive_interval(HEARTBEAT).keep_alive_timeout(SILENCE);
    let handshake = http.handshake(TokioIo::new(tokio::io::join(output, input))).await;
    let (requests, connection) = handshake.map_err(|error| Fault::Unreachable(error.to_string()))?;
    let running = tokio::spawn(async move {
        let _kept = (ssh, complaints);
        connection.await.ok();
    });
    Ok(Tunnel { requests, _running: AbortOnDropHandle::new(running) })
}

/// The URL's path, if it has one, is the program on the server.
fn arguments(url: &Url, may_ask: bool) -> Result<Vec<String>, Fault> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let quoted = |text: &str| {
        shlex::try_quote(text).map(String::from).map_err(|_| Fault::Refused("That path holds a NUL.".into()))
    };
    let path = decoded(url.path().trim_end_matches('/'));
    let program = match path.strip_prefix("/~/") {
        Some(rest) => format!("\"$HOME\"/{}", quoted(rest)?),
        None if path.is_empty() => "baton".into(),
        None => quoted(&path)?,
    };
    // SSH runs a command without the login profile, and with any shell.
    let script = format!("PATH=\"$PATH:$HOME/.cargo/bin:$HOME/.local/bin\"; exec {program} {SUBCOMMAND}");
    let mut arguments = vec!["-T".to_owned()];
    arguments.extend(OPTIONS.into_iter().flat_map(|option| ["-o".into(), option.into()]));
    if !may_ask {
        arguments.extend(["-o".into(), "BatchMode=yes".into()]);
    }
    arguments.extend(url.port().into_iter().flat_map(|port| ["-p".into(), port.to_string()]));
    if !url.username().is_empty() {
        arguments.extend(["-l".into(), decoded(url.username())]);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    arguments.extend(["--".into(), host.into(), format!("sh -c {}", quoted(&script)?)]);
    Ok(arguments)
}

async fn last_lines(errors: ChildStderr) -> String {
    let (mut lines, mut kept) = (BufReader::new(errors).split(b'\n'), Vec::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        kept.push(String::from_utf8_lossy(&line).trim_end().to_owned());
        kept.drain(..kept.len().saturating_sub(LINES_KEPT));
    }
    kept.join("\n").trim().into()
}

/// A refused login is not tried again, which could get this machine banned.
fn explain(url: &Url, status: Option<i32>, said: &str) -> Fault {
    let is_refused =
        ["Permission denied", "Host key verification failed"].iter().any(|sign| said.contains(sign));
    match status {
        Some(255) if is_refused => {
            Fault::Refused(format!("{said}\nCheck that `ssh` logs in there. To reconnect by itself, Baton needs a key that asks nothing."))
        }
        Some(255) | None => Fault::Unreachable(words::one_line(said.lines().last().unwrap_or("ssh ended"), 300)),
        Some(126 | 127) if !url.path().trim_end_matches('/').is_empty() => Fault::Refused(format!(
            "The server cannot run {}. The address ends with the path of `baton` there, or with the host.",
            percent_decode_str(url.path()).decode_utf8_lossy().replacen("/~/", "~/", 1)
        )),
        Some(126 | 127) => Fault::Refused(
            "The server has no `baton` on its PATH. Install it there, or give its path, as in ssh://host/opt/bin/baton.".into(),
        ),
        _ if said.contains(SUBCOMMAND) => {
            Fault::Refused("The server's Baton is too old to work with this one. Upgrade it there.".into())
        }
        _ => Fault::Refused(format!("Baton does not start on the server.\n{said}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_the_address_is_an_option_or_a_command() {
        let url = "ssh://-oX%20y@-host:2222/opt/a%20b;c/baton".parse().unwrap();
        let arguments = arguments(&url, true).unwrap();
        let [.., user, dashes, host, command] = &arguments[..] else { panic!("{arguments:?}") };
        assert_eq!([user, dashes, host], ["-oX y", "--", "-host"]);
        let script = shlex::split(command).unwrap().pop().unwrap();
        assert!(shlex::split(&script).unwrap().ends_with(&["/opt/a b;c/baton".into(), SUBCOMMAND.into()]));
    }
}
