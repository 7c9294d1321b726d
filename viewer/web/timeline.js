/* The event timeline. Only the rows in sight are asked for and drawn. */
import {GUTTER, RULER, TimeSurface} from "vt/axis.js";
import {laneOf, paintBand, stackOf} from "vt/bands.js";
import {Card, thinned} from "vt/card.js";
import {verdict} from "vt/cycle.js";
import {FORM, outcomeOf, sum} from "vt/data.js";
import {verdictsOn} from "vt/divergence.js";
import {button, make} from "vt/dom.js";
import {deathsOf, oddEndings, paintDeath, paintHang} from "vt/endings.js";
import {capitalised, count, duration, instant, percent} from "vt/format.js";
import {layOut} from "vt/layout.js";
import {Loader} from "vt/loader.js";
import {arrowsOf, paintAlarms, paintCollectives, paintDeadlock, paintMessages, paintPath,
    thinning, touches} from "vt/overlays.js";
import {ink, looks} from "vt/palette.js";
import {pickCall, picked, pickedThread} from "vt/picks.js";
import {FONT, write} from "vt/surface.js";
import {WHOLE, accepted, holds, taggedQuery, toggle, view, zoomTo} from "vt/view.js";
/** @import {Frame} from "vt/bands.js" */
/** @import {Row} from "vt/layout.js" */
/** @import {Hit, Stage} from "vt/overlays.js" */
/** @import {Target} from "vt/surface.js" */
/** @import {Band, Links, Scene, Source, Span, Summary} from "vt/types.js" */

/** @typedef {Row & Frame} PlacedRow */

const LAYERS = {messages: "Messages", collectives: "Collectives", path: "Critical path"};
const MOST_NOTABLE = 16;

/** @param {Span} span @param {string} outcome */
function spanDuration(span, outcome) {
    const text = duration(span.end - span.start);
    if (span.calls > 1) return `${count(span.calls)} failed polls in ${text}, ${duration(span.busy)} inside`;
    return [text, `${text}, ${outcome}`, `${text}, its end is lost`, `more than ${text}`, text,
        "a mark"][span.form];
}

/** The level of the innermost call; in a bin, of the one that fills most of it.
 * @param {Band} band @param {number} time */
function levelAt({spans, bins, origin, step}, time) {
    if (!spans) {
        const [most] = [...bins?.[Math.floor((time - origin) / step)] ?? []].sort((a, b) => b.share - a.share);
        return Math.max((most?.state.path.length ?? 0) - 1, 0);
    }
    let after = 0;
    for (let high = spans.length; after < high;) {
        const middle = (after + high) >> 1;
        if (spans[middle].start <= time) after = middle + 1;
        else high = middle;
    }
    return spans.slice(Math.max(after - 8, 0), after).findLast((span) => span.end >= time)?.level ?? 0;
}

export class Timeline {
    /** @type {PlacedRow[]} */
    rows = [];
    /** @type {Map<number, PlacedRow>} */
    #rowOf = new Map();
    /** @type {Hit[]} */
    #hits = [];
    #layoutKey = "";
    #lastPick = "";
    #extent = make("div");
    #scroller = make("div", "scroller", this.#extent);
    #surface = new TimeSurface("Event timeline", (x, y) => this.#locate(x, y));
    /** @type {Loader<Scene>} */
    #scene = new Loader(() => this.#draw());
    /** @type {Loader<Links>} */
    #links = new Loader(() => this.#draw());
    /** @type {Loader<Summary>} */
    #summary = new Loader(() => this.update());

    /** @param {Source} source @param {number} side @param {string} id @param {string} title
     * @param {number} room the most of the window's height that it takes */
    constructor(source, side, id, title, room) {
        this.source = source;
        this.side = side;
        this.room = room;
        this.meta = source.metas[side];
        this.chips = Object.entries(LAYERS).map(([layer, name]) =>
            button(`chip ${layer}`, () => toggle("hidden", layer), name));
        this.card = new Card(id, title, ...this.chips);
        this.root = this.card.root;
        this.#extent.append(this.#surface.canvas);
        this.card.body.append(this.#scroller);
        this.#scroller.addEventListener("scroll", () => this.update());
    }

    update() {
        const {source, side} = this;
        const query = taggedQuery();
        if (side === 0) this.#summary.want(0, () => source.summary(WHOLE));
        this.#layOut();
        this.#revealPick();
        const keys = this.#inSight().map((row) => row.key);
        const {bins} = this.#surface;
        this.#scene.want([query, keys, bins], () => source.scene(side, query, keys, bins));
        this.#links.want(query, () => source.links(side, query));
        Object.keys(LAYERS).forEach((layer, i) => {
            this.chips[i].ariaPressed = String(!holds("hidden", layer));
        });
        this.#draw();
    }

    #circle() {
        return this.#summary.value?.circle.map(({rank}) => rank) ?? [];
    }

