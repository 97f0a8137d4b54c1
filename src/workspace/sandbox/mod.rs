//! Holds a command to its `Bounds` with Landlock, and cuts it off from the network with a namespace.

#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod cover;
#[cfg(target_os = "linux")]
mod isolate;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(not(target_os = "linux"))]
pub use unsupported::{Namespace, confine, guards_signals, isolate, remove_unused_caches, why_no_sandbox};
#[cfg(target_os = "linux")]
pub use {
    caches::remove_unused_caches,
    isolate::isolate,
    linux::{confine, guards_signals, why_no_sandbox},
    namespace::Namespace,
};
