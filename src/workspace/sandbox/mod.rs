//! Holds a command to its `Bounds`, with Landlock.

#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod cover;
#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
pub use linux::{confine, why_no_sandbox};

#[cfg(not(target_os = "linux"))]
pub fn why_no_sandbox() -> Option<&'static str> {
    Some("the sandbox needs Landlock, which only Linux has")
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_: &mut tokio::process::Command, _: &super::bounds::Bounds) -> anyhow::Result<()> {
    anyhow::bail!("There is no sandbox on this system.")
}
