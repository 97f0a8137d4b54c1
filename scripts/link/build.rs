//! Link options for a release build on Linux, which cut its resident memory and its start-up time.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=scripts/link/hot.ld");
    let var = |name| env::var(name).unwrap_or_default();
    let is_native = var("HOST") == var("TARGET") && var("TARGET").ends_with("linux-gnu");
    // mold and gold cannot read the script.
    let has_own_linker = !var("RUSTC_LINKER").is_empty() || var("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if var("PROFILE") != "release" || !is_native || has_own_linker {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/scripts/link/hot.ld", var("CARGO_MANIFEST_DIR"));
    // This takes 2 MB off what the loader reads. An older glibc cannot load it.
    if glibc_minor_version() >= Some(36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_minor_version() -> Option<u32> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    String::from_utf8(answer.stdout).ok()?.trim().split('.').nth(1)?.parse().ok()
}
