// Calling the API. Paths are relative, so that the page works under a proxy's prefix.

import { load } from "./storage.js";

/** Sends "reachable" and "unreachable" as requests end, and "signed-out". */
export const server = new EventTarget();

export const AWAY = "Baton cannot be reached. Check the connection, and that it is running.";
/** The server allows a member four. */
const AT_ONCE = 3;
const READ_TIMEOUT = 20_000;

/** Its message is Markdown. The status is 0 if Baton did not answer. */
export class ApiError extends Error {
	/** @param {number} status @param {string} message */
	constructor(status, message) {
		super(message);
		this.status = status;
	}
}

/** @param {unknown} error */
export function statusOf(error) {
	return error instanceof ApiError ? error.status : undefined;
}

/** Whether the same request may work later. @param {unknown} error */
export function isTransient(error) {
	return [0, 408, 429, 503].includes(statusOf(error) ?? -1);
}

/**
 * A template tag that keeps each value within its part of the address.
 * @param {TemplateStringsArray} pieces
 * @param {(string | number)[]} values
 */
export function path(pieces, ...values) {
	return String.raw(pieces, ...values.map(encodeURIComponent));
}

function away() {
	server.dispatchEvent(new Event("unreachable"));
	return new ApiError(0, AWAY);
}

/** Gives a response that is a success. @param {string} address @param {RequestInit} init */
export async function request(address, init) {
	const headers = { "Baton-Key": load("key") ?? "", "Content-Type": "application/json" };
	const response = await fetch(`v1/${address}`, { ...init, headers }).catch((error) => {
		throw error.name === "AbortError" ? error : away();
	});
	const problem = response.ok ? null : await response.json().catch(() => null);
	// Without Baton's own form, a 5xx is from a proxy that found nothing behind it.
	if (response.status >= 500 && !problem?.error) throw away();
	server.dispatchEvent(new Event("reachable"));
	if (response.ok) return response;
	if (response.status === 401 && address !== "sign-in") server.dispatchEvent(new Event("signed-out"));
	const fallback = `A proxy in front of Baton refused this, with the status ${response.status}.`;
	throw new ApiError(response.status, problem?.error ?? fallback);
}

let running = 0;
/** @type {((value?: unknown) => void)[]} */
const waiting = [];

/** @param {string} address @param {() => RequestInit} init @param {"json" | "blob"} form */
async function exchange(address, init, form) {
	if (running >= AT_ONCE) await new Promise((resolve) => waiting.push(resolve));
	else running += 1;
	try {
		const response = await request(address, init());
		return await response[form]().catch(() => Promise.reject(away()));
	} finally {
		const next = waiting.shift();
		if (next) next();
		else running -= 1;
	}
}

/** @param {string} address @returns {Promise<any>} */
export function get(address) {
	return exchange(address, () => ({ signal: AbortSignal.timeout(READ_TIMEOUT) }), "json");
}

/** @param {string} address @returns {Promise<Blob>} */
export function getFile(address) {
	return exchange(address, () => ({ signal: AbortSignal.timeout(10 * READ_TIMEOUT) }), "blob");
}

/** @param {string} address @param {unknown} [value] @returns {Promise<any>} */
export function post(address, value = {}) {
	const body = JSON.stringify(value);
	// A slow line is given a second for each 20 kB.
	const signal = () => AbortSignal.timeout(READ_TIMEOUT + Math.ceil(body.length / 20));
	return exchange(address, () => ({ method: "POST", body, signal: signal() }), "json");
}

/** `crypto.randomUUID` is missing on plain HTTP. */
export function randomId() {
	return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");
}
