//! Carrying over what can still be read of a damaged database.

use std::path::Path;

use anyhow::Result;

use super::Db;
use super::restore::{open_read_only, pause};
use crate::domain::Time;

/// A damaged file cannot be migrated, so these views show what is rescued from it in today's shape.
const FORMAT_1_AS_2: &str = "
    CREATE TEMP VIEW entries AS SELECT *, NULL AS turn FROM main.entries;
    CREATE TEMP VIEW outbox AS SELECT id, chat, letter, nonce, created_at, file FROM main.outbox;
    CREATE TEMP VIEW outbox_progress AS SELECT id, parts_sent, unsure_since, 0 FROM main.outbox;";
const FORMAT_4_AS_5: &str = "
    CREATE TEMP VIEW seen AS SELECT *, NULL AS digest, unixepoch() * 1000 AS at FROM main.seen;
    CREATE TEMP VIEW chats AS SELECT *, 0 AS listens, 0 AS speaks FROM main.chats;";
const FORMAT_8_AS_9: &str = "CREATE TEMP VIEW tokens AS SELECT *, NULL AS cookie_hash, NULL AS parent, NULL AS chat FROM main.tokens;";
const FORMAT_9_AS_10: &str = "
    CREATE TEMP VIEW IF NOT EXISTS seen AS SELECT *, unixepoch() * 1000 AS at FROM main.seen;
    CREATE TEMP VIEW IF NOT EXISTS outbox AS SELECT id, chat, message, nonce, created_at, file FROM main.outbox;
    CREATE TEMP VIEW requests AS SELECT *, 1 AS times FROM main.requests;";

impl Db {
    /// Readies a snapshot's copy to take the place of a damaged database. Nothing that was in hand
    /// is done again, and no access comes back, but what can still be read of the damaged file is
    /// carried over. Gives the number of newer sessions that were rescued.
    pub fn succeed(&self, damaged: &Path) -> Result<u64> {
        const STALE: [&str; 21] = [
            "webhook_deliveries",
            "tokens",
            "sign_in_codes",
            "receipts",
            "sent_files",
            "lenders",
            "chat_messages",
            "edit_offers",
            "talk",
            "holds",
            "approval_messages",
            "inbox",
            "outbox",
            "previews",
            "watchers",
            "grants",
            "pair_codes",
            "open_spaces",
            "facts",
            "checkpoints",
            "checkpoint_scans",
        ];
        for table in STALE {
            self.run(&format!("DELETE FROM {table}"), [])?;
        }
        self.run("UPDATE chats SET listens = 0", [])?;
        self.run("UPDATE processes SET report = NULL", [])?;
        self.run("DELETE FROM processes WHERE lender NOT NULL", [])?;
        // A person's session may have been made private since.
        self.run(
            "DELETE FROM shares WHERE session IN (SELECT id FROM sessions WHERE owner NOT LIKE 'group:%')",
            [],
        )?;
        let mut rescued = 0;
        if let Ok(connection) = open_read_only(damaged) {
            let damaged = Db::new(connection, &self.process);
            let format: Option<u32> = damaged.value("PRAGMA user_version", []).ok().flatten();
            for (last_format, views) in
                [(1, FORMAT_1_AS_2), (4, FORMAT_4_AS_5), (8, FORMAT_8_AS_9), (9, FORMAT_9_AS_10)]
            {
                if format.is_some_and(|format| format <= last_format) {
                    damaged.connection.execute_batch(views).ok();
                }
            }
            for id in damaged.session_ids().unwrap_or_default() {
                if self.find_session(&id)?.is_none() {
                    rescued +=
                        u64::from(self.atomically(|db| db.revive(&damaged, &damaged.session(&id)?)).is_ok());
                }
            }
            for table in ["seen", "facts", "outbox", "outbox_progress", "open_spaces", "chats"] {
                self.copy_rows(&damaged, table, None).ok();
            }
            self.copy_rows(&damaged, "shares", None).ok();
            self.copy_rows(&damaged, "timezones", None).ok();
            self.copy_rows(&damaged, "tokens", None).ok();
            self.rescue_ledger(&damaged)?;
        }
        self.unbind_unshared()?;
        for id in self.sessions_with_goals()? {
            if let Some(mut goal) = self.goal(&id)? {
                pause(&mut goal);
                self.save_goal(&id, &goal)?;
            }
        }
        for job in self.jobs()? {
            self.set_job_clock(&job.id, Time::now())?;
        }
        Ok(rescued)
    }
}
