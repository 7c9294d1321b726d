/* The controls above the charts, and the keys. */
import {pointer} from "vt/axis.js";
import {closeDetails} from "vt/details.js";
import {byId} from "vt/dom.js";
import {duration, instant, parseRanks, parseTime} from "vt/format.js";
import {grouping} from "vt/layout.js";
import {complain, during} from "vt/loader.js";
import {savePng} from "vt/snapshot.js";
import {change, goTo, interval, panBy, picked, query, travel, view, zoomBy, zoomTo,
    zooms} from "vt/view.js";
/** @import {Source} from "vt/types.js" */

/** @type {Record<string, () => void>} */
const KEYS = {
    w: () => zoomBy(0.8, pointer.anchor),
    s: () => zoomBy(1.25, pointer.anchor),
    a: () => panBy(-0.1),
    d: () => panBy(0.1),
    b: () => travel("past"),
    backspace: () => travel("past"),
    f: () => travel("future"),
    0: () => zoomTo(0, Infinity),
    "/": () => byId("search").select(),
    "?": () => byId("help").click(),
    escape: closeDetails,
};

/** Goes to the next call of that name, and from the last to the first.
 * @param {Source} source @param {string} text */
async function search(source, text) {
    const call = picked();
    const name = call?.side === 0 ? source.metas[0].functions[call.function]?.[0] : "";
    const continues = call && name?.toLowerCase().includes(text.toLowerCase());
    const rest = {...query(), start: continues ? call.start + 1 : view.start, end: Infinity};
    const found = await source.find(rest, text) ?? await source.find({...rest, start: 0}, text);
    if (found) goTo(found);
    else complain(`No call or range has "${text}" in its name.`);
}

function applyInterval() {
    const [start, end] = ["start", "end"].map((id) => parseTime(byId(id).value));
    if (start < end) zoomTo(start, end);
    else complain("Give two times such as 1.5, 20ms or 300us, the earlier one first.");
}

/** @param {string} id @param {string} type @param {(value: string) => unknown} action */
function on(id, type, action) {
    byId(id).addEventListener(type, () => {
        complain("");
        during(Promise.resolve(action(byId(id).value.trim()))).catch(complain);
    });
}

/** @param {Source} source */
export function bindToolbar(source) {
    on("back", "click", KEYS.b);
    on("forward", "click", KEYS.f);
    on("whole", "click", KEYS[0]);
    on("start", "change", applyInterval);
    on("end", "change", applyInterval);
    on("rows", "change", (rows) => change({rows}));
    on("functions", "change", (functions) => change({functions}));
    on("filter", "change", (filter) => change({filter}));
    on("tag", "change", (tag) => source.fixed && /filter\s*\(/i.test(tag)
        ? complain("A report tags by name only; 'veritrace view' takes expressions.") : change({tag}));
    on("ranks", "change", (text) => {
        const ranks = text.replaceAll(" ", "");
        return parseRanks(ranks) ? change({ranks}) : complain("Give the ranks as a list such as 0-3,8.");
    });
    on("search", "next", (text) => text && search(source, text));
    on("theme", "click", () =>
        change({theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark"}));
    on("save", "click", () =>
        savePng(byId("charts"), `${source.metas[0].name.replace(/\.stf$/, "")}-${view.tab}.png`));
    if (source.fixed) {
        byId("filter").disabled = true;
        byId("filter").placeholder = source.fixed.filter || "not in a report";
    }
    addEventListener("keydown", (event) => {
        const {target, key} = event;
        if (target instanceof HTMLInputElement) {
            if (key === "Enter" && target.id === "search") target.dispatchEvent(new Event("next"));
            else if (key === "Enter" || key === "Escape") target.blur();
        } else if (Object.hasOwn(KEYS, key.toLowerCase()) && !event.ctrlKey && !event.metaKey && !event.altKey) {
            if (key !== "Escape") event.preventDefault();
            KEYS[key.toLowerCase()]();
        }
    });
}

/** @param {Source} source */
export function updateToolbar(source) {
    const [start, end] = interval();
    const values = {start: instant(start, (end - start) / 1e4, end), end: instant(end, (end - start) / 1e4),
        rows: grouping(source.metas[0]), functions: view.functions, ranks: view.ranks,
        filter: view.filter, tag: view.tag};
    for (const [id, value] of Object.entries(values)) byId(id).value = value;
    byId("length").textContent = duration(end - start);
    byId("back").disabled = zooms.past.length === 0;
    byId("forward").disabled = zooms.future.length === 0;
    byId("whole").disabled = view.end === Infinity;
}
