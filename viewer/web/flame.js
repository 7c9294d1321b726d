/* A call tree as a flame graph, with the callers on top. */
import {largest, rowsOf} from "vt/data.js";
import {count, duration, percent} from "vt/format.js";
import {inkOn, looks} from "vt/palette.js";
import {Surface, write} from "vt/surface.js";
import {accepted} from "vt/view.js";
/** @import {Meta} from "vt/types.js" */

/** @typedef {{depth: number, fn: number, calls: number, self: number, total: number,
 *             offset: number}} Flame */

const LANE = 24;
const DEEPEST = 48;

/** The first is the root, at depth 0. @param {number[]} tree @returns {Flame[]} */
function flamesOf(tree) {
    const next = [0];
    const flames = rowsOf(tree, 7).map(([, , depth, fn, calls, self, total]) => {
        const offset = next[depth];
        next[depth] += total;
        next[depth + 1] = offset;
        return {depth: depth + 1, fn, calls, self, total, offset};
    });
    return [{depth: 0, fn: 0, calls: NaN, self: 0, total: next[0], offset: 0},
        ...flames.filter(({depth}) => depth < DEEPEST)];
}

/** @param {Meta} meta */
export function flameGraph(meta) {
    /** @type {number[]} */
    let shown = [];
    let flames = flamesOf(shown);
    let [focus] = flames;
    /** @param {number} time */
    const x = (time) => Math.min(Math.max((time - focus.offset) / focus.total, 0), 1) * surface.width;
    /** @param {Flame} flame */
    const lookOf = (flame, all = looks(meta)) =>
        flame.depth > 0 ? all(flame) : {name: "All", colour: "#6b7480", tagged: false};
    /** @type {Surface} */
    const surface = new Surface("Flame graph", (left, top) => {
        const flame = flames.find(({depth, offset, total}) =>
            depth === Math.floor(top / LANE) && x(offset) <= left && left < x(offset + total));
        return flame && {
            tip: [lookOf(flame).name, `Total ${duration(flame.total)} (${percent(flame.total / flames[0].total)})`,
                `Self ${duration(flame.self)}`, `Calls ${count(flame.calls)}`],
            click() {
                focus = flame;
                draw();
            },
        };
    });

    function draw() {
        const pen = surface.begin((largest(flames.map(({depth}) => depth)) + 1) * LANE);
        const all = looks(meta);
        for (const flame of flames) {
            const [left, right] = [x(flame.offset), x(flame.offset + flame.total)];
            if (!(right - left > 0.3)) continue;
            const look = lookOf(flame, all);
            pen.globalAlpha = accepted.tag && !look.tagged ? 0.3 : 1;
            pen.fillStyle = look.colour;
            pen.fillRect(left, flame.depth * LANE, Math.max(right - left - 1, 0.5), LANE - 1);
            pen.fillStyle = inkOn(look.colour);
            write(pen, right - left > 160 ? `${look.name}  ${duration(flame.total)}` : look.name, left + 6,
                (flame.depth + 0.5) * LANE, right - left - 10);
        }
    }

    /** @param {number[]} tree */
    function show(tree) {
        if (tree !== shown) [focus] = flames = flamesOf(shown = tree);
        draw();
    }
    return {canvas: surface.canvas, show};
}
