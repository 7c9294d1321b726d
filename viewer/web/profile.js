/* The function profile: flat, as load balance, and as a flame graph of the call tree. */
import {Card, thinned} from "vt/card.js";
import {entry, isMpi, largest, rowsOf, sum} from "vt/data.js";
import {bar, figure, fill, legend, make, nothing, swatch, table} from "vt/dom.js";
import {flameGraph} from "vt/flame.js";
import {count, duration, percent} from "vt/format.js";
import {grouping, nodesOf, partyName} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {HUES, LIBRARY_LEVELS, PROGRAM_LEVELS, looks} from "vt/palette.js";
import {accepted, query, view} from "vt/view.js";
/** @import {Look} from "vt/palette.js" */
/** @import {Chart, Meta, Profile, Source} from "vt/types.js" */

const MOST_ROWS = 300;
const LEGEND_ENTRIES = 8;

export const EXTREMES = thinned("Only the rows with the least and the most time in MPI are shown.");

/** @param {Meta} meta @param {Profile} profile */
function flatTable(meta, profile) {
    const lookOf = looks(meta);
    const all = rowsOf(profile.flat, 7);
    const most = largest(all.map((row) => row[5]));
    const rows = all.filter((row, i) => i < MOST_ROWS || lookOf({fn: row[3]}).tagged).slice(0, 2 * MOST_ROWS);
    return [table(["Function", "", "#Self", "#Total", "#Calls"], rows.map(([, , , fn, calls, self, total]) => {
        const look = lookOf({fn});
        const name = make(look.tagged ? "mark" : "span", "", swatch(look.colour), look.name);
        name.dataset.tip = `${look.name}\n${meta.functions[fn][1]}`;
        return [name, bar([{fraction: self / most, colour: look.colour}]), figure(duration(self), self),
            figure(duration(total), total), figure(count(calls), calls)];
    })), all.length > rows.length && nothing(`${count(all.length - rows.length)} more; tag a name to see it.`)];
}

/** Of more rows than fit, those at either extreme of time in MPI stay.
 * @template {{mpi: number}} T @param {T[]} rows */
export function extremes(rows) {
    if (rows.length <= MOST_ROWS) return rows;
    const sorted = [...rows].sort((a, b) => a.mpi - b.mpi);
    return [...sorted.slice(0, MOST_ROWS / 2), ...sorted.slice(-MOST_ROWS / 2)];
}

/** @param {Meta} meta @param {Profile} profile */
function balanceOf(meta, profile) {
    const lookOf = looks(meta);
    const nodes = nodesOf(meta);
    const level = grouping(meta);
    /** @type {Map<string, {name: string, mpi: number, times: Map<Look, number>}>} */
    const parties = new Map();
    for (const [rank, thread, , fn, , self] of rowsOf(profile.threads, 7)) {
        const name = partyName(meta, level === "node" ? nodes[rank] : rank) +
            (level === "thread" && thread > 0 ? `, thread ${thread}` : "");
        const party = entry(parties, name, () => ({name, mpi: 0, times: new Map()}));
        const look = lookOf({fn});
        party.times.set(look, (party.times.get(look) ?? 0) + self);
        party.mpi += isMpi(meta, fn) ? self : 0;
    }
    return [...parties.values()];
}

/** @param {Meta} meta @param {Profile} profile @param {ReturnType<typeof balanceOf>} rows */
function balanceTable(meta, profile, rows) {
    const lookOf = looks(meta);
    const totals = rows.map(({times}) => sum([...times.values()]));
    const most = largest(totals);
    return [legend(rowsOf(profile.flat, 7).filter((row) => row[5] > 0).slice(0, LEGEND_ENTRIES)
        .map(([, , , fn]) => lookOf({fn})).map(({name, colour}) => [name, colour])),
    table(["Who", "", "#Outside MPI", "#In MPI"], rows.map(({name, mpi, times}, i) => [name,
        bar([...times].filter(([, time]) => time > most / 2000).sort(([a], [b]) => b.order - a.order)
            .map(([look, time]) => ({fraction: time / most,
                colour: look.colour + (accepted.tag && !look.tagged ? "33" : ""),
                tip: `${look.name}\n${duration(time)}, ${percent(time / totals[i])} of ${name}`}))),
        figure(duration(totals[i] - mpi), totals[i] - mpi), figure(duration(mpi), mpi)]))];
}

/** @param {Source} source @returns {Chart} */
export function profileChart(source) {
    const [meta] = source.metas;
    const key = legend([["Program", PROGRAM_LEVELS[0]], ["Library", LIBRARY_LEVELS[0]], ["Waiting", HUES.waited]]);
    const [tree, flat, balance] =
        [new Card("tree", "Call tree", key), new Card("flat", "Flat profile"), new Card("balance", "Load balance")];
    const flame = flameGraph(meta);
    tree.body.append(flame.canvas);
    const root = make("div", "grid", tree.root, flat.root, balance.root);
    /** @type {Loader<Profile>} */
    const loader = new Loader(update);
    /** @type {Loader<Profile>} Waiting takes a replay, so it comes second. */
    const waited = new Loader(draw);

    function lacksWaiting() {
        return !source.fixed && view.functions !== "class";
    }

    function draw() {
        const profile = loader.value;
        const cut = profile?.cut && thinned("Detail was cut: the briefest rows are left out.");
        const parties = profile ? balanceOf(meta, profile) : [];
        const rows = extremes(parties);
        const marked = !loader.pending && !waited.pending && !waited.failure && lacksWaiting() ? waited.value : profile;
        tree.describe(loader, cut, "Widths are total times; a click zooms in.", profile?.treeRemark,
            waited.pending && "Finding the waits…");
        key.hidden = !marked?.hasWaiting;
        flat.describe(loader, cut);
        balance.describe(loader, cut, rows.length < parties.length && EXTREMES);
        if (!profile) return;
        flame.show((marked ?? profile).tree);
        fill(flat.body, ...flatTable(meta, profile));
        fill(balance.body, ...balanceTable(meta, profile, rows));
    }

    function update() {
        const asked = query();
        const classes = view.functions === "class";
        loader.want([asked, classes], () => source.profile(asked, classes, false));
        if (!loader.pending && lacksWaiting()) waited.want(asked, () => source.profile(asked, false, true));
        draw();
    }
    return {root, update};
}
