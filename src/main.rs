//! Baton: an LLM agent with one conversation across the terminal, Telegram and Discord.

mod agent;
mod checkpoint;
mod cli;
mod clock;
mod config;
mod cron;
mod http;
mod import;
mod media;
mod message;
mod misuse;
mod provider;
mod recovery;
mod secrets;
mod session;
mod store;
mod sync;
mod tools;
mod words;

fn main() -> std::process::ExitCode {
    media::run_if_pdf_reader();
    cli::main()
}
