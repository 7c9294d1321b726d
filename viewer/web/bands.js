/* Paints one band: as single calls, or as each bin's shares stacked on each other. */
import {GUTTER} from "vt/axis.js";
import {FORM, entry} from "vt/data.js";
import {capitalised} from "vt/format.js";
import {ink, inkOn} from "vt/palette.js";
import {write} from "vt/surface.js";
import {accepted} from "vt/view.js";
/** @import {TimeSurface} from "vt/axis.js" */
/** @import {Look} from "vt/palette.js" */
/** @import {Band, Part, Span, State} from "vt/types.js" */

/** @typedef {{top: number, laneHeight: number, lanes: number, nested: boolean, outcome: string}} Frame
 *     `outcome` is said of a call without an end */
/** @typedef {(state: State) => Look} Looks */

const FEW_SPANS = 300;
const UNTAGGED_ALPHA = 0.2;

/** What a bin shows in one lane, bottom first. @param {Part[]} parts @param {Looks} lookOf
 * @param {number} lane -1 for the innermost calls */
export function stackOf(parts, lookOf, lane) {
    /** @type {Map<Look, {look: Look, share: number, tagged: boolean}>} */
    const layers = new Map();
    for (const part of parts) {
        const state = lane < 0 ? part.state : part.state.path[lane];
        if (!state) continue;
        const look = lookOf(state);
        const layer = entry(layers, look, () => ({look, share: 0, tagged: look.tagged}));
        layer.share += part.share;
        layer.tagged ||= part.tagged && state === part.state;
    }
    return [...layers.values()].sort((a, b) => a.look.order - b.look.order);
}

/** @param {TimeSurface} surface @param {Look} look @param {number} left @param {number} right
 * @param {number} y */
function label(surface, look, left, right, y) {
    left = Math.max(left, GUTTER);
    right = Math.min(right, GUTTER + surface.plotWidth);
    if (right - left < 30) return;
    surface.pen.fillStyle = surface.pen.globalAlpha < 1 ? ink("text") : inkOn(look.colour);
    const tight = surface.pen.measureText(look.name.slice(0, 40)).width > right - left - 8;
    write(surface.pen, tight ? look.name.replace(/^MPI_/, "") : look.name, left + 5, y + 0.5, right - left - 8);
}

/** @param {TimeSurface} surface @param {Band} band @param {Looks} lookOf @param {number} lane
 * @param {number} top @param {number} height @param {boolean} labelled */
export function paintLane(surface, band, lookOf, lane, top, height, labelled) {
    const {pen} = surface;
    const bins = band.bins ?? [];
    /** @param {number} bin */
    const edge = (bin) => Math.min(Math.max(Math.round(surface.x(band.origin + bin * band.step) *
        devicePixelRatio) / devicePixelRatio, 0), surface.width);
    const stacks = bins.map((parts, bin) => edge(bin + 1) > edge(bin) ? stackOf(parts, lookOf, lane) : null);
    /** @param {number} bin */
    const only = (bin) => stacks[bin]?.find(({share}) => share > 0.995 * band.members)?.look;
    for (let bin = 0, next = 1; bin < bins.length; bin = next++) {
        const whole = only(bin);
        while (whole && next < bins.length && (!stacks[next] || only(next) === whole)) next++;
        let y = top + height;
        for (const {look, share, tagged} of stacks[bin] ?? []) {
            const tall = Math.min(share / band.members * height, y - top);
            pen.globalAlpha = accepted.tag && !tagged ? UNTAGGED_ALPHA : 1;
            pen.fillStyle = look.colour;
            pen.fillRect(edge(bin), y -= tall, edge(next) - edge(bin), tall);
        }
        if (whole && labelled) label(surface, whole, edge(bin), edge(next), top + height / 2);
    }
    pen.globalAlpha = 1;
}

/** @param {Span} span @param {Frame} frame */
export function laneOf(span, frame) {
    return Math.min(span.level, frame.lanes - 1);
}

/** @param {CanvasRenderingContext2D} pen @param {number} left @param {number} right
 * @param {number} top @param {number} height @param {boolean} strong */
