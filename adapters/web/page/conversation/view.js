// The view of one session. It ties together the transcript, the running step, the questions and the composer.

/** @import { Context } from "../lib/view.js" */
/** @import { Accepted, Activity, Button, Envelope } from "api" */
/** @import { Scene } from "./items.js" */
/** @import { Outgoing } from "./outbox.js" */
/** @import { Item } from "./timeline.js" */

import { get, isTransient, path, randomId } from "../lib/api.js";
import { fill, h, reconcile } from "../lib/dom.js";
import { prepare } from "../lib/markdown.js";
import { pause, poll } from "../lib/time.js";
import { part } from "../lib/view.js";
import { announce, button, problem } from "../lib/widgets.js";
import { approvalCard } from "./approval.js";
import { nothingSaid } from "./blank.js";
import { Composer } from "./composer.js";
import { goalPanel } from "./goal.js";
import { header } from "./header.js";
import { drawItem, message, notice } from "./items.js";
import { followSwitch } from "./menu.js";
import { command, outbox, send, submit } from "./outbox.js";
import { pendingParts } from "./pending.js";
import { Scroller } from "./scroller.js";
import { Step } from "./step.js";
import { itemsOf } from "./timeline.js";
import { Transcript } from "./transcript.js";

/**
 * A command's answer that was given to its sender alone. `after` is where the log ended then.
 * @typedef {{id: string, line: string, text: string, buttons: Button[], after: number}} Answer
 */

/** @param {Context} context */
export function conversation(context) {
	return new Conversation(context).element;
}

class Conversation {
	#top = h("div", { class: "edge" }, h("p", { class: "loading" }, "Loading…"));
	#timeline = h("div", { class: "timeline" });
	#step = new Step();
	#bottom = h("div", { class: "timeline" });
	#goal = h("div", { class: "goal" });
	#question = h("div", { class: "question" });
	/** @type {Item[]} */
	#items = [];
	/** @type {Answer[]} */
	#answers = [];
	/** @type {Activity | undefined} */
	#activity;
	#isLoaded = false;
	#scene;
	#transcript;
	#header;
	#composer;
	#scroller;
	#refreshActivity;

