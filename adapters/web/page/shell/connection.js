// Says so while the server cannot be reached.

import { server } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";

export function connectionNotice() {
	const notice = h("div", { class: "connection", role: "status" });
	server.addEventListener("reachable", () => fill(notice));
	server.addEventListener("unreachable", () => {
		if (!notice.firstChild) fill(notice, h("p", {}, "Baton cannot be reached. Reconnecting…"));
	});
	return notice;
}
