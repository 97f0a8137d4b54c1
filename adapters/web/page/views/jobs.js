// Scheduled jobs and webhooks: the list, and one with its history.

/** @import { Context } from "../lib/view.js" */
/** @import { JobList, JobView, RunView } from "api" */

import { ApiError, get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, dateAndTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { markdown } from "../lib/markdown.js";
import { heading, live, page, part, retitle, section } from "../lib/view.js";
import { badge, button, dialog, empty, entry, toast } from "../lib/widgets.js";

const TONES = /** @type {const} */ ({
	waiting: "accent",
	running: "accent",
	done: "good",
	silent: "good",
	failed: "bad",
	skipped: "warning",
	interrupted: "warning",
});

/** @param {JobList} list */
function gatewayWarning({ scheduler_running }) {
	const text = "The gateway is not running, so no job runs. `baton gateway` starts it.";
	return (
		!scheduler_running && part("off", null, () => h("div", { class: "callout warning" }, markdown(text)))
	);
}

/** @param {JobList} list @param {string} id */
export function jobIn(list, id) {
	const found = list.jobs.find((job) => job.id === id);
	if (!found) throw new ApiError(404, "There is no such job. It may have been removed.");
	return found;
}

/** @param {Context} context */
export function jobs({ signal }) {
	/** @param {JobView} job */
	const card = ({ id, name, person, own, schedule, webhook, paused, next: [next], last }) => {
		const when = next ? clock("relative", next) : !webhook && "Finished";
		const facts = [webhook ? "Webhook" : schedule, !own && person, last && `last run: ${last.state}`];
		const link = h(
			"a",
			{ class: "row", href: path`#/jobs/${id}` },
			h("strong", {}, name),
			paused
				? badge("Paused", "muted")
				: last?.state === "failed"
					? badge("Failed", "bad")
					: h("small", {}, when),
			h("small", { class: "line" }, facts.filter(Boolean).join(" · ")),
		);
		return h("div", { class: "card" }, link);
	};
	const none = () => empty("No jobs yet", "A job runs a prompt or a script on a schedule.");
	/** @param {JobList} list */
	const draw = (list) => [
		gatewayWarning(list),
		...list.jobs.map((job) => part(job.id, job, () => card(job))),
		list.jobs.length === 0 && part("empty", null, none),
	];
	const add = h("a", { class: "button primary", href: "#/jobs/new" }, icon("plus"), "Add a job");
	return page({ title: heading("Jobs"), actions: add }, live(signal, () => get("jobs"), draw).element);
}

/** @param {Context} context */
export function job({ parts: [id = ""], signal }) {
	const title = heading("Job");
	/** @param {string} verb */
	const act = async (verb) => {
		toast((await post(path`jobs/${id}/${verb}`)).text);
		if (verb === "remove") location.hash = "#/jobs";
		else await view.refresh();
	};
	/** @param {[JobList, RunView[]]} data */
	const draw = ([list, runs]) => {
		const found = jobIn(list, id);
		retitle(title, found.name);
		const history = () => (runs.length ? runs.map(run) : h("p", { class: "muted" }, "It has not run yet."));
		return [
			gatewayWarning(list),
			part("actions", found.paused, () => actions(found, act)),
			part("facts", found, () => facts(found)),
			part("history", runs, () => section("History", history())),
		];
	};
	const view = live(signal, () => Promise.all([get("jobs"), get(path`jobs/${id}/runs`)]), draw);
	return page({ title, back: "#/jobs" }, view.element);
}

/** @param {JobView} job @param {(verb: string) => unknown} act */
function actions({ id, own, paused, declared, webhook }, act) {
	const words = { title: "Remove this job?", verb: "Remove", isDestructive: true };
	return h(
		"div",
		{ class: "actions" },
		own && !webhook && button("Run now", () => act("run"), { class: "primary" }),
		button(paused ? "Resume" : "Pause", () => act(paused ? "resume" : "pause")),
		!declared && [
			own && h("a", { class: "button", href: path`#/jobs/${id}/edit` }, "Edit"),
			button("Remove…", () => dialog(words, h("p", {}, "It will not run again."), () => act("remove"))),
		],
	);
}

/** @param {JobView} job */
function facts(job) {
	const next = job.next.map((at) => [dateAndTime(at, job.zone), " ", h("small", {}, clock("relative", at))]);
	return h(
		"dl",
		{ class: "card" },
		entry("Schedule", job.webhook ? `The webhook /hooks/${job.name}` : `${job.schedule} (${job.zone})`),
		entry("Note", job.doubt && markdown(job.doubt)),
		!job.webhook && entry("Next runs", ...(job.paused ? ["None while it is paused"] : next)),
		entry("Gate", job.gate && h("code", {}, job.gate)),
		entry("Prompt", job.prompt),
		entry("Script", job.script && h("code", {}, job.script)),
		entry("The result goes to", job.destination),
		entry("Set in", job.declared && "bot.toml, which is where to change it"),
	);
}

/** @param {RunView} run */
function run({ state, started_at, times, late, event, detail, session }) {
	const facts = [dateAndTime(started_at), times > 1 && `${times} times`, late && "late", event];
	const head = h(
		"div",
		{ class: "bar" },
		h("small", {}, facts.filter(Boolean).join(" · ")),
		session && h("a", { href: path`#/sessions/${session}` }, "Session"),
		badge(state, TONES[state]),
	);
	return h("div", { class: "card run" }, head, detail && h("p", { class: "plain", tabindex: 0 }, detail));
}
