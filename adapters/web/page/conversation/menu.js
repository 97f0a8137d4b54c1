// What can be done to a session as a whole.

/** @import { Accepted, Choice } from "api" */

import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { labelOf } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { save } from "../lib/storage.js";
import { button, dialog, field, toast } from "../lib/widgets.js";
import { download } from "./files.js";
import { command } from "./outbox.js";

/** @typedef {{id: string, name?: string | null, title?: string | null, model?: string | null}} Subject */

/** Goes to the session that a command switched to. @param {Accepted} accepted */
export function followSwitch(accepted) {
	if (accepted.type !== "answered" || !accepted.switched_to) return false;
	location.hash = path`#/sessions/${accepted.switched_to}`;
	return true;
}

/** @param {() => Subject} subject @param {(command: string) => unknown} run */
export function sessionMenu(subject, run) {
	/** @param {string} label @param {(session: Subject) => unknown} action */
	const item = (label, action) => {
		return button(label, () => {
			list.hidePopover();
			return action(subject());
		});
	};
	const list = h(
		"div",
		{ id: "session-menu", class: "menu", popover: true },
		item("Retry the last message", () => run("/retry")),
		item("Undo the last exchange", () => run("/undo")),
		item("Change the model…", chooseModel),
		h("hr"),
		item("Rename…", rename),
		item("Fork…", fork),
		item("Export as Markdown", (session) => exportAs(session, "markdown", "md")),
		item("Export as JSON", (session) => exportAs(session, "json", "json")),
		h("hr"),
		item("Delete…", remove),
	);
	const opener = { type: "button", class: "icon", popovertarget: list.id, "aria-label": "Session actions" };
	return [h("button", opener, icon("more")), list];
}

/** @param {Subject} session */
async function chooseModel({ id, model }) {
	/** @type {Choice[]} */
	const known = await get("completions?command=model");
	const input = h("input", { name: "model", required: true, autocomplete: "off", autocapitalize: "off" });
	input.value = model ?? "";
	const offer = (/** @type {string} */ value) => {
		return button(value, () => {
			input.value = value;
			input.form?.requestSubmit();
		});
	};
	const offers = h(
		"div",
		{ class: "offers" },
		[...known.map((choice) => choice.value), "default"].map(offer),
	);
	const body = [offers, field("Model", input, "As provider/model")];
	dialog({ title: "Change the model", verb: "Change" }, body, () => command(id, `/model ${input.value}`));
}

/** @param {Subject} session */
function rename({ id, name }) {
	const input = h("input", {
		name: "name",
		required: true,
		pattern: ".*\\S.*",
		value: name,
		autocomplete: "off",
	});
	const words = { title: "Rename this session", verb: "Rename" };
	dialog(words, field("Name", input), () => command(id, `/title ${input.value}`));
}

/** @param {Subject} session */
function fork({ id }) {
	const input = h("input", { name: "name", autocomplete: "off" });
	const body = field("Name", input, "Optional. The copy has the same history and folder.");
	dialog({ title: "Fork this session", verb: "Fork" }, body, async () => {
		followSwitch(await command(id, `/fork ${input.value}`));
	});
}

/** @param {Subject} session @param {string} format @param {string} extension */
function exportAs({ id, name }, format, extension) {
	return download(path`sessions/${id}/export?format=${format}`, `${name ?? id}.${extension}`);
}

/** @param {Subject} session */
function remove(session) {
	const body = h(
		"p",
		{},
		"“",
		h("bdi", {}, labelOf(session)),
		"” and its text go for good, on every surface.",
	);
	dialog({ title: "Delete this session?", verb: "Delete", isDestructive: true }, body, async () => {
		const { text } = await post(path`sessions/${session.id}/delete`);
		save(`draft:${session.id}`, null);
		location.hash = "#/";
		toast(text);
	});
}
