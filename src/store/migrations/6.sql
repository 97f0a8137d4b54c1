-- A turn may have several requests under way, so each has its own reservation.
DROP TABLE reservations;
CREATE TABLE reservations (
    turn     INTEGER NOT NULL REFERENCES inbox ON DELETE CASCADE,
    request  INTEGER PRIMARY KEY,
    person   TEXT NOT NULL,
    runner   INTEGER NOT NULL,
    until    INTEGER NOT NULL,
    usd      INTEGER NOT NULL,
    tokens   INTEGER NOT NULL,
    unpriced INTEGER NOT NULL
) STRICT;

-- How a background command ended, which may be before what it left running did.
ALTER TABLE processes ADD COLUMN outcome TEXT;
UPDATE processes SET outcome = ending;
-- The request that is queued when it ends, until its end has been reported.
ALTER TABLE processes ADD COLUMN report TEXT;
-- A group that can no longer read a session must not get a turn in it. A direct chat's address has `:@`.
CREATE TRIGGER shares_ended AFTER DELETE ON shares BEGIN
    UPDATE processes SET report = NULL WHERE session = old.session AND report ->> '$.source.chat' NOT LIKE '%:@%';
END;

-- `/timezone`.
CREATE TABLE timezones (
    person TEXT PRIMARY KEY,
    zone   TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The model is told when a message that had to wait came in.
ALTER TABLE inbox ADD COLUMN queued_at INTEGER;
