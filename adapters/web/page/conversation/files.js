// Pictures and files. A link or an `img` can send no header, so they are fetched.

/** @import { Envelope } from "api" */
/** @import { Scene } from "./items.js" */
/** @import { EventOf } from "./timeline.js" */

import { getFile, isTransient, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { pause } from "../lib/time.js";
import { button } from "../lib/widgets.js";

/** @param {Envelope} event @param {Scene} scene @param {string} alt */
export function pictures(event, { session, signal }, alt) {
	const frames = (event.pictures ?? []).map((hash) =>
		picture(path`sessions/${session}/pictures/${hash}`, alt, signal),
	);
	return frames.length > 0 && h("div", { class: "pictures" }, frames);
}

/** @param {EventOf<"file">} event @param {Scene} scene */
export function sentFile({ name, bytes, seq }, { session, signal }) {
	const address = path`sessions/${session}/files/${seq ?? 0}`;
	return [
		/\.(png|jpe?g|gif|webp)$/i.test(name) && h("div", { class: "pictures" }, picture(address, name, signal)),
		button([icon("down"), name, " ", h("small", {}, size(bytes))], () => download(address, name)),
	];
}

/** @param {string} address @param {string} name */
export async function download(address, name) {
	const href = URL.createObjectURL(await getFile(address));
	h("a", { href, download: name }).click();
	setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} address @param {string} alt @param {AbortSignal} signal */
function picture(address, alt, signal) {
	const frame = h("a", { class: "picture", target: "_blank" });
	const load = async () => {
		try {
			const src = URL.createObjectURL(await getFile(address));
			signal.addEventListener("abort", () => URL.revokeObjectURL(src));
			frame.href = src;
			fill(frame, h("img", { src, alt }));
		} catch (error) {
			if (!isTransient(error)) fill(frame, h("small", {}, "This picture is gone."));
			else if (!signal.aborted) pause(3000).then(load);
		}
	};
	load();
	return frame;
}
