//! Baton: an LLM agent with one conversation across the terminal, Telegram and Discord.

mod checkpoint;
mod clock;
mod config;
mod cron;
mod http;
mod media;
mod message;
mod misuse;
mod provider;
mod recovery;
mod secrets;
mod store;
mod tools;
mod words;

fn main() {}
