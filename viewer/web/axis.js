/* A surface with time along it: the scale, the ruler, and zooming with the mouse. */
import {byId} from "vt/dom.js";
import {duration, instant, roundStep} from "vt/format.js";
import {ink} from "vt/palette.js";
import {Surface} from "vt/surface.js";
import {interval, panBy, zoomBy, zoomTo} from "vt/view.js";
/** @import {Target} from "vt/surface.js" */

export const GUTTER = 132; // for labels
export const RULER = 24;
export const MARGIN = 14;

/** Where the pointer was last seen, as a fraction of the interval. */
export const pointer = {anchor: 0.5};

export class TimeSurface extends Surface {
    start = 0;
    end = 1;

    /** @param {string} label @param {(x: number, y: number) => Target | undefined} locate
     * @param {() => [number, number]} range */
    constructor(label, locate, range = interval) {
        super(label, locate);
        this.range = range;
        this.canvas.addEventListener("wheel", (event) => this.#wheel(event), {passive: false});
        this.canvas.addEventListener("pointerdown", (event) => this.#drag(event));
        this.canvas.addEventListener("mousemove", (event) => {
            pointer.anchor = this.#anchor(event.offsetX);
        });
    }

    get plotWidth() {
        return Math.max(this.width - GUTTER - MARGIN, 1);
    }

    /** How many bins are worth asking for. */
    get bins() {
        return Math.min(Math.max(this.canvas.clientWidth - GUTTER, 64), 2048);
    }

    /** @param {number} time */
    x(time) {
        return GUTTER + (time - this.start) / (this.end - this.start) * this.plotWidth;
    }

    /** @param {number} x */
    time(x) {
        return this.start + (x - GUTTER) / this.plotWidth * (this.end - this.start);
    }

    /** @override @param {number} height */
    begin(height) {
        [this.start, this.end] = this.range();
        return super.begin(height);
    }

    /** Runs `paint` with the pen kept off the labels. @param {number} top @param {() => void} paint */
    inPlot(top, paint) {
        this.pen.save();
        this.pen.beginPath();
        this.pen.rect(GUTTER, top, this.plotWidth, this.height - top);
        this.pen.clip();
        paint();
        this.pen.restore();
    }

    /** Draws lines at round times. @param {boolean} labelled */
    ruler(labelled) {
        const {pen, start, end} = this;
        const step = roundStep(Math.max((end - start) * 130 / this.plotWidth, 1));
        const [line, text] = [ink("line"), ink("muted")];
        for (let time = Math.ceil(start / step) * step; time <= end; time += step) {
            const x = Math.round(this.x(time));
            pen.fillStyle = line;
            pen.fillRect(x, labelled ? 4 : 0, 1, this.height);
            pen.fillStyle = text;
            const label = instant(time, step, end);
            if (labelled && x + pen.measureText(label).width + 5 < this.width)
                pen.fillText(label, x + 5, 11);
        }
    }

    /** Writes on a patch of paper, so that it stands out from what is below.
     * @param {string[]} texts the first that fits is taken
     * @param {number} left @param {number} right @param {number} top @param {number} height of the lane */
    tag(texts, left, right, top, height) {
        const {pen} = this;
        const y = top + Math.min(height / 2, 9); // arrows end in the middle
        left = Math.max(left, GUTTER) + 4;
        const room = Math.min(right, GUTTER + this.plotWidth) - left - 14;
        const text = texts.find((each) => pen.measureText(each).width <= room);
        if (!text) return;
        pen.fillStyle = ink("card");
        pen.beginPath();
        pen.roundRect(left, y - 7.5, pen.measureText(text).width + 10, 14, 4);
        pen.fill();
        pen.fillStyle = ink("danger");
        pen.fillText(text, left + 5, y);
    }

    /** Labels a vertical scale. @param {[y: number, text: string][]} ticks */
    scale(ticks) {
        const {pen} = this;
        pen.textAlign = "right";
        for (const [y, text] of ticks) {
            pen.fillStyle = ink("line");
            pen.fillRect(GUTTER - 4, Math.round(y), this.plotWidth + 4, 1);
            pen.fillStyle = ink("muted");
            pen.fillText(text, GUTTER - 9, y, GUTTER - 12);
        }
        pen.textAlign = "left";
    }

    /** @param {number} x */
    #anchor(x) {
        const [start, end] = interval();
        return Math.min(Math.max((this.time(x) - start) / (end - start), 0), 1);
    }

    /** Over the labels the wheel scrolls as usual. @param {WheelEvent} event */
    #wheel(event) {
        if (event.offsetX < GUTTER) return;
        event.preventDefault();
        const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
            panBy((event.deltaX || event.deltaY) * unit / this.plotWidth);
        else
            zoomBy(Math.exp(event.deltaY * unit / 400), this.#anchor(event.offsetX));
    }

    /** A drag selects; with Shift or the middle button it pans. @param {PointerEvent} down */
    #drag(down) {
        this.dragged = false;
        if (down.offsetX < GUTTER || down.button > 1) return;
        const box = this.canvas.getBoundingClientRect();
        const marker = byId("marker");
        const pans = down.shiftKey || down.button === 1;
        const watching = new AbortController();
        const from = down.clientX - box.left;
        let to = from;
        /** @param {PointerEvent} event */
        const move = (event) => {
            const before = to;
            to = Math.min(Math.max(event.clientX - box.left, GUTTER), GUTTER + this.plotWidth);
            this.dragged ||= Math.abs(to - from) > 3;
            if (pans) panBy((before - to) / this.plotWidth);
            marker.hidden = pans || !this.dragged;
            marker.textContent = duration(Math.abs(this.time(to) - this.time(from)));
            Object.assign(marker.style, {left: `${box.left + Math.min(from, to)}px`,
                width: `${Math.abs(to - from)}px`, top: `${box.top}px`, height: `${box.height}px`});
        };
        addEventListener("pointermove", move, {signal: watching.signal});
        for (const ending of ["pointerup", "pointercancel"]) {
            addEventListener(ending, () => {
                watching.abort();
                marker.hidden = true;
                if (this.dragged && !pans && ending === "pointerup")
                    zoomTo(this.time(Math.min(from, to)), this.time(Math.max(from, to)));
            }, {signal: watching.signal});
        }
    }
}
