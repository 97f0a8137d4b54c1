//! Baton: an LLM agent with one conversation across the terminal, Telegram and Discord.

mod agent;
mod cli;
mod config;
mod cron;
mod domain;
mod http;
mod import;
mod media;
mod misuse;
mod provider;
mod recovery;
mod secrets;
mod session;
mod store;
mod sync;
mod tools;
mod words;
mod workspace;

fn main() -> std::process::ExitCode {
    media::run_if_pdf_reader();
    cli::main()
}
