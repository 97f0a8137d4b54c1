// Checks each of the agent's messages against the official schema. Takes a file that client.mjs printed.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Ajv2020 } from "ajv/dist/2020.js";

/** @typedef {{id?: unknown, method?: string, params?: unknown, result?: unknown, error?: unknown}} Message */

/** @type {{$defs: Record<string, {"x-method"?: string}>}} */
const schema = createRequire(import.meta.url)("@agentclientprotocol/sdk/schema/v1/schema.json");
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp");

/** @type {{editor: Message[], agent: Message[]}} */
const { editor, agent } = JSON.parse(readFileSync(process.argv[2], "utf8"));

/** @param {string | undefined} method @param {RegExp} ending */
function typeOf(method, ending) {
	const types = Object.entries(schema.$defs);
	return types.find(([name, type]) => ending.test(name) && method && type["x-method"] === method)?.[0];
}

/**
 * The schema's root lets any payload pass as an extension, so each is checked against its method's own type.
 * @param {Message} message
 * @returns {[string | undefined, unknown]}
 */
function payloadOf({ id, method, params, result, error }) {
	if (method) return [typeOf(method, id === undefined ? /Notification$/ : /Request$/), params];
	if (error) return ["Error", error];
	return [typeOf(editor.find((sent) => sent.method && sent.id === id)?.method, /Response$/), result];
}

for (const message of agent) {
	const [type, payload] = payloadOf(message);
	if (!type || !ajv.validate("acp", message) || !ajv.validate(`acp#/$defs/${type}`, payload)) {
		console.error(`${JSON.stringify(message)} does not fit ${type ?? "any method"}: ${ajv.errorsText()}`);
		process.exit(1);
	}
}
console.log(`${agent.length} messages fit the schema.`);
