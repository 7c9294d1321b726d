/* Hot spots: PC samples by function and by line. A click on a line shows its source. */
import {Card} from "vt/card.js";
import {sum} from "vt/data.js";
import {bar, button, figure, fill, legend, make, menu, nothing, table} from "vt/dom.js";
import {count, hashOf, percent} from "vt/format.js";
import {listingOf} from "vt/listing.js";
import {Loader} from "vt/loader.js";
import {HUES} from "vt/palette.js";
import {picking} from "vt/picks.js";
import {change, query, view} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Chart, Description, Samples, Source, Spot, Spots} from "vt/types.js" */

/** @param {Spot} spot */
function functionName(spot) {
    return spot.function || `(unknown${spot.module ? ` in ${spot.module}` : ""})`;
}

/** @param {Spot} spot */
function lineName(spot) {
    return spot.line > 0 ? `${spot.file.split("/").at(-1)}:${spot.line}` : functionName(spot);
}

/** A number by which the URL names a line, whatever is selected. @param {Spot} spot */
function placeOf(spot) {
    return hashOf(`${spot.module} ${spot.function} ${spot.file} ${spot.line}`);
}

/** @param {HTMLElement} element @param {Spot} spot */
function tipped(element, spot) {
    element.dataset.tip = [functionName(spot), spot.file, spot.module].join("\n");
    return element;
}

/** @param {Spot} spot @param {number} most */
function spotBar(spot, most) {
    const stalled = sum(spot.stalls.map(([, number]) => number));
    return bar([{fraction: (spot.count - spot.inMpi - stalled) / most, colour: spot.gpu ? HUES.gpu : HUES.blue},
        {fraction: spot.inMpi / most, colour: HUES.mpi, tip: `In MPI\n${count(spot.inMpi)} samples`},
        {fraction: stalled / most, colour: HUES.waiting,
            tip: ["Stalled", ...spot.stalls.map(([reason, number]) => `${reason}: ${count(number)}`)].join("\n")}]);
}

/** @param {Source} source @param {number} place @returns {Promise<Description | null>} */
export async function describeSpot(source, place) {
    const {lines} = await source.samples(query(), view.samples === "user");
    const spot = lines.spots.find((each) => placeOf(each) === place);
    if (!spot) return null;
    const counts = new Map(lines.spots.filter(({file}) => file === spot.file).map((each) => [each.line, each.count]));
    return {title: lineName(spot), content: [
        make("p", "", `${count(spot.count)} samples${spot.function ? ` in ${spot.function}` : ""}`),
        spot.stalls.length > 0 && table(["Stall reason", "#Samples"],
            spot.stalls.map(([reason, number]) => [reason, figure(count(number), number)])),
        spot.listing ? listingOf(spot.listing, (line) => counts.has(line)
            ? percent((counts.get(line) ?? 0) / lines.total) : "") : nothing("This report has no source.")]};
}

/** @param {string} heading @param {Spots} set @param {(spot: Spot) => Child} name */
function spotTable(heading, {spots, total, places}, name) {
    if (total === 0) return [nothing("No samples in this selection.")];
    return [table([heading, "", "#Samples", "#Share"], spots.map((spot) => [name(spot), spotBar(spot, spots[0].count),
        figure(count(spot.count), spot.count), percent(spot.count / total)])),
    places > spots.length && nothing(`${count(places - spots.length)} more; 'veritrace samples' lists all.`)];
}

/** @param {Source} source @returns {Chart} */
export function samplesChart(source) {
    const choice = menu("Which samples", [["all", "All samples"], ["user", "Outside MPI"]],
        (samples) => change({samples}));
    const lines = new Card("hot-lines", "Hot lines", choice);
    const functions = new Card("hot-functions", "Hot functions",
        legend([["CPU", HUES.blue], ["In MPI", HUES.mpi], ["GPU", HUES.gpu], ["Stalled", HUES.waiting]]));
    const root = make("div", "grid", lines.root, functions.root);
    /** @type {Loader<Samples>} */
    const loader = new Loader(draw);

    function draw() {
        const samples = loader.value;
        lines.describe(loader);
        functions.describe(loader);
        if (!samples) return;
        fill(lines.body, ...spotTable("Line", samples.lines, (spot) =>
            tipped(button("link", () => change(picking("s", {place: placeOf(spot)})), lineName(spot)), spot)));
        fill(functions.body, ...spotTable("Function", samples.functions,
            (spot) => tipped(make("span", "", functionName(spot)), spot)));
    }
    return {root, update() {
        const asked = query();
        const user = view.samples === "user";
        choice.value = user ? "user" : "all";
        loader.want([asked, user], () => source.samples(asked, user));
        draw();
    }};
}
