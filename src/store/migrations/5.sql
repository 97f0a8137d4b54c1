-- Messages are gathered from their pieces before they reach the inbox. A row is held until
-- more may have come. Once served it has a session, and is kept for edits until its turn has ended
-- and its sender has written again.

CREATE TABLE chat_messages (
    id         INTEGER PRIMARY KEY,
    chat       TEXT NOT NULL,
    person     TEXT NOT NULL,
    message    TEXT NOT NULL,
    held_until INTEGER,
    session    TEXT REFERENCES sessions ON DELETE CASCADE,
    turn       INTEGER
) STRICT;
CREATE INDEX chat_messages_by_sender ON chat_messages (chat, person);
CREATE INDEX chat_messages_held ON chat_messages (held_until) WHERE held_until NOT NULL;
CREATE INDEX chat_messages_by_session ON chat_messages (session);

ALTER TABLE inbox DROP COLUMN held_until;

-- Platforms also report edits that change nothing. A hash of the words tells them apart.

ALTER TABLE seen ADD COLUMN digest INTEGER;

CREATE TABLE edit_offers (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    chat    TEXT NOT NULL,
    person  TEXT NOT NULL,
    pieces  TEXT NOT NULL,
    turn    INTEGER,
    UNIQUE (chat, person)
) STRICT;

-- `/listen` and `/voice`.

ALTER TABLE chats ADD COLUMN listens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN speaks INTEGER NOT NULL DEFAULT 0;

CREATE TABLE talk (
    id    INTEGER PRIMARY KEY,
    chat  TEXT NOT NULL,
    input TEXT NOT NULL,
    line  TEXT NOT NULL,
    at    INTEGER NOT NULL,
    UNIQUE (chat, input)
) STRICT;

-- A preview is deleted once its turn has been answered, so it names its chat.

ALTER TABLE previews ADD COLUMN chat TEXT;
UPDATE previews SET chat = coalesce(
    (SELECT chat FROM outbox WHERE outbox.message ->> 'ends' = previews.turn),
    (SELECT request ->> '$.source.chat' FROM inbox WHERE inbox.id = previews.turn)
);
DELETE FROM previews WHERE chat IS NULL;
