// What a person sends. It is kept in the browser until the server has stored it, and its id makes repeats harmless.

/** @import { Accepted } from "api" */

import { ApiError, isTransient, path, post, randomId, statusOf } from "../lib/api.js";
import { load, names, save } from "../lib/storage.js";
import { pause } from "../lib/time.js";

/**
 * @typedef {object} Outgoing
 * @property {string} id
 * @property {string} session
 * @property {string} text
 * @property {number} at
 * @property {string[]} names Of its files, which do not outlive the page.
 * @property {File[]} files
 * @property {"sending" | "retrying" | "unsent"} state
 * @property {unknown} [error]
 */

/** Sends "change", and "accepted" with the message and the server's answer as its detail. */
export const outbox = new EventTarget();

/** @type {Map<string, Outgoing>} */
const messages = new Map();
/** @type {Map<string, Promise<void>>} */
const lastDelivery = new Map();

addEventListener("storage", ({ key, newValue }) => {
	// Another tab has sent it, or taken it back.
	if (!newValue) messages.delete(key?.split(":").pop() ?? "");
	outbox.dispatchEvent(new Event("change"));
});

/** Those that an earlier visit left are not sent unasked, since they may be days old. @param {string} session */
export function outgoing(session) {
	for (const name of names(`unsent:${session}:`)) {
		const kept = load(name);
		if (!messages.has(kept.id)) messages.set(kept.id, { ...kept, files: [], state: "unsent" });
	}
	return [...messages.values()].filter((message) => message.session === session).sort((a, b) => a.at - b.at);
}

/** @param {string} session @param {string} text @param {File[]} [files] */
export function send(session, text, files = []) {
	const kept = { id: randomId(), session, text, at: Date.now(), names: files.map((file) => file.name) };
	/** @type {Outgoing} */
	const message = { ...kept, files, state: "sending" };
	messages.set(message.id, message);
	save(`unsent:${session}:${message.id}`, kept);
	resend(message);
}

/** A session's messages go in order. @param {Outgoing} message */
export function resend(message) {
	mark(message, "sending");
	const before = lastDelivery.get(message.session) ?? Promise.resolve();
	lastDelivery.set(
		message.session,
		before.then(() => deliver(message)),
	);
}

/** @param {Outgoing} message */
export function forget({ id, session }) {
	messages.delete(id);
	save(`unsent:${session}:${id}`, null);
}

/** After a sign-out, nothing may be sent as the next person. */
export function stopSending() {
	messages.clear();
}

/** @param {Outgoing} message @param {Outgoing["state"]} state @param {unknown} [error] */
function mark(message, state, error) {
	Object.assign(message, { state, error });
	outbox.dispatchEvent(new Event("change"));
}

/** @param {Outgoing} message */
async function deliver(message) {
	while (messages.get(message.id) === message) {
		try {
			const files = await Promise.all(message.files.map(encode));
			const accepted = await submit(message.session, { type: "send", text: message.text, files }, message.id);
			forget(message);
			outbox.dispatchEvent(new CustomEvent("accepted", { detail: { message, accepted } }));
		} catch (error) {
			if (!isTransient(error)) return mark(message, "unsent", error);
			mark(message, "retrying", error);
			await pause(retryDelay(error));
		}
	}
}

/** @param {File} file @returns {Promise<{name: string, content: string}>} */
function encode(file) {
	return new Promise((resolve, reject) => {
		const reader = new FileReader();
		reader.onload = () => resolve({ name: file.name, content: `${reader.result}`.replace(/^.*,/, "") });
		reader.onerror = () => reject(new ApiError(400, "A file cannot be read. Attach it again."));
		reader.readAsDataURL(file);
	});
}

/** A try that is over the rate limit counts against it too. @param {unknown} error */
function retryDelay(error) {
	return statusOf(error) === 429 ? 30_000 : 2000;
}

/** @param {string} session @param {object} op @returns {Promise<Accepted>} */
export function submit(session, op, id = randomId()) {
	return post(path`sessions/${session}/ops`, { id, op });
}

/**
 * For a button. It is tried once, since it would be out of date later.
 * @param {string} session
 * @param {string} text
 * @param {string} [id]
 */
export function command(session, text, id) {
	return submit(session, { type: "send", text }, id);
}
