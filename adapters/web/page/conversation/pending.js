// Messages that are not in the log yet: queued on the server, or still in this browser.

/** @import { QueuedInput } from "api" */
/** @import { Outgoing } from "./outbox.js" */

import { statusOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { part } from "../lib/view.js";
import { button, problem, toast } from "../lib/widgets.js";
import { message } from "./items.js";
import { forget, outgoing, resend } from "./outbox.js";

const CAPTIONS = { sending: "Sending…", retrying: "Not confirmed. Trying again…", unsent: "Not sent" };

/** The ids of messages that were taken back to edit. @type {Set<string>} */
const withdrawn = new Set();

/**
 * @param {string} session
 * @param {QueuedInput[]} queued
 * @param {number | null | undefined} running The turn at the front.
 * @param {Set<string>} logged The ids of the inputs that are in the log.
 * @param {(message: Outgoing) => void} edit
 */
export function pendingParts(session, queued, running, logged, edit) {
	const stored = new Set([...logged, ...queued.map((input) => input.input)]);
	// One that is being sent is left for its answer, which may be all that a command gives.
	for (const sent of outgoing(session)) if (sent.state === "unsent" && stored.has(sent.id)) forget(sent);
	for (const id of withdrawn) {
		if (stored.has(id) && withdrawn.delete(id)) toast("The message that you took back had arrived.", true);
	}
	const waiting = queued.filter(({ input }) => !input || !logged.has(input));
	const local = outgoing(session).filter(({ id }) => !stored.has(id));
	return [
		...waiting.map(({ turn, text, origin }) => {
			const caption = `${origin} · ${turn === running ? "Starting…" : "Queued"}`;
			return part(`queued ${turn}`, [text, caption], () =>
				h("div", { class: "item" }, message(text, caption)),
			);
		}),
		...local.map((sent) => part(sent.id, [sent.state, `${sent.error}`], () => unsent(sent, edit))),
	];
}

/** @param {Outgoing} sent @param {(message: Outgoing) => void} edit */
function unsent(sent, edit) {
	const text = [sent.text, ...sent.names.map((name) => `📎 ${name}`)].join("\n").trim();
	const lostFiles = sent.names.length > sent.files.length;
	const actions = sent.state !== "sending" && [
		sent.state === "unsent" && !lostFiles && button("Send again", () => resend(sent)),
		button("Edit", () => {
			forget(sent);
			withdrawn.add(sent.id);
			edit(sent);
		}),
	];
	const caption = lostFiles ? "Not sent. Edit it, and attach its files again." : CAPTIONS[sent.state];
	return h(
		"div",
		{ class: "item unsent" },
		message(text, caption),
		Boolean(sent.error) && statusOf(sent.error) !== 0 && problem(sent.error),
		h("div", { class: "actions" }, actions),
	);
}
