// The pictures of an event. An `img` can send no header, so they are fetched.

/** @import { Envelope } from "api" */
/** @import { Scene } from "./items.js" */

import { getFile, isTransient, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { pause } from "../lib/time.js";

/** @param {Envelope} event @param {Scene} scene @param {string} alt */
export function pictures(event, scene, alt) {
	const frames = (event.pictures ?? []).map((hash) => {
		const frame = h("a", { class: "picture", target: "_blank" });
		load(frame, path`sessions/${scene.session}/pictures/${hash}`, alt, scene.signal);
		return frame;
	});
	return frames.length > 0 && h("div", { class: "pictures" }, frames);
}

/** @param {HTMLAnchorElement} frame @param {string} address @param {string} alt @param {AbortSignal} signal */
async function load(frame, address, alt, signal) {
	while (!signal.aborted) {
		try {
			const src = URL.createObjectURL(await getFile(address));
			signal.addEventListener("abort", () => URL.revokeObjectURL(src));
			frame.href = src;
			return fill(frame, h("img", { src, alt }));
		} catch (error) {
			if (!isTransient(error)) return fill(frame, h("small", {}, "This picture is gone."));
			await pause(3000);
		}
	}
}
