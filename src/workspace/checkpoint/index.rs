//! All that the latest scan of a folder found. It is stored in parts, so that a change to a few files
//! rewrites a few kilobytes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use blake3::Hash;

use super::objects::Objects;
use super::parallel;
use super::tree::{self, Item, Tree};

/// Followed by `rules`, and the hash of each part.
const FORMAT: &[u8] = b"baton index 1\n";
const ITEMS_IN_A_PART: usize = 128;

/// The folder itself is the item with the empty path.
pub struct Index {
    /// In the order of their paths. There is at least one.
    pub parts: Vec<Part>,
    /// A digest of the ignore files, if every item is known to have been checked against just those.
    pub rules: Option<Hash>,
}

#[derive(Default)]
pub struct Part {
    /// No path of the part comes before this, and all of the earlier parts' do.
    start: OsString,
    pub items: Tree,
    /// `None` until it is stored as it now is.
    stored: Option<Hash>,
}

/// What each changed path held before. `None` means nothing.
pub type Replaced = BTreeMap<OsString, Option<Item>>;

impl Default for Index {
    fn default() -> Index {
        Index { parts: vec![Part::default()], rules: None }
    }
}

impl Part {
    fn new(items: Tree, stored: Option<Hash>) -> Part {
        Part { start: items.keys().next().cloned().unwrap_or_default(), items, stored }
    }
}

impl Index {
    pub fn load(objects: &Objects, name: &str) -> Result<Index> {
        let (rules, hashes) = Index::outline(objects, name);
        let load = |hash: &Hash| Ok(Part::new(objects.tree(&hash.to_hex())?, Some(*hash)));
        let parts = match hashes.is_empty() {
            // Earlier releases stored a scan as one tree.
            true => vec![Part::new(objects.tree(name)?, None)],
            false => parallel::map(&hashes, load).into_iter().collect::<Result<_>>()?,
        };
        Ok(Index { parts, rules })
    }

    /// The rules and the parts of a stored index. Anything else has neither.
    pub fn outline(objects: &Objects, name: &str) -> (Option<Hash>, Vec<Hash>) {
        let bytes = Hash::from_hex(name).ok().and_then(|hash| objects.get(hash, u64::MAX));
        let body = bytes.as_deref().and_then(|bytes| bytes.strip_prefix(FORMAT)).unwrap_or_default();
        let mut hashes = body.as_chunks().0.iter().copied().map(Hash::from_bytes);
        (hashes.next().filter(|rules| *rules != [0; 32]), hashes.collect())
    }

    /// Writes the parts that have changed, and gives the name of the whole.
    pub fn store(&mut self, objects: &Objects) -> Result<String> {
        self.parts = std::mem::take(&mut self.parts).into_iter().flat_map(split).collect();
        if self.parts.is_empty() {
            *self = Index::default();
            return Ok(String::new());
        }
        let mut bytes = FORMAT.to_vec();
        bytes.extend(self.rules.map_or([0; 32], Into::into));
        for part in &mut self.parts {
            let hash = part.stored.map_or_else(|| objects.put(&tree::encode(&part.items)), Ok)?;
            part.stored = Some(hash);
            bytes.extend_from_slice(hash.as_bytes());
        }
        Ok(objects.put(&bytes)?.to_string())
    }

    fn position(&self, path: &OsStr) -> usize {
        self.parts.partition_point(|part| *part.start <= *path).saturating_sub(1)
    }

    pub fn get(&self, path: &OsStr) -> Option<&Item> {
        self.parts[self.position(path)].items.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &Item)> {
        self.parts.iter().flat_map(|part| &part.items)
    }

    pub fn skipped(&self) -> Tree {
        let skipped = self.iter().filter(|(_, item)| item.node.skipped().is_some());
        skipped.map(|(path, item)| (path.clone(), item.clone())).collect()
    }

    /// The paths in a folder, at any depth.
    fn beneath(&self, folder: &OsStr) -> impl Iterator<Item = &OsString> {
        let mut prefix = folder.to_owned();
        prefix.push(if folder.is_empty() { "" } else { "/" });
        let after = (Bound::Excluded(prefix.clone()), Bound::Unbounded);
        let paths = self.parts[self.position(&prefix)..].iter();
        paths
            .flat_map(move |part| part.items.range(after.clone()).map(|(path, _)| path))
            .take_while(move |path| path.as_bytes().starts_with(prefix.as_bytes()))
    }

    pub fn children(&self, folder: &OsStr) -> impl Iterator<Item = &OsString> {
        let name_starts = if folder.is_empty() { 0 } else { folder.len() + 1 };
        self.beneath(folder).filter(move |path| !path.as_bytes()[name_starts..].contains(&b'/'))
    }

    /// `None` removes the item. What is no longer a folder loses all that it held.
    pub fn set(&mut self, path: OsString, new: Option<Item>, replaced: &mut Replaced) {
        let is_folder = |item: Option<&Item>| item.is_some_and(|item| item.node.is_folder());
        if is_folder(self.get(&path)) && !is_folder(new.as_ref()) {
            let held: Vec<_> = self.beneath(&path).cloned().collect();
            held.into_iter().for_each(|path| self.set_one(path, None, replaced));
        }
        self.set_one(path, new, replaced);
    }

    fn set_one(&mut self, path: OsString, new: Option<Item>, replaced: &mut Replaced) {
        let at = self.position(&path);
        let part = &mut self.parts[at];
        if part.items.get(&path) != new.as_ref() {
            part.stored = None;
            let old = match new {
                Some(new) => part.items.insert(path.clone(), new),
                None => part.items.remove(&path),
            };
            replaced.entry(path).or_insert(old);
        }
    }
}

/// Into equal parts that are small enough. An empty one gives none.
fn split(part: Part) -> Vec<Part> {
    if part.stored.is_some() {
        return vec![part];
    }
    let count = part.items.len().div_ceil(ITEMS_IN_A_PART);
    let size = part.items.len().div_ceil(count.max(1));
    let mut items = part.items.into_iter().peekable();
    std::iter::from_fn(|| {
        items.peek().is_some().then(|| Part::new(items.by_ref().take(size).collect(), None))
    })
    .collect()
}

/// An index just after a scan, from which it can still be told what it held before.
pub struct Rescan {
    pub index: Index,
    pub replaced: Replaced,
}

impl Rescan {
    pub fn before(&self, path: &OsStr) -> Option<&Item> {
        self.replaced.get(path).map_or_else(|| self.index.get(path), Option::as_ref)
    }

    pub fn after(&self, path: &OsStr) -> Option<&Item> {
        self.index.get(path)
    }
}
