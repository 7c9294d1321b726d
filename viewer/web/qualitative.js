/* One attribute of each message and collective call, over time. */
import {TimeSurface} from "vt/axis.js";
import {Card} from "vt/card.js";
import {KIND, largest} from "vt/data.js";
import {legend, menu} from "vt/dom.js";
import {bytes, duration} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {linkTip, thinning} from "vt/overlays.js";
import {HUES, ink} from "vt/palette.js";
import {isPickedLink, pickLink} from "vt/picks.js";
import {change, isExpression, taggedQuery, view} from "vt/view.js";
/** @import {Chart, Link, Links, Source} from "vt/types.js" */

const HEIGHT = 84;
const MOST_DOTS = 3000;

/** @type {Record<string, {name: string, of: (link: Link) => number,
 *                        text: (value: number) => string}>} */
const ATTRIBUTES = {
    duration: {name: "Duration", of: (link) => link.end - link.start, text: duration},
    bytes: {name: "Volume", of: (link) => link.bytes, text: bytes},
    rate: {name: "Transfer rate", of: (link) => link.bytes * 1e9 / Math.max(link.end - link.start, 1),
        text: (value) => `${bytes(value)}/s`},
};

/** @param {Source} source @returns {Chart} */
export function qualitativeChart(source) {
    const choice = menu("Attribute", Object.entries(ATTRIBUTES).map(([key, {name}]) => [key, name]),
        (attribute) => change({attribute}));
    const card = new Card("qualitative", "Qualitative timeline",
        legend([["Message", HUES.blue], ["Collective", HUES.collective]]), choice);
    /** @type {{x: number, y: number, link: Link}[]} */
    let dots = [];
    /** @type {Loader<Links>} */
    const links = new Loader(draw);
    const surface = new TimeSurface("Qualitative timeline", (x, y) => {
        const link = dots.find((dot) => Math.hypot(dot.x - x, dot.y - y) < 5)?.link;
        return link && {tip: linkTip(source.metas[0], link), click: () => pickLink(0, link)};
    });
    card.body.append(surface.canvas);

    function draw() {
        const pen = surface.begin(HEIGHT + 14);
        const set = links.value?.operations;
        const {of, text} = ATTRIBUTES[view.attribute] ?? ATTRIBUTES.duration;
        let shown = set?.links ?? [];
        if (shown.length > MOST_DOTS)
            shown = [...shown].sort((a, b) => Number(b.tagged) - Number(a.tagged) || of(b) - of(a)).slice(0, MOST_DOTS);
        const most = largest(shown.map(of)) || 1;
        dots = shown.map((link) => ({x: surface.x(link.start), y: 7 + HEIGHT * (1 - of(link) / most), link}));
        surface.ruler(false);
        if (dots.length > 0) surface.scale([[7, text(most)], [7 + HEIGHT / 2, text(most / 2)], [7 + HEIGHT, "0"]]);
        surface.inPlot(0, () => {
            for (const {x, y, link} of dots) {
                const alpha = isExpression() && !link.tagged ? 0.15 : 1;
                pen.fillStyle = link.kind === KIND.collective ? HUES.collective : HUES.blue;
                pen.globalAlpha = alpha * 0.3;
                pen.fillRect(x - 0.5, y, 1, HEIGHT + 7 - y);
                pen.globalAlpha = alpha;
                pen.fillRect(x - 1.5, y - 1.5, 3, 3);
                pen.strokeStyle = ink("text");
                if (isPickedLink(0, link)) pen.strokeRect(x - 4.5, y - 4.5, 9, 9);
            }
        });
        card.describe(links, set && (set.total === 0 ? "No message or collective in this selection."
            : thinning(set, shown)));
    }
    return {root: card.root, update() {
        const query = taggedQuery();
        choice.value = view.attribute;
        links.want(query, () => source.links(0, query));
        draw();
    }};
}
