// Where a message is written. Its text is kept in the browser as it is typed.

/** @import { Context } from "../lib/view.js" */

import { fill, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { load, save } from "../lib/storage.js";
import { button, iconButton, toast } from "../lib/widgets.js";
import { completion } from "./completion.js";

const MAX_FILES = 100;
/** With this much in base64, a request is still within the server's limit. */
const MAX_BYTES = 20_000_000;

/** Files that were attached and not sent, by draft. @type {Map<string, File[]>} */
const attached = new Map();

export class Composer {
	#name;
	#input = h("textarea", { rows: 1, "aria-label": "Message", placeholder: "Message" });
	#chips = h("ul", { class: "chips", "aria-label": "Attached files" });
	#stop;

	/**
	 * @param {string} name Of the draft.
	 * @param {Context} context
	 * @param {{send: (text: string, files: File[]) => unknown, stop: () => unknown}} actions
	 */
	constructor(name, { account, signal }, { send, stop }) {
		const input = this.#input;
		const list = completion(input, account.commands);
		const picker = h("input", { type: "file", multiple: true, hidden: true });
		const submit = async () => {
			if (!input.value.trim() && this.#files.length === 0) return;
			input.readOnly = true;
			try {
				await send(input.value, this.#files);
			} finally {
				input.readOnly = false;
			}
			this.#files = [];
			this.#write("");
		};
		const sendButton = button(icon("up"), submit, { class: "icon primary", "aria-label": "Send" });
		this.#name = `draft:${name}`;
		this.#stop = iconButton("stop", "Stop", stop);
		this.#stop.classList.add("stop");
		this.#stop.hidden = true;
		const pick = iconButton("attach", "Attach files", () => picker.click());
		const row = h("div", {}, pick, picker, input, this.#stop, sendButton);
		this.element = h("div", { class: "composer" }, list.element, this.#chips, row);

		const loadDraft = () => {
			input.value = load(this.#name) ?? "";
			requestAnimationFrame(() => this.#fit());
		};
		loadDraft();
		addEventListener("storage", ({ key }) => key?.endsWith(this.#name) && loadDraft(), { signal });
		input.dir = "auto";
		input.dataset.first = "";
		input.oninput = () => {
			save(this.#name, input.value);
			this.#fit();
		};
		input.onkeydown = (event) => {
			// Safari ends an IME's composition before the key that ends it, which then has this code.
			if (event.isComposing || event.keyCode === 229) return;
			// A phone's keyboard has no Shift, so there Enter makes a new line.
			const isPhone = matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey;
			const sends = event.key === "Enter" && !event.shiftKey && !isPhone;
			const isTaken = list.takes(event);
			if (isTaken || sends) event.preventDefault();
			if (sends && !isTaken) sendButton.click();
		};
		input.onpaste = (event) => {
			// Cells copied from a spreadsheet come with a picture of themselves.
			const data = event.clipboardData;
			if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
			event.preventDefault();
			this.attach(data.files);
		};
		picker.onchange = () => {
			this.attach(picker.files ?? []);
			picker.value = "";
		};
		// The keyboard stays up.
		sendButton.onmousedown = (event) => event.preventDefault();
		this.attach([]);
	}

	get #files() {
		return attached.get(this.#name) ?? [];
	}

	set #files(files) {
		attached.set(this.#name, files);
		const chip = (/** @type {File} */ file) => {
			const remove = iconButton("close", `Remove ${file.name}`, () => {
				this.#files = this.#files.filter((other) => other !== file);
				this.#input.focus();
			});
			return h("li", {}, h("span", { class: "line" }, file.name), h("small", {}, size(file.size)), remove);
		};
		fill(this.#chips, files.map(chip));
	}

	/** @param {string} text */
	#write(text) {
		this.#input.value = text;
		this.#input.dispatchEvent(new Event("input"));
	}

	#fit() {
		this.#input.style.height = "auto";
		this.#input.style.height = `${this.#input.scrollHeight}px`;
	}

	/** @param {Iterable<File>} more */
	attach(more) {
		const files = [...this.#files, ...more];
		if (files.length > MAX_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_BYTES) {
			const limit = `${MAX_FILES} files and ${size(MAX_BYTES)}`;
			toast(`Not attached: a message takes ${limit} at most. Send fewer or smaller files at once.`, true);
		} else this.#files = files;
	}

	/** Puts a message that was not sent back, before what has been typed since. @param {string} text @param {File[]} files */
	restore(text, files) {
		this.#write([text, this.#input.value].filter(Boolean).join("\n\n"));
		this.attach(files);
		this.focus();
	}

	focus() {
		this.#input.focus();
	}

	/** @param {HTMLElement} area */
	acceptDrops(area) {
		area.ondragover = (event) => {
			if (!event.dataTransfer?.types.includes("Files")) return;
			event.preventDefault();
			this.element.classList.add("dropping");
		};
		area.ondragleave = () => this.element.classList.remove("dropping");
		area.ondrop = (event) => {
			this.element.classList.remove("dropping");
			if (!event.dataTransfer?.files.length) return;
			event.preventDefault();
			this.attach(event.dataTransfer.files);
		};
	}

	/** @param {boolean} isRunning */
	showStop(isRunning) {
		if (!isRunning && document.activeElement === this.#stop) this.#input.focus();
		this.#stop.hidden = !isRunning;
	}
}
