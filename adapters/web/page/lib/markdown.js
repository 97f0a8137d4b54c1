// Markdown, which the server turns into a tree of known tags. Until that has come, the text shows as it is.

/** @import { MarkdownNode } from "api" */

import { post } from "./api.js";
import { fill, h, reconcile } from "./dom.js";
import { icon } from "./icons.js";
import { coalesce, pause } from "./time.js";

const BATCH_TEXTS = 100;
const BATCH_CHARACTERS = 120_000;
const KEPT = 2000;

/** @type {Map<string, MarkdownNode[]>} */
const trees = new Map();
/** @type {Set<string>} */
const wanted = new Set();

/** @param {string[]} texts @returns {Promise<MarkdownNode[][]>} */
async function parse(texts) {
	return (await post("render", { texts })).documents;
}

const parseWanted = coalesce(async () => {
	// The texts of one redraw share a request.
	await null;
	if (trees.size > KEPT) trees.clear();
	while (wanted.size) {
		let characters = 0;
		const batch = [...wanted].slice(0, BATCH_TEXTS).filter((text, place) => {
			characters += text.length;
			return place === 0 || characters < BATCH_CHARACTERS;
		});
		const parsed = await parse(batch).catch(() => []);
		batch.forEach((text, place) => {
			wanted.delete(text);
			if (parsed[place]) trees.set(text, parsed[place]);
		});
	}
});

/** After this, `markdown` gives these texts in their final shape, so nothing jumps. @param {string[]} texts */
export async function prepare(texts) {
	const missing = texts.filter((text) => !trees.has(text));
	for (const text of missing) wanted.add(text);
	if (missing.length) await parseWanted();
}

/** @param {string} text */
export function markdown(text) {
	const element = h("div", { class: "markdown" });
	const show = () => fill(element, trees.get(text)?.map(build) ?? h("p", { class: "plain" }, text));
	show();
	if (!trees.has(text)) prepare([text]).then(show);
	return element;
}

/** For a text that is still being written. Blocks that have not changed are left alone. */
export function growingMarkdown() {
	const element = h("div", { class: "markdown" });
	let text = "";
	const redraw = coalesce(async () => {
		const asked = text;
		const [tree] = asked ? await parse([asked]).catch(() => []) : [];
		if (!tree || !text.startsWith(asked)) return;
		const part = (/** @type {MarkdownNode} */ node, /** @type {number} */ key) => {
			return { key, version: node, make: () => h("div", {}, build(node)) };
		};
		reconcile(element, tree.map(part));
		// Each request carries the whole text, so a long one is sent less often.
		await pause(60 + asked.length / 20);
	});
	return {
		element,
		/** @param {string} next */
		set(next) {
			if (next === text) return;
			if (!next.startsWith(text)) fill(element);
			text = next;
			redraw();
		},
	};
}

/** @param {MarkdownNode} node @returns {Node | string} */
function build(node) {
	if (typeof node === "string") return node;
	const children = (node.children ?? []).map(build);
	switch (node.tag) {
		case "a":
			return h("a", { href: node.href, title: node.href, target: "_blank", rel: "noreferrer" }, children);
		case "pre":
			return codeBlock(h("pre", { tabindex: 0 }, children));
		case "table":
			return h("div", { class: "table", tabindex: 0 }, h("table", {}, children));
		case "th":
			return h(children.length ? "th" : "td", { class: node.class }, children);
		default:
			// A reply's headings rank alike for a screen reader, just below the view's own.
			if (/^h\d$/.test(node.tag)) return h("h2", { class: node.tag }, children);
			return h(
				node.tag,
				{ class: node.class, start: node.start, dir: /^(ul|ol|blockquote)$/.test(node.tag) && "auto" },
				children,
			);
	}
}

/** @param {HTMLElement} pre */
function codeBlock(pre) {
	const copy = h("button", { type: "button", class: "icon", "aria-label": "Copy the code" }, icon("copy"));
	copy.onclick = async () => {
		await navigator.clipboard.writeText(pre.textContent ?? "");
		fill(copy, icon("check"));
		setTimeout(() => fill(copy, icon("copy")), 1500);
	};
	// Plain HTTP has no clipboard.
	return h("div", { class: "code" }, pre, isSecureContext && copy);
}
