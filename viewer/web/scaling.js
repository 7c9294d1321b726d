/* Several runs against their numbers of ranks: speed-up, efficiencies, and the call paths that stop scaling. */
import {Card, thinned} from "vt/card.js";
import {largest} from "vt/data.js";
import {bar, figure, fill, legend, make, menu, nothing, table} from "vt/dom.js";
import {count, duration, percent, roundStep, several} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {HUES, SERIES, ink} from "vt/palette.js";
import {Surface} from "vt/surface.js";
import {change, query, view} from "vt/view.js";
/** @import {Chart, Run, Scaling, Source} from "vt/types.js" */

/** @typedef {{name: string, colour: string, of: (run: Run) => number | null, dashed?: boolean}} Series */

const HEIGHT = 200;
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 30, 10, 24];
const INSET = 16;

/** @type {Series[]} */
const SPEEDUP = [{name: "Speed-up", colour: HUES.blue, of: (run) => run.speedup},
    {name: "Ideal", colour: HUES.setup, of: (run) => run.ideal, dashed: true}];
/** @type {Series[]} */
const EFFICIENCIES = /** @type {const} */ ([["Scaling", "scaling"], ["Computation", "computation"],
    ["Load balance", "loadBalance"], ["Serialisation", "serialisation"], ["Transfer", "transfer"]])
    .map(([name, key], i) => ({name, colour: SERIES[i], of: (run) => run[key]}));

/** @param {number} ratio */
const factor = (ratio) => Number.isFinite(ratio) ? ratio.toFixed(2) : "–";

/** @param {number[]} values */
function linearScale(values) {
    const highest = Math.max(1, ...values);
    const step = roundStep(highest / 5);
    const ticks = Array.from({length: Math.ceil(highest / step - 1e-9) + 1}, (_, i) => i * step);
    return {ticks, height: (/** @type {number} */ value) => value / largest(ticks)};
}

/** On this scale, the ideal speed-up is a straight line. @param {number[]} values */
function doublingScale(values) {
    const low = Math.floor(Math.log2(Math.min(1, ...values)) + 1e-9);
    const high = Math.ceil(Math.log2(Math.max(2, ...values)) - 1e-9);
    return {ticks: Array.from({length: high - low + 1}, (_, i) => 2 ** (low + i)),
        height: (/** @type {number} */ value) => (Math.log2(value) - low) / (high - low)};
}

/** Lines over the numbers of ranks, which are on a logarithmic scale.
 * @param {string} id @param {string} title @param {Series[]} series @param {(value: number) => string} text
 * @param {(values: number[]) => {ticks: number[], height: (value: number) => number}} scaleOf */
function lineChart(id, title, series, text, scaleOf) {
    /** @type {Run[]} */
    let runs = [];
    /** Runs on equal numbers of ranks stand side by side. @param {number} i */
    const x = (i) => {
        const distinct = new Set(runs.map(({ranks}) => ranks)).size === runs.length;
        const places = runs.map(({ranks}, position) => distinct ? Math.log(ranks / runs[0].ranks) : position);
        const along = places[i] / largest(places);
        return LEFT + INSET + (along || 0) * (surface.width - LEFT - RIGHT - INSET);
    };
    /** @type {Surface} */
    const surface = new Surface(title, (left) => {
        const run = runs.find((_, i) => Math.abs(x(i) - left) < 20);
        return run && {tip: [`${run.name}, ${several(run.ranks, "rank")}`,
            ...series.map(({name, of}) => `${name}: ${text(of(run) ?? NaN)}`)]};
    });
    /** @param {Run[]} all */
    function show(all) {
        const pen = surface.begin(HEIGHT);
        const {ticks, height} = scaleOf((runs = all).flatMap((run) => series.map(({of}) => of(run) || 1)));
        /** @param {number} value */
        const y = (value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - height(value));
        pen.textAlign = "right";
        for (const value of ticks) {
            pen.fillStyle = ink("line");
            pen.fillRect(LEFT, Math.round(y(value)), surface.width - LEFT - RIGHT + INSET, 1);
            pen.fillStyle = ink("muted");
            pen.fillText(text(value).replace(/\.0+\b/, ""), LEFT - 6, y(value));
        }
        pen.fillText("Ranks", LEFT - 6, HEIGHT - 7);
        pen.textAlign = "center";
        runs.forEach(({ranks}, i) => pen.fillText(count(ranks), x(i), HEIGHT - 7));
        for (const {colour, of, dashed} of [...series].reverse()) {
            const points = runs.flatMap((run, i) => of(run) === null ? [] : [[x(i), y(of(run) ?? 0)]]);
            Object.assign(pen, {strokeStyle: colour, fillStyle: colour, lineWidth: 2});
            pen.setLineDash(dashed ? [5, 4] : []);
            pen.stroke(new Path2D(points.map((point, i) => `${i ? "L" : "M"}${point.join(" ")}`).join("")));
            for (const [left, top] of dashed ? [] : points)
                pen.fill(new Path2D(`M${left - 3.5} ${top}a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0 -7 0`));
        }
    }
    const card = new Card(id, title);
    card.body.append(surface.canvas, legend(series.map(({name, colour}) => [name, colour])));
    return {card, show};
}

