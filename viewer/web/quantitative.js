/* How many threads are in which function. */
import {GUTTER, TimeSurface} from "vt/axis.js";
import {paintLane, stackOf} from "vt/bands.js";
import {Card} from "vt/card.js";
import {fill, legend, make} from "vt/dom.js";
import {instant, percent, several} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {looks} from "vt/palette.js";
import {taggedQuery} from "vt/view.js";
/** @import {Chart, Meta, Scene, Source} from "vt/types.js" */

const HEIGHT = 110;
const LEGEND_ENTRIES = 10;

/** @param {Meta} meta @param {Scene | undefined} scene @param {number} time */
export function sharesAt(meta, scene, time) {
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
        (x) => x < GUTTER ? undefined : sharesAt(meta, scene.value, surface.time(x)));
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