    #layOut() {
        const circle = this.#circle();
        const key = JSON.stringify([view.rows, accepted.ranks, view.opened, view.pick, innerHeight, circle.length]);
        if (key === this.#layoutKey) return;
        this.#layoutKey = key;
        const notable = [...oddEndings(this.meta), ...circle,
            ...this.meta.alarms.map(({thread}) => this.meta.threads[thread].rank)];
        const rows = layOut(this.meta, this.side, this.source.fixed?.members ?? [],
            [...new Set(notable)].slice(0, MOST_NOTABLE));
        const room = Math.max(innerHeight * this.room, 160);
        const fitting = (room - RULER) / (sum(rows.map((row) => row.lanes)) + rows.length * 0.55);
        const laneHeight = Math.floor(Math.min(Math.max(fitting, 15), 40));
        const gap = laneHeight > 15 ? Math.floor(laneHeight / 2) : 6;
        let top = RULER + 4;
        this.#rowOf.clear();
        this.rows = rows.map((row) => {
            const placed = {...row, top, laneHeight, outcome: outcomeOf(this.meta)};
            top += row.lanes * laneHeight + gap;
            for (const thread of row.threads) {
                if (row.node === undefined || !this.#rowOf.has(thread)) this.#rowOf.set(thread, placed);
            }
            return placed;
        });
        this.#extent.style.height = `${top}px`;
        this.#scroller.style.height = `${Math.min(top, room + 8)}px`;
    }

    #revealPick() {
        const row = view.pick !== this.#lastPick && this.#rowOf.get(pickedThread(this.meta, this.side) ?? -1);
        this.#lastPick = view.pick;
        if (row && !this.#inSight().includes(row))
            this.#scroller.scrollTop = row.top - this.#scroller.clientHeight / 2;
    }

    #inSight() {
        const {scrollTop, clientHeight} = this.#scroller;
        return this.rows.filter((row) => row.top + row.lanes * row.laneHeight > scrollTop + RULER &&
            row.top < scrollTop + clientHeight);
    }

    #draw() {
        const surface = this.#surface;
        const pen = surface.begin(this.#scroller.clientHeight);
        const offset = this.#scroller.scrollTop;
        const lookOf = looks(this.meta);
        const rows = this.#inSight().map((row) => ({...row, top: row.top - offset}));
        surface.ruler(true);
        for (const row of rows) {
            const y = row.top + row.laneHeight / 2;
            pen.font = row.minor ? FONT : `600 ${FONT}`;
            pen.fillStyle = ink(row.outlier ? "danger" : row.minor ? "muted" : "text");
            if (y > RULER)
                write(pen, `${row.outlier ? "◆ " : ""}${row.label}`, row.minor ? 14 : 2, y, GUTTER - 18);
        }
        pen.font = FONT;
        const stage = this.#stage(offset);
        surface.inPlot(RULER, () => {
            /** @type {Hit[]} */
            const hangs = [];
            for (const row of rows) {
                const band = this.#scene.value?.bands.get(row.key);
                if (band) paintBand(surface, band, lookOf, row);
                if (band?.bins) hangs.push(...paintHang(stage, row));
            }
            this.#paintPick(offset);
            this.#hits = [...this.#paintLinks(stage), ...hangs];
        });
        this.#hits.push(...rows.filter(({top}) => top > RULER).flatMap((row) => paintDeath(stage, row)));
        this.#hits.unshift(...paintAlarms(stage));
        this.#describe();
    }

