-- A webhook is a job without a schedule, and each delivery that it accepts is one of its runs.

ALTER TABLE job_runs ADD COLUMN event TEXT;

-- The payload and the excerpt are emptied when the run ends. The row then counts towards the rate for an hour.
CREATE TABLE webhook_deliveries (
    run         INTEGER PRIMARY KEY,
    job         TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    restarts    INTEGER NOT NULL DEFAULT 0,
    excerpt     TEXT NOT NULL,
    payload     BLOB NOT NULL
) STRICT;
CREATE INDEX webhook_deliveries_by_job ON webhook_deliveries (job, received_at);
