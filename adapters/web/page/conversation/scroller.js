// The scrolling part of a conversation. It stays at the end as that grows, unless the reader has scrolled up.

import { h } from "../lib/dom.js";
import { iconButton } from "../lib/widgets.js";

const NEAR = 40;

export class Scroller {
	#isAtEnd = true;
	#lastTop = 0;
	#viewport;
	#toEnd = iconButton("down", "Go to the end", () => this.goToEnd());

	/** @param {HTMLElement} content @param {AbortSignal} signal */
	constructor(content, signal) {
		const named = { class: "viewport", role: "region", "aria-label": "Conversation", tabindex: 0 };
		const viewport = h("div", named, content);
		this.#viewport = viewport;
		this.#toEnd.hidden = true;
		this.element = h("div", { class: "scroller" }, viewport, this.#toEnd);
		viewport.onscroll = () => {
			const { scrollTop, scrollHeight, clientHeight } = viewport;
			// Content that grows also puts the end further away, and that is not the reader leaving.
			if (scrollHeight - scrollTop - clientHeight < NEAR) this.#stick(true);
			else if (scrollTop < this.#lastTop) this.#stick(false);
			this.#lastTop = scrollTop;
		};
		// What the reader unfolds must stay under their eyes.
		viewport.onclick = ({ target }) => {
			if (target instanceof Element && target.closest("details:not([open]) > summary")) this.#isAtEnd = false;
		};
		const sizes = new ResizeObserver(() => {
			if (this.#isAtEnd) this.goToEnd();
			else this.#stick(viewport.scrollHeight - viewport.scrollTop - viewport.clientHeight < NEAR);
		});
		sizes.observe(content);
		sizes.observe(viewport);
		signal.addEventListener("abort", () => sizes.disconnect());
	}

	/** @param {boolean} isAtEnd */
	#stick(isAtEnd) {
		this.#isAtEnd = isAtEnd;
		this.#toEnd.hidden = isAtEnd;
	}

	goToEnd() {
		this.#stick(true);
		this.#viewport.scrollTop = this.#viewport.scrollHeight;
		this.#lastTop = this.#viewport.scrollTop;
	}

	/** @param {Element} element */
	goTo(element) {
		this.#stick(false);
		element.scrollIntoView({ block: "center" });
	}

	/** Keeps what is in view there, while `change` adds something above it. @param {() => void} change */
	growUpwards(change) {
		const fromEnd = this.#viewport.scrollHeight - this.#viewport.scrollTop;
		change();
		this.#viewport.scrollTop = this.#viewport.scrollHeight - fromEnd;
	}

	/** For what is added below. */
	stay() {
		this.#isAtEnd = false;
	}
}
