// Hands the page's files to the service worker.

export async function keepForOffline() {
	// Plain HTTP has no service workers, except on loopback.
	if (!navigator.serviceWorker) return;
	// The content security policy lets no other string become a script's address.
	const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", {
		createScriptURL: () => "worker.js",
	});
	const isFirstVisit = !navigator.serviceWorker.controller;
	const registration = await navigator.serviceWorker
		.register(policy?.createScriptURL("") ?? "worker.js")
		.catch(() => undefined);
	if (!registration || !isFirstVisit) return;
	const loaded = performance.getEntriesByType("resource").map((entry) => entry.name);
	const files = loaded.filter((address) => /\.(js|css|svg)$/.test(address));
	(await navigator.serviceWorker.ready).active?.postMessage([...new Set([location.pathname, ...files])]);
}
