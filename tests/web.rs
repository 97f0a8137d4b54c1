//! The web page, and the routes that it is built on.

mod checkpoints;
mod outside;
mod overview;
mod render;
mod reports;
mod sign_in;
pub mod transcript;
