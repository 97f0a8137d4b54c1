// How the providers, platforms, lent machines and snapshots are doing.

/** @import { Child } from "../lib/dom.js" */
/** @import { Context } from "../lib/view.js" */
/** @import { Health, PartHealth } from "api" */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, size } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";
import { heading, live, page, part, section } from "../lib/view.js";
import { badge } from "../lib/widgets.js";

const STATES = /** @type {const} */ ({
	ok: ["Working", "good"],
	warning: ["Trouble", "warning"],
	down: ["Down", "bad"],
	unknown: ["Not known", "muted"],
});

/** @param {string} name @param {Child} mark @param {Child} detail */
function row(name, mark, detail) {
	return h("div", { class: "row" }, h("strong", {}, name), mark, h("small", { class: "plain" }, detail));
}

/** @param {PartHealth} thing */
function stateRow({ name, state, detail, folders }) {
	const [text, tone] = STATES[state];
	return row(name, badge(text, tone), [detail, ...(folders ?? [])].join("\n"));
}

/** @param {string} title @param {HTMLElement[]} rows @param {string} advice For when there are none, in Markdown. */
function group(title, rows, advice) {
	const body = () =>
		rows.length ? h("div", { class: "card" }, rows) : h("div", { class: "muted" }, markdown(advice));
	return part(
		title,
		rows.map((each) => each.textContent),
		() => section(title, body()),
	);
}

/** @param {Health} health */
function draw({ version, gateway_running: isUp, providers, platforms, machines, snapshots, problems }) {
	const detail = isUp ? `Version ${version}` : "Chats and jobs wait until “baton gateway” runs.";
	const saved = snapshots.map(({ name, at, bytes, label }) =>
		row(name, h("small", {}, clock("relative", at)), [label, size(bytes)].filter(Boolean).join(" · ")),
	);
	return [
		...problems.map((text) => part(text, null, () => h("div", { class: "callout warning" }, markdown(text)))),
		group("Baton", [stateRow({ name: "Gateway", state: isUp ? "ok" : "down", detail })], ""),
		group("Providers", providers.map(stateRow), "None is set. `baton setup` adds one."),
		group("Platforms", platforms.map(stateRow), "None is connected. `baton setup` adds one."),
		group("Lent machines", machines.map(stateRow), "None. `baton lend` offers another machine’s folders."),
		group("Snapshots", saved, "None yet. `/snapshot create` makes one."),
	];
}

/** @param {Context} context */
export function health({ signal }) {
	return page({ title: heading("Health") }, live(signal, () => get("health"), draw).element);
}
