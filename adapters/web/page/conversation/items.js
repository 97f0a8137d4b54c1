// How each item of the timeline looks.

/** @import { Child } from "../lib/dom.js" */
/** @import { Button } from "api" */
/** @import { Item } from "./timeline.js" */

import { fold, h } from "../lib/dom.js";
import { stamp } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";
import { button } from "../lib/widgets.js";
import { call } from "./calls.js";
import { pictures, sentFile } from "./files.js";

/**
 * @typedef {object} Scene
 * @property {string} session
 * @property {string} person
 * @property {AbortSignal} signal
 * @property {Map<number, boolean>} unfolded What the reader has opened or closed, by `seq`.
 * @property {(command: string) => unknown} run
 * @property {(text: string) => boolean} isCommand
 */

/** @param {Item} item @param {Scene} scene */
export function drawItem(item, scene) {
	const element = h("div", { class: "item", "data-seq": item.seq }, content(item, scene));
	if (item.isUndone) {
		element.classList.add("undone");
		element.prepend(h("small", { class: "mark" }, "Undone"));
	}
	return element;
}

/** @param {Item} item @param {Scene} scene @returns {Child} */
function content(item, scene) {
	const { event } = item;
	switch (event.type) {
		case "message": {
			const speaker = event.speaker === scene.person ? "You" : event.speaker;
			const from = [`${speaker} · ${event.origin} · `, stamp(event.at ?? 0)];
			return message(event.text, from, pictures(event, scene, "A picture sent with this message"));
		}
		case "reply":
		case "remark":
			return [h("span", { class: "unseen" }, "Baton:"), markdown(event.text)];
		case "tool":
		case "tool_done":
			return call(item, scene);
		case "file":
			return sentFile(event, scene);
		case "approval": {
			if (item.isOpen) return h("p", { class: "note warning" }, "Waiting for the owner’s approval");
			const outcome = item.allowed === undefined ? "Not answered" : item.allowed ? "Approved" : "Denied";
			return fold({ class: "call" }, h("span", { class: "muted" }, outcome), () => markdown(event.text));
		}
		case "fault": {
			const { provider, model, reason, action } = event;
			return h(
				"p",
				{ class: "note" },
				`${provider}/${model}: `,
				`${reason} → ${action}`.replaceAll("_", " "),
			);
		}
		case "notice":
			return notice(event.text, event.buttons, scene);
		case "command_result":
			return notice(event.text, [], scene);
		case "verdict":
			return h("div", { class: "callout accent" }, markdown(event.text));
		case "failed":
			return h("div", { class: "callout bad" }, markdown(event.text));
		default:
			return null;
	}
}

/** A person's words, as they were typed. @param {string} text @param {Child} caption @param {Child} [extra] */
export function message(text, caption, extra) {
	const words = h("p", { class: text.startsWith("/") ? "plain command" : "plain", dir: "auto" }, text);
	return h("div", { class: "message" }, h("div", { class: "bubble" }, extra, words), h("small", {}, caption));
}

/** Baton's own words. @param {string} text @param {Button[]} buttons @param {Scene} scene */
export function notice(text, buttons, { run }) {
	const choices = buttons.map(({ label, command }) => button(label, () => run(command)));
	return h("div", { class: "notice" }, markdown(text), h("div", { class: "actions" }, choices));
}
