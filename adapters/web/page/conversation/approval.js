// A question to the owner, with its answers.

/** @import { ApprovalView } from "api" */

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { markdown } from "../lib/markdown.js";
import { button, dialog, field } from "../lib/widgets.js";

/** A tap that was meant for whatever stood here before must not answer. */
const READING_TIME = 500;

/** @param {ApprovalView} approval @param {() => unknown} answered */
export function approvalCard({ id, text, choices }, answered) {
	const answer = (/** @type {string} */ line) => post(`approvals/${id}`, { line }).finally(answered);
	const explainDenial = () => {
		const reason = field("Tell the model why", h("input", { name: "reason", required: true }));
		dialog({ title: "Deny with a reason", verb: "Deny" }, reason, ({ reason }) => answer(`n ${reason}`));
	};
	const answers = h(
		"fieldset",
		{ class: "actions", disabled: true, "aria-label": "Your answer" },
		choices.map(({ number, label }, place) =>
			button(label, () => answer(`${number}`), { class: place === 0 && "primary" }),
		),
		button("Deny with a reason…", explainDenial),
	);
	setTimeout(() => answers.removeAttribute("disabled"), READING_TIME);
	return h("div", { class: "approval" }, markdown(text), answers);
}
