// A session's goal, with its criteria and where it stands.

/** @import { GoalView } from "api" */

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { badge, button, entry } from "../lib/widgets.js";

const STATES = /** @type {const} */ ({
	active: ["Goal", "accent"],
	paused: ["Goal paused", "warning"],
	done: ["Goal done", "good"],
});

/** @param {GoalView} goal @param {boolean} isOpen @param {(command: string) => unknown} run */
export function goalPanel(goal, isOpen, run) {
	const [text, tone] = STATES[goal.state];
	const facts = h(
		"dl",
		{},
		entry("Criteria", goal.text, ...goal.subgoals),
		entry("Must pass", ...goal.checks.map((check) => h("code", {}, check))),
		entry(goal.state === "done" ? "Verdict" : "Paused", goal.reason),
		goal.state !== "done" && entry("Missing", goal.missing),
		entry("Your next message answers", goal.question),
	);
	const actions = h(
		"div",
		{ class: "actions" },
		goal.state === "active" && button("Pause the goal", () => run("/goal pause")),
		goal.state === "paused" && button("Resume the goal", () => run("/goal resume")),
		button("Clear the goal", () => run("/goal clear")),
	);
	const summary = [
		badge(text, tone),
		h("span", { class: "summary" }, goal.text),
		h("small", {}, count(goal.iterations, "iteration")),
	];
	return h("details", { open: isOpen }, h("summary", {}, summary), h("div", {}, facts, actions));
}
