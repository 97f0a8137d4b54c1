//! A token that can be stored.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

use crate::secrets;

/// Masked in all output from the moment that it is made or read.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Secret {
    text: SecretString,
    _masked: secrets::Hold,
}

impl Secret {
    pub fn expose(&self) -> &str {
        self.text.expose_secret()
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Secret {
        Secret { _masked: secrets::hold(&text), text: text.into() }
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}
