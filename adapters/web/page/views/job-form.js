// Adding or editing a job.

/** @import { Context } from "../lib/view.js" */

import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { load, save } from "../lib/storage.js";
import { heading, live, page, part } from "../lib/view.js";
import { field, form, toast } from "../lib/widgets.js";
import { jobIn } from "./jobs.js";

/** @param {Context} context */
export function jobForm({ account, parts: [id], signal }) {
	const back = id ? path`#/jobs/${id}` : "#/jobs";
	const draft = `draft:job:${id ?? "new"}`;

	/** @param {Record<string, any>} before */
	const editor = (before) => {
		const values = { ...before, ...load(draft) };
		/** @param {"input" | "textarea"} tag @param {string} name @param {string} label @param {string} [hint] */
		const input = (tag, name, label, hint) => {
			const control = h(tag, { name, autocomplete: "off", autocapitalize: name !== "prompt" && "off" });
			control.value = values[name] ?? "";
			return field(label, control, hint);
		};
		/** @param {Record<string, unknown>} typed */
		const changed = (typed) => {
			const differs = (/** @type {[string, unknown]} */ [name, value]) => value !== (before[name] ?? "");
			return Object.fromEntries(Object.entries(typed).filter(differs));
		};
		const more = h(
			"details",
			{ open: Boolean(values.gate) },
			h("summary", {}, "More settings"),
			h("div", {}, [
				account.isOwner &&
					input("textarea", "gate", "Gate", "A script. The prompt runs only if it prints something."),
				input("input", "timezone", "Time zone", "By default, yours"),
				input("input", "grace", "Grace", "How late a missed run may still start, such as 2h"),
				input("input", "timeout", "Timeout", "Such as 10m"),
			]),
		);
		const fields = [
			input("input", "name", "Name"),
			input("input", "schedule", "Schedule", "Such as “weekdays at 8”, “in 2 hours” or “0 9 * * MON”"),
			input("textarea", "prompt", "Prompt"),
			account.isOwner && input("textarea", "script", "Or a script", "It runs in a shell, with no model."),
			input(
				"input",
				"deliver",
				"Deliver to",
				"A platform, such as telegram, or none. By default, your direct chat.",
			),
			more,
		];
		const actions = [
			h("button", { type: "submit", class: "primary" }, "Save"),
			h("a", { class: "button", href: back, onclick: () => save(draft, null) }, "Cancel"),
		];
		const element = form(fields, actions, async (typed) => {
			const saved = await post(id ? path`jobs/${id}` : "jobs", changed(typed));
			save(draft, null);
			location.replace(path`#/jobs/${saved.id}`);
			toast("Saved.");
		});
		element.oninput = () => save(draft, changed(Object.fromEntries(new FormData(element))));
		return element;
	};

	if (!id) return page({ title: heading("Add a job"), back }, editor({}));
	const fetch = async () => jobIn(await get("jobs"), id);
	const view = live(signal, fetch, (job) => [
		part("form", null, () => editor({ ...job, timezone: job.zone })),
	]);
	return page({ title: heading("Edit the job"), back }, view.element);
}
