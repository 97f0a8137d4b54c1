// The top of a conversation: its name, how it stands, and its menu.

/** @import { Account } from "../lib/view.js" */
/** @import { SessionStatus } from "api" */

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dollars, labelOf } from "../lib/format.js";
import { coalesce } from "../lib/time.js";
import { heading, retitle } from "../lib/view.js";
import { iconLink } from "../lib/widgets.js";
import { sessionMenu } from "./menu.js";

/** @param {SessionStatus} status */
function facts({ shared, model, context_percent, cost, processes, machine, folder }) {
	return [
		shared && "shared with a group",
		model,
		context_percent != null && `${context_percent}% of context`,
		cost && dollars(cost),
		processes && `${count(processes, "command")} running`,
		machine ? `${machine}:${folder}` : folder,
	];
}

/**
 * @param {string} session
 * @param {Account} account
 * @param {(command: string) => unknown} run
 * @param {AbortSignal} signal
 */
export function header(session, account, run, signal) {
	/** @type {import("./menu.js").Subject} */
	let subject = { id: session };
	const title = heading("Session");
	const line = h("small", { class: "line" });
	const hasFiles = account.commands.some((command) => command.name === "rollback");
	const element = h(
		"header",
		{},
		iconLink("back", "Back", "#/"),
		h("div", {}, title, line),
		hasFiles && iconLink("changes", "Changes", path`#/sessions/${session}/changes`),
		sessionMenu(() => subject, run),
	);
	/** @param {import("./menu.js").Subject} named */
	const rename = ({ id, name, title: start }) => {
		subject = { ...subject, id, name, title: start };
		if (!signal.aborted) retitle(title, labelOf(subject));
	};
	const refresh = coalesce(async () => {
		/** @type {SessionStatus | undefined} */
		const status = await get(path`sessions/${session}`).catch(() => undefined);
		if (!status) return;
		subject = { ...subject, model: status.model };
		line.textContent = facts(status).filter(Boolean).join(" · ");
		line.title = line.textContent;
	});
	return { element, rename, refresh };
}
