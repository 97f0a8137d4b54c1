//! Whether a command asks first, and whether it runs in the sandbox.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::risk::Risk;
use crate::config::Approval;
use crate::workspace::lending::TO_LEAVE_SANDBOX;
use crate::workspace::why_no_sandbox;

pub struct Plan {
    pub why_ask: Option<String>,
    pub confined: bool,
    pub risks: BTreeSet<Risk>,
}

impl Plan {
    pub fn new(approval: Approval, no_sandbox: Option<&str>, risks: BTreeSet<Risk>, wants_out: bool) -> Plan {
        if approval == Approval::Off {
            return Plan { why_ask: None, confined: false, risks: BTreeSet::new() };
        }
        let mut reasons: Vec<_> = risks.iter().map(|risk| risk.reason().to_owned()).collect();
        match no_sandbox {
            Some(why) => reasons.push(format!("There is no sandbox here, so every command asks: {why}.")),
            None if wants_out => reasons.push("The model asks to leave the sandbox.".into()),
            None if approval == Approval::Ask => {
                reasons.push("Baton is set to ask before every command.".into())
            }
            None => {}
        }
        let confined = no_sandbox.is_none() && !wants_out && risks.iter().all(|risk| risk.works_in_sandbox());
        Plan { why_ask: (!reasons.is_empty()).then(|| reasons.join(" ")), confined, risks }
    }

    /// What would leave the sandbox for the owner still asks, and then stays inside.
    pub fn for_operator(self, wants_out: bool) -> Result<Plan> {
        if let Some(why) = why_no_sandbox() {
            bail!("Not run: this person's commands run only in the sandbox, and there is none here: {why}.");
        }
        ensure!(!wants_out, "Not run: this person's commands cannot leave the sandbox, even with approval.");
        Ok(Plan { confined: true, ..self })
    }

    /// The same in a lent folder, where no answer from the server opens the sandbox.
    pub fn for_loan(self, wants_out: bool) -> Result<Plan> {
        if let Some(why) = why_no_sandbox() {
            bail!(
                "Not run: this machine lends its folders only to commands in the sandbox, and has none: {why}. {TO_LEAVE_SANDBOX}"
            );
        }
        ensure!(
            !wants_out,
            "Not run: this machine lends its folders only to commands in the sandbox. {TO_LEAVE_SANDBOX}"
        );
        Ok(Plan { confined: true, ..self })
    }
}
