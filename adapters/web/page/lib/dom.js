// Building elements. Strings become text nodes, and nothing here parses HTML.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {{[place: number]: Child, length: number}} Children An array. JSDoc allows no plainer cycle. */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * An attribute named `on…` is a listener. One that is false or null is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
	const element = document.createElement(tag);
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === "function") element.addEventListener(name.slice(2), value);
		else if (value === true) element.setAttribute(name, "");
		else if (value !== false && value != null) element.setAttribute(name, String(value));
	}
	append(element, children);
	return element;
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
	if (Array.isArray(child)) for (const each of child) append(parent, each);
	else if (child instanceof Node || (child && typeof child === "string")) parent.append(child);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
	parent.replaceChildren();
	append(parent, children);
}

/** @typedef {{key: string | number, version?: unknown, make: () => Element}} Part */

/** @type {WeakMap<Element, {key: string | number, version: string | undefined}>} */
const made = new WeakMap();

/**
 * Makes `parts` the children of `parent`. An element stays for as long as its key and version do,
 * and with it the focus, the selection and whatever is unfolded.
 * @param {Element} parent
 * @param {(Part | false | null | undefined)[]} parts
 */
export function reconcile(parent, parts) {
	const before = new Map([...parent.children].map((child) => [made.get(child)?.key, child]));
	const focused = document.activeElement;
	/** @type {(() => void)[]} */
	const handovers = [];
	const elements = parts.flatMap((part) => {
		if (!part) return [];
		const old = before.get(part.key);
		const version = JSON.stringify(part.version);
		if (old && made.get(old)?.version === version) return [old];
		const element = part.make();
		made.set(element, { key: part.key, version });
		if (old) handovers.push(handover(old, element));
		return [element];
	});
	const kept = new Set(elements);
	for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
	let next = parent.firstElementChild;
	for (const element of elements) {
		if (element === next) next = next.nextElementSibling;
		else parent.insertBefore(element, next);
	}
	if (focused !== document.activeElement) focus(focused);
	for (const finish of handovers) finish();
}

/** Gives a function that passes the focus and the scrolling on. @param {Element} old @param {Element} heir */
function handover(old, heir) {
	const states = controls(old).map((it) => ({
		left: it.scrollLeft,
		top: it.scrollTop,
		hasFocus: it === document.activeElement,
	}));
	return () =>
		controls(heir).forEach((control, place) => {
			const state = states[place];
			if (state?.left || state?.top) control.scrollTo(state);
			if (state?.hasFocus) focus(control);
		});
}

/** @param {Element | null} element */
export function focus(element) {
	if (element instanceof HTMLElement) element.focus({ preventScroll: true });
}

/** @param {Element} root */
function controls(root) {
	return [root, ...root.querySelectorAll("a, button, summary, input, [tabindex]")];
}

/**
 * A `details` element whose body is made when it is first opened.
 * @param {Attributes} attributes
 * @param {Child} summary
 * @param {() => Child} body
 */
export function fold(attributes, summary, body) {
	const details = h("details", attributes, h("summary", {}, summary));
	const makeBody = () =>
		details.open && details.children.length === 1 && details.append(h("div", {}, body()));
	details.addEventListener("toggle", makeBody);
	makeBody();
	return details;
}
