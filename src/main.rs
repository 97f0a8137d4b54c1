//! Baton: an LLM agent with one conversation across the terminal, editors, Telegram, Discord, Matrix and Slack.

mod agent;
mod budget;
mod cli;
mod client;
mod commands;
mod config;
mod cron;
mod domain;
mod gateway;
mod goal;
mod http;
mod import;
mod log;
mod media;
mod metrics;
mod misuse;
mod oauth;
mod open_files;
mod provider;
mod recovery;
mod remote;
mod runner;
mod secrets;
mod server;
mod session;
mod store;
mod sync;
mod tasks;
mod text;
mod tools;
mod trace;
mod webhook;
mod words;
mod workspace;

fn main() -> std::process::ExitCode {
    media::run_if_reader();
    workspace::run_if_git_hook();
    #[cfg(target_os = "linux")]
    cli::init::run_if_process_1();
    cli::main()
}
