/* A call tree as a flame graph, with the callers on top. A strip at the foot of each box is its waiting. */
import {largest, rowsOf} from "vt/data.js";
import {count, duration, hashOf, percent} from "vt/format.js";
import {HUES, inkOn, levelLook, looks} from "vt/palette.js";
import {Surface, write} from "vt/surface.js";
import {accepted, change, view} from "vt/view.js";
/** @import {Meta, Tree} from "vt/types.js" */

/** @typedef {{depth: number, fn: number, level?: Tree["levels"][number], calls: number, self: number,
 *             total: number, waiting: number, offset: number, id: number}} Flame */

const LANE = 21;
const STRIP = 4;
const DEEPEST = 64;
const THINNEST = 0.3;
const CLICKABLE = 5; // the picture ends below the last box of this width

/** The first is the root, at depth 0. An id stays the same under any selection.
 * @param {Meta} meta @param {Tree} tree @returns {Flame[]} */
function flamesOf(meta, {rows, levels}) {
    const root = {depth: 0, fn: 0, calls: NaN, self: 0, total: 0, waiting: 0, offset: 0, id: 0};
    const next = [0];
    const ids = [0];
    const flames = rowsOf(rows, 7).map(([depth, fn, position, calls, self, total, waiting]) => {
        const [offset, level] = [next[depth], levels[position]];
        next[depth] += total;
        next[depth + 1] = offset;
        ids[depth + 1] = hashOf(`${ids[depth]} ${level?.name ?? meta.functions[fn][0]}`);
        root.waiting += depth === 0 ? waiting : 0;
        return {depth: depth + 1, fn, level, calls, self, total, waiting, offset, id: ids[depth + 1]};
    });
    return [{...root, total: next[0]}, ...flames.filter(({depth}) => depth < DEEPEST)];
}

/** @param {Meta} meta */
export function flameGraph(meta) {
    /** @type {Tree} */
    let shown = {rows: [], levels: []};
    let flames = flamesOf(meta, shown);
    let [focus] = flames;
    /** @param {number} time */
    const x = (time) => Math.min(Math.max((time - focus.offset) / focus.total, 0), 1) * surface.canvas.clientWidth;
    /** @param {Flame} flame */
    const lookOf = (flame, all = looks(meta)) => flame.depth === 0 ? {name: "All", colour: HUES.own, tagged: false}
        : flame.level ? levelLook(flame.level) : all(flame);
    /** @type {Surface} */
    const surface = new Surface("Flame graph", (left, top) => {
        const flame = flames.find(({depth, offset, total}) =>
            depth === Math.floor(top / LANE) && x(offset) <= left && left < x(offset + total));
        return flame && {
            tip: [lookOf(flame).name, `Total ${duration(flame.total)} (${percent(flame.total / flames[0].total)})`,
                `Self ${duration(flame.self)}`, flame.fn > 0 ? `Calls ${count(flame.calls)}` : "",
                flame.waiting ? `Waiting ${duration(flame.waiting)} (${percent(flame.waiting / flame.total)})` : ""],
            click: () => change({focus: flame.id}),
        };
    });

    /** @param {Tree} tree */
    function show(tree) {
        if (tree !== shown) flames = flamesOf(meta, shown = tree);
        focus = flames.find(({id, total}) => id === view.focus && total > 0) ?? flames[0];
        const width = surface.canvas.clientWidth;
        const boxes = flames.filter(({offset, total}) => total / focus.total * width > THINNEST &&
            offset < focus.offset + focus.total && offset + total > focus.offset);
        const deepest = largest(boxes.map(({depth, total}) => total / focus.total * width >= CLICKABLE ? depth : 0));
        const pen = surface.begin((deepest + 1) * LANE);
        const all = looks(meta);
        for (const flame of boxes) {
            const [left, top] = [x(flame.offset), flame.depth * LANE];
            const wide = Math.max(x(flame.offset + flame.total) - left - 1, 0.5);
            const look = lookOf(flame, all);
            pen.globalAlpha = (accepted.tag && !look.tagged) || flame.depth < focus.depth ? 0.4 : 1;
            pen.fillStyle = look.colour;
            pen.fillRect(left, top, wide, LANE - 1);
            pen.fillStyle = HUES.waited;
            pen.fillRect(left, top + LANE - 1 - STRIP, wide * flame.waiting / flame.total, STRIP);
            pen.fillStyle = inkOn(look.colour);
            write(pen, wide > 160 ? `${look.name}  ${duration(flame.total)}` : look.name, left + 5,
                top + LANE / 2 - 1, wide - 8);
        }
    }
    return {canvas: surface.canvas, show};
}
