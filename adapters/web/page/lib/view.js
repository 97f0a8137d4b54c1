// What a view is given, and the frame that most of them have.

/** @import { Child, Part } from "./dom.js" */
/** @import { SlashCommand } from "api" */

import { isTransient } from "./api.js";
import { h, reconcile } from "./dom.js";
import { poll } from "./time.js";
import { iconLink, problem } from "./widgets.js";

/** @typedef {{person: string, isOwner: boolean, commands: SlashCommand[]}} Account */

/**
 * @typedef {object} Context
 * @property {Account} account
 * @property {string[]} parts The variable parts of the view's address.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Fires when the view is left.
 */

/** How far each view was scrolled, by its address. @type {Map<string, number>} */
const places = new Map();

/** @param {string} text */
export function heading(text) {
	const element = h("h1", { tabindex: -1 });
	retitle(element, text);
	return element;
}

/** @param {HTMLElement} element @param {string} text */
export function retitle(element, text) {
	if (element.textContent !== text) element.textContent = text;
	document.title = `${text} · Baton`;
}

/** @param {{title: HTMLElement, back?: string, actions?: Child}} header @param {Child[]} body */
export function page({ title, back, actions }, ...body) {
	const header = h("header", {}, back && iconLink("back", "Back", back), title, actions);
	const onscroll = (/** @type {any} */ event) => places.set(location.hash, event.target.scrollTop);
	return h("div", { class: "page", onscroll }, h("div", { class: "column" }, header, body));
}

/**
 * An element that shows what `fetch` gives, and keeps it fresh. While the server is away, the last data stays.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} fetch
 * @param {(data: Data) => (Part | false | null | undefined)[]} draw
 * @param {() => number} [every] The pause between two fetches.
 */
export function live(signal, fetch, draw, every) {
	const element = h("div", { class: "stack" }, h("p", { class: "loading" }, "Loading…"));
	let hasData = false;
	const work = async () => {
		try {
			const data = await fetch();
			if (!signal.aborted) reconcile(element, draw(data));
			if (!hasData) element.closest(".page")?.scrollTo(0, places.get(location.hash) ?? 0);
			hasData = true;
		} catch (error) {
			if (hasData && isTransient(error)) return;
			hasData = false;
			reconcile(element, [{ key: "problem", version: `${error}`, make: () => problem(error) }]);
		}
	};
	return { element, refresh: poll(signal, work, every) };
}

/** A part that is made anew when its data changes. @param {string} key @param {unknown} version @param {() => Element} make */
export function part(key, version, make) {
	return { key, version, make };
}

/** @param {string} title @param {Child[]} body */
export function section(title, ...body) {
	return h("section", {}, h("h2", {}, title), body);
}
