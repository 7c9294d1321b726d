/* Hot spots: PC samples by function and by line. A click on a line shows its source. */
import {sum} from "vt/data.js";
import {listingOf, showPanel} from "vt/details.js";
import {bar, button, card, figure, fill, legend, make, menu, nothing, table} from "vt/dom.js";
import {count, percent} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {HUES} from "vt/palette.js";
import {change, query, view} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Chart, Samples, Source, Spot, Spots} from "vt/types.js" */

/** @param {Spot} spot */
function functionName(spot) {
    return spot.function || `(unknown${spot.module ? ` in ${spot.module}` : ""})`;
}

/** @param {Spot} spot */
function lineName(spot) {
    return spot.line > 0 ? `${spot.file.split("/").at(-1)}:${spot.line}` : functionName(spot);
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

/** @param {Spot} spot @param {Spots} lines */
function showSpot(spot, lines) {
    const counts = new Map(lines.spots.filter(({file}) => file === spot.file).map((each) => [each.line, each.count]));
    showPanel(lineName(spot), [
        make("p", "", `${count(spot.count)} samples${spot.function ? ` in ${spot.function}` : ""}`),
        spot.stalls.length > 0 && table(["Stall reason", "#Samples"],
            spot.stalls.map(([reason, number]) => [reason, figure(count(number), number)])),
        spot.listing ? listingOf(spot.listing, (line) => counts.has(line)
            ? percent((counts.get(line) ?? 0) / lines.total) : "") : nothing("This report has no source.")]);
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
    const lines = card("hot-lines", "Hot lines", choice);
    const functions = card("hot-functions", "Hot functions",
        legend([["CPU", HUES.blue], ["In MPI", HUES.mpi], ["GPU", HUES.gpu], ["Stalled", HUES.waiting]]));
    const root = make("div", "grid", lines.root, functions.root);
    /** @type {Loader<Samples>} */
    const loader = new Loader(draw, root);

    function draw() {
        const samples = loader.value;
        if (!samples) return;
        lines.note.textContent = samples.note ?? "";
        fill(lines.body, ...spotTable("Line", samples.lines,
            (spot) => tipped(button("link", () => showSpot(spot, samples.lines), lineName(spot)), spot)));
        fill(functions.body, ...spotTable("Function", samples.functions,
            (spot) => tipped(make("span", "", functionName(spot)), spot)));
    }
    return {root, update() {
        const asked = query();
        const user = view.samples === "user";
        choice.value = user ? "user" : "all";
        loader.want([asked, user], () => source.samples(asked, user));
    }};
}
