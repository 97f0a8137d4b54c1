// The side bar on a desk, which is the tab bar on a phone.

/** @import { Account } from "../lib/view.js" */
/** @import { IconName } from "../lib/icons.js" */
/** @import { SessionOverview, SessionRow } from "api" */

import { get, path, post } from "../lib/api.js";
import { h, reconcile } from "../lib/dom.js";
import { labelOf } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { forgetAll } from "../lib/storage.js";
import { poll } from "../lib/time.js";
import { part } from "../lib/view.js";
import { button, dialog } from "../lib/widgets.js";
import { STATES, waitsForYou } from "../views/sessions.js";

const RECENT = 30;

/** @param {Account} account @param {AbortSignal} signal @param {() => void} signedOut */
export function navigation(account, signal, signedOut) {
	const waiting = h("span", { class: "count" });
	const recent = h("ul", { class: "recent", "aria-label": "Recent sessions" });
	const askToSignOut = () => {
		const body = h("p", {}, "Drafts in this browser are deleted, and you will need a new link to come back.");
		dialog({ title: `Sign out ${account.person}?`, verb: "Sign out" }, body, async () => {
			await post("sign-out");
			signedOut();
			forgetAll();
		});
	};
	const element = h(
		"nav",
		{ "aria-label": "Main" },
		h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Baton"),
		h("a", { class: "button", href: "#/new" }, icon("plus"), "New session"),
		tab("sessions", "Sessions", "#/", waiting),
		tab("jobs", "Jobs", "#/jobs"),
		tab("spending", "Spending", "#/spending"),
		account.isOwner && tab("health", "Health", "#/health"),
		recent,
		button([icon("leave"), "Sign out", h("small", {}, account.person)], askToSignOut, { class: "tab" }),
	);
	const markCurrent = () => {
		const here = `${location.hash.split("?")[0] || "#/"}/`;
		for (const link of element.querySelectorAll("a")) {
			link.ariaCurrent = here.startsWith(`${link.hash}/`) ? "page" : null;
		}
	};
	const refresh = poll(signal, async () => {
		/** @type {SessionOverview | undefined} */
		const overview = await get(`overview?limit=${RECENT}`).catch(() => undefined);
		if (!overview) return;
		const { sessions: rows, other_approvals: others } = overview;
		waiting.textContent = `${rows.filter(waitsForYou).length + others.length || ""}`;
		waiting.title = "Waiting for you";
		reconcile(
			recent,
			rows.map((row) => part(row.id, [labelOf(row), row.state], () => recentRow(row))),
		);
		markCurrent();
	});
	addEventListener("hashchange", markCurrent, { signal });
	addEventListener("hashchange", refresh, { signal });
	markCurrent();
	return element;
}

/** @param {IconName} name @param {string} label @param {string} href @param {HTMLElement} [extra] */
function tab(name, label, href, extra) {
	return h("a", { class: "tab", href }, icon(name), label, extra);
}

/** @param {SessionRow} row */
function recentRow(row) {
	const state = STATES[row.state];
	const dot = state && h("span", { class: `dot ${state.tone}`, role: "img", "aria-label": state.text });
	return h(
		"li",
		{},
		h("a", { href: path`#/sessions/${row.id}` }, h("span", { class: "line" }, labelOf(row)), dot),
	);
}
