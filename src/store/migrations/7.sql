-- The API's tokens. `hash` is the SHA-256 of the token.
CREATE TABLE tokens (
    name       TEXT PRIMARY KEY COLLATE NOCASE,
    person     TEXT NOT NULL,
    hash       BLOB NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    used_at    INTEGER
) STRICT, WITHOUT ROWID;

-- What a client was told of an input, for one that did not hear and sends it again.
CREATE TABLE receipts (
    input    TEXT PRIMARY KEY,
    accepted TEXT NOT NULL,
    at       INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (at);

-- Files that clients sent, until their messages are in the log.
CREATE TABLE sent_files (
    id           TEXT PRIMARY KEY,
    session      TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name         TEXT NOT NULL,
    path         TEXT,
    is_sensitive INTEGER NOT NULL,
    bytes        BLOB NOT NULL
) STRICT;

-- Processes on other machines that lend folders. `runner` holds the connection, and relays calls that bring `key`.
CREATE TABLE lenders (
    id           INTEGER PRIMARY KEY,
    offer        TEXT NOT NULL,
    runner       INTEGER NOT NULL,
    key          TEXT NOT NULL,
    connected_at INTEGER NOT NULL,
    dropped_at   INTEGER
) STRICT;

-- For a command that runs in a lent folder. Both machines know it by its `tag`.
ALTER TABLE processes ADD COLUMN lender INTEGER;

-- The lender that a turn has been calling, which alone can have its results.
ALTER TABLE inbox ADD COLUMN lender INTEGER;
