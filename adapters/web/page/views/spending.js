// A month's spending: by day against the caps, and by model, person and job.

/** @import { Context } from "../lib/view.js" */
/** @import { Spending, SpendingShare } from "api" */

import { get, path } from "../lib/api.js";
import { fold, h } from "../lib/dom.js";
import { count, dollars } from "../lib/format.js";
import { heading, live, page, part, section } from "../lib/view.js";
import { empty, iconLink } from "../lib/widgets.js";

/** @param {Context} context */
export function spending({ query, signal }) {
	const month = query.get("month");
	const fetch = () => get(month ? path`spending?month=${month}` : "spending");
	/** @param {Spending} data */
	const draw = (data) => [
		part("month", [data.month, data.earliest_month], () => monthPicker(data)),
		part("totals", data, () => totals(data)),
		part("report", data, () =>
			data.requests ? report(data) : empty("Nothing spent", "No request was made in this month."),
		),
	];
	return page({ title: heading("Spending") }, live(signal, fetch, draw, () => 15_000).element);
}

/** @param {Spending} data */
function monthPicker({ month, earliest_month, today }) {
	const shifted = (/** @type {number} */ by) => {
		const date = new Date(`${month}-15`);
		return new Date(date.setUTCMonth(date.getUTCMonth() + by));
	};
	const address = (/** @type {number} */ by) => `#/spending?month=${shifted(by).toISOString().slice(0, 7)}`;
	return h(
		"div",
		{ class: "bar" },
		h("h2", {}, shifted(0).toLocaleDateString([], { month: "long", year: "numeric" })),
		earliest_month && month > earliest_month && iconLink("back", "The month before", address(-1)),
		month < today.slice(0, 7) && iconLink("forward", "The month after", address(1)),
	);
}

/** An element whose style sheet makes a length of `fraction`. @param {string} kind @param {number} fraction */
function measure(kind, fraction) {
	const element = h("div", { class: kind });
	element.style.setProperty("--part", `${Math.min(fraction || 0, 1) * 100}%`);
	return element;
}

/** @param {Spending} data */
function totals(data) {
	/** @param {string} label @param {number} spent @param {number | null | undefined} cap @param {number} raise */
	const total = (label, spent, cap, raise) => {
		const limit = (cap ?? 0) + raise;
		const of = cap == null ? "No cap" : `of ${dollars(limit)}${raise ? `, raised by ${dollars(raise)}` : ""}`;
		const meter = cap != null && measure(`meter ${spent >= limit ? "bad" : "accent"}`, spent / limit);
		return h(
			"div",
			{ class: "card" },
			h("small", {}, label),
			h("strong", {}, dollars(spent)),
			h("small", {}, of),
			meter,
		);
	};
	const day = data.days.find(({ date }) => date === data.today);
	return h(
		"div",
		{ class: "totals" },
		day && total("Today", data.daily_used ?? day.usd, data.daily_cap, data.daily_raise),
		total("The month", data.monthly_used ?? data.usd, data.monthly_cap, data.monthly_raise),
	);
}

/** @param {Spending} data */
function report(data) {
	const { days, unpriced_requests: unpriced } = data;
	const spent = days.filter((day) => day.requests).map((day) => ({ ...day, name: day.date }));
	return h(
		"div",
		{ class: "stack" },
		unpriced > 0 &&
			h(
				"p",
				{ class: "callout warning" },
				`The costs below leave out ${count(unpriced, "request")} with no known price.`,
			),
		section(
			"By day",
			chart(data),
			fold({ class: "call" }, `As a table (${data.zone})`, () => table("Day", spent)),
		),
		section("By model", table("Model", data.by_model)),
		data.by_person.length > 0 && section("By person", table("Person", data.by_person)),
		data.by_job.length > 0 && section("By job", table("Job", data.by_job)),
	);
}

/** @param {Spending} data */
function chart({ days, today, daily_cap: cap }) {
	const most = Math.max(...days.map((day) => day.usd));
	const top = Math.max(most, cap ?? 0) || 1;
	const bars = days.map(({ date, usd }, place) => {
		const bar = measure(cap != null && usd > cap ? "day warning" : "day accent", usd / top);
		bar.title = `${date}: ${dollars(usd)}`;
		if (place % 7 === 0) bar.dataset.label = `${place + 1}`;
		bar.classList.toggle("today", date === today);
		return bar;
	});
	const level = measure("level", (cap ?? most) / top);
	level.append(h("small", {}, cap == null ? dollars(most) : `Daily cap, ${dollars(cap)}`));
	const label = `Spending by day. The highest is ${dollars(most)}.`;
	return h("div", { class: "chart", role: "img", "aria-label": label }, bars, level);
}

/** @param {string} subject @param {Pick<SpendingShare, "name" | "usd" | "requests">[]} rows */
function table(subject, rows) {
	const most = Math.max(...rows.map((row) => row.usd));
	const right = { class: "right" };
	const row = (/** @type {(typeof rows)[number]} */ { name, usd, requests }) => {
		const cells = [requests.toLocaleString(), dollars(usd)].map((text) => h("td", right, text));
		return h("tr", {}, h("td", {}, name, measure("meter accent", usd / most)), cells);
	};
	const head = h("tr", {}, h("th", {}, subject), h("th", right, "Requests"), h("th", right, "Cost"));
	return h("table", { class: "shares" }, h("thead", {}, head), h("tbody", {}, rows.map(row)));
}
