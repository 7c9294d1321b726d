/* The whole run, which stays above every tab, and below it the steps of the main loop. */
import {GUTTER, RULER, TimeSurface} from "vt/axis.js";
import {paintLane} from "vt/bands.js";
import {rowsOf} from "vt/data.js";
import {count, duration} from "vt/format.js";
import {stepName} from "vt/iterations.js";
import {Loader} from "vt/loader.js";
import {ink, looks} from "vt/palette.js";
import {sharesAt} from "vt/quantitative.js";
import {WHOLE, extent, interval, zoomTo} from "vt/view.js";
/** @import {Chart, Scene, Source} from "vt/types.js" */

/** @typedef {{number: number, passes: number, start: number, end: number}} Step */

const TOP = RULER - 3;
const HEIGHT = 30;
const STEPS_TOP = TOP + HEIGHT + 3;
const STEPS_HEIGHT = 15;

/** @param {TimeSurface} surface @param {Step[]} steps */
function paintSteps(surface, steps) {
    const {pen} = surface;
    const [from, to] = interval();
    pen.textAlign = "center";
    steps.forEach(({number, start, end}, i) => {
        const [left, width] = [surface.x(start), surface.x(end) - surface.x(start)];
        const chosen = from === start && to === end;
        pen.fillStyle = ink(chosen ? "accent" : i % 2 && width < 4 ? "page" : "step");
        pen.fillRect(left, STEPS_TOP, Math.max(width - Number(width >= 4), 1), STEPS_HEIGHT);
        pen.fillStyle = ink(chosen ? "card" : "muted");
        if (width > 7 * count(number).length + 4)
            pen.fillText(count(number), left + width / 2, STEPS_TOP + STEPS_HEIGHT / 2 + 0.5);
    });
}

/** @param {Source} source @returns {Chart} */
export function overview(source) {
    const [meta] = source.metas;
    /** @type {Loader<Scene>} */
    const scene = new Loader(draw);
    /** @type {Loader<Step[]>} */
    const steps = new Loader(draw);
    /** @type {TimeSurface} */
    const surface = new TimeSurface("The whole run; drag to select an interval", (x, y) => {
        const time = surface.time(x);
        if (x < GUTTER) return undefined;
        if (y < STEPS_TOP) return sharesAt(meta, scene.value, time);
        const step = steps.value?.find(({start, end}) => start <= time && time < end);
        return step && {tip: [stepName(step), duration(step.end - step.start)],
            click: () => zoomTo(step.start, step.end)};
    }, () => [extent.start, extent.end]);

    function draw() {
        const band = scene.value?.bands.get("j0");
        const pen = surface.begin(steps.value?.length ? STEPS_TOP + STEPS_HEIGHT : TOP + HEIGHT + 2);
        surface.ruler(true);
        pen.fillText("Whole run", 2, TOP + HEIGHT / 2);
        if (steps.value?.length) pen.fillText("Steps", 2, STEPS_TOP + STEPS_HEIGHT / 2);
        if (!band) return;
        surface.inPlot(0, () => {
            paintLane(surface, band, looks(meta), -1, TOP, HEIGHT, false);
            paintSteps(surface, steps.value ?? []);
        });
        surface.canvas.dataset.drawn = "";
        const [left, right] = interval().map((time) => surface.x(time));
        if (right - left >= surface.plotWidth - 1e-6) return;
        pen.fillStyle = ink("veil");
        pen.fillRect(GUTTER, TOP, left - GUTTER, HEIGHT);
        pen.fillRect(right, TOP, GUTTER + surface.plotWidth - right, HEIGHT);
        pen.strokeStyle = ink("text");
        pen.lineWidth = 1.5;
        pen.strokeRect(left, TOP, right - left, HEIGHT);
    }
    return {root: surface.canvas, update() {
        scene.want(surface.bins, () => source.scene(0, WHOLE, ["j0"], surface.bins));
        steps.want(0, async () => rowsOf(await source.steps(), 4)
            .map(([number, passes, start, end]) => ({number, passes, start, end})));
        draw();
    }};
}
