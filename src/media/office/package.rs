//! The parts of an Office file, and the links between them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use roxmltree::Node;
use url::Url;
use zip::ZipArchive;

use super::xml::attribute;
use crate::text;

/// Pictures do not count, since they are never unpacked.
pub const MAX_XML_BYTES: u64 = 32 << 20;

pub struct Package {
    archive: RefCell<ZipArchive<Cursor<Vec<u8>>>>,
    indexes: HashMap<String, usize>,
    /// An archive may understate its sizes, and one part may be linked many times.
    bytes_left: Cell<u64>,
}

pub struct Part<'a> {
    pub root: Node<'a, 'a>,
    pub package: &'a Package,
    links: Vec<Link>,
}

struct Link {
    id: String,
    /// The last word of its type, such as `header`.
    kind: String,
    /// The name of a part, or a URL.
    target: String,
}

/// Office ignores case, and some programs write backslashes.
fn key(name: &str) -> String {
    name.to_lowercase().replace('\\', "/")
}

impl Package {
    pub fn open(bytes: Vec<u8>) -> Result<Package> {
        let mut archive = ZipArchive::new(Cursor::new(bytes))?;
        let mut indexes = HashMap::new();
        for index in 0..archive.len() {
            indexes.insert(key(&text::decode(archive.by_index_raw(index)?.name_raw(), None).text), index);
        }
        Ok(Package { archive: archive.into(), indexes, bytes_left: MAX_XML_BYTES.into() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.indexes.contains_key(&key(name))
    }

    pub fn main_part(&self) -> Option<String> {
        let links = self.links_of("").ok()?;
        links.into_iter().find(|link| link.kind == "officeDocument").map(|link| link.target)
    }

    /// As the archive states it, so nothing is unpacked.
    pub fn xml_bytes(&self) -> u64 {
        let mut archive = self.archive.borrow_mut();
        let files = 0..archive.len();
        let size = |index| {
            let file = archive.by_index_raw(index).ok()?;
            file.name_raw().ends_with(b".xml").then(|| file.size())
        };
        files.filter_map(size).fold(0, u64::saturating_add)
    }

    fn unpack(&self, name: &str) -> Result<String> {
        let (mut archive, mut bytes) = (self.archive.borrow_mut(), Vec::new());
        let file =
            archive.by_index(*self.indexes.get(&key(name)).with_context(|| format!("{name} is missing"))?)?;
        file.take(self.bytes_left.get() + 1).read_to_end(&mut bytes)?;
        let left = self.bytes_left.get().checked_sub(bytes.len() as u64);
        self.bytes_left.set(left.context("it unpacks to more than it says")?);
        let decoded = text::decode(&bytes, None);
        ensure!(!decoded.is_lossy, "{name} is not valid {}", decoded.encoding.name());
        Ok(decoded.text)
    }

    fn links_of(&self, name: &str) -> Result<Vec<Link>> {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let list = format!("{folder}_rels/{file}.rels");
        if !self.has(&list) {
            return Ok(Vec::new());
        }
        let (base, xml) = (Url::parse("part:/")?.join(name)?, self.unpack(&list)?);
        let link = |node: Node| {
            let target = base.join(attribute(node, "Target")?).ok()?;
            Some(Link {
                id: attribute(node, "Id")?.into(),
                kind: attribute(node, "Type")?.rsplit('/').next()?.into(),
                target: target.as_str().trim_start_matches("part:/").into(),
            })
        };
        Ok(roxmltree::Document::parse(&xml)?.descendants().filter_map(link).collect())
    }

    pub fn with<T>(&self, name: &str, read: impl FnOnce(&Part) -> Result<T>) -> Result<T> {
        let xml = self.unpack(name)?;
        let document = roxmltree::Document::parse(&xml)?;
        read(&Part { root: document.root_element(), package: self, links: self.links_of(name)? })
    }
}

impl Part<'_> {
    /// What an attribute such as `r:id` points to.
    pub fn target(&self, node: Node, name: &str) -> Option<&str> {
        let is_link = |space: &str| space.ends_with("relationships");
        let id = node.attributes().find(|it| it.name() == name && it.namespace().is_some_and(is_link))?;
        self.links.iter().find(|link| link.id == id.value()).map(|link| &*link.target)
    }

    pub fn follow<T>(&self, node: Node, name: &str, read: impl FnOnce(&Part) -> Result<T>) -> Result<T> {
        self.package.with(self.target(node, name).context("a link leads nowhere")?, read)
    }

    /// Reads each linked part of a kind.
    pub fn each<T>(&self, kind: &str, mut read: impl FnMut(&Part) -> Result<T>) -> Result<Vec<T>> {
        let links = self.links.iter().filter(|link| link.kind == kind && self.package.has(&link.target));
        links.map(|link| self.package.with(&link.target, &mut read)).collect()
    }
}
