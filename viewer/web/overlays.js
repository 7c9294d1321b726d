/* What is drawn over a timeline's rows: messages, collectives, the critical path, the checker's
 * reports and a deadlock. Each painter returns what the pointer can find of it. */
import {GUTTER} from "vt/axis.js";
import {thinned} from "vt/card.js";
import {KIND, entry, largest} from "vt/data.js";
import {verdict} from "vt/cycle.js";
import {bytes, count, duration} from "vt/format.js";
import {partyName, threadName} from "vt/layout.js";
import {ink} from "vt/palette.js";
import {isPickedLink, pickLink, picked, picking} from "vt/picks.js";
import {arrowHead} from "vt/surface.js";
import {change, isExpression} from "vt/view.js";
/** @import {TimeSurface} from "vt/axis.js" */
/** @import {Target} from "vt/surface.js" */
/** @import {Link, LinkSet, Meta, Summary} from "vt/types.js" */

/**
 * @typedef {object} Stage
 * @property {TimeSurface} surface
 * @property {Meta} meta
 * @property {number} side
 * @property {(thread: number, time?: number) => {middle: number, bottom: number} | undefined} place
 *     the middle of the innermost call at that time, and the bottom of the thread's row
 *
 * @typedef {{line: number[], reach: number, target: () => Target}} Hit
 */

const MOST_ARROWS = 400;
const MOST_COLLECTIVES = 100;
const FEW_STEPS = 20;
const LONGEST_ARROWS = 24;

/** @param {Hit} hit @param {number} x @param {number} y */
export function touches({line: [x1, y1, x2, y2], reach}, x, y) {
    const [dx, dy] = [x2 - x1, y2 - y1];
    const along = Math.min(Math.max(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy || 1), 0), 1);
    return Math.hypot(x1 + along * dx - x, y1 + along * dy - y) <= reach;
}

/** @param {Meta} meta @param {Link} link */
export function linkTip(meta, link) {
    const [from, to] = [link.rank, link.peer].map((rank) => partyName(meta, rank, false));
    const name = link.kind === KIND.message ? "Message" : meta.functions[link.fn][0];
    return [link.kind === KIND.collective ? `${name} on ${from}` : `${name}: ${from} → ${to}`,
        `${bytes(link.bytes)}, ${link.unreceived ? "no receive recorded" : duration(link.end - link.start)}`,
        `${link.kind === KIND.message ? `tag ${link.tag}, ` : ""}${meta.comms[link.comm]}`];
}

/** Too many lines would hide the rows. Then only the picked link, tagged ones and long messages are
 * drawn, and a collective only if all its members are known.
 * @param {LinkSet} set @param {number} side */
export function arrowsOf(set, side) {
    const complete = set.links.length === set.total;
    const allTagged = set.links.filter((link) => link.tagged).length === set.tagged;
    const messages = set.links.filter((link) => link.kind !== KIND.collective);
    const members = set.links.filter((link) => link.kind === KIND.collective);
    const few = complete && new Set(members.map((link) => link.tag)).size <= MOST_COLLECTIVES;
    /** @param {Link} link */
    const wanted = (link) => 2 * Number(isPickedLink(side, link)) + Number(link.tagged);
    const first = () => messages.sort((a, b) => wanted(b) - wanted(a) || b.end - b.start - a.end + a.start)
        .filter((link, i) => i < LONGEST_ARROWS || wanted(link)).slice(0, MOST_ARROWS);
    return [...complete && messages.length <= MOST_ARROWS ? messages : first(),
        ...members.filter((link) => few || (allTagged && link.tagged) || isPickedLink(side, link))];
}

/** How many of the links are shown, if not all. @param {LinkSet} set @param {Link[]} shown */
export function thinning(set, shown) {
    const tagged = shown.filter((link) => link.tagged).length;
    if (set.total === Infinity)
        return thinned("This report keeps the longest, largest and fastest messages of each stretch.");
    return shown.length < set.total && thinned(`${count(shown.length)} of ${set.estimated ? "about " : ""}` +
        `${count(set.total)} messages and collective calls` +
        `${set.tagged > 0 ? `, with ${count(tagged)} of ${count(set.tagged)} tagged` : ""}; zoom in for all.`);
}

