/* Messages by sender and receiver, and collectives by rank and operation. */
import {Card, thinned} from "vt/card.js";
import {entry, largest, rowsOf} from "vt/data.js";
import {bar, figure, fill, make, menu, table} from "vt/dom.js";
import {bytes, count, duration} from "vt/format.js";
import {grouping, nodesOf, partyName} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {HUES, heat, ink, inkOn} from "vt/palette.js";
import {FONT, Surface, paintHeatKey, write} from "vt/surface.js";
import {change, query, view} from "vt/view.js";
/** @import {Chart, Source, Traffic} from "vt/types.js" */

/** @typedef {{row: number, column: number, count: number, bytes: number, time: number}} Cell */

/** @type {Record<string, {name: string, of: (cell: Cell) => number,
 *                        text: (value: number) => string}>} */
const MEASURES = {
    bytes: {name: "Volume", of: (cell) => cell.bytes, text: bytes},
    count: {name: "Count", of: (cell) => cell.count, text: count},
    time: {name: "Time", of: (cell) => cell.time, text: duration},
    rate: {name: "Transfer rate", of: (cell) => cell.bytes * 1e9 / Math.max(cell.time, 1),
        text: (value) => `${bytes(value)}/s`},
};
const LEFT = 104;
const TOP = 28;
const SLANT = Math.PI / 4;
const LONGEST_LABEL = 150;
const KEY = 44;
const TALLEST = 560;
const LISTED = 20;

/** @param {number[]} values */
const distinct = (values) => [...new Set(values)].sort((a, b) => a - b);

