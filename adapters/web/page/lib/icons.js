// Line drawings on a grid of 24.

const PATHS = {
	sessions: "M4 5h16v11H10l-4 4v-4H4z",
	jobs: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2",
	spending: "M5 20v-8M12 20V4M19 20V9",
	health: "M3 12h4l3-7 4 14 3-7h4",
	changes: "M6 3h8l4 4v14H6zM9 11h6M12 8v6M9 17h6",
	plus: "M12 5v14M5 12h14",
	back: "m15 5-7 7 7 7",
	forward: "m9 5 7 7-7 7",
	up: "M12 19V5M6 11l6-6 6 6",
	down: "M12 5v14M6 13l6 6 6-6",
	stop: "M7 7h10v10H7z",
	more: "M5 11v2M12 11v2M19 11v2",
	attach: "M16 8v8a4 4 0 0 1-8 0V6a2.5 2.5 0 0 1 5 0v10",
	close: "M6 6l12 12M18 6 6 18",
	check: "m5 13 4 4L19 7",
	copy: "M9 9h11v11H9zM5 15H4V4h11v1",
	leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

/** @typedef {keyof typeof PATHS} IconName */

const SVG = "http://www.w3.org/2000/svg";

/** @param {IconName} name */
export function icon(name) {
	const svg = document.createElementNS(SVG, "svg");
	svg.setAttribute("viewBox", "0 0 24 24");
	svg.setAttribute("aria-hidden", "true");
	svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
	return svg;
}
