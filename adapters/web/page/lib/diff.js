// A unified diff, with line numbers.

import { h } from "./dom.js";

/** Characters that would hide or reorder what a line says. */
const UNSEEN = /[\p{Bidi_Control}\u200b\u2060\u{e0000}-\u{e007f}]|(?![\t\n])\p{Cc}/gu;

/** @param {string} line */
function visible(line) {
	return line.replace(/\r$/, "").replace(UNSEEN, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

/** @param {string} unified */
export function diff(unified) {
	const lines = unified
		.replace(/^--- .*\n\+\+\+ .*\n/, "")
		.replace(/\n$/, "")
		.split("\n");
	let before = 0;
	let after = 0;
	const row = (/** @type {string} */ line) => {
		const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
		const text = visible(line.slice(1));
		if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
		if (line.startsWith("+")) return h("ins", { "data-line": after++ }, text);
		if (line.startsWith("-")) return h("del", { "data-line": before++ }, text);
		if (!line.startsWith(" ")) return h("span", { class: "hunk" }, visible(line));
		before += 1;
		return h("span", { "data-line": after++ }, text);
	};
	return h("div", { class: "diff" }, lines.map(row));
}

/** @param {number} added @param {number} removed */
export function tally(added, removed) {
	return h(
		"span",
		{ class: "tally" },
		added > 0 && h("span", { class: "good" }, `+${added}`),
		removed > 0 && h("span", { class: "bad" }, `−${removed}`),
	);
}
