//! The settings in force, which follow changes to `bot.toml` and `.env`.

use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::{Config, Paths};
use crate::sync::lock;

const POLL: Duration = Duration::from_secs(1);
/// An editor may empty the file before it fills it again.
const SETTLE: Duration = Duration::from_millis(250);

/// Enough to tell whether `bot.toml` or `.env` has changed. `None` for a file that is missing.
type Stamps = [Option<(u64, u64, i64, i64)>; 2];

fn stamps(paths: &Paths) -> Stamps {
    let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    [&paths.config, &paths.env_file()].map(|path| path.metadata().ok().map(stamp))
}

#[derive(Clone)]
pub struct Settings {
    current: watch::Sender<Arc<Config>>,
    /// The files as they were when `current` was read.
    loaded: Arc<Mutex<Stamps>>,
    load: fn(&Paths) -> Result<Config>,
    discovered_model: Arc<OnceLock<String>>,
}

impl Settings {
    /// `load` reads the files and runs every part's own checks on them.
    pub fn new(paths: &Paths, load: fn(&Paths) -> Result<Config>) -> Result<Settings> {
        let loaded = Arc::new(Mutex::new(stamps(paths)));
        let current = watch::Sender::new(Arc::new(load(paths)?));
        Ok(Settings { current, loaded, load, discovered_model: Arc::default() })
    }

    /// Settings that are used as they are, and not read again.
    pub fn fixed(config: Config) -> Settings {
        let current = watch::Sender::new(Arc::new(config));
        let load = |_: &Paths| anyhow::bail!("These settings are fixed.");
        Settings { current, loaded: Arc::default(), load, discovered_model: Arc::default() }
    }

    pub fn current(&self) -> Arc<Config> {
        self.current.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Config>> {
        self.current.subscribe()
    }

    /// Reads the files if they have changed. After an error the old settings stay in force.
    pub fn reload(&self) -> Result<()> {
        let paths = self.current().paths.clone();
        let mut loaded = lock(&self.loaded);
        let now = stamps(&paths);
        if now != *loaded {
            self.current.send_replace(Arc::new((self.load)(&paths)?));
            *loaded = now;
        }
        Ok(())
    }

    /// The settings, read again first if they lack something that may have been added a moment ago.
    pub fn current_with(&self, has_it: impl FnOnce(&Config) -> bool) -> Arc<Config> {
        if !has_it(&self.current()) {
            // `follow` reports a broken file.
            self.reload().ok();
        }
        self.current()
    }

    /// `model.default`, or what discovery found in its place.
    pub fn default_model(&self) -> Option<String> {
        self.current().model.default.clone().or_else(|| self.discovered_model.get().cloned())
    }

    pub fn set_discovered_model(&self, model: String) {
        self.discovered_model.get_or_init(|| model);
    }

    /// Runs until it is dropped. `broken` hears of an edit that cannot be used.
    pub async fn follow(self, broken: impl Fn(String)) {
        let paths = self.current().paths.clone();
        let mut applied = *lock(&self.loaded);
        loop {
            tokio::time::sleep(POLL).await;
            let seen = stamps(&paths);
            if seen == applied || (seen[0].is_none() && applied[0].is_some()) {
                continue;
            }
            tokio::time::sleep(SETTLE).await;
            if stamps(&paths) != seen {
                continue;
            }
            applied = seen;
            match self.reload() {
                Ok(()) => tracing::info!("the settings were reloaded"),
                Err(error) => broken(format!("The old settings stay in force. {error:#}")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_replaced_only_when_their_file_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths { home: folder.path().into(), config: folder.path().join("bot.toml") };
        let settings =
            Settings::new(&paths, |paths| Ok(Config { paths: paths.clone(), ..Config::default() })).unwrap();
        let first = settings.current();
        assert!(
            Arc::ptr_eq(&first, &settings.current_with(|_| false)),
            "waiting requests would start again for nothing"
        );
        std::fs::write(&paths.config, "").unwrap();
        assert!(!Arc::ptr_eq(&first, &settings.current_with(|_| false)));
    }
}
