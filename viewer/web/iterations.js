/* The steps of the main loop: their times, and a map of ranks by steps. A click selects a step. */
import {GUTTER, MARGIN} from "vt/axis.js";
import {Card, thinned} from "vt/card.js";
import {largest, rowsOf} from "vt/data.js";
import {bar, button, figure, fill, legend, make, menu, table} from "vt/dom.js";
import {capitalised, count, duration} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {HUES, heat, ink} from "vt/palette.js";
import {Surface, paintHeatKey, write} from "vt/surface.js";
import {WHOLE, change, fitted, interval, query, view, zoomTo} from "vt/view.js";
/** @import {Target} from "vt/surface.js" */
/** @import {Chart, Iterations, Source} from "vt/types.js" */

/** @typedef {{number: number, passes: number, start: number, end: number, time: number, mpi: number, wait: number,
 *             outside: number, slowest: number}} Step */

const BARS = 110;
const AXIS = 20;
const TALLEST_MAP = 260;
const LISTED = 8;
/** @type {[string, string][]} */
const PARTS = [["Outside MPI", HUES.computation], ["MPI", HUES.mpi], ["Waiting", HUES.waiting]];
/** @type {[string, string][]} */
const MAPPED = [["outside", "Time outside MPI"], ["wait", "Waiting"]];

/** @param {{number: number, passes: number}} step */
export function stepName({number, passes}) {
    return passes > 1 ? `Steps ${count(number)} to ${count(number + passes - 1)}` : `Step ${count(number)}`;
}

/** @param {Iterations} iterations @returns {Step[]} */
function stepsOf({steps}) {
    return rowsOf(steps, 8).map(([number, passes, start, end, mpi, wait, outside, slowest]) =>
        ({number, passes, start, end, time: (end - start) / passes, mpi, wait, outside, slowest}));
}

/** A step's length, divided as the ranks' own times in it are. A rank that begins the step early or late
 * spends more or less than that length in it. @param {Step} step */
function partsOf({time, mpi, wait, outside}) {
    const waiting = Math.min(Math.max(wait, 0), mpi);
    return [outside, mpi - waiting, waiting].map((part) => time * part / (outside + mpi || 1));
}

/** A surface with a column for each step. */
class StepSurface extends Surface {
    /** @type {Step[]} */
    steps = [];

    /** @param {string} label @param {(column: number, y: number) => Target | undefined} locate */
    constructor(label, locate) {
        super(label, (x, y) => {
            const column = Math.floor((x - GUTTER) / this.pitch);
            return this.steps[column] && locate(column, y);
        });
    }

    get pitch() {
        return (this.width - GUTTER - MARGIN) / this.steps.length;
    }

    /** @param {number} column */
    left(column) {
        return Math.round(GUTTER + column * this.pitch);
    }

    /** @param {number} column */
    breadth(column) {
        return Math.max(this.left(column + 1) - this.left(column) - Number(this.pitch > 5), 1);
    }

    /** Numbers the steps, and frames those in the interval. @param {number} bottom */
    finish(bottom) {
        const {pen, steps} = this;
        pen.fillStyle = ink("muted");
        pen.textAlign = "right";
        pen.fillText("Step", GUTTER - 9, bottom + 12);
        pen.textAlign = "center";
        const stride = [1, 2, 5, 10, 20, 50, 100].find((each) => each * this.pitch > 48) ?? 200;
        for (let i = 0; i < steps.length; i += stride)
            pen.fillText(count(steps[i].number), this.left(i) + this.breadth(i) / 2, bottom + 12);
        const [start, end] = interval();
        const inside = steps.flatMap((step, i) => step.end > start && step.start < end ? i : []);
        if (view.end === Infinity || inside.length === 0) return;
        pen.strokeStyle = ink("text");
        pen.lineWidth = 2;
        const [left, right] = [this.left(inside[0]), this.left(inside[inside.length - 1] + 1)];
        pen.strokeRect(left - 1, 1, right - left + 1, bottom);
    }
}

/** @param {StepSurface} surface */
function paintBars(surface) {
    const pen = surface.begin(BARS + 8 + AXIS);
    const most = largest(surface.steps.map(({time}) => time)) || 1;
    pen.textAlign = "right";
    for (const share of [1, 0.5, 0]) {
        pen.fillStyle = ink("line");
        pen.fillRect(GUTTER - 4, 8 + BARS * (1 - share), surface.width - GUTTER - MARGIN + 4, 1);
        pen.fillStyle = ink("muted");
        pen.fillText(duration(most * share), GUTTER - 9, 8 + BARS * (1 - share));
    }
    surface.steps.forEach((step, i) => {
        let y = 8 + BARS;
        partsOf(step).forEach((time, part) => {
            pen.fillStyle = PARTS[part][1];
            pen.fillRect(surface.left(i), y -= BARS * time / most, surface.breadth(i), BARS * time / most);
        });
    });
    surface.finish(8 + BARS);
}

/** @param {Iterations} iterations */
function rowHeight({rows}) {
    return Math.min(Math.max(Math.floor(TALLEST_MAP / rows.length), 1), 28);
}

/** A cell has the largest time of its ranks, and that rank. @param {Iterations} iterations @param {number} row
 * @param {number} column */
