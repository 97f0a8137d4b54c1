//! Long pastes, which stand in the line as a short label until it is sent.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use reedline::{
    FileBackedHistory, History, HistoryItem, HistoryItemId, HistorySessionId, Result, SearchQuery,
};

const MAX_LINES: usize = 10;
const MAX_CHARS: usize = 1000;

/// Each with its label.
#[derive(Clone, Default)]
pub struct Pastes(Arc<Mutex<Vec<(String, String)>>>);

impl Pastes {
    fn all(&self) -> MutexGuard<'_, Vec<(String, String)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What to put in the line for it.
    pub fn fold(&self, pasted: &str) -> String {
        let text = pasted.replace("\r\n", "\n").replace('\r', "\n");
        let size = match (text.lines().count(), text.chars().count()) {
            (lines, _) if lines > MAX_LINES => format!("{lines} lines"),
            (_, chars) if chars > MAX_CHARS => format!("{chars} characters"),
            _ => return text,
        };
        let mut all = self.all();
        let label = format!("[paste {}: {size}]", all.len() + 1);
        all.push((label.clone(), text));
        label
    }

    pub fn expand(&self, line: &str) -> String {
        let all = self.all();
        let (mut expanded, mut rest) = (String::new(), line);
        while let Some(start) = rest.find('[') {
            let found = all.iter().find(|(label, _)| rest[start..].starts_with(label));
            let (label, text) = found.map_or(("[", "["), |(label, text)| (label, text));
            expanded += &rest[..start];
            expanded += text;
            rest = &rest[start + label.len()..];
        }
        expanded + rest
    }
}

/// Keeps lines as they were sent. A label would mean nothing to the next terminal.
pub struct ExpandedHistory {
    pub file: FileBackedHistory,
    pub pastes: Pastes,
}

impl History for ExpandedHistory {
    fn save(&mut self, item: HistoryItem) -> Result<HistoryItem> {
        self.file.save(HistoryItem { command_line: self.pastes.expand(&item.command_line), ..item })
    }

    fn load(&self, id: HistoryItemId) -> Result<HistoryItem> {
        self.file.load(id)
    }

    fn count(&self, query: SearchQuery) -> Result<i64> {
        self.file.count(query)
    }

    fn search(&self, query: SearchQuery) -> Result<Vec<HistoryItem>> {
        self.file.search(query)
    }

    fn update(&mut self, id: HistoryItemId, updater: &dyn Fn(HistoryItem) -> HistoryItem) -> Result<()> {
        self.file.update(id, updater)
    }

    fn clear(&mut self) -> Result<()> {
        self.file.clear()
    }

    fn delete(&mut self, id: HistoryItemId) -> Result<()> {
        self.file.delete(id)
    }

    fn sync(&mut self) -> std::io::Result<()> {
        self.file.sync()
    }

    fn session(&self) -> Option<HistorySessionId> {
        self.file.session()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_inside_a_paste_stays_text() {
        let pastes = Pastes::default();
        let first = pastes.fold(&"one\r\n".repeat(11));
        let quoting = format!("{first} {}", "x".repeat(1000));
        let second = pastes.fold(&quoting);
        assert_eq!(
            pastes.expand(&format!("[a] {second}{first}[")),
            format!("[a] {quoting}{}[", "one\n".repeat(11))
        );
    }
}
