// The list that completes a slash command, or its argument, in a text field.

/** @import { Choice, SlashCommand } from "api" */

import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { announce } from "../lib/widgets.js";

/** @typedef {{text: string, label: string, about: string}} Option */

/** @param {string} typed @param {SlashCommand[]} commands @returns {Promise<Option[]>} */
async function optionsFor(typed, commands) {
	const [, word, rest] = /^\/([a-z]*)(?: (.*))?$/i.exec(typed) ?? [];
	if (word === undefined) return [];
	const name = word.toLowerCase();
	if (rest === undefined) {
		const matches = commands.filter((command) => command.name.startsWith(name));
		return matches.map(({ name, argument, about }) => {
			return { text: argument ? `/${name} ` : `/${name}`, label: `/${name} ${argument}`, about };
		});
	}
	if (!commands.some((command) => command.name === name && command.completes)) return [];
	/** @type {Choice[]} */
	const choices = await get(path`completions?command=${name}&typed=${rest}`).catch(() => []);
	return choices.map(({ value, label }) => ({ text: `/${name} ${value}`, label, about: "" }));
}

/** @param {HTMLTextAreaElement} input @param {SlashCommand[]} commands */
export function completion(input, commands) {
	const element = h("div", { id: "completions", role: "listbox", "aria-label": "Completions", tabindex: -1 });
	/** @type {Option[]} */
	let options = [];
	/** Nothing is chosen at first, so that Enter sends what was typed. */
	let chosen = -1;

	/** @param {Option} option */
	const accept = (option) => {
		input.value = option.text;
		input.dispatchEvent(new Event("input"));
		if (!option.text.endsWith(" ")) close();
	};
	/** @param {Option} option @param {number} place */
	const row = (option, place) => {
		const attributes = { id: `completion-${place}`, role: "option", "aria-selected": `${place === chosen}` };
		const onclick = () => accept(option);
		return h("div", { ...attributes, onclick }, h("code", {}, option.label), h("small", {}, option.about));
	};
	const draw = () => {
		element.hidden = options.length === 0;
		fill(element, options.map(row));
		const active = element.children[chosen];
		active?.scrollIntoView({ block: "nearest" });
		if (active) input.setAttribute("aria-activedescendant", active.id);
		else input.removeAttribute("aria-activedescendant");
	};
	let asked = 0;
	/** @param {Option[]} found */
	const offer = (found) => {
		asked += 1;
		if (found.length && !options.length) announce("Completions are on offer. The arrow keys choose one.");
		// The choice may have been made while these were on their way.
		chosen = found.findIndex(({ text }) => text === options[chosen]?.text);
		options = found;
		draw();
	};
	const close = () => offer([]);

	input.setAttribute("aria-autocomplete", "list");
	input.setAttribute("aria-controls", element.id);
	input.addEventListener("input", async () => {
		const mine = ++asked;
		chosen = -1;
		const found = await optionsFor(input.value, commands);
		if (mine === asked) offer(found);
	});
	input.addEventListener("blur", close);
	// A tap on an option must not take the focus, which would close the list.
	element.onmousedown = (event) => event.preventDefault();
	draw();

	/** Whether the list has used this key. @param {KeyboardEvent} event */
	const takes = ({ key, shiftKey }) => {
		const option = options[key === "Tab" ? Math.max(chosen, 0) : chosen];
		if (options.length === 0 || shiftKey) return false;
		if (key === "Escape") close();
		else if (option && (key === "Tab" || key === "Enter")) accept(option);
		else if (key === "ArrowDown" || key === "ArrowUp") {
			chosen =
				key === "ArrowDown" ? (chosen + 1) % options.length : (chosen > 0 ? chosen : options.length) - 1;
			draw();
		} else return false;
		return true;
	};
	return { element, takes };
}
