// The step that is under way: the model's draft and reasoning, a wait for a provider, and what commands print.

/** @import { Envelope } from "api" */
/** @import { EventOf } from "./timeline.js" */

import { h, reconcile } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { growingMarkdown } from "../lib/markdown.js";
import { part } from "../lib/view.js";

export class Step {
	#text = "";
	/** @type {EventOf<"waiting"> | undefined} */
	#wait;
	/** @type {Map<string, string>} */
	#printed = new Map();
	#draft = growingMarkdown();
	#reasoning = reasoning();
	/** Reasoning is not logged, but what the reader has open stays. @type {{before: number, element: Element}[]} */
	kept = [];
	#status = h("div");
	element = h("div", { class: "step" }, this.#reasoning, this.#draft.element, this.#status);

	/** @param {Envelope} event */
	apply(event) {
		switch (event.type) {
			case "delta":
				this.#text += event.text;
				this.#wait = undefined;
				break;
			case "reasoning":
				this.#reasoning.lastElementChild?.append(event.text);
				this.#wait = undefined;
				break;
			case "waiting":
				this.#wait = event;
				break;
			case "tool_output":
				this.#printed.set(event.id, event.text);
				break;
			case "tool_done":
				this.#printed.delete(event.id);
				break;
			case "discard":
				this.#text = "";
				break;
			case "remark":
			case "reply":
			case "tool":
			case "failed":
			case "turn_ended":
				if (this.#reasoning.open) {
					this.kept.push({ before: event.seq ?? 0, element: this.#reasoning });
					this.#reasoning = reasoning();
					this.#draft.element.before(this.#reasoning);
				}
				this.reset();
		}
	}

	reset() {
		this.#text = "";
		this.#wait = undefined;
		this.#reasoning.lastElementChild?.replaceChildren();
	}

	/** @param {boolean} isWorking With nothing else to show for it. @param {Element} timeline */
	draw(isWorking, timeline) {
		const wait = this.#wait;
		this.#draft.set(this.#text);
		this.#reasoning.hidden = !this.#reasoning.lastElementChild?.firstChild;
		const working = () => h("p", { class: "working" }, h("span", { class: "outcome spinner" }), "Working…");
		reconcile(this.#status, [
			wait ? part("wait", wait, () => waiting(wait)) : isWorking && part("working", null, working),
		]);
		for (const output of timeline.querySelectorAll("[data-call]")) {
			output.textContent = this.#printed.get(output.getAttribute("data-call") ?? "") ?? "";
		}
	}
}

/** @param {EventOf<"waiting">} wait */
function waiting({ text, since, until }) {
	return h(
		"div",
		{ class: "callout warning" },
		h("p", { class: "plain" }, text),
		h("p", {}, h("strong", {}, clock("countdown", until)), " · ", clock("elapsed", since), " elapsed"),
	);
}

function reasoning() {
	return h("details", { class: "call" }, h("summary", {}, "Thinking"), h("div", { class: "plain muted" }));
}
