// Waiting, and doing things again while the page is in view.

/** Ends early when the network or the page comes back. @param {number} ms */
export function pause(ms) {
	return new Promise((resolve) => {
		const over = new AbortController();
		const end = () => resolve(over.abort());
		addEventListener("online", end, { signal: over.signal });
		document.addEventListener("visibilitychange", end, { signal: over.signal });
		setTimeout(end, ms);
	});
}

export async function visible() {
	while (document.hidden) await pause(60_000);
}

/**
 * Gives a function that runs `work`, or once more afterwards if it is running already.
 * @param {() => Promise<unknown>} work
 */
export function coalesce(work) {
	let isWanted = false;
	/** @type {Promise<void> | undefined} */
	let running;
	const drain = async () => {
		while (isWanted) {
			isWanted = false;
			await work().catch(reportError);
		}
		running = undefined;
	};
	return () => {
		isWanted = true;
		running ??= drain();
		return running;
	};
}

/**
 * Runs `work` now and every few seconds. Gives a function that runs it at once.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} work
 */
export function poll(signal, work, every = () => 3000) {
	const run = coalesce(async () => signal.aborted || work());
	(async () => {
		while (!signal.aborted) {
			await run();
			await pause(every());
			await visible();
		}
	})();
	return run;
}
