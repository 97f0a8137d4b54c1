// A session's checkpoints, and the diff of one, with its rollback.

/** @import { Context } from "../lib/view.js" */
/** @import { CheckpointDiff, CheckpointList, CheckpointRow, FileDiff } from "api" */

import { get, path, post, randomId } from "../lib/api.js";
import { diff, tally } from "../lib/diff.js";
import { fold, h } from "../lib/dom.js";
import { clock, count } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";
import { heading, live, page, part } from "../lib/view.js";
import { badge, button, dialog, empty } from "../lib/widgets.js";

/** A longer diff starts folded. */
const LONG_LINES = 400;

/** @param {Context} context */
export function changes({ parts: [session = ""], signal }) {
	/** @param {CheckpointRow} row */
	const card = ({ id, number, label, at, files, paths, damaged }) => {
		const link = h(
			"a",
			{ class: "row", href: path`#/sessions/${session}/changes/${id}` },
			h("strong", {}, `${number}. ${label}`),
			h("small", {}, clock("relative", at)),
			h(
				"small",
				{ class: "line" },
				damaged ? "Its record is damaged" : `${count(files, "file")} · ${paths.join(", ")}`,
			),
		);
		return h("div", { class: "card" }, link);
	};
	const none = () => empty("No changes yet", "Each turn that changes files leaves a checkpoint here.");
	/** @param {CheckpointList} list */
	const draw = ({ folder, checkpoints, notes }) => [
		part("folder", folder, () => h("small", { class: "plain" }, folder)),
		...checkpoints.map((row) => part(`${row.id}`, row, () => card(row))),
		checkpoints.length === 0 && part("empty", null, none),
		notesPart(notes),
	];
	const list = live(
		signal,
		() => get(path`sessions/${session}/checkpoints`),
		draw,
		() => 10_000,
	);
	return page({ title: heading("Changes"), back: path`#/sessions/${session}` }, list.element);
}

/** @param {Context} context */
export function checkpoint({ parts: [session = "", id = ""], signal }) {
	const address = path`sessions/${session}/checkpoints/${id}`;
	/** @param {boolean} isOwn */
	const confirm = (isOwn) => {
		const input = randomId();
		const whose = isOwn ? "this session’s" : "another session’s";
		const body = h(
			"p",
			{},
			`This undoes ${whose} changes to files, from this checkpoint on. It can be undone in turn.`,
		);
		dialog({ title: "Roll back?", verb: "Roll back", isDestructive: true }, body, async () => {
			await post(`${address}/rollback`, { id: input });
			location.hash = path`#/sessions/${session}`;
		});
	};
	/** @param {CheckpointDiff} changed */
	const draw = ({ checkpoint: { label, at, own }, files, omitted, notes }) => [
		part("about", label, () => {
			const about = h("p", {}, h("strong", {}, label), " ", h("small", {}, clock("relative", at)));
			return h(
				"div",
				{ class: "bar" },
				about,
				button("Roll back…", () => confirm(own)),
			);
		}),
		...files.map((file, place) => part(`${place}`, file, () => fileCard(file))),
		notesPart(notes),
		omitted > 0 && part("omitted", omitted, () => h("p", {}, `${count(omitted, "more file")} did not fit.`)),
	];
	// A checkpoint grows only while its turn runs.
	const view = live(
		signal,
		() => get(address),
		draw,
		() => 30_000,
	);
	return page({ title: heading("Checkpoint"), back: path`#/sessions/${session}/changes` }, view.element);
}

/** @param {string | null | undefined} notes */
function notesPart(notes) {
	return notes ? part("notes", notes, () => h("div", { class: "notice" }, markdown(notes))) : null;
}

/** @param {FileDiff} file */
function fileCard({ path: name, change, added, removed, note, diff: hunks }) {
	const summary = [
		h("code", { class: "plain" }, name),
		change !== "modified" && badge(change, change === "added" ? "good" : "bad"),
		tally(added, removed),
	];
	const body = () => [note && h("p", { class: "note" }, note), hunks && diff(hunks)];
	return fold({ class: "card file", open: added + removed < LONG_LINES }, summary, body);
}
