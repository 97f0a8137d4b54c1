-- A browser's sign-in is a token with a second half: `hash` is that of its key, and this is that of its cookie.
ALTER TABLE tokens ADD COLUMN cookie_hash BLOB;
-- The hash of the token that asked for its link. It ends with that one.
ALTER TABLE tokens ADD COLUMN parent BLOB;
-- The direct chat that asked for its link. It holds only while that account is its person's.
ALTER TABLE tokens ADD COLUMN chat TEXT;

CREATE TABLE sign_in_codes (
    id         INTEGER PRIMARY KEY,
    hash       BLOB NOT NULL UNIQUE,
    person     TEXT NOT NULL,
    parent     BLOB,
    chat       TEXT,
    expires_at INTEGER NOT NULL
) STRICT;