    /** @param {number} offset @returns {Stage} */
    #stage(offset) {
        return {surface: this.#surface, meta: this.meta, side: this.side, place: (thread, time) => {
            const row = this.#rowOf.get(thread);
            if (!row) return undefined;
            const bottom = row.top + row.lanes * row.laneHeight - offset;
            const band = row.lanes > 1 && this.#scene.value?.bands.get(row.key);
            const lane = band && time !== undefined ? Math.min(levelAt(band, time), row.lanes - 1) : row.lanes - 1;
            return {middle: row.top - offset + (lane + 0.5) * row.laneHeight, bottom};
        }};
    }

    /** @param {Stage} stage */
    #paintLinks(stage) {
        const links = this.#links.value;
        const arrows = links ? arrowsOf(links.operations, this.side) : [];
        return [
            links && !holds("hidden", "path") ? paintPath(stage, links.path) : [],
            holds("hidden", "collectives") ? [] : paintCollectives(stage, arrows),
            holds("hidden", "messages") ? [] : paintMessages(stage, arrows),
            this.#summary.value ? paintDeadlock(stage, this.#summary.value) : [],
        ].reverse().flat();
    }

    /** @param {number} offset */
    #paintPick(offset) {
        const call = picked("");
        const row = call?.side === this.side && this.#rowOf.get(call.thread);
        if (!call || !row) return;
        const surface = this.#surface;
        const span = this.#scene.value?.bands.get(row.key)?.spans?.find(({start, state}) =>
            start === call.start && state.fn === call.function);
        const [left, right] = [call.start, span?.end ?? call.end].map((time) =>
            Math.min(Math.max(surface.x(time), 0), surface.width));
        surface.pen.strokeStyle = ink("text");
        surface.pen.lineWidth = 2;
        surface.pen.strokeRect(left, row.top - offset + (span ? laneOf(span, row) : 0) * row.laneHeight,
            Math.max(right - left, 1), (span ? 1 : row.lanes) * row.laneHeight - 1);
    }

    #describe() {
        const circle = this.#circle();
        const {operations, path} = this.#links.value ?? {};
        const summary = this.#summary.value;
        this.card.describe(this.#scene,
            circle.length > 0 && `${verdict(this.meta)}: rank ${circle.slice(0, 12).join(" → ")} → ` +
                `${circle.length > 12 ? "… → " : ""}${circle[0]}.`,
            summary && !summary.normal && `${capitalised(summary.ending)}.`,
            view.start > this.meta.duration && `This run had ended by then, at ${duration(this.meta.duration)}.`,
            ...verdictsOn(this.source.metas, this.side),
            this.rows.some((row) => row.outlier) && "◆ marks outliers by time in MPI.",
            this.#links.failure ? {kind: "stale", text: ""}
                : operations ? thinning(operations, arrowsOf(operations, this.side)) : "Matching messages…",
            path && path.links.length < path.total && !holds("hidden", "path") &&
                thinned("The critical path shows only its longest steps."));
    }

    /** @param {number} x @param {number} y @returns {Target | undefined} */
    #locate(x, y) {
        const hit = x >= GUTTER && this.#hits.find((candidate) => touches(candidate, x, y));
        if (hit) return hit.target();
        const down = y + this.#scroller.scrollTop;
        const row = y > RULER && this.#inSight().find(({top, lanes, laneHeight}) =>
            down >= top && down < top + lanes * laneHeight);
        if (!row) return undefined;
        if (x < GUTTER) {
            return {tip: [row.detail, ...deathsOf(this.meta, row)],
                click: row.node === undefined ? undefined : () => toggle("opened", String(row.node))};
        }
        const band = this.#scene.value?.bands.get(row.key);
        const lane = Math.floor((down - row.top) / row.laneHeight);
        if (!band) return undefined;
        return band.spans ? this.#locateSpan(band, row, lane, x) : this.#locateBin(band, row, lane, x);
    }

    /** @param {Band} band @param {PlacedRow} row @param {number} lane @param {number} x */
    #locateSpan(band, row, lane, x) {
        const surface = this.#surface;
        const span = band.spans?.findLast((candidate) => {
            const reach = candidate.form === FORM.mark ? 5 : 1;
            return laneOf(candidate, row) === lane && surface.x(candidate.start) - reach <= x &&
                x <= surface.x(candidate.end) + reach;
        });
        if (!span) return undefined;
        const {start, end, site, state} = span;
        return {
            tip: [this.meta.functions[state.fn][0], spanDuration(span, row.outcome), this.meta.sites[site],
                row.detail],
            click: () => pickCall(this.side, {thread: Number(row.key.slice(1)), function: state.fn, site, start, end}),
        };
    }

    /** @param {Band} band @param {PlacedRow} row @param {number} lane @param {number} x */
    #locateBin(band, row, lane, x) {
        const bin = Math.floor((this.#surface.time(x) - band.origin) / band.step);
        const start = band.origin + bin * band.step;
        const layers = stackOf(band.bins?.[bin] ?? [], looks(this.meta), row.nested ? lane : -1);
        if (layers.length === 0) return undefined;
        return {
            tip: [`${duration(band.step)} from ${instant(start, band.step)}`,
                ...layers.sort((a, b) => b.share - a.share).slice(0, 6).map(({look, share}) =>
                    `${percent(share / band.members)}  ${look.name}`), "Click to zoom in"],
            click: () => zoomTo(start - 20 * band.step, start + 21 * band.step),
        };
    }
}
