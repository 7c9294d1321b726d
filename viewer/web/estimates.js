/* A report's profiles of a selection. They add up the times that the analyzer has charged, as far as the
 * report stores them. */
import {KIND, USER_CODE, eachPiece, entry, rowsOf} from "vt/data.js";
import {duration, instant} from "vt/format.js";
/** @import {Band, LinkSet, Matrix, Meta, Profile, Query, State, Traffic} from "vt/types.js" */

/** @typedef {{fn: number, calls: number, self: number, total: number,
 *             children: Map<string | number, Sums>}} Sums */

/** @typedef {(rank: number) => boolean} Chosen */

/** @param {number} fn @returns {Sums} */
const sums = (fn) => ({fn, calls: 0, self: 0, total: 0, children: new Map()});

/** The time and the calls of each state. Bins count no calls.
 * @param {Band} band @param {Query} query */
function tally(band, query) {
    /** @type {Map<State, {time: number, calls: number}>} */
    const states = new Map();
    /** @param {State} state */
    const of = (state) => entry(states, state,
        () => ({time: 0, calls: band.bins ? NaN : Number(state.fn === USER_CODE)}));
    eachPiece(band, query.start, query.end, (from, to, state, share) => {
        of(state).time += (to - from) * share;
    });
    for (const {start, end, state, calls} of band.spans ?? []) {
        const inside = Math.min(end, query.end) - Math.max(start, query.start);
        if (calls > 1 && inside > 0) of(state).calls += Math.round(calls * inside / (end - start));
        else if (start >= query.start && start < query.end) of(state).calls += calls;
    }
    return states;
}

const PLAIN_TREE = "A report has call paths and waiting only for its whole.";

/** @param {Sums} parent @param {number[]} party */
function asTable(parent, party = [0, 0]) {
    return [...parent.children.values()].sort((a, b) => b.self - a.self)
        .flatMap(({fn, calls, self, total}) => [...party, 0, fn, calls, Math.round(self), Math.round(total)]);
}

/** @param {Sums} parent @param {number} depth @returns {number[]} */
function asTree(parent, depth = 0) {
    return [...parent.children.values()].sort((a, b) => b.total - a.total).flatMap((node) =>
        [depth, node.fn, -1, node.calls, Math.round(node.self), Math.round(node.total), 0, ...asTree(node, depth + 1)]);
}

/** @param {Meta} meta @param {Map<string, Band>} bands @param {Query} query
 * @param {Chosen} chosen @param {boolean} classes @returns {Profile} */
export function partialProfile(meta, bands, query, chosen, classes) {
    const tracing = meta.functions.length - 2;
    /** @param {Sums} parent @param {number} fn */
    const child = (parent, fn) =>
        entry(parent.children, classes ? meta.functions[fn][1] : fn, () => sums(fn));
    const [flat, tree] = [sums(0), sums(0)];
    let step = 0;
    const threads = meta.threads.flatMap(({rank, number}, thread) => {
        const band = bands.get(`t${thread}`);
        if (!band || !chosen(rank)) return [];
        if (band.bins) step = band.step;
        const own = sums(0);
        for (const [state, {time, calls}] of tally(band, query)) {
            if (state.fn === tracing) continue;
            let node = tree;
            const passed = state.path.flatMap(({fn}) =>
                [child(flat, fn), child(own, fn), node = child(node, fn)]);
            for (const outer of new Set(passed)) outer.total += time;
            for (const inner of passed.slice(-3)) {
                inner.self += time;
                inner.calls += calls;
            }
        }
        return asTable(own, [rank, number]);
    });
    return {flat: asTable(flat), tree: {rows: asTree(tree), levels: []}, threads, cut: false, hasWaiting: false,
        treeRemark: classes ? undefined : {kind: "thinned", text: PLAIN_TREE},
        remarks: step ? [{kind: "estimated", text: `Estimated from timelines with a resolution of ${duration(step)}.`}]
            : []};
}

/** The stored rows of some ranks, which are exact, and which statistics have too.
 * @param {Meta} meta @param {Profile} whole @param {Chosen} chosen @param {boolean} classes
 * @param {Profile} part gives the tree, where there are timelines @returns {Profile} */
export function profileOfRanks(meta, whole, chosen, classes, part) {
    const rows = rowsOf(whole.threads, 7).filter(([rank]) => chosen(rank));
    const root = sums(0);
    for (const [, , , fn, calls, self, total] of rows) {
        const row = entry(root.children, classes ? meta.functions[fn][1] : fn, () => sums(fn));
        row.calls += calls;
        row.self += self;
        row.total += total;
    }
    return {...part, flat: asTable(root), threads: rows.flat(), remarks: [],
        treeRemark: part.remarks?.[0] ?? part.treeRemark,
        tree: part.tree.rows.length > 7 ? part.tree : {rows: asTree(root), levels: []}};
}

/** @param {(kind: number, name: "messages" | "collectives") => Matrix} matrix @returns {Traffic} */
function both(matrix) {
    return {messages: matrix(KIND.message, "messages"), collectives: matrix(KIND.collective, "collectives")};
}

/** @param {number[][]} cells @param {number} kind @param {Chosen} chosen */
function cellsOf(cells, kind, chosen) {
    return cells.filter(([row, column]) => chosen(row) || (kind === KIND.message && chosen(column))).flat();
}

/** Cells may repeat; the chart adds them up. @param {Traffic[]} parts @param {Chosen} chosen */
export function trafficOfRanks(parts, chosen) {
    return both((kind, name) => ({
        cells: cellsOf(parts.flatMap((part) => rowsOf(part[name].cells, 5)), kind, chosen),
        byNode: parts.some((part) => part[name].byNode), cut: parts.some((part) => part[name].cut)}));
}

/** @param {LinkSet} set @param {Traffic[]} slices @param {number} origin @param {number} width
 * @param {Query} query @param {Chosen} chosen @returns {Traffic} */
export function partialTraffic(set, slices, origin, width, query, chosen) {
    if (set.total === set.links.length) {
        return both((kind) => ({byNode: false, cut: false, cells: cellsOf(set.links
            .filter((link) => link.kind === kind && link.start >= query.start && link.start < query.end)
            .map((link) => [link.rank, kind === KIND.message ? link.peer : link.fn, 1, link.bytes,
                link.end - link.start]), kind, chosen)}));
    }
    const first = Math.floor((query.start - origin) / width);
    const last = Math.min(Math.ceil((query.end - origin) / width), slices.length);
    const [from, to] = [first, last].map((slice) => instant(origin + slice * width, width / 10));
    return {...trafficOfRanks(slices.slice(first, last), chosen),
        remarks: [{kind: "estimated", text: `Detail was cut: this is from ${from} to ${to}.`}]};
}
