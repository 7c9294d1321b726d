/* One counter over time, with a line for each thread. One that accumulates is shown as its rate. */
import {GUTTER, TimeSurface} from "vt/axis.js";
import {Card} from "vt/card.js";
import {rowsOf} from "vt/data.js";
import {fill, legend, make, menu} from "vt/dom.js";
import {instant, rounded} from "vt/format.js";
import {threadName} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {SERIES} from "vt/palette.js";
import {change, query, view} from "vt/view.js";
/** @import {Chart, Counter, Curve, Source} from "vt/types.js" */

/** @typedef {{name: string, samples: number[][], corners: number[][]}} Line */

const HEIGHT = 96;
const VALID = {before: 0, point: 1, after: 2, sample: 3};

/** @param {Counter} counter @param {Curve} curve */
function samplesOf(counter, curve) {
    const points = rowsOf(curve.points, 2).filter(([, value]) => value !== null);
    return !counter.accumulates ? points : points.flatMap(([time, value], i) => {
        const [before, old] = points[Math.max(i - 1, 0)];
        return time > before ? [[before, (value - old) * 1e9 / (time - before)],
            [time, (value - old) * 1e9 / (time - before)]] : [];
    });
}

/** The corners of the line. A value that is valid after its sample lasts until the rank ends.
 * @param {number[][]} samples @param {number} validity @param {number} last */
function cornersOf(samples, validity, last) {
    if (validity === VALID.before)
        return samples.flatMap(([time, value], i) => [[samples[i - 1]?.[0] ?? time, value], [time, value]]);
    if (validity === VALID.after)
        return samples.flatMap(([time, value], i) => [[time, value], [samples[i + 1]?.[0] ?? last, value]]);
    return validity === VALID.point ? [] : samples;
}

/** The value that is drawn at this time, or else that of a sample within reach.
 * @param {Line} line @param {number} time @param {number} reach */
function valueAt({samples, corners}, time, reach) {
    const next = corners.findIndex(([at]) => at > time);
    if (next < 1) return samples.find(([at]) => Math.abs(at - time) <= reach)?.[1];
    const [[from, old], [to, value]] = corners.slice(next - 1);
    return old + (value - old) * (time - from) / (to - from);
}

/** @param {Source} source @returns {Chart} */
export function counterChart(source) {
    const [meta] = source.metas;
    const choice = menu("Counter", meta.counters.map(({name, scope}, i) =>
        [String(i), scope ? `${name} (${scope})` : name]), (value) => change({counter: Number(value)}));
    const card = new Card("counters", "Counter timeline", choice);
    const key = make("div", "under");
    /** @type {Line[]} */
    let lines = [];
    let unit = "";
    /** @type {Loader<{counter: Counter, curves: Curve[]}>} */
    const data = new Loader(draw);
    /** @type {TimeSurface} */
    const surface = new TimeSurface("Counter timeline", (x) => {
        const time = surface.time(x);
        return x < GUTTER ? undefined : {tip: [`At ${instant(time, surface.time(x + 1) - time)}`,
            ...lines.slice(0, 8).map((line) => {
                const value = valueAt(line, time, surface.time(x + 3) - time);
                return value === undefined ? "" : `${line.name}: ${rounded(value)} ${unit}`;
            })]};
    });
    card.body.append(surface.canvas, key);

    function draw() {
        const pen = surface.begin(HEIGHT + 14);
        card.describe(data);
        if (!data.value) return;
        const {counter, curves} = data.value;
        const validity = counter.accumulates ? VALID.sample : counter.validity;
        unit = `${counter.unit}${counter.accumulates ? "/s" : ""}`;
        lines = curves.map((curve) => {
            const samples = samplesOf(counter, curve);
            return {name: threadName(meta, curve.thread), samples,
                corners: cornersOf(samples, validity, meta.threads[curve.thread].last)};
        });
        const values = lines.flatMap(({samples}) => samples.map(([, value]) => value));
        const low = values.reduce((a, b) => Math.min(a, b), 0);
        const high = values.reduce((a, b) => Math.max(a, b), low) || low + 1;
        /** @param {number} value */
        const y = (value) => 7 + HEIGHT * (high - value) / (high - low);
        surface.ruler(false);
        surface.scale([high, (high + low) / 2, low].map((value) => [y(value), `${rounded(value)} ${unit}`]));
        surface.inPlot(0, () => lines.forEach(({samples, corners}, line) => {
            pen.strokeStyle = pen.fillStyle = SERIES[Math.min(line, SERIES.length - 1)];
            pen.lineWidth = 1.5;
            pen.beginPath();
            for (const [time, value] of corners) pen.lineTo(surface.x(time), y(value));
            pen.stroke();
            const dotted = validity === VALID.point || (samples.length < 100 && !counter.accumulates);
            for (const [time, value] of dotted ? samples : []) pen.fillRect(surface.x(time) - 2, y(value) - 2, 4, 4);
        }));
        fill(key, legend(lines.slice(0, SERIES.length).map(({name}, i) =>
            [i === SERIES.length - 1 && lines.length > SERIES.length ? "Others" : name, SERIES[i]])));
        card.describe(data, values.length === 0 && "No samples in this selection.");
    }
    return {root: card.root, update() {
        const counter = meta.counters[view.counter] ?? meta.counters[0];
        const asked = query();
        choice.value = String(view.counter);
        data.want([asked, counter.id, surface.bins], async () =>
            ({counter, curves: await source.counter(asked, counter.id, surface.bins >> 1)}));
        draw();
    }};
}
