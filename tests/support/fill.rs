//! Long histories, written straight into the store.

use super::world::World;

/// SQL for 500 words out of 16,384, a few of them common and most rare, as in prose.
pub const PAGE: &str = "(WITH word(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM word WHERE k < 500)
                         SELECT group_concat('word' || (abs(random()) % (2 << abs(random()) % 14)), ' ')
                         FROM word WHERE n.i > 0)";

impl World {
    /// With its write-ahead log.
    pub fn database_bytes(&self) -> u64 {
        let files = ["state.db", "state.db-wal"].map(|name| self.home.join(name).metadata());
        files.into_iter().flatten().map(|file| file.len()).sum()
    }

    /// Adds the sessions `{name}1` and up, of `length` messages each, as Baton would have stored them.
    /// `words` is SQL for the text of message `i`.
    pub fn fill(&self, name: &str, sessions: u32, length: u32, words: &str) {
        let sql = format!(
        "PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; BEGIN;
             WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {sessions})
             INSERT INTO sessions (id, owner, name, folded_name, head, listed, origin, created_at, updated_at)
             SELECT '{name}' || i, 'owner', '{name}' || i, '{name}' || i, {length}, 1, 'terminal', i, i FROM n;
             WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {length})
             INSERT INTO entries (session, seq, parent, at, origin, writer, body)
             SELECT id, i, nullif(i - 1, 0), i, 'terminal', 0, iif(i % 2,
                 json_object('kind', 'user', 'person', 'owner', 'text', {words}),
                 json_object('kind', 'assistant', 'text', {words}, 'model', 'main/worker', 'system', '',
                     'usage', json_object('input', 1, 'cached', 0, 'output', 1)))
             FROM sessions CROSS JOIN n WHERE id LIKE '{name}%';
             INSERT INTO search (rowid, words) SELECT id, body ->> 'text' FROM entries
             WHERE id > (SELECT through FROM search_marks) AND body ->> 'kind' IN ('user', 'assistant');
             UPDATE search_marks SET through = (SELECT max(id) FROM entries);
             COMMIT;"
    );
        self.database().execute_batch(&sql).unwrap();
    }
}
