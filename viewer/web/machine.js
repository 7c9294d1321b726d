/* Where the ranks ran, and what they took of their hosts. */
import {GUTTER, MARGIN, RULER, TimeSurface} from "vt/axis.js";
import {Card, thinned} from "vt/card.js";
import {entry, largest, rowsOf} from "vt/data.js";
import {figure, fill, legend, make, table} from "vt/dom.js";
import {bytes, count, duration, instant, percent, rankList} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {SERIES, heat, ink, inkOn} from "vt/palette.js";
import {FONT, Surface, paintHeatKey, write} from "vt/surface.js";
import {query} from "vt/view.js";
/** @import {Chart, Machine, Meta, Source, Usage} from "vt/types.js" */

/** @typedef {{host: string, top: number, first: number, last: number, members: Usage[]}} Box */

const PLOT = 130;
const LANE = 24;
const MOST_HOSTS = 16;
const MOST_ROWS = 64;

/** @param {Usage} usage */
const queuedShare = ({queued, elapsed}) => elapsed > 0 ? queued / elapsed : 0;

/** A box for each run of CPUs of each set of them that ranks are bound to. Sets that overlap get lanes of their own.
 * @param {Meta} meta @param {Usage[]} usages */
function layOutHosts(meta, usages) {
    /** @type {Map<string, Map<string, Usage[]>>} */
    const hosts = new Map();
    for (const usage of usages.filter(({cpus}) => cpus.length > 0).sort((a, b) => a.rank - b.rank))
        entry(entry(hosts, meta.hosts[usage.rank], () => new Map()), String(usage.cpus), () => []).push(usage);
    /** @param {Map<string, Usage[]>} sets */
    const worst = (sets) => largest([...sets.values()].flat().map(queuedShare));
    const kept = new Set([...hosts].sort(([, a], [, b]) => worst(b) - worst(a)).slice(0, MOST_HOSTS)
        .map(([host]) => host));
    /** @type {Box[]} */
    const boxes = [];
    let top = RULER;
    for (const [host, sets] of [...hosts].filter(([name]) => kept.has(name))) {
        /** @type {number[]} the last CPU that is taken */
        const lanes = [];
        for (const members of [...sets.values()].sort((a, b) => a[0].cpus[0] - b[0].cpus[0])) {
            const {cpus} = members[0];
            const lane = [...lanes, -1].findIndex((taken) => taken < cpus[0]);
            lanes[lane] = cpus[cpus.length - 1];
            for (const [first, last] of rowsOf(cpus, 2))
                boxes.push({host, top: top + lane * LANE, first, last, members});
        }
        top += lanes.length * LANE + 4;
    }
    return {boxes, bottom: top, hidden: hosts.size - kept.size};
}

/** @param {Box} box */
function ranksOf({members}) {
    return rankList(members.map(({rank}) => rank));
}

/** @param {Meta} meta */
function placementChart(meta) {
    /** @type {Box[]} */
    let boxes = [];
    let pitch = 1;
    const surface = new Surface("Placement", (x, y) => {
        const box = boxes.find(({top, first, last}) =>
            y >= top && y < top + LANE && x >= GUTTER + first * pitch && x < GUTTER + (last + 1) * pitch);
        return box && {tip: [`Rank${box.members.length > 1 ? "s" : ""} ${ranksOf(box)} on ${box.host}`,
            box.members[0].cpuText, `Waited for a CPU: ${percent(largest(box.members.map(queuedShare)))}`]};
    });
    /** Returns the number of hosts that are left out. @param {Usage[]} usages */
    function show(usages) {
        const layout = layOutHosts(meta, usages);
        const pen = surface.begin(layout.bottom + 36);
        const cpus = largest((boxes = layout.boxes).map(({last}) => last)) + 1;
        pitch = Math.min((surface.width - GUTTER - MARGIN) / cpus, 150);
        pen.fillStyle = ink("muted");
        for (let cpu = 0; cpu < cpus; cpu += 2 ** Math.max(Math.ceil(Math.log2(56 / pitch)), 0))
            pen.fillText(`CPU ${cpu}`, GUTTER + cpu * pitch + 2, 11);
        pen.fillText("Waited for a CPU", 2, layout.bottom + 11);
        boxes.forEach((box, i) => {
            const [left, width] = [GUTTER + box.first * pitch, (box.last + 1 - box.first) * pitch - 1];
            const colour = pen.fillStyle = heat(largest(box.members.map(queuedShare)));
            pen.fillRect(left, box.top, width, LANE - 2);
            pen.fillStyle = inkOn(colour);
            pen.textAlign = "center";
            write(pen, `${width > 90 ? `Rank${box.members.length > 1 ? "s" : ""} ` : ""}${ranksOf(box)}`,
                left + width / 2, box.top + LANE / 2 - 1, width - 2);
            if (box.host === boxes[i - 1]?.host) return;
            Object.assign(pen, {textAlign: "left", fillStyle: ink("text"), font: `600 ${FONT}`});
            write(pen, box.host, 2, box.top + LANE / 2 - 1, GUTTER - 10);
            pen.font = FONT;
        });
        paintHeatKey(pen, GUTTER + 10, layout.bottom + 6, "0%", "100%");
        return layout.hidden;
    }
    return {canvas: surface.canvas, show};
}

