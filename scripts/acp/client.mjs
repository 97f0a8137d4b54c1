// Drives `baton acp` with the official SDK's client, for tests/editor/outside.rs. Takes the binary's path.
// Prints every message of both sides, and what the SDK made of them, as one JSON object.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

/** @type {{editor: acp.AnyMessage[], agent: acp.AnyMessage[], updates: string[], outcomes: unknown[]}} */
const seen = { editor: [], agent: [], updates: [], outcomes: [] };

/** @param {acp.AnyMessage[]} record @returns {TransformStream<acp.AnyMessage, acp.AnyMessage>} */
function recording(record) {
	return new TransformStream({
		transform(message, stream) {
			record.push(structuredClone(message));
			stream.enqueue(message);
		},
	});
}

const baton = spawn(process.argv[2], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const output = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(baton.stdout));
const wire = acp.ndJsonStream(Writable.toWeb(baton.stdin), output);
const outgoing = recording(seen.editor);
outgoing.readable.pipeTo(wire.writable).catch(() => {});
const stream = { writable: outgoing.writable, readable: wire.readable.pipeThrough(recording(seen.agent)) };

let cancel = async () => {};
let hasAllowed = false;

const editor = acp
	.client({ name: "baton-tests" })
	.onNotification("session/update", async ({ params: { update } }) => {
		seen.updates.push(update.sessionUpdate);
		if (JSON.stringify(update).includes('"text":"half')) await cancel();
	})
	// The first request is allowed. The second is left for Baton to withdraw.
	.onRequest("session/request_permission", async ({ params: { options }, signal }) => {
		const option = options.find(({ kind }) => kind === "allow_once");
		if (option && !hasAllowed) {
			hasAllowed = true;
			return { outcome: { outcome: "selected", optionId: option.optionId } };
		}
		await Promise.all([once(signal, "abort"), cancel()]);
		return { outcome: { outcome: "cancelled" } };
	});

await editor.connectWith(stream, async (agent) => {
	const setup = { cwd: process.cwd(), mcpServers: [] };
	await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
	await agent.request("session/close", await agent.request("session/new", setup));
	const { sessions } = await agent.request("session/list", { cwd: setup.cwd });
	const { sessionId } = sessions[0];
	await agent.request("session/resume", { ...setup, sessionId });
	await agent.request("session/load", { ...setup, sessionId });
	cancel = () => agent.notify("session/cancel", { sessionId });
	for (const text of ["ask2", "ask3", "ask4", "/title bills"]) {
		const answer = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
		seen.outcomes.push(answer.stopReason);
	}
	await agent.request("session/close", { sessionId });
	const unknown = agent.request("session/load", { ...setup, sessionId: "nope" });
	await unknown.catch((error) => seen.outcomes.push(error.code));
});

baton.stdin.end();
console.log(JSON.stringify(seen));
