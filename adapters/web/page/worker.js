// Keeps a copy of the page's own files, so that it opens while the server is away. The API is never cached.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
	// The API is called with fetch(), whose requests have no destination.
	if (event.request.method === "GET" && event.request.destination) {
		event.respondWith(freshOrKept(event.request));
	}
});

// The files of the first visit were loaded before this worker began.
worker.addEventListener("message", (event) => {
	event.waitUntil(caches.open("page").then((cache) => cache.addAll(event.data)));
});

/** @param {Request} request */
async function freshOrKept(request) {
	const cache = await caches.open("page");
	const fresh = await fetch(request).catch(() => Response.error());
	// A sign-in code must not be kept.
	const address = request.url.replace(/#.*/, "");
	if (!fresh.ok) return (await cache.match(address)) ?? fresh;
	await cache.put(address, fresh.clone());
	return fresh;
}
