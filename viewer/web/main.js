/* Puts the page together, and redraws the open tab when the view changes. */
import {compareChart} from "vt/compare.js";
import {counterChart} from "vt/counters.js";
import {largest} from "vt/data.js";
import {updateDetails} from "vt/details.js";
import {button, byId, fill} from "vt/dom.js";
import {embeddedSource} from "vt/embedded.js";
import {duration, several} from "vt/format.js";
import {imbalanceChart} from "vt/imbalance.js";
import {complain, during} from "vt/loader.js";
import {matrixChart} from "vt/matrix.js";
import {assignShades} from "vt/palette.js";
import {profileChart} from "vt/profile.js";
import {qualitativeChart} from "vt/qualitative.js";
import {overview, quantitativeChart} from "vt/quantitative.js";
import {samplesChart} from "vt/samples.js";
import {servedSource} from "vt/served.js";
import {summaryChart} from "vt/summary.js";
import {showTip} from "vt/surface.js";
import {Timeline} from "vt/timeline.js";
import {bindToolbar, updateToolbar} from "vt/toolbar.js";
import {change, extent, view, watchView} from "vt/view.js";
/** @import {Chart, Source} from "vt/types.js" */

/** @param {Source} source @returns {Map<string, Chart[]>} */
function tabsOf(source) {
    const [meta] = source.metas;
    const tabs = new Map([
        ["Summary", [summaryChart(source)]],
        ["Timeline", [new Timeline(source, 0, "timeline", "Event timeline", 0.5),
            quantitativeChart(source), qualitativeChart(source),
            ...meta.counters.length > 0 ? [counterChart(source)] : []]],
        ["Functions", [profileChart(source)]],
        ["Messages", [matrixChart(source, "messages")]],
        ["Collectives", [matrixChart(source, "collectives")]],
        ["Imbalance", [imbalanceChart(source)]],
    ]);
    if (meta.sampled) tabs.set("Samples", [samplesChart(source)]);
    if (meta.compared) tabs.set("Compare", [compareChart(source)]);
    return tabs;
}

/** @param {Source} source */
function introduce({metas, fixed}) {
    const [meta] = metas;
    extent.start = fixed?.start ?? 0;
    extent.end = Math.min(largest(metas.map((each) => each.duration)) + 1, fixed?.end ?? Infinity);
    document.title = `${meta.name} – VeriTrace`;
    byId("name").textContent = meta.name;
    byId("about").textContent = [meta.program,
        `${several(meta.hosts.length, "rank")} on ${several(new Set(meta.hosts).size, "host")}`,
        duration(meta.duration), fixed?.ranks && `only ranks ${fixed.ranks}`].filter(Boolean).join(" · ");
}

async function start() {
    const data = document.getElementById("data")?.textContent;
    const source = await (data ? embeddedSource(data) : servedSource());
    const tabs = tabsOf(source);
    const strip = overview(source);
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const buttons = [...tabs.keys()].map((name) => button("", () => change({tab: name.toLowerCase()}), name));
    source.metas.forEach(assignShades);
    introduce(source);
    bindToolbar(source);
    fill(byId("tabs"), ...buttons);
    fill(byId("overview"), strip.root);

    /** @type {Chart[]} */
    let shown = [];
    let due = false;
    function draw() {
        due = false;
        const open = Math.max([...tabs.keys()].findIndex((name) => name.toLowerCase() === view.tab), 0);
        const charts = [...tabs.values()][open];
        document.documentElement.dataset.theme = view.theme || (dark.matches ? "dark" : "light");
        buttons.forEach((each, i) => { each.ariaCurrent = String(i === open); });
        if (charts !== shown) fill(byId("panel"), ...(shown = charts).map((chart) => chart.root));
        updateDetails(source);
        for (const chart of [strip, ...charts]) chart.update();
    }
    function redraw() {
        if (!due) during(new Promise(requestAnimationFrame).then(draw)).catch(complain);
        due = true;
    }
    watchView(() => {
        if (source.fixed) view.filter = "";
        updateToolbar(source);
        redraw();
    });
    dark.addEventListener("change", redraw);
    new ResizeObserver(redraw).observe(byId("overview"));
    addEventListener("resize", redraw);
    addEventListener("mousemove", (event) => {
        const owner = event.target instanceof Element && event.target.closest("[data-tip]");
        showTip(event, owner instanceof HTMLElement ? owner.dataset.tip?.split("\n") : undefined);
    });
}

during(start()).catch(complain);
