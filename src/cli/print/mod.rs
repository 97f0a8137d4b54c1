//! `baton -p`: one message, with the reply alone on standard output.

mod follow;
mod output;

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use anyhow::Result;
use baton_api::commands::{self, Command};
use baton_api::{Event, InputId, Op};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::backend::Backend;
use super::signals::Signals;
use super::{ChatFlags, at_a_terminal, say, tell};
use crate::config::{Config, Paths};
use crate::media::Document;
use crate::misuse::misuse;
use crate::remote::Target;
use crate::session::{SHARED_NOTICE, queue};
use crate::{store, text};

use output::{FinalOutput, Output};

pub async fn run(paths: &Paths, server: Option<Target>, flags: &ChatFlags) -> Result<ExitCode> {
    let output = Output::start(flags.json);
    let last = converse(paths, server, flags, &output).await;
    Signals::restore_defaults();
    output.finish();
    if let Err(error) = &last
        && flags.json
    {
        say(&serde_json::to_string(&Event::Failed { text: store::explain(error) })?);
    }
    last.map(|last| output::print_last(last, flags.json))
}

async fn converse(
    paths: &Paths,
    server: Option<Target>,
    flags: &ChatFlags,
    output: &Output,
) -> Result<FinalOutput> {
    let mut backend = Backend::start(paths, server, false, super::tell_asides())?;
    let mut signals = None;
    let last = exchange(&mut backend, flags, output, &mut signals).await;
    match (&last, signals) {
        (Ok(FinalOutput { hung_up: true, .. }), Some(mut signals)) => backend.hand_over(&mut signals).await,
        // Another session's command may be running in this folder.
        (Ok(_), Some(mut signals)) if matches!(backend, Backend::Remote { .. }) => {
            backend.hand_over(&mut signals).await
        }
        _ => backend.close().await,
    }
    last
}

/// Signals are caught only once there is something to stop.
async fn exchange(
    backend: &mut Backend,
    flags: &ChatFlags,
    output: &Output,
    signals: &mut Option<Signals>,
) -> Result<FinalOutput> {
    let text = flags.print.clone().unwrap_or_default();
    let command = commands::command_in(&text);
    let is_message = matches!(command, None | Some(Command::Ask));
    let piped = match is_message || command == Some(Command::Goal) {
        true => piped_input(&backend.config(), text.is_empty())?,
        false => String::new(),
    };
    let client = backend.client(false).await?;
    let session = client.open(flags.session_choice()).await?;
    let last = async {
        if is_message && session.model.is_none() {
            backend.find_model(!flags.json && at_a_terminal()).await?;
        }
        if flags.print.is_none() && piped.trim().is_empty() {
            return Err(misuse!(
                "There is no terminal to chat in. Send one message with -p TEXT, or pipe it in."
            ));
        }
        if session.shared && (is_message || matches!(command, Some(Command::Goal | Command::Retry))) {
            tell(SHARED_NOTICE);
        }
        let (op, is_goal) = (Op::Send { text, piped, files: Vec::new() }, command == Some(Command::Goal));
        // A signal must also end the wait for a server that is gone.
        let (mut any_signal, waiting) = (Signals::catch()?, client.clone());
        tokio::spawn(async move {
            any_signal.any().await;
            waiting.stop_reconnecting();
        });
        follow::send(&*client, &session, op, is_goal, output, signals.insert(Signals::catch()?)).await
    };
    let last = last.await;
    client.stop_reconnecting();
    client.submit(InputId::random(), &session.id, Op::Leave).await.ok();
    last
}

fn piped_input(config: &Config, required: bool) -> Result<String> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Ok(String::new());
    }
    let mut waiting = [PollFd::new(&stdin, PollFlags::IN)];
    if !required && rustix::event::poll(&mut waiting, Some(&Timespec { tv_sec: 2, tv_nsec: 0 })) == Ok(0) {
        tell("Waiting for standard input. If none is coming, run with </dev/null.");
    }
    let mut bytes = Vec::new();
    stdin.lock().take(config.limits.message_bytes as u64 + 1).read_to_end(&mut bytes)?;
    queue::check_size(config, bytes.len())?;
    let document = Document::plain(&bytes, None).ok_or_else(|| {
        misuse!("The piped input is not text: it {}. Pipe UTF-8, or attach a file with @path.", text::BINARY)
    })?;
    if let Some(warning) = &document.warning {
        tell(&format!("The piped input {warning}"));
    }
    Ok(document.into_text())
}
