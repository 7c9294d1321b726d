/* The controls above the charts, and the keys. */
import {pointer} from "vt/axis.js";
import {byId} from "vt/dom.js";
import {duration} from "vt/format.js";
import {acceptInterval} from "vt/input.js";
import {grouping} from "vt/layout.js";
import {goTo, picked} from "vt/picks.js";
import {savePng} from "vt/snapshot.js";
import {complain, during, setProblem, showProblems} from "vt/status.js";
import {WHOLE, accepted, change, interval, intervalTexts, panBy, query, restrictions, steps, travel, view, zoomBy,
    zoomTo} from "vt/view.js";
/** @import {Source} from "vt/types.js" */

const TIMES = ["start", "end"];

/** @type {Record<string, () => void>} */
const KEYS = {
    w: () => zoomBy(0.8, pointer.anchor),
    s: () => zoomBy(1.25, pointer.anchor),
    a: () => panBy(-0.1),
    d: () => panBy(0.1),
    b: () => travel(-1),
    backspace: () => travel(-1),
    f: () => travel(1),
    0: () => {
        zoomTo(0, Infinity);
        showInterval();
    },
    "/": () => byId("search").select(),
    "?": () => byId("help").click(),
    escape: () => change({pick: "", frame: 0}),
};

/** What each field was last given by the page. @type {Record<string, string>} */
const written = {};
let shownInterval = "";

/** Goes to the next call of that name: after the chosen one if that is in sight, else from the left edge
 * on, and from the last to the first.
 * @param {Source} source @param {string} text */
async function search(source, text) {
    setProblem("search");
    if (!text) return;
    const call = picked("");
    const name = call?.side === 0 ? source.metas[0].functions[call.function]?.[0] : "";
    const continues = call && name?.toLowerCase().includes(text.toLowerCase()) &&
        call.start >= view.start && call.start < view.end;
    const rest = {...query(), start: continues ? call.start + 1 : view.start, end: Infinity};
    const found = await source.find(rest, text) ?? await source.find({...rest, start: 0}, text);
    if (found) return goTo(found);
    const hidden = (rest.ranks || rest.filter) && await source.find(WHOLE, text);
    const hiders = [rest.ranks && "Ranks", rest.filter && "Filter"].filter(Boolean).join(" and ");
    setProblem("search", {text: hidden ? `Every call with "${text}" in its name is hidden by ${hiders}.`
        : `No call or range ${source.fixed ? "in this report " : ""}has "${text}" in its name.`});
}

/** Leaves alone what the user is in the middle of typing. @param {string} id @param {string} value */
function write(id, value) {
    const field = byId(id);
    if (field !== document.activeElement || field.value === written[id] || !(field instanceof HTMLInputElement))
        field.value = written[id] = value;
}

/** This also mends wrong times. */
function showInterval() {
    shownInterval = String(interval());
    intervalTexts().forEach((text, i) => {
        write(TIMES[i], text);
        setProblem(TIMES[i]);
    });
}

/** @param {Source} source */
async function applyInterval(source) {
    const edges = TIMES.map((id, i) => byId(id).value === written[id] ? interval()[i] : byId(id).value);
    if (await acceptInterval(source, edges)) showInterval();
}

/** The field grows with its text, so all of an expression is in sight. @param {string} id */
function fitToText(id) {
    byId(id).style.minWidth = `min(${Math.max(byId(id).value.length + 3, 8)}ch, 85vw)`;
}

/** @param {Source} source */
function save(source) {
    const [{name}] = source.metas;
    const caption = [byId("about").textContent, intervalTexts().join(" to "),
        restrictions() && `only ${restrictions()}`, accepted.tag && `tagged: ${accepted.tag}`];
    return savePng(byId("charts"), `${name.replace(/\.stf$/, "")}-${view.tab}.png`, name,
        caption.filter(Boolean).join(" · "));
}

/** @param {string} id @param {string} type @param {(value: string) => unknown} action */
function on(id, type, action) {
    byId(id).addEventListener(type, () => during(Promise.resolve(action(byId(id).value.trim()))).catch(complain));
}

/** @param {KeyboardEvent} event */
function takeKey(event) {
    const {target, key} = event;
    if (target instanceof HTMLInputElement) {
        if (key === "Enter" && target.id === "search") target.dispatchEvent(new Event("next"));
        else if (key === "Enter" || key === "Escape") target.blur();
    } else if (Object.hasOwn(KEYS, key.toLowerCase()) && !event.ctrlKey && !event.metaKey && !event.altKey) {
        if (key !== "Escape") event.preventDefault();
        KEYS[key.toLowerCase()]();
    }
}

/** @param {Source} source */
export function bindToolbar(source) {
    on("back", "click", KEYS.b);
    on("forward", "click", KEYS.f);
    on("whole", "click", KEYS[0]);
    for (const id of TIMES) on(id, "change", () => applyInterval(source));
    for (const id of ["rows", "functions", "filter", "tag"]) on(id, "change", (value) => change({[id]: value}));
    for (const id of ["filter", "tag"]) on(id, "input", () => fitToText(id));
    on("ranks", "change", (text) => change({ranks: text.replace(/\s*([,:-])\s*(?=\d)/g, "$1")}));
    on("search", "input", () => setProblem("search"));
    on("search", "next", (text) => search(source, text));
    on("theme", "click", () =>
        change({theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark"}));
    on("save", "click", () => save(source));
    byId("filter").disabled = !!source.fixed;
    if (source.fixed) byId("filter").placeholder = "not in a report";
    addEventListener("keydown", takeKey);
    addEventListener("resize", showProblems);
}

/** @param {Source} source */
export function updateToolbar(source) {
    const [start, end] = interval();
    const values = {rows: grouping(source.metas[0]), functions: view.functions, ranks: view.ranks,
        filter: source.fixed?.filter ?? view.filter, tag: view.tag};
    for (const [id, value] of Object.entries(values)) write(id, value);
    for (const id of ["filter", "tag"]) fitToText(id);
    if (shownInterval !== String(interval())) showInterval();
    byId("length").textContent = duration(end - start);
    byId("back").disabled = steps.depth === 0;
    byId("forward").disabled = steps.depth === steps.furthest;
}
