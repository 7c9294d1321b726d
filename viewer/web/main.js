/* Puts the page together, and redraws the open tab when the view changes. */
import {compareChart} from "vt/compare.js";
import {counterChart} from "vt/counters.js";
import {largest} from "vt/data.js";
import {detailsPanel} from "vt/details.js";
import {markDivergences} from "vt/divergence.js";
import {button, byId, fill} from "vt/dom.js";
import {embeddedSource} from "vt/embedded.js";
import {duration, instant, several} from "vt/format.js";
import {imbalanceChart} from "vt/imbalance.js";
import {acceptInput, isChecked} from "vt/input.js";
import {iterationsChart} from "vt/iterations.js";
import {machineChart} from "vt/machine.js";
import {matrixChart} from "vt/matrix.js";
import {overview} from "vt/overview.js";
import {assignShades} from "vt/palette.js";
import {profileChart} from "vt/profile.js";
import {qualitativeChart} from "vt/qualitative.js";
import {quantitativeChart} from "vt/quantitative.js";
import {samplesChart} from "vt/samples.js";
import {scalingChart} from "vt/scaling.js";
import {servedSource} from "vt/served.js";
import {complain, during, watchProblems} from "vt/status.js";
import {summaryChart} from "vt/summary.js";
import {showTip} from "vt/surface.js";
import {Timeline} from "vt/timeline.js";
import {bindToolbar, updateToolbar} from "vt/toolbar.js";
import {change, extent, restrictions, view, watchView} from "vt/view.js";
/** @import {Chart, Source} from "vt/types.js" */

/** @param {Source} source @returns {Map<string, Chart[]>} */
function tabsOf(source) {
    const [meta] = source.metas;
    const tabs = new Map([
        ["Summary", [summaryChart(source)]],
        ["Timeline", [new Timeline(source, 0, "timeline", "Event timeline", 0.5),
            quantitativeChart(source), qualitativeChart(source),
            ...meta.counters.length > 0 ? [counterChart(source)] : []]],
        ["Iterations", [iterationsChart(source)]],
        ["Functions", [profileChart(source)]],
        ["Messages", [matrixChart(source, "messages")]],
        ["Collectives", [matrixChart(source, "collectives")]],
        ["Imbalance", [imbalanceChart(source)]],
    ]);
    if (meta.hasUsage) tabs.set("Machine", [machineChart(source)]);
    if (meta.sampled) tabs.set("Samples", [samplesChart(source)]);
    if (meta.compared) tabs.set("Compare", [compareChart(source)]);
    if (meta.scaled) tabs.set("Scaling", [scalingChart(source)]);
    return tabs;
}

/** @param {Source} source */
function introduce({metas, fixed}) {
    const [meta] = metas;
    Object.assign(extent, {start: fixed?.start ?? 0, ranks: fixed?.ranks ?? "", filter: fixed?.filter ?? ""});
    extent.end = Math.min(largest(metas.map((each) => each.duration)) + 1, fixed?.end ?? Infinity);
    extent.run = metas.map((each) => each.duration).join("_");
    document.title = `${meta.name} – VeriTrace`;
    byId("name").textContent = meta.name;
    byId("about").textContent = [meta.program,
        `${several(meta.hosts.length, "rank")} on ${several(new Set(meta.hosts).size, "host")}`,
        duration(meta.duration)].filter(Boolean).join(" · ");
    const shortened = extent.start > 0 || extent.end <= meta.duration;
    const part = [shortened && `the time from ${instant(extent.start, extent.end / 1e4, extent.end)} to ` +
        instant(extent.end, extent.end / 1e4), restrictions(true)].filter(Boolean).join(", ");
    byId("part").textContent = part && `This report holds only ${part}.`;
}

async function start() {
    const data = document.getElementById("data")?.textContent;
    const source = await (data ? embeddedSource(data) : servedSource());
    markDivergences(source.metas);
    const tabs = tabsOf(source);
    const strip = overview(source);
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const buttons = [...tabs.keys()].map((name) => button("", () => change({tab: name.toLowerCase()}), name));
    const updateDetails = detailsPanel(source);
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
        if (!isChecked()) return;
        const open = Math.max([...tabs.keys()].findIndex((name) => name.toLowerCase() === view.tab), 0);
        const charts = [...tabs.values()][open];
        document.documentElement.dataset.theme = view.theme || (dark.matches ? "dark" : "light");
        buttons.forEach((each, i) => { each.ariaCurrent = String(i === open); });
        if (charts !== shown) fill(byId("panel"), ...(shown = charts).map((chart) => chart.root));
        updateDetails();
        for (const chart of [strip, ...charts]) chart.update();
    }
    function redraw() {
        if (!due) during(new Promise(requestAnimationFrame).then(draw)).catch(complain);
        due = true;
    }
    function follow() {
        if (source.fixed) view.filter = "";
        during(acceptInput(source).then(redraw));
    }
    watchProblems(follow);
    watchView(() => {
        showTip();
        updateToolbar(source);
        follow();
    });
    dark.addEventListener("change", redraw);
    new ResizeObserver(redraw).observe(byId("overview"));
    addEventListener("resize", redraw);
    for (const type of ["scroll", "wheel", "keydown", "pointerdown", "blur"])
        addEventListener(type, () => showTip(), {capture: true, passive: true});
    document.documentElement.addEventListener("mouseleave", () => showTip());
    addEventListener("mousemove", (event) => {
        const owner = event.target instanceof Element && event.target.closest("[data-tip]");
        showTip(event, owner instanceof HTMLElement ? owner.dataset.tip?.split("\n") : undefined);
    });
}

during(start()).catch(complain);
