/* Checks what the user has typed, or the URL holds, before any chart follows it. A server does that
 * with the command line's parsers. */
import {duration, instant} from "vt/format.js";
import {connection, setProblem} from "vt/status.js";
import {accepted, extent, isExpression, view, zoomTo} from "vt/view.js";
/** @import {Source, Verdict} from "vt/types.js" */

const FIELDS = /** @type {const} */ (["ranks", "filter", "tag"]);

const checked = {ranks: "", filter: "", tag: "", renewals: 0};
let underWay = 0;

/** @param {Verdict} verdict */
function problemOf({error, column, warning}) {
    return error ? {text: error, column} : warning ? {text: warning, mild: true} : undefined;
}

/** @param {Source} source @param {typeof FIELDS[number]} field */
async function acceptField(source, field) {
    const text = checked[field] = view[field];
    /** @type {Verdict} */
    const verdict = text === "" || (field === "tag" && !isExpression(text)) ? {} : await source.check(field, text);
    if (text !== checked[field]) return;
    if (!verdict.error) accepted[field] = text;
    if (!verdict.error && field === "ranks") accepted.members = verdict.ranks?.map((list) => new Set(list));
    setProblem(field, problemOf(verdict));
}

/** Until then, charts would ask for the wrong thing. */
export function isChecked() {
    return underWay === 0;
}

/** Moves what is right from the view to `accepted`. @param {Source} source */
export async function acceptInput(source) {
    const due = FIELDS.filter((field) => view[field] !== checked[field] || checked.renewals !== connection.renewals);
    checked.renewals = connection.renewals;
    underWay += due.length;
    await Promise.allSettled(due.map((field) => acceptField(source, field)));
    underWay -= due.length;
}

/** Selects an interval, as far as the run has it. False after an error.
 * @param {Source} source @param {(string | number)[]} edges texts, or times that are known */
export async function acceptInterval(source, edges) {
    const verdicts = await Promise.all(edges.map(async (edge, i) => typeof edge === "number"
        ? /** @type {Verdict} */ ({time: edge})
        : source.check(i ? "end" : "start", edge.replaceAll(" ", "").replace(/[µμ]/, "u"))));
    const [start = NaN, end = NaN] = verdicts.map(({time}) => time);
    const what = source.fixed ? "report" : "run";
    if (start >= extent.end - 1) verdicts[0].error = `The ${what} ends at ${duration(extent.end - 1)}.`;
    else if (end <= start) verdicts[1].error = "The end must be later than the start.";
    else if (end <= extent.start) verdicts[1].error = `The ${what} starts at ${instant(extent.start, 1)}.`;
    verdicts.forEach((verdict, i) => setProblem(i ? "end" : "start", problemOf(verdict)));
    if (verdicts.some(({error}) => error)) return false;
    zoomTo(Math.max(start, extent.start), Math.min(end, extent.end));
    return true;
}