/** @param {Run[]} runs */
function runTable(runs) {
    const most = largest(runs.map(({runtime}) => runtime));
    return table(["Trace", "", "#Ranks", "#Runtime", "#Speed-up", ...EFFICIENCIES.map(({name}) => `#${name}`)],
        runs.map((run) => [run.name, bar([{fraction: run.runtime / most, colour: HUES.blue}]),
            figure(count(run.ranks), run.ranks), figure(duration(run.runtime), run.runtime),
            figure(factor(run.speedup ?? NaN), run.speedup ?? NaN),
            ...EFFICIENCIES.map(({of}) => figure(percent(of(run) ?? NaN), of(run) ?? NaN))]));
}

/** @param {Scaling} scaling */
function pathTable({runs, paths}) {
    if (paths.length === 0)
        return nothing("No call path loses a hundredth of the last run's time against ideal scaling.");
    return table(["Function", "Routine", "", "#Lost", ...runs.map(({ranks}) => `#On ${count(ranks)}`)],
        paths.map(({name, routine, path, lost, times}) => {
            const place = make("span", "", routine);
            place.dataset.tip = [name, ...path.split(" > ")].join("\n");
            return [name, place, bar([{fraction: lost / paths[0].lost, colour: HUES.waiting}]),
                ...[lost, ...times].map((time) => time < 0 ? "–" : figure(duration(time), time))];
        }));
}

/** @param {Source} source @returns {Chart} */
export function scalingChart(source) {
    const choice = menu("Kind of scaling", [["0", "The same problem (strong)"], ["1", "A growing problem (weak)"]],
        (weak) => change({weak: Number(weak)}));
    const charts = [lineChart("speedup", "Speed-up", SPEEDUP, factor, doublingScale),
        lineChart("efficiencies", "Efficiencies", EFFICIENCIES, percent, linearScale)];
    const [runs, paths] = [new Card("runs", "Runs", choice), new Card("scaling-paths", "Call paths that stop scaling")];
    /** @type {Loader<Scaling>} */
    const loader = new Loader(draw);

    function draw() {
        const scaling = loader.value;
        for (const {card, show} of charts) {
            card.describe(loader);
            show(scaling?.runs ?? []);
        }
        runs.describe(loader, ...scaling?.runs.map(({name, normal}) =>
            !normal && `${name} is of a run that did not end normally, so its speed-up means little.`) ?? []);
        paths.describe(loader, "Time per rank. User_Code is the code before that call.",
            scaling && scaling.paths.length < scaling.total && thinned(`The ${scaling.paths.length} that lose most.`));
        if (!scaling) return;
        fill(runs.body, runTable(scaling.runs));
        fill(paths.body, pathTable(scaling));
    }
    return {root: make("div", "grid", ...charts.map(({card}) => card.root), runs.root, paths.root), update() {
        const [asked, weak] = [query(), view.weak === 1];
        choice.value = String(Number(weak));
        loader.want([asked, weak], () => source.scaling(asked, weak));
        draw();
    }};
}
