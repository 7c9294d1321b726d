/* Calls that never returned and ranks that died. They come from the trace's description, not from the
 * rows' own data, so they show at every zoom and in every grouping. */
import {GUTTER} from "vt/axis.js";
import {hatch} from "vt/bands.js";
import {entry, largest} from "vt/data.js";
import {capitalised, duration, instant, rankList} from "vt/format.js";
import {ink} from "vt/palette.js";
import {pickCall} from "vt/picks.js";
import {FONT, write} from "vt/surface.js";
/** @import {Hit, Stage} from "vt/overlays.js" */
/** @import {PlacedRow} from "vt/timeline.js" */
/** @import {Meta} from "vt/types.js" */

const FEW_RANKS = 8;

/** The ranks that ended unlike most others. @param {Meta} meta */
export function oddEndings(meta) {
    /** @type {Map<string, number[]>} */
    const groups = new Map();
    for (const {rank, number, ending, unfinished} of meta.threads) {
        if (number === 0) entry(groups, `${ending} ${unfinished?.function}`, () => []).push(rank);
    }
    return [...groups.values()].sort((a, b) => a.length - b.length).slice(0, -1)
        .filter((ranks) => ranks.length <= FEW_RANKS).flat();
}

/** @param {Meta} meta @param {number[]} threads */
function who(meta, threads) {
    const ranks = [...new Set(threads.map((thread) => meta.threads[thread].rank))];
    return `Rank${ranks.length > 1 ? "s" : ""} ${rankList(ranks).slice(0, 80)}`;
}

/** A line for each way in which the row's ranks died. @param {Meta} meta @param {PlacedRow} row */
export function deathsOf(meta, row) {
    /** @type {Map<string, number[]>} */
    const ways = new Map();
    for (const thread of row.threads) {
        const {ending} = meta.threads[thread];
        if (ending) entry(ways, ending, () => []).push(thread);
    }
    return [...ways].map(([ending, threads]) => `${who(meta, threads)}: ${ending}`);
}

/** Hatches a row of bins from where all of its threads that hang do so.
 * @param {Stage} stage @param {PlacedRow} row @returns {Hit[]} */
export function paintHang({surface, meta, side}, row) {
    const hanging = row.threads.filter((thread) => meta.threads[thread].unfinished);
    const calls = hanging.flatMap((thread) => meta.threads[thread].unfinished ?? []).sort((a, b) => a.start - b.start);
    const call = calls.at(-1);
    if (!call || call.start > surface.end || call.end < surface.start) return [];
    const [left, right] = [call.start, call.end].map((time) => Math.min(Math.max(surface.x(time), 0), surface.width));
    const top = row.top + Math.min(meta.threads[call.thread].unfinishedLevel, row.lanes - 1) * row.laneHeight;
    const middle = top + row.laneHeight / 2;
    const name = meta.functions[call.function][0];
    hatch(surface.pen, Math.min(left, right - 3), right, top, row.laneHeight - 1, true);
    const alike = calls.every((each) => each.function === call.function);
    const texts = [...alike ? [`${name} ${row.outcome}`] : [], capitalised(row.outcome)];
    surface.tag(texts, left, right, top, row.laneHeight);
    const reach = Math.min(row.laneHeight, right - left) / 2;
    return [{line: [left + reach, middle, right - reach, middle], reach: Math.max(reach, 3), target: () => ({
        tip: [name, `${duration(call.end - call.start)}, ${row.outcome}`, meta.sites[call.site], who(meta, hanging)],
        click: () => pickCall(side, call)})}];
}

/** Marks the label of a row with a dead rank, and the time from when all its ranks are dead.
 * @param {Stage} stage @param {PlacedRow} row @returns {Hit[]} */
export function paintDeath({surface, meta}, row) {
    const {pen} = surface;
    const deaths = deathsOf(meta, row);
    if (deaths.length === 0 || (row.minor && row.nested)) return [];
    const middle = row.top + row.laneHeight / 2;
    const height = row.lanes * row.laneHeight - 1;
    pen.fillStyle = ink("danger");
    pen.font = `700 ${FONT}`;
    pen.fillText("✕", GUTTER - 14, middle);
    const time = largest(row.threads.map((thread) => meta.threads[thread].last));
    const all = row.threads.every((thread) => meta.threads[thread].ending);
    const [left, right] = [Math.max(surface.x(time), GUTTER), GUTTER + surface.plotWidth];
    const inSight = all && time <= surface.end;
    if (inSight) {
        pen.globalAlpha = 0.13;
        pen.fillRect(left, row.top, right - left, height);
        pen.globalAlpha = 1;
        if (time >= surface.start) pen.fillRect(left, row.top, 3, height);
        pen.font = FONT;
        write(pen, deaths.join("; "), left + 9, middle, right - left - 12);
    }
    pen.font = FONT;
    return inSight ? [{line: [left + 6, middle, Math.max(right, left + 6), middle], reach: 7,
        target: () => ({tip: [`Last seen at ${instant(time, (surface.end - surface.start) / 1e4)}`, ...deaths]})}] : [];
}
