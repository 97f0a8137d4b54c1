//! Where a sign-in is kept: a private JSON file for each name, which snapshots leave alone.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep};

use crate::config::{Paths, write_private};

/// Longer than a request to a token endpoint may take.
const LOCK_TIME: Duration = Duration::from_secs(45);

/// Held for reading by each update that is under way.
static UPDATES: RwLock<()> = RwLock::const_new(());

/// Keep tokens in it as [`super::Secret`] or [`super::Tokens`], so that they are masked once read.
#[derive(Clone, Debug)]
pub struct Credential {
    paths: Paths,
    stem: String,
}

/// The right to change a credential, which one task of one process has at a time.
pub struct Locked {
    credential: Credential,
    _held: File,
}

impl Credential {
    /// Any text is a name.
    pub fn named(paths: &Paths, name: &str) -> Credential {
        Credential { paths: paths.clone(), stem: file_stem(name) }
    }

    /// Needs no lock, since the file is replaced in one step.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let file = self.file();
        match std::fs::read(&file) {
            // The parser's own error may quote a token.
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| anyhow!("{} is damaged", file.display())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => bail!("Cannot read {}: {error}", file.display()),
        }
    }

    /// Runs `work` under the lock. It should read again first: another process may just have refreshed.
    ///
    /// Once begun, `work` runs to its end even if the caller is dropped. A refresh token works once, so the
    /// answer to a refresh must always be saved.
    pub async fn update<T, F>(&self, work: impl FnOnce(Locked) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let work = work(self.lock().await?);
        let under_way = UPDATES.read().await;
        let task = tokio::spawn(async move {
            let _under_way = under_way;
            work.await
        });
        task.await?
    }

    /// Waits for the updates whose callers are gone, which an exit would cut short.
    pub async fn finish_updates() {
        drop(UPDATES.write().await);
    }

    pub async fn save(&self, value: &impl Serialize) -> Result<()> {
        self.lock().await?.save(value)
    }

    /// Whether there was one.
    pub async fn remove(&self) -> Result<bool> {
        self.lock().await?.remove()
    }

    async fn lock(&self) -> Result<Locked> {
        self.paths.create_home()?;
        let path = self.paths.run().join(format!("credential-{}", self.stem));
        let file = std::fs::create_dir_all(self.paths.run()).and_then(|()| File::create(&path));
        let file = file.with_context(|| format!("Cannot create {}", path.display()))?;
        let deadline = Instant::now() + LOCK_TIME;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Locked { credential: self.clone(), _held: file }),
                Err(TryLockError::Error(error)) => bail!("Cannot lock {}: {error}", path.display()),
                Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(20)).await,
                Err(_) => bail!("Another Baton process, perhaps a suspended one, holds {}", path.display()),
            }
        }
    }

    fn file(&self) -> PathBuf {
        self.paths.credentials().join(format!("{}.json", self.stem))
    }
}

impl Locked {
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.credential.read()
    }

    pub fn save(&self, value: &impl Serialize) -> Result<()> {
        let folder = self.credential.paths.credentials();
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        created.with_context(|| format!("Cannot create {}", folder.display()))?;
        write_private(&self.credential.file(), &serde_json::to_vec_pretty(value)?)
    }

    /// Whether there was one.
    pub fn remove(&self) -> Result<bool> {
        let file = self.credential.file();
        match std::fs::remove_file(&file) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => bail!("Cannot remove {}: {error}", file.display()),
        }
    }
}

/// Names that differ only in case, punctuation or their far end are told apart by a hash.
fn file_stem(name: &str) -> String {
    let plain = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    if plain == name && name.len() <= 60 {
        return plain;
    }
    format!("{plain:.60}.{}", &blake3::hash(name.as_bytes()).to_hex()[..16])
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn every_name_has_a_file_of_its_own_in_the_folder() {
        assert_eq!(file_stem("mcp-notes"), "mcp-notes");
        assert_ne!(file_stem("mcp-Notes"), file_stem("mcp/notes"));
        let odd = file_stem(&"../é".repeat(200));
        assert!(odd.len() < 100 && !odd.contains('/'), "{odd}");
    }

    #[tokio::test]
    async fn an_update_outlives_its_caller_and_the_next_one_sees_it() {
        let home = tempfile::tempdir().unwrap();
        let credential = Credential::named(&Paths { home: home.path().into(), ..Paths::default() }, "a");
        let (begin, begun) = oneshot::channel();
        let (answer, answered) = oneshot::channel();
        let first = credential.update(|locked| async move {
            begin.send(()).unwrap();
            locked.save(&answered.await?)
        });
        tokio::select! {
            _ = first => panic!("it ended without its answer"),
            _ = begun => {}
        }
        let second = credential.update(|locked| async move { locked.read::<u32>() });
        let before_exit = async {
            Credential::finish_updates().await;
            credential.read::<u32>()
        };
        let (seen, kept, ()) = tokio::join!(second, before_exit, async { answer.send(7).unwrap() });
        assert_eq!((seen.unwrap(), kept.unwrap()), (Some(7), Some(7)));
    }
}
