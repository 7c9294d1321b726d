/* A canvas that fills its parent's width, with tooltips and clicks. */
import {byId, fill, make} from "vt/dom.js";
import {heat, ink} from "vt/palette.js";

export const FONT = "12px system-ui, sans-serif";
const KEY_WIDTH = 180;

/** @typedef {{tip: string[], click?: () => void}} Target what lies under the pointer */

/** The first line is the title. @param {MouseEvent} [event] @param {string[]} [lines] */
export function showTip(event, lines) {
    const tip = byId("tip");
    tip.hidden = !lines;
    if (!event || !lines) return;
    fill(tip, ...lines.filter(Boolean).map((line) => make("div", "", line)));
    const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
    const below = event.clientY + 18;
    const top = below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 10;
    tip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

/** Writes as much of the text as fits, by the pen's alignment.
 * @param {CanvasRenderingContext2D} pen @param {string} text @param {number} x @param {number} y
 * @param {number} room */
export function write(pen, text, x, y, room) {
    if (room < 18) return;
    let shown = text.slice(0, Math.ceil(room / 3));
    for (let keep = shown.length, width; (width = pen.measureText(shown).width) > room;) {
        keep = Math.min(keep - 1, Math.floor(keep * room / width));
        if (keep < 2) return;
        shown = `${text.slice(0, keep)}…`;
    }
    pen.fillText(shown, x, y);
}

/** The scale of heat(), with the texts of its ends.
 * @param {CanvasRenderingContext2D} pen @param {number} left @param {number} top @param {string} least
 * @param {string} most */
export function paintHeatKey(pen, left, top, least, most) {
    for (let x = 0; x < KEY_WIDTH; x++) {
        pen.fillStyle = heat(x / KEY_WIDTH);
        pen.fillRect(left + x, top, 1.5, 9);
    }
    pen.fillStyle = ink("muted");
    pen.textAlign = "center";
    pen.fillText(least, left, top + 20);
    pen.fillText(most, left + KEY_WIDTH, top + 20);
}

/** It has a rim of paper, to stand out on any colour.
 * @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y the tip
 * @param {number} angle @param {number} size */
export function arrowHead(pen, x, y, angle, size) {
    pen.beginPath();
    pen.moveTo(x, y);
    for (const turn of [-0.42, 0.42])
        pen.lineTo(x - size * Math.cos(angle + turn), y - size * Math.sin(angle + turn));
    pen.closePath();
    pen.save();
    pen.setLineDash([]);
    Object.assign(pen, {strokeStyle: ink("card"), lineWidth: 2, lineJoin: "round"});
    pen.stroke();
    pen.restore();
    pen.fill();
}

export class Surface {
    canvas = make("canvas");
    pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    width = 0;
    height = 0;
    dragged = false;

    /** @param {string} label @param {(x: number, y: number) => Target | undefined} locate */
    constructor(label, locate) {
        const {canvas} = this;
        canvas.role = "img";
        canvas.ariaLabel = label;
        canvas.addEventListener("mousemove", (event) => {
            const target = event.buttons ? undefined : locate(event.offsetX, event.offsetY);
            canvas.style.cursor = target?.click ? "pointer" : "";
            showTip(event, target?.tip);
            event.stopPropagation();
        });
        canvas.addEventListener("mouseleave", () => showTip());
        canvas.addEventListener("click", (event) => {
            if (!this.dragged) locate(event.offsetX, event.offsetY)?.click?.();
        });
    }

    /** Clears it for a new picture. @param {number} height */
    begin(height) {
        const {canvas, pen} = this;
        this.width = canvas.clientWidth;
        this.height = height;
        canvas.style.height = `${height}px`;
        canvas.width = Math.round(this.width * devicePixelRatio);
        canvas.height = Math.round(height * devicePixelRatio);
        pen.scale(devicePixelRatio, devicePixelRatio);
        pen.font = FONT;
        pen.textBaseline = "middle";
        return pen;
    }
}
