//! Fakes of the outside world, and a scratch home to run the binary in.

pub mod api;
pub mod browser;
pub mod calls;
pub mod chat;
pub mod discord;
pub mod editor;
pub mod fill;
pub mod hermes;
pub mod matrix;
pub mod provider;
pub mod proxy;
pub mod pty;
pub mod server;
pub mod slack;
pub mod ssh;
pub mod telegram;
pub mod wire;
pub mod world;

use std::time::{Duration, Instant};

/// Waits for `probe` to give a value. The deadline is generous because it only bounds a failure.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// The N of each word such as `askN` or `gotN`, in order.
pub fn markers(text: &str, word: &str) -> Vec<u32> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter_map(|found| found.strip_prefix(word)?.parse().ok())
        .collect()
}

/// A fake calls this as it is dropped, so that a refusal fails its test even if Baton healed it.
pub fn assert_nothing_refused(fake: &str, refusals: &[String]) {
    if std::thread::panicking() {
        refusals.iter().for_each(|refusal| eprintln!("{fake} refused a call: {refusal}"));
    } else {
        assert!(refusals.is_empty(), "{fake} refused calls that the test did not expect: {refusals:#?}");
    }
}
