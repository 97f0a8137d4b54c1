//! An approval, as `session/request_permission`.

use baton_api::{Approval, Button, Op};
use serde_json::{Value, json};

use super::Thread;
use crate::calls;

/// A question that the editor is showing.
pub struct Question {
    pub approval: Approval,
    /// The id of the request. `None` once the editor has responded.
    request: Option<Value>,
    /// The editor's id of the tool call that it is shown in.
    call: String,
    /// That call stands for the question alone, because it is not known which of several asks.
    has_own_call: bool,
}

impl Thread {
    pub(super) fn ask(&mut self, approval: Approval) {
        if self.question.as_ref().is_some_and(|question| question.approval.id == approval.id) {
            return;
        }
        self.withdraw_question(false);
        let running = self.view.calls.only_running().map(str::to_owned);
        let has_own_call = running.is_none();
        let call = running.unwrap_or_else(|| format!("approval-{}", approval.id));
        if has_own_call {
            self.view.push(json!({"sessionUpdate": "tool_call", "toolCallId": call, "title": "Allow this?"}));
        }
        self.flush();
        let request = self.peer.request(
            "session/request_permission",
            json!({
                "sessionId": self.id,
                "toolCall": {"toolCallId": call, "status": "pending", "content": [calls::text(&approval.text)]},
                "options": options(&approval),
            }),
        );
        self.question = Some(Question { approval, request: Some(request), call, has_own_call });
    }

    pub(super) async fn answer_question(&mut self, id: &Value, result: &Value) {
        let Some(question) = self.question.as_mut().filter(|it| it.request.as_ref() == Some(id)) else {
            return;
        };
        question.request = None;
        let is_own_turn = self.prompts.iter().any(|prompt| Some(prompt.own) == self.status.turn);
        let command = match selected(&question.approval, result) {
            Some(command) => command,
            None if is_own_turn => format!("/deny {}", question.approval.id),
            // Another surface's turn is asked about there too.
            None => return,
        };
        if let Err(error) = self.submit(Op::text(command)).await {
            self.view.say(&error.to_string(), &[]);
        }
    }

    /// It was answered, here or elsewhere, or nothing waits for the answer any more.
    pub(super) fn withdraw_question(&mut self, allowed: bool) {
        let Some(Question { request, call, has_own_call, .. }) = self.question.take() else { return };
        if let Some(request) = request {
            self.peer.notify("$/cancel_request", json!({"requestId": request}));
        }
        if has_own_call {
            self.view.updates.push(calls::status(&call, if allowed { "completed" } else { "failed" }));
        } else if self.view.calls.is_running(&call) {
            self.view.updates.push(calls::status(&call, "in_progress"));
        }
    }
}

/// In the order of the other surfaces, so the first option of a kind is the narrowest.
fn options(approval: &Approval) -> Value {
    let option = |(number, button): (usize, Button)| {
        let kind = match number {
            1 => "allow_once",
            3 => "reject_once",
            _ => "allow_always",
        };
        json!({"optionId": number.to_string(), "name": button.label, "kind": kind})
    };
    approval.choices().into_iter().map(option).collect()
}

/// The command for the option that was selected, if it was one of those on offer.
fn selected(approval: &Approval, result: &Value) -> Option<String> {
    let outcome = &result["outcome"];
    let is_selected =
        |number: usize| outcome["outcome"] == "selected" && outcome["optionId"] == *number.to_string();
    approval.choices().into_iter().find(|(number, _)| is_selected(*number)).map(|(_, button)| button.command)
}
