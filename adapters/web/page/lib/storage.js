// What the page keeps in the browser. Two servers may share an origin under different paths.

const PREFIX = `baton:${location.pathname}:`;

/** @param {string} name @returns {any} */
export function load(name) {
	return JSON.parse(localStorage.getItem(PREFIX + name) ?? "null");
}

/** An empty value is removed. @param {string} name @param {unknown} value */
export function save(name, value) {
	try {
		if (value) localStorage.setItem(PREFIX + name, JSON.stringify(value));
		else localStorage.removeItem(PREFIX + name);
	} catch {
		// With the quota used up, the page goes on with what it has in memory.
	}
}

/** @param {string} start */
export function names(start) {
	const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
	return keys.map((key) => key.slice(PREFIX.length));
}

export function forgetAll() {
	for (const name of names("")) save(name, null);
}
