/* The imbalance diagram: the run set against itself on a network without latency or limit. */
import {Card, thinned} from "vt/card.js";
import {entry, largest, rowsOf, sum} from "vt/data.js";
import {bar, figure, fill, legend, make, nothing, table} from "vt/dom.js";
import {duration, percent} from "vt/format.js";
import {grouping, nodesOf, partyName} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {HUES} from "vt/palette.js";
import {EXTREMES, extremes} from "vt/profile.js";
import {query} from "vt/view.js";
/** @import {Chart, Source, Summary} from "vt/types.js" */

const MOST_FUNCTIONS = 12;
const MEANING = "Interconnect is what an ideal network would save; imbalance is the waiting that would remain.";
/** @type {[string, string][]} */
const PARTS = [["Computation", HUES.computation], ["File I/O", HUES.io], ["Tracing", HUES.own],
    ["Interconnect", HUES.mpi], ["Imbalance", HUES.waiting]];
/** @type {[string, string][]} */
const CALL_PARTS = [["Transfer", HUES.mpi], ["Waiting", HUES.waiting]];

/** @param {[string, string][]} parts @param {number[]} times @param {number} whole */
function stacked(parts, times, whole) {
    return bar(parts.map(([name, colour], i) => ({fraction: times[i] / whole, colour,
        tip: `${name}\n${duration(times[i])}, ${percent(times[i] / sum(times))}`})));
}

/** @param {Source} source @returns {Chart} */
export function imbalanceChart(source) {
    const [meta] = source.metas;
    const nodes = nodesOf(meta);
    const total = new Card("imbalance", "Imbalance diagram", legend(PARTS));
    const calls = new Card("breakdown", "By MPI function", legend(CALL_PARTS));
    const root = make("div", "", total.root, calls.root);
    /** @type {Loader<Summary>} */
    const loader = new Loader(draw);

    /** @param {Summary} summary */
    function byParty(summary) {
        /** @type {Map<string, number[][]>} */
        const parties = new Map();
        const ranks = rowsOf(summary.ranks, 6);
        for (const [rank, ...times] of ranks)
            entry(parties, partyName(meta, grouping(meta) === "node" ? nodes[rank] : rank), () => []).push(times);
        /** @param {[string, number[][]]} party */
        const mean = ([name, members]) => {
            const times = PARTS.map((_, i) => sum(members.map((member) => member[i])) / members.length);
            return {name, times, mpi: times[3] + times[4]};
        };
        const rows = extremes([...parties].map(mean));
        rows.unshift(mean(["Mean of all", ranks.map((row) => row.slice(1))]));
        const most = largest(rows.map(({times}) => sum(times)));
        total.describe(loader, rows.length <= parties.size && EXTREMES, MEANING);
        return table(["Who", "", "#Computation", "#Interconnect", "#Imbalance"], rows.map(({name, times}) =>
            [name, stacked(PARTS, times, most), ...[0, 3, 4].map((i) => figure(duration(times[i]), times[i]))]));
    }

    function draw() {
        const summary = loader.value;
        const all = rowsOf(summary?.breakdown ?? [], 3).sort((a, b) => b[1] + b[2] - a[1] - a[2]);
        const rows = all.slice(0, MOST_FUNCTIONS);
        total.describe(loader);
        calls.describe(loader, all.length > rows.length && thinned(`The ${rows.length} with the most time.`));
        if (!summary) return;
        fill(total.body, summary.ranks.length > 0 ? byParty(summary) : nothing("Nothing to measure."));
        fill(calls.body, table(["Function", "", "#Transfer", "#Waiting"], rows.map(([fn, ...times]) =>
            [meta.functions[fn][0], stacked(CALL_PARTS, times, rows[0][1] + rows[0][2]),
                ...times.map((time) => figure(duration(time), time))])));
    }
    return {root, update() {
        const asked = query();
        loader.want(asked, () => source.summary(asked));
        draw();
    }};
}