/** A glow beneath what is picked. @param {CanvasRenderingContext2D} pen @param {number[]} points */
function glow(pen, points, lineWidth = 8) {
    pen.save();
    Object.assign(pen, {globalAlpha: 1, strokeStyle: ink("picked"), lineWidth, lineCap: "round"});
    stroke(pen, points);
    pen.restore();
}

/** @param {CanvasRenderingContext2D} pen @param {number[]} points */
function stroke(pen, points) {
    pen.beginPath();
    for (let i = 0; i < points.length; i += 2) pen.lineTo(points[i], points[i + 1]);
    pen.stroke();
}

/** @param {Stage} stage @param {Link[]} links @returns {Hit[]} */
export function paintMessages({surface, meta, side, place}, links) {
    const {pen} = surface;
    const messages = links.filter((link) => link.kind !== KIND.collective);
    pen.strokeStyle = pen.fillStyle = ink("text");
    const hits = messages.flatMap((link) => {
        const [from, to] = [place(link.thread, link.start), place(link.peerThread, link.end)];
        if (!from || !to) return [];
        const line = [surface.x(link.start), from.middle, surface.x(link.end), to.middle];
        const chosen = isPickedLink(side, link);
        if (chosen) glow(pen, line);
        pen.globalAlpha = link.tagged || chosen ? 1 : isExpression() ? 0.15 : messages.length > 100 ? 0.5 : 0.85;
        pen.lineWidth = link.tagged || chosen ? 2 : 1;
        pen.setLineDash(link.kind === KIND.transfer ? [4, 3] : []);
        stroke(pen, line);
        const [, , x, y] = line;
        if (link.unreceived) {
            pen.lineWidth = 2;
            for (const rise of [-4, 4]) stroke(pen, [x - 4, y - rise, x + 4, y + rise]);
        } else {
            arrowHead(pen, x, y, Math.atan2(y - line[1], x - line[0]), 8);
        }
        return {line, reach: 3,
            target: () => ({tip: linkTip(meta, link), click: () => pickLink(side, link)})};
    });
    pen.setLineDash([]);
    pen.globalAlpha = 1;
    return hits;
}

/** Joins the starts of a collective's members, and their ends. A row shows its last to arrive.
 * @param {Stage} stage @param {Link[]} links @returns {Hit[]} */
export function paintCollectives({surface, meta, side, place}, links) {
    const {pen} = surface;
    /** @type {Map<number, {link: Link, y: number}[]>} */
    const collectives = new Map();
    for (const link of links) {
        const y = link.kind === KIND.collective ? place(link.thread, link.start)?.middle : undefined;
        if (y !== undefined) entry(collectives, link.tag, () => []).push({link, y});
    }
    pen.strokeStyle = pen.fillStyle = ink("collective");
    return [...collectives.values()].flatMap((all) => {
        const members = all.sort((a, b) => a.y - b.y || b.link.start - a.link.start)
            .filter(({y}, i) => y !== all[i - 1]?.y);
        pen.lineWidth = members.some(({link}) => link.tagged) ? 3 : 1.2;
        stroke(pen, members.flatMap(({link, y}) => [surface.x(link.start), y]));
        stroke(pen, members.flatMap(({link, y}) => [surface.x(link.end), y]));
        return members.map(({link, y}) => {
            const x = surface.x(link.start);
            if (isPickedLink(side, link)) glow(pen, [x, y, surface.x(link.end), y]);
            pen.fillRect(x - 2, y - 2, 4, 4);
            return {line: [x, y, x, y], reach: 5,
                target: () => ({tip: linkTip(meta, link), click: () => pickLink(side, link)})};
        });
    });
}

/** @param {Stage} stage @param {LinkSet} path @returns {Hit[]} */
export function paintPath({surface, meta, place}, path) {
    const {pen} = surface;
    pen.strokeStyle = pen.fillStyle = ink("path");
    pen.lineWidth = path.total > FEW_STEPS ? 0.5 : 1.5;
    return path.links.flatMap((step) => {
        const [own, before] = [place(step.thread), place(step.peerThread)];
        if (!own) return [];
        const y = own.bottom + 3;
        const [left, right] = [step.start, step.end].map((time) =>
            Math.min(Math.max(surface.x(time), 0), surface.width));
        pen.fillRect(left, y - 1.5, right - left, 3);
        if (before && path.total <= MOST_ARROWS / 4) stroke(pen, [left, before.bottom + 3, left, y]);
        return {line: [left, y, right, y], reach: 2, target: () => ({tip: ["Critical path",
            `${duration(step.end - step.start)} on ${threadName(meta, step.thread)}`]})};
    });
}

