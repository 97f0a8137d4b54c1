// The view of a session that its first message will start.

/** @import { Context } from "../lib/view.js" */

import { path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { heading } from "../lib/view.js";
import { empty, iconLink } from "../lib/widgets.js";
import { Composer } from "./composer.js";
import { send } from "./outbox.js";

export function nothingSaid() {
	return empty(
		"Nothing has been said yet",
		"Write below, or type / for commands. You can go on from the terminal or a chat at any time.",
	);
}

/** @param {Context} context */
export function blank(context) {
	const composer = new Composer("new", context, {
		async send(text, files) {
			const { id } = await post("sessions", { choice: "new" });
			send(id, text, files);
			if (!context.signal.aborted) location.replace(path`#/sessions/${id}`);
		},
		stop() {},
	});
	const element = h(
		"div",
		{ class: "conversation" },
		h("header", {}, iconLink("back", "Back", "#/"), h("div", {}, heading("New session"))),
		h("div", { class: "scroller" }, nothingSaid()),
		h("div", { class: "dock" }, composer.element),
	);
	composer.acceptDrops(element);
	return element;
}
