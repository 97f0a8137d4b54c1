-- Platforms' ids are text. Those inside JSON stay numbers, and are read as text.

CREATE TABLE open_spaces_2 (
    platform TEXT NOT NULL,
    space    TEXT NOT NULL,
    PRIMARY KEY (platform, space)
) STRICT, WITHOUT ROWID;
INSERT INTO open_spaces_2 SELECT * FROM open_spaces;
DROP TABLE open_spaces;
ALTER TABLE open_spaces_2 RENAME TO open_spaces;

CREATE TABLE previews_2 (
    turn    INTEGER PRIMARY KEY,
    nonce   TEXT NOT NULL,
    message TEXT,
    at      INTEGER NOT NULL
) STRICT;
INSERT INTO previews_2 SELECT * FROM previews;
DROP TABLE previews;
ALTER TABLE previews_2 RENAME TO previews;

-- Waits are measured on a clock that never goes back. This is its latest reading beside the system's clocks.
CREATE TABLE clock (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    moment INTEGER NOT NULL,
    wall   INTEGER NOT NULL,
    uptime INTEGER NOT NULL
) STRICT;

ALTER TABLE job_runs ADD COLUMN timer INTEGER NOT NULL DEFAULT 0;
UPDATE job_runs SET timer = started_at;

ALTER TABLE rests RENAME TO cooldowns;
ALTER TABLE models RENAME COLUMN lessons TO facts;

-- The log holds all that a person is shown, and each entry names its turn.

ALTER TABLE entries ADD COLUMN turn INTEGER;

-- Baton's own prompts for goals and scheduled jobs, which format 1 stored as a person's words.
UPDATE entries SET body = json_set(body, '$.internal', json('true'))
WHERE body LIKE '{"kind":"user",%' AND (origin = 'cron' OR (body ->> 'text' LIKE '# Goal' || char(10) || '%'
    AND body ->> 'text' LIKE '%Work on the goal now, then report the result.%'));

-- Where a turn's entries begin, and the chat that `/handoff` has moved its reply to.
ALTER TABLE inbox ADD COLUMN first_seq INTEGER;
ALTER TABLE inbox ADD COLUMN handoff TEXT;
UPDATE inbox SET first_seq = (
    SELECT max(seq) FROM entries
    WHERE entries.session = inbox.session AND body LIKE '{"kind":"user",%' AND body ->> 'steers' IS NULL
) WHERE logged AND request ->> '$.work.kind' IN ('message', 'goal');

-- These two only ever described processes that were running.
DROP TABLE watchers;
DROP TABLE drafts;

CREATE TABLE watchers (
    id          INTEGER PRIMARY KEY,
    session     TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    runner      INTEGER NOT NULL,
    interactive INTEGER NOT NULL
) STRICT;
CREATE INDEX watchers_by_session ON watchers (session);

CREATE TABLE passing_events (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn    INTEGER NOT NULL,
    after   INTEGER NOT NULL,
    event   TEXT NOT NULL
) STRICT;
CREATE INDEX passing_events_by_session ON passing_events (session, after);

-- Forks whose history is still being copied, from `next` backwards.
CREATE TABLE forks (
    id        INTEGER PRIMARY KEY,
    session   TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE,
    source    TEXT NOT NULL,
    next      INTEGER NOT NULL,
    first_row INTEGER NOT NULL
) STRICT;

-- Approvals.

ALTER TABLE approvals ADD COLUMN reason TEXT;

-- Chat messages with an approval's buttons, each under the id that it had in the outbox.
CREATE TABLE approval_messages (
    id       INTEGER PRIMARY KEY,
    chat     TEXT NOT NULL,
    approval INTEGER NOT NULL,
    message  TEXT,
    part     TEXT NOT NULL,
    buried   INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The outbox. Progress has a table of its own, since changing a row rewrites all of it.

CREATE TABLE outbox_progress (
    id           INTEGER PRIMARY KEY REFERENCES outbox ON DELETE CASCADE,
    parts_sent   INTEGER NOT NULL DEFAULT 0,
    unsure_since INTEGER,
    cut          INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO outbox_progress (id, parts_sent, unsure_since) SELECT id, parts_sent, unsure_since FROM outbox;
ALTER TABLE outbox DROP COLUMN parts_sent;
ALTER TABLE outbox DROP COLUMN unsure_since;
ALTER TABLE outbox RENAME COLUMN letter TO message;