export function hatch(pen, left, right, top, height, strong) {
    pen.strokeStyle = strong ? "#14181f80" : "#ffffff50";
    pen.lineWidth = 2;
    pen.beginPath();
    for (let x = left - height; x < right; x += 9) {
        const [from, to] = [Math.max(x, left), Math.min(x + height, right)];
        pen.moveTo(from, top + height - (from - x));
        pen.lineTo(to, top + height - (to - x));
    }
    pen.stroke();
}

/** @param {TimeSurface} surface @param {Band} band @param {Looks} lookOf @param {Frame} frame */
function paintSpans(surface, band, lookOf, frame) {
    const {pen} = surface;
    const height = frame.laneHeight - 1;
    const {outcome} = frame;
    const paper = ink("card");
    /** @param {number} time */
    const edge = (time) => Math.min(Math.max(surface.x(time), 0), surface.width);
    /** @param {Look} look @param {boolean} tagged */
    const dip = (look, tagged) => {
        pen.globalAlpha = accepted.tag && !look.tagged && !tagged ? UNTAGGED_ALPHA : 1;
        pen.fillStyle = look.colour;
    };
    const spans = (band.spans ?? []).filter(({start, end}) => end >= surface.start && start <= surface.end);
    if (band.base) {
        const look = lookOf(band.base.state);
        let left = edge(band.base.start);
        dip(look, false);
        pen.fillRect(left, frame.top, edge(band.base.end) - left, height);
        for (const {start, end} of [...spans, {start: band.base.end, end: 0}]) {
            label(surface, look, left, edge(start), frame.top + height / 2);
            left = Math.max(left, edge(end));
        }
    }
    for (const {start, end} of band.gaps ?? []) {
        pen.globalAlpha = 1;
        pen.fillStyle = ink("page");
        pen.fillRect(edge(start), frame.top, edge(end) - edge(start), height);
        label(surface, {name: "Not recorded", colour: ink("page"), order: 0, tagged: false}, edge(start), edge(end),
            frame.top + height / 2);
    }
    const thinnest = spans.length < FEW_SPANS ? 1.5 : 0.4;
    spans.forEach((span, i) => {
        const look = lookOf(span.state);
        const top = frame.top + laneOf(span, frame) * frame.laneHeight;
        const [left, right] = [edge(span.start), edge(span.end)];
        if (span.form === FORM.mark) return;
        if (accepted.tag || right - left > 8) {
            pen.globalAlpha = 1;
            pen.fillStyle = paper;
            pen.fillRect(left, top, right - left, height);
        }
        dip(look, span.tagged);
        const gap = right - left > 8 ? 0.5 : 0;
        pen.fillRect(left + gap, top, Math.max(right - left - 2 * gap, thinnest), height);
        if (span.form === FORM.unfinished || span.form === FORM.lost || span.calls > 1)
            hatch(pen, left, right, top, height, span.calls <= 1);
        const inner = spans[i + 1];
        const covered = inner && laneOf(inner, frame) === laneOf(span, frame);
        if (span.form === FORM.unfinished && !covered)
            return surface.tag([`${look.name} ${outcome}`, capitalised(outcome)], left, right, top, height);
        label(surface, look, left, covered ? Math.min(right, edge(inner.start)) : right, top + height / 2);
    });
    pen.strokeStyle = paper;
    pen.lineWidth = 1;
    for (const span of spans.filter(({form}) => form === FORM.mark)) {
        const top = frame.top + laneOf(span, frame) * frame.laneHeight;
        const diamond = new Path2D(`M${edge(span.start)} ${top + 1}l5 6l-5 6l-5 -6z`);
        dip(lookOf(span.state), span.tagged);
        pen.fill(diamond);
        pen.stroke(diamond);
    }
    pen.globalAlpha = 1;
}

/** @param {TimeSurface} surface @param {Band} band @param {Looks} lookOf @param {Frame} frame */
export function paintBand(surface, band, lookOf, frame) {
    if (band.spans) paintSpans(surface, band, lookOf, frame);
    for (let lane = 0; band.bins && lane < frame.lanes; lane++) {
        paintLane(surface, band, lookOf, frame.nested ? lane : -1,
            frame.top + lane * frame.laneHeight, frame.laneHeight - 1, true);
    }
}
