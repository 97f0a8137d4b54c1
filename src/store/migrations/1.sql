-- Times are Unix milliseconds. JSON columns hold the types of the file that reads the table.

-- Sessions and their logs.

CREATE TABLE sessions (
    id          TEXT PRIMARY KEY,
    owner       TEXT NOT NULL,
    name        TEXT,
    folded_name TEXT,
    title       TEXT,
    cwd         TEXT,
    model       TEXT,
    head        INTEGER,
    forked_from TEXT,
    listed      INTEGER NOT NULL,
    origin      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX sessions_by_name ON sessions (owner, folded_name) WHERE folded_name IS NOT NULL;
CREATE INDEX sessions_by_age ON sessions (owner, listed, updated_at);

CREATE TABLE entries (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    parent  INTEGER,
    at      INTEGER NOT NULL,
    origin  TEXT NOT NULL,
    writer  INTEGER NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (session, seq)
) STRICT;

CREATE VIRTUAL TABLE search USING fts5 (words, content = '', tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);

-- Images and system prompts, which entries name by hash.
CREATE TABLE blobs (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    hash    TEXT NOT NULL,
    bytes   BLOB NOT NULL,
    PRIMARY KEY (session, hash)
) STRICT;

CREATE TABLE usage (
    session  TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    model    TEXT NOT NULL,
    requests INTEGER NOT NULL,
    input    INTEGER NOT NULL,
    cached   INTEGER NOT NULL,
    output   INTEGER NOT NULL,
    PRIMARY KEY (session, model)
) STRICT, WITHOUT ROWID;

CREATE TABLE goals (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    goal    TEXT NOT NULL
) STRICT;

CREATE TABLE notes (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    person  TEXT NOT NULL,
    text    TEXT NOT NULL,
    private INTEGER NOT NULL
) STRICT;
CREATE INDEX notes_by_person ON notes (person);

-- Work in hand. A row leaves the inbox or the outbox when it is done.

CREATE TABLE seen (input TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE inbox (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    session      TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    request      TEXT NOT NULL,
    runner       INTEGER NOT NULL,
    attempts     INTEGER NOT NULL DEFAULT 0,
    logged       INTEGER NOT NULL DEFAULT 0,
    stopped      INTEGER NOT NULL DEFAULT 0,
    held_until   INTEGER NOT NULL DEFAULT 0,
    parked_since INTEGER
) STRICT;
CREATE INDEX inbox_by_session ON inbox (session);

CREATE TABLE outbox (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    chat          TEXT NOT NULL,
    letter        TEXT NOT NULL,
    file          BLOB,
    nonce         TEXT NOT NULL,
    parts_sent    INTEGER NOT NULL DEFAULT 0,
    unsure_since  INTEGER,
    created_at    INTEGER NOT NULL
) STRICT;
CREATE INDEX outbox_by_chat ON outbox (chat);

CREATE TABLE previews (
    turn    INTEGER PRIMARY KEY,
    nonce   TEXT NOT NULL,
    message INTEGER,
    at      INTEGER NOT NULL
) STRICT;

CREATE TABLE approvals (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    turn     INTEGER NOT NULL REFERENCES inbox ON DELETE CASCADE,
    question TEXT NOT NULL,
    grants   TEXT NOT NULL,
    allowed  INTEGER
) STRICT;

CREATE TABLE grants (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    grants  TEXT NOT NULL,
    PRIMARY KEY (session, grants)
) STRICT, WITHOUT ROWID;

CREATE TABLE watchers (
    runner  INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE
) STRICT;

CREATE TABLE drafts (
    turn     INTEGER PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    progress TEXT NOT NULL
) STRICT;

-- Chats and who may use them.

CREATE TABLE chats (
    chat        TEXT PRIMARY KEY,
    session     TEXT REFERENCES sessions ON DELETE SET NULL,
    mirror      INTEGER NOT NULL DEFAULT 0,
    flood_until INTEGER NOT NULL DEFAULT 0,
    blocked     TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX chats_by_session ON chats (session);

-- The groups that a session has been in.
CREATE TABLE shares (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    chat    TEXT NOT NULL,
    PRIMARY KEY (session, chat)
) STRICT, WITHOUT ROWID;
CREATE INDEX shares_by_chat ON shares (chat);

CREATE TABLE open_spaces (
    platform TEXT NOT NULL,
    space    INTEGER NOT NULL,
    PRIMARY KEY (platform, space)
) STRICT, WITHOUT ROWID;

CREATE TABLE pair_codes (
    hash       TEXT PRIMARY KEY,
    person     TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE strangers (
    account     TEXT PRIMARY KEY,
    hinted      INTEGER NOT NULL DEFAULT 0,
    tries       INTEGER NOT NULL DEFAULT 0,
    tries_since INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- Small facts under a key: adapters' cursors, platforms' health.
CREATE TABLE facts (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What is known about providers.

-- A blank key or model stands for all of them.
CREATE TABLE rests (
    provider   TEXT NOT NULL,
    key        TEXT NOT NULL,
    model      TEXT NOT NULL,
    reason     TEXT NOT NULL,
    not_before INTEGER NOT NULL,
    until      INTEGER NOT NULL,
    PRIMARY KEY (provider, key, model)
) STRICT, WITHOUT ROWID;

CREATE TABLE models (
    name    TEXT PRIMARY KEY,
    lessons TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Processes that tools started.

CREATE TABLE processes (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    tag        INTEGER NOT NULL,
    session    TEXT REFERENCES sessions ON DELETE SET NULL,
    runner     INTEGER NOT NULL,
    command    TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ending     TEXT
) STRICT;
CREATE INDEX processes_by_session ON processes (session);

-- Checkpoints. Folders are paths as bytes, and trees are the names of files in the state folder.

CREATE TABLE checkpoints (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn    INTEGER,
    folder  BLOB NOT NULL,
    label   TEXT NOT NULL,
    at      INTEGER NOT NULL,
    before  TEXT NOT NULL,
    after   TEXT,
    summary TEXT NOT NULL DEFAULT '',
    notice  TEXT
) STRICT;
CREATE INDEX checkpoints_by_turn ON checkpoints (turn);
CREATE INDEX checkpoints_by_session ON checkpoints (session);

CREATE TABLE checkpoint_scans (
    folder BLOB PRIMARY KEY,
    tree   TEXT NOT NULL,
    at     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE checkpoint_sweep (at INTEGER NOT NULL, written_since INTEGER NOT NULL) STRICT;
INSERT INTO checkpoint_sweep VALUES (0, 0);

-- Where a restored snapshot puts a session once its running turn has ended.
CREATE TABLE restores (
    turn     INTEGER PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    position TEXT NOT NULL
) STRICT;

-- Scheduled jobs.

-- Definitions. A snapshot's restore replaces this table and leaves the next two alone.
CREATE TABLE jobs (
    id     TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    job    TEXT NOT NULL
) STRICT;

CREATE TABLE job_clocks (
    job           TEXT PRIMARY KEY,
    handled_until INTEGER,
    alert         TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE job_runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    job        TEXT NOT NULL,
    due_at     INTEGER,
    started_at INTEGER NOT NULL,
    late       INTEGER NOT NULL DEFAULT 0,
    state      TEXT NOT NULL,
    detail     TEXT NOT NULL DEFAULT '',
    times      INTEGER NOT NULL DEFAULT 1,
    runner     INTEGER NOT NULL,
    session    TEXT,
    UNIQUE (job, due_at)
) STRICT;
CREATE INDEX job_runs_open ON job_runs (id) WHERE state IN ('waiting', 'running');
