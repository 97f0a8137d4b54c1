// Signing in with a link.

import { ApiError, post, statusOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { save } from "../lib/storage.js";
import { heading } from "../lib/view.js";
import { field, form, problem } from "../lib/widgets.js";

/** @param {string} link */
export function codeIn(link) {
	return /#\/sign-in\/([\w-]+)/.exec(link)?.[1];
}

/** The cookie that comes with the key is the other half of the sign-in. @param {string} code */
export async function redeem(code) {
	const { key } = await post("sign-in", { code }).catch((error) => {
		throw statusOf(error) === 401
			? new ApiError(401, "That link is used or has expired. Get a new one.")
			: error;
	});
	save("key", key);
}

/**
 * An app on a home screen is not where links open, so one can be pasted.
 * @param {() => unknown} signedIn
 * @param {unknown} [error] Why the last link did not work.
 */
export function signInView(signedIn, error) {
	const link = h("input", { name: "link", required: true, autocomplete: "off", autocapitalize: "off" });
	const submit = h("button", { type: "submit", class: "primary" }, "Sign in");
	const advice = ["Run ", h("code", {}, "baton web"), ", or send ", h("code", {}, "/web"), " to your bot."];
	const pasteForm = form(field("Or paste the link here", link), submit, async () => {
		const code = codeIn(link.value);
		if (!code) throw new ApiError(400, "That is not a sign-in link. Paste the whole of it.");
		await redeem(code);
		await signedIn();
	});
	return h(
		"div",
		{ class: "sign-in" },
		h("img", { src: "icon.svg", alt: "" }),
		heading("Sign in"),
		h("p", {}, advice, " Then open the link that you get."),
		Boolean(error) && problem(error),
		pasteForm,
	);
}
