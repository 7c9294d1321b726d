/* What all charts follow: the interval, grouping and filter. It lives in the URL's fragment. */
import {parseRanks} from "vt/format.js";
/** @import {Instance, Query} from "vt/types.js" */

const DEFAULTS = {
    tab: "summary", start: 0, end: Infinity,
    rows: "", functions: "function", ranks: "", filter: "", tag: "",
    opened: "", // nodes whose ranks are shown
    hidden: "", // layers and charts of the timeline
    pick: "",   // side, thread, function, site, start and end of the chosen call
    measure: "bytes", attribute: "duration", counter: 0, compared: 0, samples: "all", theme: "",
};
const NARROWEST = 20;
const GESTURE_MS = 500;

export const view = {...DEFAULTS};
/** What can be looked at. */
export const extent = {start: 0, end: 1};
/** @type {{past: number[][], future: number[][]}} */
export const zooms = {past: [], future: []};

let listener = () => {};
let lastGesture = -Infinity;
let urlTimer = 0;

function writeUrl() {
    const changed = Object.entries(view).filter(([name, value]) =>
        value !== DEFAULTS[/** @type {keyof typeof view} */ (name)]);
    history.replaceState(null, "",
        `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value)]))}`);
}

function readUrl() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const [name, fallback] of Object.entries(DEFAULTS)) {
        const text = given.get(name);
        const value = typeof fallback === "number" ? Math.round(Number(text)) : text;
        Object.assign(view, {[name]: text === null || Number.isNaN(value) ? fallback : value});
    }
    if (!parseRanks(view.ranks)) view.ranks = "";
    Object.assign(view, fitted(...interval()));
    listener();
}

/** @param {() => void} onChange */
export function watchView(onChange) {
    listener = onChange;
    addEventListener("hashchange", readUrl);
    readUrl();
}

/** @param {Partial<typeof view>} changes @param {boolean} [often] browsers limit changes of URL */
export function change(changes, often = false) {
    Object.assign(view, changes);
    clearTimeout(urlTimer);
    if (often) urlTimer = setTimeout(writeUrl, 100);
    else writeUrl();
    listener();
}

/** @returns {[number, number]} */
export function interval() {
    return [Math.max(view.start, extent.start), Math.min(view.end, extent.end)];
}

/** @param {number} start @param {number} end */
function fitted(start, end) {
    const width = Math.max(Math.round(end - start), NARROWEST);
    if (end <= start || !(width < extent.end - extent.start)) return {start: 0, end: Infinity};
    start = Math.round(Math.min(Math.max(start, extent.start), extent.end - width));
    return {start, end: start + width};
}

/** Steps of one gesture, which follow each other closely, count as one zoom.
 * @param {number} start @param {number} end @param {boolean} [gesture] */
export function zoomTo(start, end, gesture = false) {
    const next = fitted(start, end);
    if (next.start === view.start && next.end === view.end) return;
    if (!gesture || performance.now() - lastGesture > GESTURE_MS)
        zooms.past.push([view.start, view.end]);
    lastGesture = gesture ? performance.now() : -Infinity;
    zooms.future.length = 0;
    change(next, gesture);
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

/** @param {"past" | "future"} direction */
export function travel(direction) {
    const [start, end] = zooms[direction].pop() ?? [];
    if (start === undefined) return;
    zooms[direction === "past" ? "future" : "past"].push([view.start, view.end]);
    lastGesture = -Infinity;
    change({start, end});
}

/** @param {number} side @param {Instance} call */
export function pick(side, call) {
    change({pick: [side, call.thread, call.function, call.site, call.start, call.end].join("_")});
}

/** @returns {Instance & {side: number} | null} */
export function picked() {
    const numbers = view.pick.split("_").map(Number);
    const [side, thread, fn, site, start, end] = numbers;
    return numbers.length === 6 && numbers.every(Number.isInteger)
        ? {side, thread, function: fn, site, start, end} : null;
}

/** Shows a call on the timeline, with some room around it. @param {Instance} call */
export function goTo(call) {
    const margin = Math.max((call.end - call.start) * 0.75, 500);
    zoomTo(call.start - margin, call.end + margin);
    view.tab = "timeline";
    pick(0, call);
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

/** A tag is a filter expression, or else a part of a name. */
export function tagIsExpression() {
    return /^\s*(func|p2p|coll)filter\s*\(/i.test(view.tag);
}

/** @returns {Query} */
export function query() {
    return {start: view.start, end: view.end, ranks: view.ranks, filter: view.filter};
}

/** @returns {Query} */
export function taggedQuery() {
    return {...query(), tag: tagIsExpression() ? view.tag : ""};
}

export const WHOLE = {start: 0, end: Infinity, ranks: "", filter: ""};
