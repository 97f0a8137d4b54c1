// Starts the page: signs in, then shows the view that the address names.

/** @import { Account, Context } from "./lib/view.js" */

import { blank } from "./conversation/blank.js";
import { stopSending } from "./conversation/outbox.js";
import { conversation } from "./conversation/view.js";
import { get, isTransient, server, statusOf } from "./lib/api.js";
import { fill, focus, h } from "./lib/dom.js";
import { forgetAll, load, save } from "./lib/storage.js";
import { pause } from "./lib/time.js";
import { heading, page } from "./lib/view.js";
import { empty, liveRegions, problem } from "./lib/widgets.js";
import { connectionNotice } from "./shell/connection.js";
import { keepForOffline } from "./shell/install.js";
import { navigation } from "./shell/navigation.js";
import { codeIn, redeem, signInView } from "./shell/sign-in.js";
import { changes, checkpoint } from "./views/changes.js";
import { health } from "./views/health.js";
import { jobForm } from "./views/job-form.js";
import { job, jobs } from "./views/jobs.js";
import { sessions } from "./views/sessions.js";
import { spending } from "./views/spending.js";

/** @type {[RegExp, (context: Context) => HTMLElement][]} */
const VIEWS = [
	[/^\/?$/, sessions],
	[/^\/new$/, blank],
	[/^\/sessions\/([^/]+)$/, conversation],
	[/^\/sessions\/([^/]+)\/changes$/, changes],
	[/^\/sessions\/([^/]+)\/changes\/([^/]+)$/, checkpoint],
	[/^\/jobs$/, jobs],
	[/^\/jobs\/new$/, jobForm],
	[/^\/jobs\/([^/]+)$/, job],
	[/^\/jobs\/([^/]+)\/edit$/, jobForm],
	[/^\/spending$/, spending],
	[/^\/health$/, health],
];

const main = h("main");
const frame = h("div", { class: "frame" }, main);
let signedIn = new AbortController();
let shown = new AbortController();
/** @type {Account | undefined} */
let account;

function notFound() {
	const home = h("a", { href: "#/" }, "Go to your sessions.");
	return page({ title: heading("Not found") }, empty("There is nothing at this address", home));
}

/** Unlike `decodeURIComponent`, it takes a stray "%". @param {string} text */
function decode(text) {
	return new URLSearchParams(`text=${text.replaceAll("+", "%2B")}`).get("text") ?? "";
}

/** @param {(signal: AbortSignal) => HTMLElement} view */
function show(view) {
	shown.abort();
	shown = new AbortController();
	for (const dialog of document.querySelectorAll("dialog")) dialog.close();
	fill(main, view(shown.signal));
	// On a phone, focusing a field would bring the keyboard up over the view.
	const field = matchMedia("(pointer: fine)").matches && main.querySelector("textarea[data-first]");
	focus(field || main.querySelector("h1"));
}

function route() {
	if (codeIn(location.hash)) return void start();
	const [address = "", query] = location.hash.slice(1).split("?");
	const [pattern, view] = VIEWS.find(([pattern]) => pattern.test(address)) ?? [/^/, notFound];
	const parts = (pattern.exec(address) ?? []).slice(1).map(decode);
	const known = account;
	if (known) show((signal) => view({ account: known, parts, query: new URLSearchParams(query), signal }));
}

function leave() {
	signedIn.abort();
	stopSending();
	account = undefined;
	fill(frame, main);
}

/** @param {unknown} [error] */
function askToSignIn(error) {
	leave();
	show(() => signInView(start, error));
}

/** @returns {Promise<Account>} */
async function fetchAccount() {
	const [{ person }, commands] = await Promise.all([get("about"), get("commands")]);
	// Drafts outlast a sign-in that has lapsed, but are not shown to the next person.
	if (load("account")?.person !== person) {
		const key = load("key");
		forgetAll();
		save("key", key);
	}
	const fetched = { person, commands, isOwner: person === "owner" };
	save("account", fetched);
	return fetched;
}

async function start() {
	leave();
	const code = codeIn(location.hash);
	/** @type {unknown} */
	let refusal;
	if (code) {
		history.replaceState(null, "", "#/");
		refusal = await redeem(code).catch((error) => error);
	}
	if (!load("key")) return askToSignIn(refusal);
	try {
		account = await fetchAccount();
	} catch (error) {
		if (statusOf(error) === 401) return askToSignIn(refusal);
		account = isTransient(error) ? load("account") : undefined;
		if (!account) {
			show(() => page({ title: heading("Baton") }, problem(error)));
			return void pause(3000).then(start);
		}
	}
	signedIn = new AbortController();
	frame.prepend(navigation(account, signedIn.signal, askToSignIn));
	route();
}

document.body.append(connectionNotice(), frame, ...liveRegions);
server.addEventListener("signed-out", () => account && askToSignIn());
addEventListener("hashchange", route);
await start();
keepForOffline();
