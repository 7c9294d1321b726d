/* Two traces: their timelines on one scale, and their profiles side by side. */
import {Card, thinned} from "vt/card.js";
import {largest} from "vt/data.js";
import {bar, figure, fill, legend, make, menu, table} from "vt/dom.js";
import {count, duration, percent} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {SERIES} from "vt/palette.js";
import {Timeline} from "vt/timeline.js";
import {change, query, view} from "vt/view.js";
/** @import {Chart, Comparison, Source} from "vt/types.js" */

const MOST_ROWS = 100;
const COMPARED = ["Functions", "Messages", "Collectives"];
const CLASSES = 3; // as in enum compared

/** @param {Source} source @returns {Chart} */
export function compareChart(source) {
    const timelines = source.metas.map(({name}, side) =>
        new Timeline(source, side, `timeline-${"ab"[side]}`, `${"AB"[side]}: ${name}`, 0.2));
    const choice = menu("What to compare", COMPARED.map((name, i) => [String(i), name]),
        (value) => change({compared: Number(value)}));
    const card = new Card("comparison", "Time per rank",
        legend([["A", SERIES[0]], ["B", SERIES[1]]]), choice);
    /** @type {Loader<Comparison>} */
    const loader = new Loader(draw);

    function draw() {
        card.describe(loader, loader.value?.verdict ?? undefined,
            (loader.value?.rows.length ?? 0) > MOST_ROWS && thinned(`The ${MOST_ROWS} rows that differ most.`));
        if (!loader.value) return;
        const {runtimes: [first, second]} = loader.value;
        const rows = [{name: "Runtime", callsA: NaN, callsB: NaN, a: first, b: second},
            ...loader.value.rows.slice(0, MOST_ROWS)];
        const most = largest(rows.flatMap(({a, b}) => [a, b]));
        fill(card.body, table(["Name", "", "#A", "#B", "#Change", "#Count A", "#Count B"],
            rows.map(({name, callsA, callsB, a, b}) => [name,
                make("div", "pair", ...[a, b].map((time, i) => bar([{fraction: time / most, colour: SERIES[i]}]))),
                figure(duration(a), a), figure(duration(b), b),
                `${b > a && a > 0 ? "+" : ""}${percent((b - a) / a)}`, count(callsA), count(callsB)])));
    }
    return {root: make("div", "", ...timelines.map((timeline) => timeline.root), card.root), update() {
        const asked = query();
        for (const timeline of timelines) timeline.update();
        const compared = COMPARED[view.compared] ? view.compared : 0;
        choice.value = String(compared);
        const what = compared === 0 && view.functions === "class" ? CLASSES : compared;
        loader.want([asked, what], () => source.compare(asked, what));
        draw();
    }};
}
