/* A report has no server to ask, so it reads times and ranks itself, as analyzer/model/selection.c does. */
/** @import {Meta, Verdict} from "vt/types.js" */

/** @type {Record<string, number>} */
const UNITS = {s: 1e9, ms: 1e6, us: 1e3, ns: 1};

/** @param {string} field @param {string} text @returns {Verdict} */
export function parseTime(field, text) {
    const match = /^\+?((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(s|ms|us|ns)?$/.exec(text);
    return match ? {time: Math.min(Math.round(Number(match[1]) * UNITS[match[2] ?? "s"]), 2 ** 62)}
        : {error: `${field} takes a time such as 1.5, 20ms or 300us, not '${text}'`};
}

/** @param {number} first @param {number} last @param {number} step */
function range(first, last, step = 1) {
    return Array.from({length: Math.floor((last - first) / step) + 1}, (_, i) => first + i * step);
}

/** The ranks, or why the text names none. @param {Meta} meta @param {string} text */
function ranksIn(meta, text) {
    const count = meta.hosts.length;
    const ranges = [];
    for (const part of text.split(",")) {
        const match = /^(\d+)(?:-(\d+)|:(?:(\d+)|n(?:-(\d+))?)(?::(0*[1-9]\d*))?)?$/i.exec(part);
        const [first, dashed, stop, less, step] = match?.slice(1) ?? [];
        const last = /n/i.test(part) ? count - Number(less ?? 0) : Number(dashed ?? stop ?? first);
        if (!(Number(first) <= last)) break;
        if (last >= count) return `ranks names rank ${last}, but the trace has ${count} ranks`;
        ranges.push(range(Number(first), last, Number(step ?? 1)));
    }
    if (ranges.length === text.split(",").length) return ranges.flat();
    const parts = meta.groups.filter(([name]) => name.toLowerCase() === text.toLowerCase());
    return parts.length > 0 ? parts.flatMap(([, first, last]) => range(Math.max(first, 0), Math.min(last, count - 1)))
        : `ranks takes a list such as 0-3,8 or a group of the trace, not '${text}'`;
}

/** A list is right if it is right for any of the traces. @param {Meta[]} metas @param {string} text
 * @returns {Verdict} */
export function parseRanks(metas, text) {
    const own = metas.map((meta) => ranksIn(meta, text));
    const right = own.find((ranks) => typeof ranks !== "string");
    const counts = metas.map(({hosts}) => hosts.length);
    if (!right) return {error: String(own[counts.indexOf(Math.max(...counts))])};
    return {ranks: own.map((ranks, side) => [...new Set(typeof ranks === "string" ? right : ranks)]
        .filter((rank) => rank < counts[side]).sort((a, b) => a - b))};
}
