//! The chat platforms that this build has.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use baton_api::{PlatformSpec, commands};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Global, because settings and stored rows name platforms wherever they are deserialised.
static REGISTERED: OnceLock<&[&PlatformSpec]> = OnceLock::new();

#[derive(Clone, Copy)]
pub struct Platform(&'static PlatformSpec);

impl Platform {
    /// Called once, before anything is read.
    pub fn register(specs: &'static [&'static PlatformSpec]) {
        REGISTERED.get_or_init(|| specs);
    }

    pub fn all() -> impl Iterator<Item = Platform> + Clone {
        REGISTERED.get().copied().unwrap_or_default().iter().map(|spec| Platform(spec))
    }

    pub fn named(name: &str) -> Option<Platform> {
        Platform::all().find(|platform| platform.key().eq_ignore_ascii_case(name))
    }

    /// Every key, for a message that lists the choices.
    pub fn keys() -> String {
        Platform::all().map(Platform::key).collect::<Vec<_>>().join(", ")
    }

    pub fn spec(self) -> &'static PlatformSpec {
        self.0
    }

    pub fn key(self) -> &'static str {
        self.0.key
    }

    /// Baton's own words in Markdown, with each command as it is typed on this platform.
    pub fn with_prefix(self, markdown: &str) -> String {
        commands::with_prefix(markdown, self.0.capabilities.command_prefix)
    }
}

impl PartialEq for Platform {
    fn eq(&self, other: &Platform) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Platform {}

impl Hash for Platform {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.key())
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.label)
    }
}

impl Serialize for Platform {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.key())
    }
}

impl<'de> Deserialize<'de> for Platform {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Platform, D::Error> {
        let key = String::deserialize(input)?;
        Platform::all().find(|platform| platform.key() == key).ok_or_else(|| {
            let known: Vec<_> = Platform::all().map(|platform| format!("`{}`", platform.key())).collect();
            // In serde's own words, which the settings' errors know how to explain.
            D::Error::custom(format!("unknown field `{key}`, expected one of {}", known.join(", ")))
        })
    }
}
