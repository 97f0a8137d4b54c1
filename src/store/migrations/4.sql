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