function cellAt({rows}, row, column) {
    const at = 4 * column + (view.mapped === "wait" ? 2 : 0);
    return rows[row].cells.slice(at, at + 2);
}

/** @param {StepSurface} surface @param {Iterations} iterations */
function paintMap(surface, iterations) {
    const {rows} = iterations;
    const height = rowHeight(iterations);
    const bottom = 2 + rows.length * height;
    const pen = surface.begin(bottom + AXIS + 34);
    const times = rows.map((_, row) => surface.steps.map((_, column) => cellAt(iterations, row, column)[0]));
    const most = largest(times.map(largest));
    const least = times.flat().reduce((a, b) => Math.min(a, b), most);
    pen.textAlign = "right";
    times.forEach((line, row) => {
        line.forEach((time, column) => {
            pen.fillStyle = heat((time - least) / (most - least || 1));
            pen.fillRect(surface.left(column), 2 + row * height, surface.breadth(column), height - Number(height > 8));
        });
        pen.fillStyle = ink("muted");
        if (row % Math.ceil(18 / height) === 0)
            write(pen, `Rank ${rows[row].first}`, GUTTER - 9, Math.max(2 + (row + 0.5) * height, 7), GUTTER - 12);
    });
    surface.finish(bottom);
    paintHeatKey(pen, GUTTER + 30, bottom + AXIS + 4, duration(least), duration(most));
}

/** @param {Step[]} steps */
function longestSteps(steps) {
    const longest = [...steps].sort((a, b) => b.time - a.time).slice(0, LISTED);
    /** @param {number} time */
    const cell = (time) => time < 0 ? "–" : figure(duration(time), time);
    const headings = ["Step", "", "#Time", "#MPI, all ranks", "#Waiting, all ranks", "#Slowest rank"];
    return table(headings, longest.map((step) =>
        [button("link", () => change({tab: "timeline", ...fitted(step.start, step.end)}), stepName(step)),
            bar(partsOf(step).map((time, i) => ({fraction: time / longest[0].time, colour: PARTS[i][1]}))),
            cell(step.time), cell(step.mpi), cell(step.wait), figure(String(step.slowest), step.slowest)]));
}

/** @param {Source} source @returns {Chart} */
export function iterationsChart(source) {
    const [meta] = source.metas;
    const choice = menu("What to map", MAPPED, (mapped) => change({mapped}));
    const [times, map, list] = [new Card("steps", "Time of each step", legend(PARTS)),
        new Card("step-map", "Ranks by steps", choice), new Card("step-list", "The longest steps")];
    /** @type {Loader<Iterations>} */
    const loader = new Loader(draw);
    let tooMany = false;
    /** @type {StepSurface} */
    const bars = new StepSurface("Time of each step", (column) => {
        const step = bars.steps[column];
        return {tip: [stepName(step), `${duration(step.time)}${step.passes > 1 ? " each" : ""}`,
            `Longest outside MPI: rank ${step.slowest}`], click: () => zoomTo(step.start, step.end)};
    });
    /** @type {StepSurface} */
    const cells = new StepSurface("Ranks by steps", (column, y) => {
        const row = loader.value ? Math.floor((y - 2) / rowHeight(loader.value)) : -1;
        if (!loader.value?.rows[row]) return undefined;
        const {first, last} = loader.value.rows[row];
        const [time, rank] = cellAt(loader.value, row, column);
        const step = cells.steps[column];
        return {tip: [`${stepName(step)}, rank ${rank} on ${meta.hosts[rank]}`,
            `${choice.selectedOptions[0].text}: ${duration(time)}`,
            last > first ? `The most of ranks ${first}-${last}` : ""],
        click: () => zoomTo(step.start, step.end)};
    });
    times.body.append(bars.canvas);
    map.body.append(cells.canvas);

    function draw() {
        const iterations = loader.value;
        const steps = bars.steps = cells.steps = iterations ? stepsOf(iterations) : [];
        const estimate = iterations?.estimated && {kind: /** @type {const} */ ("estimated"),
            text: "Means over several steps, from the timelines; 'veritrace iterations' has each step."};
        const few = iterations && !estimate && steps.length < iterations.total &&
            thinned(`${count(steps.length)} of ${count(iterations.total)} steps, each the longest of its neighbours.`);
        tooMany ||= !!few;
        const unfiltered = !!view.filter && {kind: /** @type {const} */ ("whole"), text: "Steps follow no filter."};
        times.describe(loader, iterations && `${capitalised(iterations.description)}.`, estimate, few, unfiltered);
        map.describe(loader, estimate, few, unfiltered, iterations?.rows.some(({first, last}) => last > first) &&
            thinned("A row has the largest time among several ranks."));
        list.describe(loader, estimate, unfiltered);
        map.root.hidden = list.root.hidden = bars.canvas.hidden = steps.length === 0;
        if (!iterations || steps.length === 0) return;
        choice.hidden = iterations.estimated;
        paintBars(bars);
        paintMap(cells, iterations);
        fill(list.body, longestSteps(steps));
    }
    return {root: make("div", "", times.root, map.root, list.root), update() {
        const asked = {...tooMany && !source.fixed ? query() : WHOLE, ranks: query().ranks, filter: ""};
        choice.value = view.mapped === "wait" ? "wait" : "outside";
        loader.want(asked, () => source.iterations(asked));
        draw();
    }};
}
