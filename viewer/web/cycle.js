/* A deadlock as a ring of ranks. */
import {make} from "vt/dom.js";
import {ink} from "vt/palette.js";
import {goTo} from "vt/picks.js";
import {FONT, Surface, arrowHead} from "vt/surface.js";
/** @import {Chart, Meta, Summary} from "vt/types.js" */

const SIZE = 210;
const RING = 76;
const DISC = 20;
const MOST_RANKS = 8;

/** Only the checker proves a deadlock. @param {Meta} meta */
export function verdict(meta) {
    return meta.alarms.some(({check}) => check.includes(":DEADLOCK:HARD")) ? "Deadlock" : "Likely deadlock";
}

/** @param {Summary} summary @returns {Chart} */
export function cycleChart(summary) {
    const circle = summary.circle.map(({rank}) => rank);
    const ranks = circle.length > MOST_RANKS ? [...circle.slice(0, MOST_RANKS - 1), -1] : circle;
    const turn = 2 * Math.PI / ranks.length;
    /** @param {number} angle */
    const at = (angle) => [SIZE / 2 + RING * Math.cos(angle), SIZE / 2 + RING * Math.sin(angle)];
    /** @param {number} i */
    const angleOf = (i) => i * turn - Math.PI / 2;
    const surface = new Surface(`Rank ${circle.join(" waits for ")} waits for ${circle[0]}`, (x, y) => {
        const rank = ranks.find((_, i) => Math.hypot(at(angleOf(i))[0] - x, at(angleOf(i))[1] - y) < DISC);
        const stuck = summary.circle.find((each) => each.rank === rank);
        return stuck && {tip: [`Rank ${rank}`, stuck.text], click: () => goTo(stuck.call)};
    });
    return {root: make("div", "cycle", surface.canvas), update() {
        const pen = surface.begin(SIZE);
        const clearance = (DISC + 3) / RING;
        pen.font = `600 ${FONT}`;
        pen.textAlign = "center";
        pen.lineWidth = 2;
        ranks.forEach((rank, i) => {
            const [x, y] = at(angleOf(i));
            const tip = angleOf(i + 1) - clearance;
            pen.strokeStyle = pen.fillStyle = ink("danger");
            pen.beginPath();
            pen.arc(SIZE / 2, SIZE / 2, RING, angleOf(i) + clearance, tip - 0.06);
            pen.stroke();
            arrowHead(pen, at(tip)[0], at(tip)[1], tip + Math.PI / 2 - 0.07, 11);
            pen.beginPath();
            pen.arc(x, y, DISC, 0, 2 * Math.PI);
            pen.fill();
            pen.fillStyle = ink("card");
            pen.fillText(rank < 0 ? "…" : String(rank), x, y + 1);
        });
        pen.fillStyle = ink("muted");
        pen.fillText("waits for", SIZE / 2, SIZE / 2);
    }};
}