/** @param {Source} source @param {"messages" | "collectives"} which @returns {Chart} */
export function matrixChart(source, which) {
    const [meta] = source.metas;
    const square = which === "messages";
    const nodes = nodesOf(meta);
    const choice = menu("Measure", Object.entries(MEASURES).map(([key, {name}]) => [key, name]),
        (measure) => change({measure}));
    const grid = new Card(which, square ? "From sender (row) to receiver (column)" : "Who made which calls", choice);
    const list = new Card(`${which}-list`, "The largest");
    const root = make("div", "grid", grid.root, list.root);
    /** @type {Loader<Traffic>} */
    const loader = new Loader(draw);
    /** @type {{cell: Cell, x: number, y: number}[]} */
    let placed = [];
    let [width, height, top, byNode] = [1, 1, TOP, false];
    /** @param {number} rank */
    const rowName = (rank) => partyName(meta, rank, byNode);
    /** @param {number} column */
    const columnName = (column) => square ? rowName(column) : meta.functions[column][0];
    const surface = new Surface(`Matrix of ${which}`, (x, y) => {
        const cell = placed.findLast((at) => x >= at.x && x < at.x + Math.max(width, 2) &&
            y >= at.y && y < at.y + Math.max(height, 2))?.cell;
        return cell && {tip: [`${rowName(cell.row)}${square ? " →" : ":"} ${columnName(cell.column)}`,
            ...Object.values(MEASURES).map(({name, of, text}) => `${name}: ${text(of(cell))}`)]};
    });
    grid.body.append(surface.canvas);

    /** @param {number[]} raw */
    function cellsOf(raw) {
        /** @type {Map<string, Cell>} */
        const cells = new Map();
        /** @param {number} rank */
        const party = (rank) => rank < 0 ? -1 : byNode ? nodes[rank] : rank;
        for (const [from, to, number, size, time] of rowsOf(raw, 5)) {
            const [row, column] = [party(from), square ? party(to) : to];
            const cell = entry(cells, `${row} ${column}`, () => ({row, column, count: 0, bytes: 0, time: 0}));
            cell.count += number;
            cell.bytes += size;
            cell.time += time;
        }
        return [...cells.values()];
    }

    /** @param {number} column */
    const heading = (column) => columnName(column).replace(/^MPI_/, "");

    /** @param {CanvasRenderingContext2D} pen @param {number[]} rows @param {number[]} columns */
    function paintFrame(pen, rows, columns) {
        pen.fillStyle = ink("page");
        pen.fillRect(LEFT, top, width * columns.length, height * rows.length);
        pen.fillStyle = ink("muted");
        pen.textAlign = "right";
        for (let i = 0; i < rows.length; i += Math.ceil(16 / height))
            write(pen, rowName(rows[i]), LEFT - 8, top + (i + 0.5) * height, LEFT - 10);
        const slanted = top > TOP;
        const stride = Math.ceil((slanted ? 16 : square ? 70 : 1) / width);
        pen.textAlign = slanted ? "left" : "center";
        for (let i = 0; i < columns.length; i += stride) {
            pen.save();
            pen.translate(LEFT + (i + 0.5) * width, top - (slanted ? 7 : 12));
            pen.rotate(slanted ? -SLANT : 0);
            write(pen, heading(columns[i]), 0, 0, slanted ? LONGEST_LABEL : stride * width - 4);
            pen.restore();
        }
        pen.textAlign = "center";
    }

    function draw() {
        const matrix = loader.value?.[which];
        const remarks = [matrix?.byNode && thinned("Detail was cut: ranks are joined by node."),
            matrix?.cut && thinned("The briefest cells are left out.")];
        grid.describe(loader, matrix?.cells.length === 0 && `No ${which} in this selection.`, ...remarks);
        list.describe(loader, ...remarks);
        if (!matrix) return;
        byNode = matrix.byNode || grouping(meta) === "node";
        const {of, text} = MEASURES[view.measure] ?? MEASURES.bytes;
        const cells = cellsOf(matrix.cells).sort((a, b) => of(a) - of(b) || a.time - b.time);
        const rows = distinct(cells.flatMap((cell) => square ? [cell.row, cell.column] : cell.row));
        const columns = square ? rows : distinct(cells.map((cell) => cell.column));
        const [rowAt, columnAt] = [rows, columns].map((ids) => new Map(ids.map((id, i) => [id, i])));
        const most = largest(cells.map(of)) || 1;
        const room = surface.canvas.clientWidth - LEFT - 8;
        surface.pen.font = FONT;
        const lengths = columns.map((id) => surface.pen.measureText(heading(id)).width);
        const longest = Math.min(largest(lengths), LONGEST_LABEL);
        const slanted = square ? byNode && longest > 66 : longest + 4 > Math.min(room / columns.length, 130);
        top = slanted ? TOP + longest * Math.sin(SLANT) : TOP;
        width = Math.min((room - (slanted ? longest * Math.cos(SLANT) : 0)) / columns.length, 130);
        height = Math.min(TALLEST / rows.length, square ? width : 44);
        width = square ? height : width;
        const pen = surface.begin(cells.length > 0 ? top + height * rows.length + KEY : 1);
        paintFrame(pen, rows, columns);
        placed = cells.map((cell) => ({cell, x: LEFT + (columnAt.get(cell.column) ?? 0) * width,
            y: top + (rowAt.get(cell.row) ?? 0) * height}));
        for (const {cell, x, y} of placed) {
            const colour = pen.fillStyle = heat(of(cell) / most);
            pen.fillRect(x, y, Math.max(width - Number(width > 8), 1.5), Math.max(height - Number(height > 8), 1.5));
            pen.fillStyle = inkOn(colour);
            if (height > 15 && width > 52) write(pen, text(of(cell)), x + width / 2, y + height / 2, width - 2);
        }
        paintHeatKey(pen, LEFT, surface.height - KEY + 14, "0", text(most));
        fill(list.body, table([square ? "From" : "Who", square ? "To" : "Operation", "", "#Count", "#Volume", "#Time"],
            cells.slice(-LISTED).reverse().map((cell) => [rowName(cell.row), columnName(cell.column),
                bar([{fraction: of(cell) / most, colour: HUES.blue}]), figure(count(cell.count), cell.count),
                figure(bytes(cell.bytes), cell.bytes), figure(duration(cell.time), cell.time)])));
    }
    return {root, update() {
        const asked = query();
        choice.value = view.measure;
        loader.want(asked, () => source.traffic(asked));
        draw();
    }};
}
