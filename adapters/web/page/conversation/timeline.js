// Folds a session's logged events into the items that a reader sees. Pure functions, with no DOM.

/** @import { Envelope } from "api" */

/** @template {Envelope["type"]} Type @typedef {Extract<Envelope, {type: Type}>} EventOf */

/**
 * @typedef {object} Item
 * @property {number} seq Of the event that began it.
 * @property {number} changed The `seq` of the last event that concerns it.
 * @property {Envelope} event
 * @property {boolean} isUndone
 * @property {boolean} isOpen A call that is running, or a question that has no answer yet.
 * @property {EventOf<"tool_done">} [result]
 * @property {boolean} [allowed]
 * @property {Item[]} calls Those of its subagent.
 */

/** The events that undo, retry or a restore took out of the history. @param {Envelope[]} events */
function undone(events) {
	/** @type {Set<Envelope>} */
	const found = new Set();
	let head = Number.POSITIVE_INFINITY;
	for (const event of events.toReversed()) {
		if ((event.seq ?? 0) > head) found.add(event);
		else if (event.type === "head_moved") head = event.head ?? 0;
	}
	return found;
}

/** What a command did stays done. @param {Envelope} event @param {(text: string) => boolean} isCommand */
function isOfCommand(event, isCommand) {
	return event.type === "command_result" || (event.type === "message" && isCommand(event.text));
}

/** @param {Envelope[]} events Oldest first. @param {(text: string) => boolean} isCommand */
export function itemsOf(events, isCommand) {
	const takenBack = undone(events);
	/** @type {Item[]} */
	const items = [];
	/** @type {Map<string, {item: Item, parent?: Item}>} */
	const open = new Map();

	for (const event of events) {
		const seq = event.seq ?? 0;
		const isUndone = takenBack.has(event) && !isOfCommand(event, isCommand);
		/** @type {Item} */
		const item = { seq, changed: seq, event, isUndone, isOpen: false, calls: [] };
		/** @param {string} key @param {Partial<Item>} outcome */
		const close = (key, outcome) => {
			const found = open.get(key);
			if (found) Object.assign(found.item, outcome, { isOpen: false, changed: seq });
			if (found?.parent) found.parent.changed = seq;
			return open.delete(key);
		};
		switch (event.type) {
			case "tool": {
				// A subagent that continues after a restart is announced again.
				if (event.name === "delegate" && open.has(`call ${event.id}`)) break;
				close(`call ${event.id}`, {});
				const parent = open.get(`call ${event.parent}`)?.item;
				open.set(`call ${event.id}`, { item: Object.assign(item, { isOpen: true }), parent });
				(parent?.calls ?? items).push(item);
				if (parent) parent.changed = seq;
				break;
			}
			case "tool_done":
				// A fork or an import has the results alone.
				if (!close(`call ${event.id}`, { result: event })) items.push({ ...item, result: event });
				break;
			case "approval":
				open.set(`approval ${event.id}`, { item: Object.assign(item, { isOpen: true }) });
				items.push(item);
				break;
			case "approval_answered":
				close(`approval ${event.id}`, { allowed: event.allowed });
				break;
			case "turn_ended":
				for (const key of [...open.keys()]) close(key, {});
				break;
			case "turn_started":
			case "head_moved":
				break;
			default:
				items.push(item);
		}
	}
	return items.filter((item) => !isRedundant(item));
}

/** A message names its own files, and an approval shows its answer. @param {Item} item */
function isRedundant({ event, result }) {
	if (event.type === "message") return /^\/(approve|deny) \d+$/.test(event.text);
	return result?.name === "attach" && result.ok;
}

/** The Markdown in these events. @param {Envelope[]} events */
export function markdownIn(events) {
	return events.flatMap((event) => ("text" in event && event.type !== "message" ? [event.text] : []));
}
