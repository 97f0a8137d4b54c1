// A session's server-sent events. `EventSource` can send no header, and cannot tell that a line has gone dead.

/** @import { Envelope } from "api" */

import { isTransient, path, request } from "./api.js";
import { pause, visible } from "./time.js";

/** The server sends a comment every 5 seconds. */
const SILENCE = 15_000;

/**
 * @typedef {object} Listener
 * @property {() => void} connected The running step's passing events come again from its start.
 * @property {(events: Envelope[]) => void} heard
 */

/**
 * Follows a session from the entry `after`, over lost connections, until `signal` or a refusal.
 * A hidden page disconnects: while it counts as watching, questions do not go to the owner's chat.
 * @param {string} session
 * @param {number} after
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
export async function follow(session, after, listener, signal) {
	let cursor = after;
	let failures = 0;
	while (!signal.aborted) {
		const line = new AbortController();
		const hangUp = () => line.abort();
		signal.addEventListener("abort", hangUp, { signal: line.signal });
		document.addEventListener("visibilitychange", hangUp, { signal: line.signal });
		let watchdog = setTimeout(hangUp, SILENCE);
		try {
			await visible();
			const response = await request(path`sessions/${session}/events?after=${cursor}`, {
				signal: line.signal,
			});
			listener.connected();
			failures = 0;
			await read(response, (events) => {
				clearTimeout(watchdog);
				watchdog = setTimeout(hangUp, SILENCE);
				cursor = events.findLast((event) => event.seq)?.seq ?? cursor;
				if (events.length) listener.heard(events);
			});
		} catch (error) {
			if (!line.signal.aborted && !isTransient(error)) throw error;
		} finally {
			clearTimeout(watchdog);
			hangUp();
		}
		await pause(Math.min(250 * 2 ** failures++, 3000));
	}
}

/** Returns when the stream ends or breaks. @param {Response} response @param {(events: Envelope[]) => void} take */
async function read(response, take) {
	const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
	let rest = "";
	for (;;) {
		const chunk = await reader?.read().catch(() => undefined);
		if (!chunk || chunk.done) return;
		const lines = (rest + chunk.value).split("\n");
		rest = lines.pop() ?? "";
		take(lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5))));
	}
}
