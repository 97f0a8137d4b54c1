-- The ledger: a row for each request to a model. It outlives the session, as the bill does.
-- `usage` keeps the totals that sessions had before it, and is no longer written.

-- `day` is the local date. `usd` is in billionths. `basis` is exact, computed, plan, unknown or refused.
-- `tokens` is input and output together, and `unpriced` is those of them whose price is unknown.
CREATE TABLE requests (
    id           INTEGER PRIMARY KEY,
    at           INTEGER NOT NULL,
    day          TEXT NOT NULL,
    person       TEXT NOT NULL,
    session      TEXT,
    job          TEXT,
    model        TEXT NOT NULL,
    input        INTEGER NOT NULL DEFAULT 0,
    cached       INTEGER NOT NULL DEFAULT 0,
    cache_writes INTEGER NOT NULL DEFAULT 0,
    output       INTEGER NOT NULL DEFAULT 0,
    reasoning    INTEGER NOT NULL DEFAULT 0,
    usd          INTEGER NOT NULL DEFAULT 0,
    basis        TEXT NOT NULL DEFAULT 'refused',
    tokens       INTEGER NOT NULL DEFAULT 0,
    unpriced     INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX requests_by_session ON requests (session);
CREATE INDEX requests_by_day ON requests (day);

-- The ledger's sums, which every request is checked against. A blank person is everyone.
CREATE TABLE daily_spending (
    day      TEXT NOT NULL,
    person   TEXT NOT NULL,
    usd      INTEGER NOT NULL,
    tokens   INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    PRIMARY KEY (person, day)
) STRICT, WITHOUT ROWID;

-- A request is inserted with no charge, and charged by an update.
CREATE TRIGGER requests_charged AFTER UPDATE ON requests BEGIN
    INSERT INTO daily_spending
    VALUES (new.day, new.person, new.usd - old.usd, new.tokens - old.tokens, new.unpriced - old.unpriced),
           (new.day, '', new.usd - old.usd, new.tokens - old.tokens, new.unpriced - old.unpriced)
    ON CONFLICT DO UPDATE
    SET usd = usd + excluded.usd, tokens = tokens + excluded.tokens, unpriced = unpriced + excluded.unpriced;
END;

-- What the reply of a request under way may yet cost.
CREATE TABLE reservations (
    turn     INTEGER PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    request  INTEGER NOT NULL,
    person   TEXT NOT NULL,
    runner   INTEGER NOT NULL,
    until    INTEGER NOT NULL,
    usd      INTEGER NOT NULL,
    tokens   INTEGER NOT NULL,
    unpriced INTEGER NOT NULL
) STRICT;

-- A cap that was reached in a day or a month, and what the owner may add to it. A blank person is everyone.
CREATE TABLE raises (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    setting TEXT NOT NULL,
    period  TEXT NOT NULL,
    person  TEXT NOT NULL,
    amount  INTEGER NOT NULL,
    granted INTEGER NOT NULL DEFAULT 0,
    told    INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX raises_by_cap ON raises (setting, period, person);

-- Work that a cap refused, and that goes on if the raise is granted. `head` is the session's, at that time.
CREATE TABLE holds (
    id       INTEGER PRIMARY KEY,
    raise_id INTEGER NOT NULL REFERENCES raises,
    session  TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    request  TEXT NOT NULL,
    logged   INTEGER NOT NULL,
    head     INTEGER
) STRICT;
CREATE INDEX holds_by_session ON holds (session);
