/* One counter over time, with a line for each thread. One that accumulates is shown as its rate. */
import {GUTTER, TimeSurface} from "vt/axis.js";
import {rowsOf} from "vt/data.js";
import {card, fill, legend, make, menu} from "vt/dom.js";
import {instant, rounded} from "vt/format.js";
import {threadName} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {SERIES} from "vt/palette.js";
import {change, query, view} from "vt/view.js";
/** @import {Chart, Counter, Curve, Source} from "vt/types.js" */

const HEIGHT = 96;
const VALID = {before: 0, point: 1, after: 2, sample: 3};

/** @param {Counter} counter @param {Curve} curve */
function pointsOf(counter, curve) {
    const points = rowsOf(curve.points, 2).filter(([, value]) => value !== null);
    return !counter.accumulates ? points : points.flatMap(([time, value], i) => {
        const [before, old] = points[Math.max(i - 1, 0)];
        return time > before ? [[before, (value - old) * 1e9 / (time - before)],
            [time, (value - old) * 1e9 / (time - before)]] : [];
    });
}

/** @param {Source} source @returns {Chart} */
export function counterChart(source) {
    const [meta] = source.metas;
    const choice = menu("Counter", meta.counters.map(({name, scope}, i) =>
        [String(i), scope ? `${name} (${scope})` : name]), (value) => change({counter: Number(value)}));
    const {root, body, note} = card("counters", "Counter timeline", choice);
    const key = make("div", "under");
    /** @type {{name: string, points: number[][]}[]} */
    let lines = [];
    let unit = "";
    /** @type {Loader<{counter: Counter, curves: Curve[]}>} */
    const data = new Loader(draw);
    /** @type {TimeSurface} */
    const surface = new TimeSurface("Counter timeline", (x) => {
        const time = surface.time(x);
        return x < GUTTER ? undefined : {tip: [`At ${instant(time, surface.time(x + 1) - time)}`,
            ...lines.slice(0, 8).map(({name, points}) => {
                const point = points.findLast(([at]) => at <= time);
                return point ? `${name}: ${rounded(point[1])} ${unit}` : "";
            })]};
    });
    body.append(surface.canvas, key);

    function draw() {
        const pen = surface.begin(HEIGHT + 14);
        if (!data.value) return;
        const {counter, curves} = data.value;
        const validity = counter.accumulates ? VALID.sample : counter.validity;
        unit = `${counter.unit}${counter.accumulates ? "/s" : ""}`;
        lines = curves.map((curve) => ({name: threadName(meta, curve.thread), points: pointsOf(counter, curve)}));
        const values = lines.flatMap(({points}) => points.map(([, value]) => value));
        const low = values.reduce((a, b) => Math.min(a, b), 0);
        const high = values.reduce((a, b) => Math.max(a, b), low) || low + 1;
        /** @param {number} value */
        const y = (value) => 7 + HEIGHT * (high - value) / (high - low);
        surface.ruler(false);
        surface.scale([high, (high + low) / 2, low].map((value) => [y(value), `${rounded(value)} ${unit}`]));
        surface.inPlot(0, () => lines.forEach(({points}, line) => {
            pen.strokeStyle = pen.fillStyle = SERIES[Math.min(line, SERIES.length - 1)];
            pen.lineWidth = 1.5;
            pen.beginPath();
            points.forEach(([time, value], i) => {
                const [before, old] = points[Math.max(i - 1, 0)];
                if (validity === VALID.before) pen.lineTo(surface.x(before), y(value));
                if (validity === VALID.after) pen.lineTo(surface.x(time), y(old));
                pen.lineTo(surface.x(time), y(value));
                if (validity === VALID.point || (points.length < 100 && !counter.accumulates))
                    pen.fillRect(surface.x(time) - 2, y(value) - 2, 4, 4);
            });
            if (validity !== VALID.point) pen.stroke();
        }));
        fill(key, legend(lines.slice(0, SERIES.length).map(({name}, i) =>
            [i === SERIES.length - 1 && lines.length > SERIES.length ? "Others" : name, SERIES[i]])));
        note.textContent = values.length === 0 ? "No samples in this selection." : "";
    }
    return {root, update() {
        const counter = meta.counters[view.counter] ?? meta.counters[0];
        const asked = query();
        choice.value = String(view.counter);
        data.want([asked, counter.id, surface.bins], async () =>
            ({counter, curves: await source.counter(asked, counter.id, surface.bins >> 1)}));
        draw();
    }};
}
