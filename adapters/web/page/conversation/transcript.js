// The stretch of a session's log that the page holds: a page at first, then earlier ones and whatever happens.

/** @import { Envelope, TranscriptPage } from "api" */

import { get, path } from "../lib/api.js";
import { prepare } from "../lib/markdown.js";
import { follow } from "../lib/stream.js";
import { coalesce } from "../lib/time.js";
import { markdownIn } from "./timeline.js";

/** The number of entries in one of the server's pages. */
const PAGE = 100;

export class Transcript {
	/** @type {Envelope[]} */
	events = [];
	/** The `before` of the page before these events. @type {number | null} */
	earlier = null;
	/** The last `seq` that is covered. */
	end = 0;
	/** The log goes on after `end`, so the session is not being followed. */
	hasLater = false;

	/** @param {string} session */
	constructor(session) {
		this.session = session;
	}

	/** @param {number | null} before */
	async #page(before) {
		/** @type {TranscriptPage} */
		const page = await get(path`sessions/${this.session}/transcript` + (before ? `?before=${before}` : ""));
		await prepare(markdownIn(page.events));
		return page;
	}

	/** @param {number | null} before */
	async #append(before) {
		const page = await this.#page(before);
		this.events.push(...page.events.filter((event) => (event.seq ?? 0) > this.end));
		this.end = before ? Math.min(before - 1, page.last_seq) : page.last_seq;
		this.hasLater = this.end < page.last_seq;
		return page;
	}

	/** @param {number | null} around By default, the end. */
	async open(around) {
		this.earlier = (await this.#append(around && around + PAGE / 2)).earlier ?? null;
	}

	async loadEarlier() {
		const page = await this.#page(this.earlier);
		this.events = [...page.events, ...this.events];
		this.earlier = page.earlier ?? null;
	}

	async loadLater() {
		await this.#append(this.end + 1 + PAGE);
	}

	/**
	 * Tells `heard` of events, passing ones too, in order and once their Markdown is ready.
	 * @param {{connected: () => void, heard: (events: Envelope[]) => void}} listener
	 * @param {AbortSignal} signal
	 */
	follow({ connected, heard }, signal) {
		/** A null marks a new connection. @type {(Envelope[] | null)[]} */
		const arrived = [];
		const takeIn = coalesce(async () => {
			const batches = arrived.splice(0);
			const logged = batches.flatMap((batch) => batch ?? []).filter((event) => event.seq);
			await prepare(markdownIn(logged));
			if (signal.aborted) return;
			this.events = this.events.concat(logged);
			this.end = logged.at(-1)?.seq ?? this.end;
			for (const batch of batches) batch ? heard(batch) : connected();
		});
		const arrive = (/** @type {Envelope[] | null} */ batch) => arrived.push(batch) && takeIn();
		return follow(this.session, this.end, { connected: () => arrive(null), heard: arrive }, signal);
	}
}
