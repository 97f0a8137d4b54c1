-- Standing approvals get a number, a person and a prefix, and can outlast a session.

ALTER TABLE approvals ADD COLUMN terms TEXT NOT NULL DEFAULT '{}';

ALTER TABLE grants RENAME TO session_grants;

CREATE TABLE grants (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    person  TEXT NOT NULL,
    session TEXT REFERENCES sessions ON DELETE CASCADE,
    subject TEXT NOT NULL,
    prefix  TEXT NOT NULL DEFAULT '[]',
    terms   TEXT NOT NULL DEFAULT 'null'
) STRICT;

CREATE INDEX grants_by_session ON grants (session);

INSERT INTO grants (person, session, subject) SELECT 'owner', session, grants FROM session_grants;

DROP TABLE session_grants;

-- A checkpoint has a record for each call. `kind` is a `RecordKind`, and `ended` is NULL until the call is over.

ALTER TABLE checkpoints ADD COLUMN kind INTEGER NOT NULL DEFAULT 0;
ALTER TABLE checkpoints ADD COLUMN ended INTEGER;
ALTER TABLE checkpoints DROP COLUMN summary;
UPDATE checkpoints SET ended = 0 WHERE after NOT NULL;
-- Rollbacks had no turn. Each gets a number that no turn has.
UPDATE checkpoints SET kind = 5, turn = -id WHERE turn IS NULL;
CREATE INDEX checkpoints_by_end ON checkpoints (ended);

-- Operators start processes too.

ALTER TABLE processes ADD COLUMN person TEXT NOT NULL DEFAULT 'owner';
