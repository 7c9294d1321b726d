/* How many threads are in which function: as a chart of the interval, and as the overview of the
 * whole run that stays above every tab. */
import {GUTTER, RULER, TimeSurface} from "vt/axis.js";
import {paintLane, stackOf} from "vt/bands.js";
import {Card} from "vt/card.js";
import {fill, legend, make} from "vt/dom.js";
import {instant, percent, several} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {ink, looks} from "vt/palette.js";
import {WHOLE, extent, interval, taggedQuery} from "vt/view.js";
/** @import {Chart, Meta, Scene, Source} from "vt/types.js" */

const HEIGHT = 110;
const OVERVIEW_HEIGHT = 30;
const LEGEND_ENTRIES = 10;

/** @param {Meta} meta @param {Scene | undefined} scene @param {number} time */
function describe(meta, scene, time) {
    const band = scene?.bands.get("j0");
    const parts = band?.bins?.[Math.floor((time - band.origin) / band.step)];
    return band && parts && {tip: [`At ${instant(time, band.step)}`,
        ...stackOf(parts, looks(meta), -1).sort((a, b) => b.share - a.share).slice(0, 8)
            .map(({look, share}) => `${percent(share / band.members)}  ${look.name}`)]};
}

/** @param {Source} source @returns {Chart} */
export function quantitativeChart(source) {
    const [meta] = source.metas;
    const card = new Card("quantitative", "Quantitative timeline");
    const key = make("div", "under");
    /** @type {Loader<Scene>} */
    const scene = new Loader(draw);
    /** @type {TimeSurface} */
    const surface = new TimeSurface("Quantitative timeline",
        (x) => x < GUTTER ? undefined : describe(meta, scene.value, surface.time(x)));
    card.body.append(surface.canvas, key);

    function draw() {
        const band = scene.value?.bands.get("j0");
        surface.begin(HEIGHT + 14);
        card.describe(scene);
        if (!band) return;
        const lookOf = looks(meta);
        surface.scale([[7, several(band.members, "thread")], [7 + HEIGHT, "0"]]);
        surface.inPlot(0, () => paintLane(surface, band, lookOf, -1, 7, HEIGHT, false));
        fill(key, legend(stackOf(band.bins?.flat() ?? [], lookOf, -1).sort((a, b) => b.share - a.share)
            .slice(0, LEGEND_ENTRIES).map(({look}) => [look.name, look.colour])));
    }
    return {root: card.root, update() {
        const query = taggedQuery();
        scene.want([query, surface.bins], () => source.scene(0, query, ["j0"], surface.bins));
        draw();
    }};
}

/** @param {Source} source @returns {Chart} */
export function overview(source) {
    const [meta] = source.metas;
    /** @type {Loader<Scene>} */
    const scene = new Loader(draw);
    /** @type {TimeSurface} */
    const surface = new TimeSurface("The whole run; drag to select an interval",
        (x) => x < GUTTER ? undefined : describe(meta, scene.value, surface.time(x)),
        () => [extent.start, extent.end]);

    function draw() {
        const band = scene.value?.bands.get("j0");
        const top = RULER - 3;
        const pen = surface.begin(top + OVERVIEW_HEIGHT + 2);
        surface.ruler(true);
        pen.fillText("Whole run", 2, top + OVERVIEW_HEIGHT / 2);
        if (!band) return;
        surface.inPlot(0, () => paintLane(surface, band, looks(meta), -1, top, OVERVIEW_HEIGHT, false));
        surface.canvas.dataset.drawn = "";
        const [left, right] = interval().map((time) => surface.x(time));
        if (right - left >= surface.plotWidth - 1e-6) return;
        pen.fillStyle = ink("veil");
        pen.fillRect(GUTTER, top, left - GUTTER, OVERVIEW_HEIGHT);
        pen.fillRect(right, top, GUTTER + surface.plotWidth - right, OVERVIEW_HEIGHT);
        pen.strokeStyle = ink("text");
        pen.lineWidth = 1.5;
        pen.strokeRect(left, top, right - left, OVERVIEW_HEIGHT);
    }
    return {root: surface.canvas, update() {
        scene.want(surface.bins, () => source.scene(0, WHOLE, ["j0"], surface.bins));
        draw();
    }};
}