/** The first few lines get colours of their own. @param {number} line */
const colourOf = (line) => SERIES[Math.min(line, SERIES.length - 1)];

function memoryChart() {
    /** @type {{rank: number, points: number[][]}[]} */
    let lines = [];
    /** @type {TimeSurface} */
    const surface = new TimeSurface("Memory", (x) => {
        const time = surface.time(x);
        return x < GUTTER ? undefined : {tip: [`At ${instant(time, surface.time(x + 1) - time)}`,
            ...lines.slice(0, SERIES.length - 1).map(({rank, points}) => {
                const next = points.findIndex(([at]) => at > time);
                if (next < 1) return "";
                const [[from, old], [to, size]] = points.slice(next - 1);
                return `Rank ${rank}: ${bytes(old + (size - old) * (time - from) / (to - from))}`;
            })]};
    });
    const key = make("div", "under");
    /** @param {Machine["curves"]} curves */
    function show(curves) {
        const pen = surface.begin(RULER + PLOT + 12);
        lines = curves.map(({rank, points}) => ({rank, points: rowsOf(points, 2)}));
        const most = largest(lines.flatMap(({points}) => points.map(([, size]) => size))) || 1;
        /** @param {number} size */
        const y = (size) => RULER + 4 + PLOT * (1 - size / most);
        surface.ruler(true);
        surface.scale([most, most / 2, 0].map((size) => [y(size), bytes(size)]));
        surface.inPlot(0, () => [...lines.entries()].reverse().forEach(([line, {points}]) => {
            Object.assign(pen, {strokeStyle: colourOf(line), lineWidth: line < SERIES.length - 1 ? 2 : 0.7});
            pen.beginPath();
            for (const [time, size] of points) pen.lineTo(surface.x(time), y(size));
            pen.stroke();
        }));
        fill(key, legend(lines.slice(0, SERIES.length).map(({rank}, i) =>
            [i === SERIES.length - 1 && lines.length > SERIES.length ? "Others" : `Rank ${rank}`, colourOf(i)])));
    }
    return {parts: [surface.canvas, key], show};
}

/** @param {Meta} meta @param {Usage[]} usages */
function usageTable(meta, usages) {
    return table(["Rank", "Host", "May run on", "#CPU time", "#Waited for a CPU", "#Involuntary switches",
        "#Peak memory", "#Last memory"], usages.map(({rank, cpuText, cpu, queued, switches, peak, last}) =>
        [`Rank ${rank}`, meta.hosts[rank], cpuText, figure(duration(cpu), cpu), figure(duration(queued), queued),
            figure(count(switches), switches), figure(bytes(peak), peak), figure(bytes(last), last)]));
}

/** @param {Source} source @returns {Chart} */
export function machineChart(source) {
    const [meta] = source.metas;
    const [memory, placement, list] =
        [new Card("memory", "Resident memory"), new Card("placement", "Placement"), new Card("usage", "By rank")];
    const [plot, hosts] = [memoryChart(), placementChart(meta)];
    /** @type {Loader<Machine>} */
    const loader = new Loader(draw);
    memory.body.append(...plot.parts);
    placement.body.append(hosts.canvas);

    function draw() {
        const {ranks = [], curves = [], total = 0} = loader.value ?? {};
        const listed = [...ranks].sort((a, b) => queuedShare(b) - queuedShare(a)).slice(0, MOST_ROWS)
            .sort((a, b) => a.rank - b.rank);
        const hidden = hosts.show(ranks);
        plot.show(curves);
        fill(list.body, usageTable(meta, listed));
        memory.describe(loader, curves.length < total &&
            thinned(`The ${curves.length} ranks that grew most or took most.`));
        placement.describe(loader, "The CPUs on which the thread that started MPI may run.",
            (hidden > 0 || ranks.length < total) && thinned("Only the hosts whose ranks waited most for a CPU."));
        list.describe(loader, listed.length < total &&
            thinned(`The ${listed.length} ranks that waited most for a CPU.`));
    }
    return {root: make("div", "", memory.root, placement.root, list.root), update() {
        const asked = query();
        loader.want(asked, () => source.machine(asked));
        draw();
    }};
}