/** @param {Stage} stage @returns {Hit[]} */
export function paintAlarms({surface, meta, side, place}) {
    const {pen} = surface;
    pen.textAlign = "center";
    pen.lineWidth = 1.5;
    const chosen = picked("r");
    /** @param {number} index */
    const isChosen = (index) => chosen?.side === side && chosen.index === index;
    /** Where signs overlap, the weightiest is on top. @param {number} index */
    const weight = (index) => 2 * Number(isChosen(index)) + Number(meta.alarms[index].severity !== "warning");
    const hits = [...meta.alarms.keys()].reverse().sort((a, b) => weight(a) - weight(b)).flatMap((index) => {
        const alarm = meta.alarms[index];
        const y = place(alarm.thread, alarm.time)?.middle;
        if (y === undefined || alarm.time < surface.start || alarm.time > surface.end) return [];
        const x = surface.x(alarm.time);
        const warns = alarm.severity === "warning";
        const sign = new Path2D(warns ? `M${x} ${y - 10}l10 17h-20z`
            : `M${x - 9} ${y}a9 9 0 1 0 18 0a9 9 0 1 0 -18 0`);
        if (isChosen(index)) glow(pen, [x, y, x + 0.1, y], 32);
        pen.fillStyle = warns ? "#f0e442" : "#b3122e";
        pen.strokeStyle = warns ? "#14181f" : "#ffffff";
        pen.fill(sign);
        pen.stroke(sign);
        pen.fillStyle = pen.strokeStyle;
        pen.fillText(alarm.sign ?? "!", x, y + 1);
        return {line: [x, y, x, y], reach: 10, target: () => ({
            tip: [alarm.check, alarm.text.split("\n")[0]], click: () => change(picking("r", {side, index}))})};
    });
    pen.textAlign = "left";
    return hits.reverse();
}

/** An arrow from each rank of the cycle to the one that it waits for.
 * @param {Stage} stage @param {Summary} summary @returns {Hit[]} */
export function paintDeadlock({surface, meta, place}, {circle}) {
    const {pen} = surface;
    const since = largest(circle.map(({call}) => call.start));
    if (since > surface.end) return [];
    const x = Math.min((Math.max(surface.x(since), GUTTER) + GUTTER + surface.plotWidth) / 2,
        GUTTER + surface.plotWidth - 60);
    return circle.flatMap((stuck, i) => {
        const [from, to] = [stuck, circle[(i + 1) % circle.length]]
            .map(({call}) => place(call.thread, call.start)?.middle);
        if (from === undefined || to === undefined) return [];
        const way = to > from ? 1 : -1;
        const bulge = way * Math.min(30 + Math.abs(to - from) / 3, 100);
        const angle = Math.atan2((to - from) / 2, -bulge);
        /** @param {number} distance */
        const shortOf = (distance) => [x - distance * Math.cos(angle), to - distance * Math.sin(angle)];
        pen.strokeStyle = pen.fillStyle = ink("text");
        pen.lineWidth = 2.5;
        pen.stroke(new Path2D(`M${x} ${from}Q${x + bulge} ${(from + to) / 2} ${shortOf(14).join(" ")}`));
        arrowHead(pen, shortOf(6)[0], shortOf(6)[1], angle, 13);
        const disc = new Path2D(`M${x - 6} ${from}a6 6 0 1 0 12 0a6 6 0 1 0 -12 0`);
        pen.fillStyle = ink("card");
        pen.fill(disc);
        pen.stroke(disc);
        const apex = [x + bulge / 2, (from + to) / 2];
        return {line: [...apex, ...apex], reach: 14, target: () => ({tip: [verdict(meta),
            `${threadName(meta, stuck.call.thread)}: ${stuck.text}`]})};
    });
}
