/* What the details are about, as the view's `pick`: a letter for the kind, whole numbers, and which
 * run they are of. A URL outlasts a rerun, in which the numbers would name something else. */
import {change, extent, fitted, isSelected, view} from "vt/view.js";
/** @import {Instance, Link, Meta} from "vt/types.js" */

/** The fields of each kind. A call has no letter. */
const KINDS = /** @type {const} */ ({
    "": ["side", "thread", "function", "site", "start", "end"],
    l: ["side", "kind", "thread", "peerThread", "tag", "start", "end"], // a link
    r: ["side", "index"], // an alarm
    s: ["place"], // a hot line
});

/** @template {keyof typeof KINDS} Kind @typedef {Record<(typeof KINDS)[Kind][number], number>} Fields */

/** @template {keyof typeof KINDS} Kind @param {Kind} kind @param {Fields<Kind>} fields */
export function picking(kind, fields) {
    const names = /** @type {readonly (keyof Fields<Kind>)[]} */ (KINDS[kind]);
    return {pick: `${kind}${names.map((name) => fields[name]).join("_")}.${extent.run}`, frame: 0};
}

/** Null unless the pick is of that kind.
 * @template {keyof typeof KINDS} Kind @param {Kind} kind @returns {Fields<Kind> | null} */
export function picked(kind) {
    const [pick, run] = view.pick.split(".");
    const numbers = pick.slice(kind.length).split("_").map((text) => parseInt(text));
    const fits = run === extent.run && pick.startsWith(kind) && numbers.length === KINDS[kind].length &&
        numbers.every(Number.isInteger);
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

/** Shows an alarm on its timeline, with the time in which its cause lies if that is known.
 * @param {Meta[]} metas @param {number} side @param {number} index */
export function goToAlarm(metas, side, index) {
    const {thread, time, since} = metas[side].alarms[index];
    const ranks = isSelected(side, metas[side].threads[thread].rank) ? view.ranks : "";
    const margin = since === undefined ? Infinity : Math.max((time - since) * 3, 5000);
    change({tab: side === 0 ? "timeline" : "compare", ranks, ...fitted(time - margin, time + margin),
        ...picking("r", {side, index})});
}

/** The thread of the picked call or alarm, if that is in this trace. @param {Meta} meta @param {number} side */
export function pickedThread(meta, side) {
    const [call, alarm] = [picked(""), picked("r")];
    return (call?.side === side ? call : alarm?.side === side ? meta.alarms[alarm.index] : undefined)?.thread;
}
