//! End-to-end tests: the real binary, against strict fakes on loopback.

mod support;

mod attachments;
mod bench;
mod budget;
mod config;
mod cron;
mod discord;
mod extensions;
mod faults;
mod goals;
mod healing;
mod import;
mod layout;
mod login;
mod mcp;
mod memory;
mod models;
mod onboarding;
mod operation;
mod outside;
mod people;
mod proxies;
mod real_model;
mod record;
mod rollback;
mod secrets;
mod service;
mod sessions;
mod snapshots;
mod stopping;
mod telegram;
mod terminal;
mod thinking;
mod tools;
mod upgrade;
