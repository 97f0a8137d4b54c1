-- A search index holds the entries up to the row `through`. Later ones are added in batches.
CREATE TABLE search_marks (
    name    TEXT PRIMARY KEY,
    through INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO search_marks SELECT 'search', coalesce(max(id), 0) FROM entries;

-- When a row was added, so that the oldest can go.
ALTER TABLE seen ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
UPDATE seen SET at = unixepoch() * 1000;
ALTER TABLE strangers ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
UPDATE strangers SET at = unixepoch() * 1000;

-- How many requests a row stands for. Those of deleted sessions are summed by day.
ALTER TABLE requests ADD COLUMN times INTEGER NOT NULL DEFAULT 1;

-- Every message wrote to it, and only a deletion read it.
DROP INDEX chat_messages_by_session;

-- `file` becomes the last column. Only there can SQLite make room for it without holding a copy in memory.
ALTER TABLE outbox RENAME COLUMN file TO old_file;
ALTER TABLE outbox ADD COLUMN file BLOB;
UPDATE outbox SET file = old_file WHERE old_file NOT NULL;
ALTER TABLE outbox DROP COLUMN old_file;
