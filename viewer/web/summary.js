/* The first tab: how the run ended, where time went, and what to look at first. */
import {stackOf} from "vt/bands.js";
import {cycleChart, verdict} from "vt/cycle.js";
import {entry, rowsOf, sum} from "vt/data.js";
import {showAlarm} from "vt/details.js";
import {bar, button, card, figure, fill, make, nothing, swatch, table} from "vt/dom.js";
import {count, duration, percent} from "vt/format.js";
import {threadName} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {HUES, looks} from "vt/palette.js";
import {change, goTo, query} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Alarm, Chart, Meta, Scene, Source, Summary} from "vt/types.js" */

const MOST_STANDINGS = 32;
const OUTLINE_BINS = 1024;

/** @param {string} id @param {string} title @param {string} remark @param {Child[]} children */
function box(id, title, remark, ...children) {
    const {root, body, note} = card(id, title);
    note.textContent = remark;
    fill(body, ...children);
    return root;
}

/** @param {Summary} summary */
function timeSplit({split, fromStatistics}) {
    /** @type {[string, number, string][]} */
    const all = [
        ["Computation", split.computation, HUES.computation],
        [fromStatistics ? "MPI" : "Other time in MPI", split.mpi - split.waiting, HUES.mpi],
        ["Waiting for a late partner", split.waiting, HUES.waiting],
        ["OpenMP threads waiting for each other", split.openmp_wait, HUES.collective],
        ["OpenMP threads idle", split.openmp_idle, HUES.io],
        ["Calls to the GPU", split.gpu_calls, HUES.driver],
        ["MPI_Init and MPI_Finalize", split.mpi_setup, HUES.setup],
        ["Tracing", split.overhead, HUES.own],
        ["GPU kernels, beside the threads", split.gpu_kernels, HUES.gpu],
        ["GPU copies, beside the threads", split.gpu_transfers, HUES.gpu]];
    const whole = bar(all.slice(0, 8).map(([name, time, colour]) =>
        ({fraction: time / split.total, colour, tip: `${name}\n${percent(time / split.total)}`})));
    whole.classList.add("tall");
    return box("split", "Where time went", "Summed over threads", whole,
        table(["Activity", "#Time", "#Share"], all.filter(([, time]) => time > 0)
            .map(([name, time, colour]) => [make("span", "", swatch(colour), name),
                figure(duration(time), time), percent(time / split.total)])));
}

/** @param {Summary} summary */
function efficiencies({efficiency}) {
    /** @type {[string, string, number, string][]} */
    const rows = [
        ["parallel", "Parallel efficiency", 0, "The share of the run spent computing"],
        ["load_balance", "Load balance", 1, "Mean computation, divided by the largest"],
        ["communication", "Communication", 1, "The largest computation, divided by the runtime"],
        ["serialisation", "Serialisation", 2, "What dependencies would leave on an ideal network"],
        ["transfer", "Transfer", 2, "The runtime on an ideal network, divided by the real one"]];
    if (!efficiency.runtime) return box("efficiency", "Efficiency", "", nothing("Nothing to measure."));
    return box("efficiency", "Efficiency",
        `${duration(efficiency.runtime)} without MPI_Init and MPI_Finalize; on an ideal network ` +
        duration(efficiency.ideal_runtime ?? 0),
        table(["Factor", "", "#"], rows.map(([key, name, depth, meaning]) => {
            const value = efficiency[key] ?? NaN;
            const label = make("span", `depth${depth}`, name);
            label.dataset.tip = `${name}\n${meaning}`;
            return [label, bar([{fraction: value, colour: value < 0.8 ? HUES.waiting : HUES.blue}]),
                figure(percent(value), value)];
        })));
}

/** @param {Summary} summary */
function findings(summary) {
    const items = summary.findings.map(({kind, time, share, what, advice, worst}) => {
        const name = kind.replaceAll("_", " ").replace(/\b(mpi|gpu|io)\b|^./g, (text) => text.toUpperCase())
            .replace("nxn", "N×N");
        const item = button("finding", () => worst && goTo(worst),
            make("span", "share", percent(share), make("small", "", figure(duration(time), time))),
            make("span", "", make("b", "", name),
                make("p", "", what), make("p", "advice", advice)),
            worst && make("span", "go", "Worst instance →"));
        item.disabled = !worst;
        return item;
    });
    return box("findings", "Look at these first", "", ...items, items.length === 0 &&
        nothing(summary.fromStatistics ? "Statistics do not tell who waited for whom."
            : "No line loses a thousandth of the time to MPI."));
}

