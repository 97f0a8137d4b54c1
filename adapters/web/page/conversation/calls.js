// A tool call, which unfolds to its output, its diff and its subagent's calls.

/** @import { Item } from "./timeline.js" */
/** @import { Scene } from "./items.js" */

import { diff, tally } from "../lib/diff.js";
import { fold, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { markdown } from "../lib/markdown.js";
import { pictures } from "./files.js";

/** @param {Item} item @param {Scene} scene @returns {HTMLElement | null} */
export function call(item, scene) {
	const { event, result, calls } = item;
	if (event.type !== "tool" && event.type !== "tool_done") return null;
	const start = event.type === "tool" ? event : undefined;
	const isSubagent = event.name === "delegate";
	const name = isSubagent
		? "Subagent"
		: start?.parent
			? event.name.replace(/^subagent \d+: /, "")
			: event.name;
	const summary = [
		outcome(item),
		h("strong", {}, name),
		h("span", { class: "summary" }, start?.summary),
		calls.length > 0 && h("small", {}, count(calls.length, "call")),
		result?.diff && tally(linesThatStartWith("+", result.diff), linesThatStartWith("-", result.diff)),
	];
	const body = () => [
		start?.detail && h("pre", { class: "asked" }, start.detail),
		calls.map((inner) => call(inner, scene)),
		output(item, isSubagent),
	];
	const isOpen = scene.unfolded.get(item.seq) ?? (isSubagent && item.isOpen);
	const details = fold({ class: "call", open: isOpen }, summary, body);
	// A click within keeps it open, so that a subagent does not fold over what is being read.
	details.onclick = ({ target }) => {
		const isToggle = target instanceof Node && details.firstChild?.contains(target);
		scene.unfolded.set(item.seq, !(isToggle && details.open));
	};
	return h(
		"div",
		{},
		details,
		item.isOpen && h("pre", { class: "printing", "data-call": event.id }),
		result && pictures(result, scene, `A picture from ${name}`),
	);
}

/** @param {Item} item */
function outcome({ isOpen, result }) {
	const [kind, label] = isOpen ? ["spinner", "Running"] : result?.ok ? ["good", "Done"] : ["bad", "Failed"];
	const mark = !isOpen && icon(result?.ok ? "check" : "close");
	return h("span", { class: `outcome ${kind}`, role: "img", "aria-label": label }, mark);
}

/** @param {Item} item @param {boolean} isReport */
function output({ isOpen, result }, isReport) {
	if (result?.diff) return diff(result.diff);
	if (result?.output) return isReport ? markdown(result.output) : h("pre", { tabindex: 0 }, result.output);
	return !isOpen && h("p", { class: "note" }, result ? "There is no output to show." : "It was cut short.");
}

/** @param {string} sign @param {string} unified */
function linesThatStartWith(sign, unified) {
	const hunks = unified.slice(Math.max(0, unified.search(/^@@/m)));
	return hunks.split("\n").filter((line) => line.startsWith(sign)).length;
}
