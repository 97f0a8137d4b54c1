// Numbers and times, as people read them.

import { h } from "./dom.js";

/** @param {number} amount @param {string} noun */
export function count(amount, noun) {
	return `${amount.toLocaleString()} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {number} usd */
export function dollars(usd) {
	if (usd > 0 && usd < 0.005) return "<$0.01";
	return usd.toLocaleString("en-US", { style: "currency", currency: "USD" });
}

/** @param {number} bytes */
export function size(bytes) {
	return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} at @param {string} [timeZone] */
export function dateAndTime(at, timeZone) {
	const year = new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
	/** @type {Intl.DateTimeFormatOptions} */
	const parts = { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit" };
	return new Date(at).toLocaleString([], { ...parts, year, timeZone });
}

/** The time alone, if it is today's. @param {number} at */
export function stamp(at) {
	const date = new Date(at);
	const isToday = date.toDateString() === new Date().toDateString();
	const text = isToday ? date.toLocaleTimeString([], { timeStyle: "short" }) : dateAndTime(at);
	return h("time", { datetime: date.toISOString() }, text);
}

/** @param {number} ms */
function duration(ms) {
	const seconds = Math.max(0, Math.round(ms / 1000));
	const minutes = Math.floor(seconds / 60);
	if (minutes < 1) return `${seconds} s`;
	return minutes < 60
		? `${minutes} min ${seconds % 60} s`
		: `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Each takes the milliseconds from now until a time. @satisfies {Record<string, (ahead: number) => string>} */
const CLOCKS = {
	relative(ahead) {
		const minutes = Math.round(Math.abs(ahead) / 60_000);
		if (minutes < 1) return ahead > 5000 ? "in under a minute" : "just now";
		const hours = Math.round(minutes / 60);
		const span =
			minutes < 60 ? `${minutes} min` : hours < 48 ? `${hours} h` : `${Math.round(hours / 24)} days`;
		return ahead > 0 ? `in ${span}` : `${span} ago`;
	},
	elapsed: (ahead) => duration(-ahead),
	countdown: (ahead) => (ahead > 0 ? `Next try in ${duration(ahead)}` : "Trying again"),
};

/** A time that keeps itself up to date. @param {keyof typeof CLOCKS} kind @param {number} at */
export function clock(kind, at) {
	const attributes = { datetime: new Date(at).toISOString(), title: dateAndTime(at), "data-clock": kind };
	return h("time", attributes, CLOCKS[kind](at - Date.now()));
}

setInterval(() => {
	for (const time of document.querySelectorAll("time")) {
		const kind = /** @type {keyof typeof CLOCKS | undefined} */ (time.dataset.clock);
		const text = kind && CLOCKS[kind](Date.parse(time.dateTime) - Date.now());
		if (text && text !== time.textContent) time.textContent = text;
	}
}, 1000);

/** What people know a session by. @param {{name?: string | null, title?: string | null}} session */
export function labelOf({ name, title }) {
	return name || title || "New session";
}
