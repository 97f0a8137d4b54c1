// A question to the owner, with its answers.

/** @import { Button, OpenApproval } from "api" */

import { h } from "../lib/dom.js";
import { markdown } from "../lib/markdown.js";
import { button, dialog, field } from "../lib/widgets.js";
import { command } from "./outbox.js";

/** A tap that was meant for whatever stood here before must not answer. */
const READING_TIME = 500;

/** @param {string} session @param {OpenApproval} approval @param {() => unknown} answered */
export function approvalCard(session, { id, text, buttons }, answered) {
	/** @param {string} line */
	const answer = async (line) => {
		await command(session, line);
		await answered();
	};
	const explainDenial = () => {
		const reason = field("Tell the model why", h("input", { name: "reason", required: true }));
		dialog({ title: "Deny with a reason", verb: "Deny" }, reason, ({ reason }) =>
			answer(`/deny ${id} ${reason}`),
		);
	};
	/** @param {Button} choice @param {number} place */
	const choose = (choice, place) => {
		return button(choice.label, () => answer(choice.command), { class: place === 0 && "primary" });
	};
	const choices = h(
		"fieldset",
		{ class: "actions", disabled: true, "aria-label": "Your answer" },
		buttons.map(choose),
		button("Deny with a reason…", explainDenial),
	);
	setTimeout(() => choices.removeAttribute("disabled"), READING_TIME);
	return h("div", { class: "approval" }, markdown(text), choices);
}
