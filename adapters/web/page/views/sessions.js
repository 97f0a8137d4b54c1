// The list of sessions: what waits for you, what is running, and the rest.

/** @import { Context } from "../lib/view.js" */
/** @import { SessionOverview, SessionRow } from "api" */

import { approvalCard } from "../conversation/approval.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, labelOf } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { heading, live, page, part } from "../lib/view.js";
import { badge, button, empty } from "../lib/widgets.js";

const PAGE = 50;

/** @type {Record<SessionRow["state"], {text: string, tone: "accent" | "warning"} | null>} */
export const STATES = {
	idle: null,
	running: { text: "Running", tone: "accent" },
	parked: { text: "Waiting for a provider", tone: "accent" },
	approval: { text: "Needs approval", tone: "warning" },
	question: { text: "Has a question", tone: "warning" },
	held: { text: "Held at a spending cap", tone: "warning" },
};

/** @param {SessionRow} row */
export function waitsForYou(row) {
	return STATES[row.state]?.tone === "warning";
}

/** @param {Context} context */
export function sessions({ query, signal }) {
	let limit = PAGE;
	const search = h("input", { type: "search", "aria-label": "Search sessions", placeholder: "Search" });
	search.value = query.get("search") ?? "";

	/** @param {string} title @param {SessionRow[]} rows */
	const group = (title, rows) => [
		rows.length > 0 && part(title, null, () => h("h2", {}, title)),
		...rows.map((row) => part(row.id, row, () => card(row, list.refresh))),
	];
	const showMore = () => {
		limit += PAGE;
		return list.refresh();
	};
	/** @param {SessionOverview} overview */
	const draw = ({ sessions: rows, more, other_approvals: others }) => [
		others.length > 0 && part("others", null, () => h("h2", {}, "Waiting for you in others’ sessions")),
		...others.map((it) =>
			part(`approval ${it.id}`, null, () => h("div", { class: "card" }, approvalCard(it, list.refresh))),
		),
		...group("Waiting for you", rows.filter(waitsForYou)),
		...group(
			"Running",
			rows.filter((row) => row.state !== "idle" && !waitsForYou(row)),
		),
		...group(
			search.value.trim() ? "Found" : "Recent",
			rows.filter((row) => row.state === "idle"),
		),
		more && part("more", null, () => button("Show more", showMore, { class: "more" })),
		rows.length + others.length === 0 && part("empty", search.value, () => nothing(search.value.trim())),
	];
	// A search reads the whole index.
	const every = () => (search.value ? 30_000 : 3000);
	/** @type {ReturnType<typeof live>} */
	const list = live(signal, () => get(path`overview?search=${search.value}&limit=${limit}`), draw, every);

	search.oninput = () => {
		history.replaceState(null, "", search.value ? path`#/?search=${search.value}` : "#/");
		list.refresh();
	};
	const start = h("a", { class: "button primary", href: "#/new" }, icon("plus"), "New");
	return page({ title: heading("Sessions"), actions: start }, search, list.element);
}

/** @param {string} words */
function nothing(words) {
	if (words) return empty("Nothing found", `No session holds all of “${words}”. Try fewer words.`);
	const start = h("a", { href: "#/new" }, "Start one here");
	return empty("No sessions yet", start, ", in the terminal or in a chat. It is the same everywhere.");
}

/** @param {SessionRow} row @param {() => unknown} answered */
function card(row, answered) {
	const state = STATES[row.state];
	const href = path`#/sessions/${row.id}` + (row.seq ? `?at=${row.seq}` : "");
	const preview = row.excerpt ?? (row.name && row.title);
	const link = h(
		"a",
		{ class: "row", href },
		h("strong", {}, labelOf(row)),
		state ? badge(state.text, state.tone) : h("small", {}, clock("relative", row.updated_at)),
		h(
			"small",
			{ class: "line" },
			[row.origin, row.shared && "shared with a group", preview].filter(Boolean).join(" · "),
		),
	);
	return h("div", { class: "card" }, link, row.approval && approvalCard(row.approval, answered));
}
