/* A call path, and the source of whichever of its levels the user chooses. */
import {button, make, nothing} from "vt/dom.js";
import {change, view} from "vt/view.js";
/** @import {Listing, Meta, Source} from "vt/types.js" */

/** The site and its callers, innermost first. @param {Meta} meta @param {number} site */
export function pathOf(meta, site) {
    const path = [];
    for (; site > 0; site = meta.callers[site]) path.push(site);
    return path;
}

/** @param {Listing} listing @param {(line: number) => string} [remark] */
export function listingOf({file, line, first, lines, trouble}, remark) {
    if (trouble) return nothing(`No source${file ? ` from ${file}` : ""}: ${trouble}.`);
    const heading = make("h3", "", `${file.split("/").at(-1)}:${line}`);
    heading.dataset.tip = file;
    return make("div", "", heading, make("pre", "listing",
        ...lines.map((text, i) => make("div", first + i === line ? "here" : "",
            remark && make("b", "", remark(first + i)), make("span", "", String(first + i)), text))));
}

/** Where the program makes a call, as a button that shows the source. @param {Meta} meta @param {number} site */
export function siteButton(meta, site) {
    const own = meta.ownLevels[site];
    return own > 0 && button("link", () => change({frame: own}), meta.sites[own]);
}

/** @param {Source} source @param {number} side
 * @param {number[]} sites of the calls that are described; the first is shown until another is chosen */
export async function pathAndSource(source, side, sites) {
    const meta = source.metas[side];
    const paths = sites.map((site) => pathOf(meta, site));
    const path = paths.find((levels) => levels.includes(view.frame)) ?? paths[0];
    const shown = path.includes(view.frame) ? view.frame : meta.ownLevels[path[0] ?? 0];
    return [path.length > 1 && make("h3", "", "Call path, innermost first"),
        path.length > 1 && make("div", "levels", ...path.map((site) =>
            button(site === shown ? "level chosen" : "level", () => change({frame: site}),
                make("span", "", meta.routines[site] || meta.sites[site]),
                meta.routines[site] && make("small", "", meta.sites[site])))),
        listingOf(await source.source(side, shown))];
}
