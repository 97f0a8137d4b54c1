// The pieces that views share.

/** @import { Attributes, Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

import { AWAY, statusOf } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { markdown } from "./markdown.js";

const toasts = h("div", { class: "toasts", role: "status" });
const spoken = h("div", { class: "unseen", "aria-live": "polite" });
export const liveRegions = [toasts, spoken];

/** For screen readers alone. @param {string} text */
export function announce(text) {
	fill(spoken, h("p", {}, text));
}

/** @param {unknown} error */
export function explain(error) {
	if (statusOf(error) === undefined) reportError(error);
	return error instanceof Error ? error.message : String(error);
}

/** A refusal stays until it is dismissed. @param {string} text Markdown @param {boolean} [isFailure] */
export function toast(text, isFailure) {
	const dismiss = iconButton("close", "Dismiss", () => element.remove());
	const element = h("div", { class: isFailure ? "toast failure" : "toast" }, markdown(text), dismiss);
	fill(toasts, element);
	if (!isFailure || text === AWAY) setTimeout(() => element.remove(), 4000 + 50 * text.length);
}

/**
 * It takes no second press while `action` runs, and shows its failure.
 * @param {Child} label
 * @param {() => unknown} action
 * @param {Attributes} [attributes]
 */
export function button(label, action, attributes) {
	const element = h("button", { type: "button", ...attributes }, label);
	element.onclick = async () => {
		if (element.ariaBusy) return;
		element.ariaBusy = "true";
		try {
			await action();
		} catch (error) {
			toast(explain(error), true);
		}
		element.ariaBusy = null;
	};
	return element;
}

/** @param {IconName} name @param {string} label @param {() => unknown} action */
export function iconButton(name, label, action) {
	return button(icon(name), action, { class: "icon", "aria-label": label, title: label });
}

/** @param {IconName} name @param {string} label @param {string} href */
export function iconLink(name, label, href) {
	return h("a", { class: "button icon", href, "aria-label": label, title: label }, icon(name));
}

/** @param {string} text @param {"good" | "warning" | "bad" | "accent" | "muted"} tone */
export function badge(text, tone) {
	return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} title @param {Child[]} advice */
export function empty(title, ...advice) {
	return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, advice));
}

/** @param {unknown} error */
export function problem(error) {
	return h("div", { class: "callout bad", role: "alert" }, markdown(explain(error)));
}

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
	control.id = `field-${control.getAttribute("name")}`;
	if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
	return h(
		"div",
		{ class: "field" },
		h("label", { for: control.id }, label),
		control,
		hint && h("small", { id: `${control.id}-hint` }, hint),
	);
}

/**
 * A form that keeps its values, and shows why, if `submit` fails.
 * @param {Child} fields
 * @param {Child} actions
 * @param {(values: Record<string, string>) => unknown} submit
 */
export function form(fields, actions, submit) {
	const failure = h("div");
	const element = h("form", {}, fields, failure, h("div", { class: "actions" }, actions));
	element.onsubmit = async (event) => {
		event.preventDefault();
		if (element.ariaBusy) return;
		element.ariaBusy = "true";
		fill(failure);
		try {
			await submit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, `${value}`])));
		} catch (error) {
			fill(failure, problem(error));
			failure.scrollIntoView({ block: "nearest" });
		}
		element.ariaBusy = null;
	};
	return element;
}

/**
 * A modal form, which closes once `submit` has succeeded.
 * @param {{title: string, verb: string, isDestructive?: boolean}} words
 * @param {Child} body
 * @param {(values: Record<string, string>) => unknown} submit
 */
export function dialog({ title, verb, isDestructive }, body, submit) {
	const actions = [
		button("Cancel", () => element.close()),
		h("button", { type: "submit", class: isDestructive ? "danger" : "primary" }, verb),
	];
	/** @type {HTMLDialogElement} */
	const element = h(
		"dialog",
		{ "aria-label": title, onclose: () => element.remove() },
		h("h2", {}, title),
		form(body, actions, async (values) => {
			await submit(values);
			element.close();
		}),
	);
	document.body.appendChild(element).showModal();
}

/** A term of a `dl`, unless it has no values. @param {string} term @param {Child[]} values */
export function entry(term, ...values) {
	const filled = values.filter(Boolean).map((value) => h("dd", { class: "plain" }, value));
	return filled.length > 0 && [h("dt", {}, term), filled];
}
