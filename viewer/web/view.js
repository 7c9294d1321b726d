/* What the page shows. All of it is in the URL's fragment, and each change is a step in the browser's
 * history. */
import {instant} from "vt/format.js";
import {during} from "vt/status.js";
/** @import {Query} from "vt/types.js" */

const DEFAULTS = {
    tab: "summary", start: 0, end: Infinity,
    rows: "", functions: "function",
    ranks: "", filter: "", tag: "", // as typed; see `accepted`
    opened: "", // nodes whose ranks are shown
    hidden: "", // layers and charts of the timeline
    pick: "",   // what the details are about; see picks.js
    frame: 0,   // the site whose source they show
    focus: 0,   // the node of the call tree that fills the flame graph
    follow: 0,  // reload whenever the trace has grown
    measure: "bytes", attribute: "duration", counter: 0, compared: 0, samples: "all", mapped: "outside",
    weak: 0, theme: "",
};
const NARROWEST = 20;
const GESTURE_MS = 500;

export const view = {...DEFAULTS};
/** The last values of these fields that were right. `members` has the ranks, by trace.
 * @type {{ranks: string, filter: string, tag: string, members?: Set<number>[]}} */
export const accepted = {ranks: "", filter: "", tag: ""};
/** What can be looked at. A report may have been made of some ranks, or with a filter. `run` tells
 * these traces from others of their names. */
export const extent = {start: 0, end: 1, ranks: "", filter: "", run: ""};
/** The place among this page's entries in the history, and the last of them. */
export const steps = {depth: 0, furthest: 0};

export const WHOLE = {start: 0, end: Infinity, ranks: "", filter: ""};

let listener = () => {};
let lastGesture = -Infinity;
let urlTimer = 0;

function fragment() {
    const changed = Object.entries(view).filter(([name, value]) =>
        value !== DEFAULTS[/** @type {keyof typeof view} */ (name)]);
    return `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value)]))}`;
}

/** Browsers limit the changes of a URL, so it follows a gesture with a delay. This ends the delay. */
function settleUrl() {
    if (urlTimer) history.replaceState(steps.depth, "", fragment());
    clearTimeout(urlTimer);
    urlTimer = 0;
}

/** @param {number} newDepth for an entry that the user has typed */
function readUrl(newDepth) {
    clearTimeout(urlTimer);
    urlTimer = 0;
    lastGesture = -Infinity;
    const given = new URLSearchParams(location.hash.slice(1));
    for (const [name, fallback] of Object.entries(DEFAULTS)) {
        const text = given.get(name);
        const value = typeof fallback === "number" ? Math.round(Number(text)) : text;
        Object.assign(view, {[name]: text === null || Number.isNaN(value) ? fallback : value});
    }
    Object.assign(view, fitted(...interval()));
    steps.depth = history.state ?? newDepth;
    steps.furthest = history.state === null ? newDepth : Math.max(steps.furthest, steps.depth);
    history.replaceState(steps.depth, "", fragment());
    listener();
}

/** @param {() => void} onChange */
export function watchView(onChange) {
    listener = onChange;
    addEventListener("popstate", () => readUrl(steps.depth + 1));
    readUrl(0);
}

/** Steps of one gesture, which follow each other closely, make one entry in the history.
 * @param {Partial<typeof view>} changes @param {boolean} [gesture] */
export function change(changes, gesture = false) {
    if (Object.entries(changes).every(([name, value]) => value === view[/** @type {keyof typeof view} */ (name)]))
        return;
    const continues = gesture && performance.now() - lastGesture < GESTURE_MS;
    lastGesture = gesture ? performance.now() : -Infinity;
    if (!continues) settleUrl();
    Object.assign(view, changes);
    if (continues) urlTimer ||= setTimeout(settleUrl, 100);
    else history.pushState(steps.furthest = ++steps.depth, "", fragment());
    listener();
}

/** As the browser's Back and Forward, but it never leaves the page. @param {1 | -1} direction */
export function travel(direction) {
    if (steps.depth + direction < 0 || steps.depth + direction > steps.furthest) return;
    settleUrl();
    steps.depth += direction;
    /* A browser keeps only so many entries, and says nothing if there is none to go to. */
    during(new Promise((arrived) => {
        addEventListener("popstate", arrived, {once: true});
        setTimeout(arrived, 2000);
    })).then(() => { steps.depth = history.state; });
    history.go(direction);
}

/** @returns {[number, number]} */
export function interval() {
    return [Math.max(view.start, extent.start), Math.min(view.end, extent.end)];
}

/** Moves an interval into the run, and keeps its width. @param {number} start @param {number} end */
export function fitted(start, end) {
    const width = Math.max(Math.round(end - start), NARROWEST);
    if (end <= start || !(width < extent.end - extent.start)) return {start: 0, end: Infinity};
    start = Math.round(Math.min(Math.max(start, extent.start), extent.end - width));
    return {start, end: start + width};
}

/** @param {number} start @param {number} end @param {boolean} [gesture] */
export function zoomTo(start, end, gesture = false) {
    change(fitted(start, end), gesture);
}

/** @param {number} factor @param {number} anchor the fraction of the width that stays in place */
export function zoomBy(factor, anchor) {
    const [start, end] = interval();
    const width = Math.max((end - start) * factor, NARROWEST);
    const first = start + (end - start - width) * anchor;
    zoomTo(first, first + width, true);
}

/** @param {number} fraction of the width */
export function panBy(fraction) {
    const [start, end] = interval();
    zoomTo(start + (end - start) * fraction, end + (end - start) * fraction, true);
}

/** @param {"opened" | "hidden"} list @param {string} item */
export function holds(list, item) {
    return view[list].split(".").includes(item);
}

/** @param {"opened" | "hidden"} list @param {string} item */
export function toggle(list, item) {
    const others = view[list].split(".").filter((other) => other && other !== item);
    change({[list]: (holds(list, item) ? others : [...others, item]).join(".")});
}

/** A tag is a filter expression, or else a part of a name. @param {string} tag */
export function isExpression(tag = accepted.tag) {
    return /^\s*(func|p2p|coll)filter\s*\(/i.test(tag);
}

/** @param {number} side @param {number} rank */
export function isSelected(side, rank) {
    return accepted.members?.[side].has(rank) ?? true;
}

/** @returns {Query} */
export function query() {
    return {start: view.start, end: view.end, ranks: accepted.ranks, filter: accepted.filter};
}

/** @returns {Query} */
export function taggedQuery() {
    return {...query(), tag: isExpression() ? accepted.tag : ""};
}

/** The ranks and the filter that apply, in words; "" if none does.
 * @param {boolean} [fixedOnly] just those that a report was made with */
export function restrictions(fixedOnly = false) {
    return (fixedOnly ? [extent] : [extent, accepted])
        .flatMap(({ranks, filter}) => [ranks && `ranks ${ranks}`, filter && `what passes ${filter}`])
        .filter(Boolean).join(", ");
}

/** The two ends, with the digits that the length calls for. @param {number[]} ends */
export function intervalTexts([start, end] = interval()) {
    return [instant(start, (end - start) / 1e4, end), instant(end, (end - start) / 1e4)];
}
