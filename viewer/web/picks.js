/* What the details are about, as the view's `pick`: a letter for the kind, then whole numbers. */
import {change, fitted, view} from "vt/view.js";
/** @import {Instance, Link} from "vt/types.js" */

/** The fields of each kind. A call has no letter. */
const KINDS = /** @type {const} */ ({
    "": ["side", "thread", "function", "site", "start", "end"],
    l: ["side", "kind", "thread", "peerThread", "tag", "start", "end"], // a link
    r: ["side", "index"], // a report of the checker
    s: ["place"], // a hot line
});

/** @template {keyof typeof KINDS} Kind @typedef {Record<(typeof KINDS)[Kind][number], number>} Fields */

/** @template {keyof typeof KINDS} Kind @param {Kind} kind @param {Fields<Kind>} fields */
export function picking(kind, fields) {
    const names = /** @type {readonly (keyof Fields<Kind>)[]} */ (KINDS[kind]);
    return {pick: kind + names.map((name) => fields[name]).join("_"), frame: 0};
}

/** Null unless the pick is of that kind.
 * @template {keyof typeof KINDS} Kind @param {Kind} kind @returns {Fields<Kind> | null} */
export function picked(kind) {
    const numbers = view.pick.slice(kind.length).split("_").map((text) => parseInt(text));
    const fits = view.pick.startsWith(kind) && numbers.length === KINDS[kind].length && numbers.every(Number.isInteger);
    return fits ? /** @type {Fields<Kind>} */ (Object.fromEntries(KINDS[kind].map((name, i) => [name, numbers[i]])))
        : null;
}

/** @param {number} side @param {Instance} call */
export function pickCall(side, call) {
    change(picking("", {side, ...call}));
}

/** @param {number} side @param {Link} link */
export function pickLink(side, link) {
    change(picking("l", {side, ...link}));
}

/** @param {number} side @param {Link} link */
export function isPickedLink(side, link) {
    return view.pick[0] === "l" && view.pick === picking("l", {side, ...link}).pick;
}

/** Shows a call on the timeline, with some room around it. @param {Instance} call */
export function goTo(call) {
    const margin = Math.max((call.end - call.start) * 0.75, 500);
    change({tab: "timeline", ...fitted(call.start - margin, call.end + margin), ...picking("", {side: 0, ...call})});
}