/** @param {Meta} meta @param {Summary} summary */
function topFunctions(meta, {functions, split}) {
    const lookOf = looks(meta);
    return box("top", "Most self time", "", table(["Function", "", "#Time", "#Share"],
        rowsOf(functions, 2).map(([fn, time]) => [meta.functions[fn][0],
            bar([{fraction: time / functions[1], colour: lookOf({fn}).colour}]),
            figure(duration(time), time), percent(time / split.total)])));
}

/** What is known before the replay is done. @param {Meta} meta @param {Scene} [scene] */
function firstLook(meta, scene) {
    const layers = stackOf(scene?.bands.get("j0")?.bins?.flat() ?? [], looks(meta), -1)
        .sort((a, b) => b.share - a.share);
    const whole = sum(layers.map(({share}) => share));
    return box("first-look", "Where time went", "Efficiencies and findings follow when the trace has been replayed.",
        table(["Function", "", "#Share"], layers.slice(0, 8).map(({look, share}) =>
            [look.name, bar([{fraction: share / layers[0].share, colour: look.colour}]), percent(share / whole)])));
}

/** @param {Meta} meta @param {Summary} summary @param {Chart | false} cycle */
function ending(meta, summary, cycle) {
    const inCycle = new Set(summary.circle);
    const standings = [true, false].flatMap((wanted) => summary.standings.filter(({thread}) =>
        inCycle.has(meta.threads[thread].rank) === wanted));
    const root = box("ending",
        cycle ? `${verdict(meta)}: each rank waits for the next` : "The run did not end normally",
        summary.ending, cycle && cycle.root, make("div", "",
            ...standings.slice(0, MOST_STANDINGS).map(({thread, text, call}) =>
                button("entry", () => call && goTo(call), make("b", "", threadName(meta, thread)), text)),
            standings.length > MOST_STANDINGS && nothing("'veritrace summary' groups the other ranks.")));
    root.classList.add("alert");
    return root;
}

/** @param {Meta} meta */
function reports(meta) {
    /** @type {Map<string, Alarm[]>} */
    const checks = new Map();
    for (const alarm of [...meta.alarms].sort((a, b) => a.time - b.time))
        entry(checks, alarm.check, () => []).push(alarm);
    const root = box("reports", "Reports of the checker", "", ...[...checks].map(([check, alarms]) =>
        button("entry", () => {
            change({tab: "timeline"});
            showAlarm(0, alarms[0]);
        }, make("b", "", check), `${alarms.length > 1 ? `${count(alarms.length)} listed, first on ` : ""}` +
            `${threadName(meta, alarms[0].thread)}: ${alarms[0].text.split("\n")[0]}`)));
    root.classList.add("alert");
    return root;
}

/** @param {Source} source @returns {Chart} */
export function summaryChart(source) {
    const [meta] = source.metas;
    const root = make("div", "grid");
    /** @type {Loader<Summary>} */
    const loader = new Loader(draw, root);
    /** @type {Loader<Scene>} */
    const outline = new Loader(draw);

    function draw() {
        const summary = loader.value;
        const notes = new Set([summary?.note, ...meta.notes, ...summary?.notes ?? []].filter(Boolean));
        const cycle = !!summary && summary.circle.length > 0 && cycleChart(meta, summary);
        fill(root, notes.size > 0 && make("div", "notes", ...[...notes].map((note) => make("p", "", note))),
            summary && !summary.normal && ending(meta, summary, cycle),
            meta.alarms.length > 0 && reports(meta),
            ...summary ? [timeSplit(summary), efficiencies(summary), findings(summary),
                topFunctions(meta, summary)]
                : [firstLook(meta, outline.value)]);
        if (cycle) cycle.update();
    }
    return {root, update() {
        const asked = query();
        loader.want(asked, () => source.summary(asked));
        if (!loader.value) outline.want(asked, () => source.scene(0, asked, ["j0"], OUTLINE_BINS));
        draw();
    }};
}
