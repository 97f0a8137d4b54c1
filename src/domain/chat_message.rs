//! What a person sent to a chat at once. Platforms deliver it in pieces: a comment and its forwards,
//! an album, or a paste that the client cut.

use baton_api::Attachment;
use serde::{Deserialize, Serialize};

use super::{Address, Person, Source};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatMessage {
    pub chat: Address,
    pub person: Person,
    /// It names the piece that is answered.
    pub source: Source,
    pub pieces: Vec<Piece>,
    /// Whatever its sender writes next while it is held is another piece.
    pub is_unfinished: bool,
    /// Paragraphs for the model alone, such as the chat's recent talk.
    pub context: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// The platform's id for it.
    pub id: String,
    pub text: String,
    pub quote: Option<String>,
    pub attachments: Vec<Attachment>,
}

impl ChatMessage {
    pub fn has_piece(&self, id: &str) -> bool {
        self.pieces.iter().any(|piece| piece.id == id)
    }

    pub fn text(&self) -> String {
        let texts = self.pieces.iter().map(|piece| &*piece.text).filter(|text| !text.is_empty());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Each piece of a reply repeats its quote. Forwards that read the same are all kept.
    pub fn quote(&self) -> Option<String> {
        let mut quoting: Vec<_> = self.pieces.iter().filter(|piece| piece.quote.is_some()).collect();
        quoting.dedup_by(|next, first| next.quote == first.quote && !next.is_only_a_quote());
        let quotes: Vec<_> = quoting.iter().filter_map(|piece| piece.quote.as_deref()).collect();
        (!quotes.is_empty()).then(|| quotes.join("\n\n"))
    }

    pub fn attachments(&self) -> Vec<Attachment> {
        let mut attachments: Vec<_> =
            self.pieces.iter().flat_map(|piece| piece.attachments.clone()).collect();
        attachments.dedup();
        attachments
    }

    pub fn bytes(&self) -> usize {
        self.text().len() + self.quote().map_or(0, |quote| quote.len())
    }
}

impl Piece {
    fn is_only_a_quote(&self) -> bool {
        self.text.is_empty() && self.attachments.is_empty()
    }
}