	/** @param {Context} context */
	constructor(context) {
		const { account, query, signal } = context;
		const [session = ""] = context.parts;
		const run = (/** @type {string} */ line) => this.#run(line);
		const isCommand = (/** @type {string} */ text) =>
			account.commands.some(({ name }) => `/${name}` === text.split(/\s/, 1)[0]);
		/** @type {Scene} */
		const scene = { session, person: account.person, signal, unfolded: new Map(), run, isCommand };
		this.#scene = scene;
		this.#transcript = new Transcript(session);
		this.#header = header(session, account, run, signal);
		this.#composer = new Composer(session, context, {
			send: (text, files) => this.#send(text, files),
			stop: () => submit(session, { type: "interrupt", turn: this.#activity?.turn }),
		});
		const column = h("div", { class: "column" }, this.#top, this.#timeline, this.#step.element, this.#bottom);
		this.#scroller = new Scroller(column, signal);
		const dock = h("div", { class: "dock" }, this.#question, this.#composer.element);
		const { element } = this.#header;
		this.element = h("div", { class: "conversation" }, element, this.#goal, this.#scroller.element, dock);
		this.#composer.acceptDrops(this.element);

		outbox.addEventListener("change", () => this.#draw(), { signal });
		outbox.addEventListener(
			"accepted",
			(event) => this.#accepted(/** @type {CustomEvent} */ (event).detail),
			{
				signal,
			},
		);
		this.#refreshActivity = poll(signal, () => this.#fetchActivity());
		this.#live(Number(query.get("at")) || null).catch((error) => this.#fail(error));
	}

	/** @param {number | null} at The `seq` to show, by default the last. */
	async #live(at) {
		const { signal } = this.#scene;
		this.#draw();
		while (!this.#isLoaded && !signal.aborted) {
			try {
				await this.#transcript.open(at);
				this.#isLoaded = true;
			} catch (error) {
				if (!isTransient(error)) throw error;
				fill(this.#top, problem(error));
				await pause(2000);
			}
		}
		fill(this.#top);
		this.#drawLog();
		this.#header.refresh();
		const found = at && this.#items.findLast((item) => item.seq <= at);
		const sought = found && this.#timeline.querySelector(`[data-seq="${found.seq}"]`);
		if (sought) {
			sought.classList.add("sought");
			this.#scroller.goTo(sought);
		}
		if (!this.#transcript.hasLater) await this.#follow();
	}

	#follow() {
		const connected = () => {
			this.#step.reset();
			this.#refreshActivity();
		};
		return this.#transcript.follow({ connected, heard: (events) => this.#hear(events) }, this.#scene.signal);
	}

	/** @param {unknown} error */
	#fail(error) {
		const home = h("p", {}, h("a", { href: "#/" }, "Go to your sessions."));
		fill(this.#top);
		fill(this.#scroller.element, h("div", { class: "column stack" }, problem(error), home));
		this.element.classList.add("gone");
	}

	/** @param {Envelope[]} events */
	#hear(events) {
		for (const event of events) {
			this.#step.apply(event);
			if (event.type === "reply" || event.type === "failed") announce(event.text);
			if (event.type === "turn_ended" || event.type === "command_result") this.#header.refresh();
		}
		if (!events.some((event) => event.seq)) return this.#drawStep();
		this.#drawLog();
		this.#refreshActivity();
	}

	async #fetchActivity() {
		/** @type {Activity | undefined} */
		const activity = await get(path`sessions/${this.#scene.session}/activity`).catch(() => undefined);
		if (!activity) return;
		const { approval } = activity;
		if (approval && approval.id !== this.#activity?.approval?.id) {
			await prepare([approval.text]);
			announce(approval.text);
		}
		this.#activity = activity;
		this.#header.rename(activity);
		this.#draw();
	}

	/** @param {string} text @param {File[]} files */
	#send(text, files) {
		send(this.#scene.session, text, files);
		this.#scroller.goToEnd();
		if (this.#transcript.hasLater) location.hash = path`#/sessions/${this.#scene.session}`;
	}

	/** @param {string} line */
	async #run(line) {
		const id = randomId();
		const accepted = await command(this.#scene.session, line, id);
		await this.#accepted({ message: { id, session: this.#scene.session, text: line }, accepted });
		this.#scroller.goToEnd();
	}

	/** @param {{message: Pick<Outgoing, "id" | "session" | "text">, accepted: Accepted}} sent */
	async #accepted({ message: { id, session, text: line }, accepted }) {
		if (session !== this.#scene.session || followSwitch(accepted)) return;
		if (accepted.type === "answered") {
			await prepare([accepted.text]);
			this.#answers.push({ id, line, ...accepted, after: this.#transcript.end });
		}
		await this.#refreshActivity();
		this.#draw();
	}

	#drawLog() {
		const transcript = this.#transcript;
		this.#items = itemsOf(transcript.events, this.#scene.isCommand);
		const showEarlier = async () => {
			await transcript.loadEarlier();
			this.#scroller.growUpwards(() => this.#drawLog());
		};
		reconcile(this.#top, [
			Boolean(transcript.earlier) &&
				part("earlier", null, () => whenNear(button("Show earlier", showEarlier))),
		]);
		this.#draw();
	}

	#draw() {
		const { session, run } = this.#scene;
		const { queued = [], turn, goal, approval } = this.#activity ?? {};
		const logged = new Set(
			this.#transcript.events.flatMap((event) => ("input" in event && event.input) || []),
		);
		reconcile(this.#timeline, this.#timelineParts(logged));

		const edit = (/** @type {Outgoing} */ sent) => {
			this.#composer.restore(sent.text, sent.files);
			this.#draw();
		};
		const pending = pendingParts(session, queued, turn, logged, edit);
		const isEmpty = this.#isLoaded && !turn && !this.#timeline.firstChild && pending.length === 0;
		reconcile(this.#bottom, [
			this.#transcript.hasLater && part("later", null, () => this.#laterButton()),
			...pending,
			isEmpty && part("empty", null, nothingSaid),
		]);

		const isUnfolded = this.#goal.querySelector("details")?.open ?? false;
		reconcile(this.#goal, [goal && part("goal", goal, () => goalPanel(goal, isUnfolded, run))]);
		const ask = approval && (() => approvalCard(approval, this.#refreshActivity));
		const wasAnswering = this.#question.querySelector(":focus-visible");
		reconcile(this.#question, [ask && part("approval", approval.id, ask)]);
		if (wasAnswering && !wasAnswering.isConnected) this.#composer.focus();
		this.#composer.showStop(Boolean(turn));
		this.#drawStep();
	}

	/** The log's items, with the answers that are not in it in their places. @param {Set<string>} logged */
	#timelineParts(logged) {
		const items = this.#items.map((item) => {
			const version = [item.changed, item.isUndone];
			return { place: item.seq, ...part(`${item.seq}`, version, () => drawItem(item, this.#scene)) };
		});
		const answers = this.#answers.flatMap(({ id, line, text, buttons, after }) => {
			const isLogged = logged.has(id);
			if (isLogged && buttons.length === 0) return [];
			const draw = () => {
				const said = !isLogged && message(line, "Only you see this");
				return h("div", { class: "item stack" }, said, notice(isLogged ? "" : text, buttons, this.#scene));
			};
			const result = this.#items.findLast(({ event }) => "input" in event && event.input === id);
			return [{ place: result?.seq ?? after, ...part(id, isLogged, draw) }];
		});
		const thoughts = this.#step.kept.map(({ before, element }) => ({
			place: before - 0.5,
			...part(`thoughts ${before}`, null, () => element),
		}));
		return [...items, ...answers, ...thoughts].sort((a, b) => a.place - b.place);
	}

	#drawStep() {
		const isBusy = Boolean(this.#activity?.turn) && !this.#transcript.hasLater;
		this.#step.draw(isBusy && !this.#items.some((item) => item.isOpen), this.#timeline);
	}

	#laterButton() {
		const showLater = async () => {
			await this.#transcript.loadLater();
			this.#scroller.stay();
			this.#drawLog();
			if (!this.#transcript.hasLater) this.#follow().catch((error) => this.#fail(error));
		};
		const latest = h(
			"a",
			{ class: "button", href: path`#/sessions/${this.#scene.session}` },
			"Go to the latest",
		);
		return h("div", { class: "edge actions" }, button("Show later", showLater), latest);
	}
}

/** Presses a button whenever it scrolls into view. @param {HTMLElement} element */
function whenNear(element) {
	new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && element.click()).observe(element);
	return element;
}
