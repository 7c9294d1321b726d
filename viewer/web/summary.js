/* The first tab. It lays out the facts of `veritrace summary`, and has no words of its own about them. */
import {stackOf} from "vt/bands.js";
import {Card} from "vt/card.js";
import {cycleChart, verdict} from "vt/cycle.js";
import {entry, sum} from "vt/data.js";
import {divergenceCards} from "vt/divergence.js";
import {bar, button, figure, fill, make, swatch, table} from "vt/dom.js";
import {capitalised, count, duration, kindName, percent} from "vt/format.js";
import {Loader} from "vt/loader.js";
import {HUES, SERIES, looks} from "vt/palette.js";
import {goTo, goToAlarm} from "vt/picks.js";
import {query} from "vt/view.js";
/** @import {Child} from "vt/dom.js" */
/** @import {Chart, Fact, Meta, Scene, Source, Summary} from "vt/types.js" */

/** @typedef {(facts: Fact[], meta: Meta) => Child[]} Layout */

const OUTLINE_BINS = 1024;
/** @type {Record<string, string>} */
const TIME_COLOURS = {computation: HUES.computation, mpi: HUES.mpi, waiting: HUES.waiting, mpi_setup: HUES.setup,
    openmp_wait: HUES.collective, openmp_idle: HUES.io, overhead: HUES.own, gpu_calls: HUES.driver,
    gpu_kernels: HUES.gpu, gpu_transfers: HUES.gpu};
const BESIDE_THE_THREADS = ["gpu_kernels", "gpu_transfers"];
/** @type {Record<string, string>} */
const MEANINGS = {parallel: "The share of the run spent computing",
    load_balance: "Mean computation, divided by the largest",
    communication: "The largest computation, divided by the runtime",
    serialisation: "What dependencies would leave on an ideal network",
    transfer: "The runtime on an ideal network, divided by the real one"};

/** @param {Fact} fact */
const timeFigure = (fact) => figure(duration(fact.time), fact.time);

/** In the bar, a part is taken out of the time before it. @type {Layout} */
function timeSplit(facts) {
    /** @param {Fact} fact */
    const colourOf = (fact) => TIME_COLOURS[fact.name] ?? SERIES[3];
    const whole = bar(facts.flatMap((fact, i) => {
        const fraction = fact.fraction - (facts[i + 1]?.depth > fact.depth ? facts[i + 1].fraction : 0);
        return BESIDE_THE_THREADS.includes(fact.name) ? []
            : {fraction, colour: colourOf(fact), tip: `${capitalised(fact.label)}\n${percent(fact.fraction)}`};
    }));
    whole.classList.add("tall");
    return [whole, table(["Activity", "#Time", "#Share"], facts.filter(({time}) => time > 0).map((fact) =>
        [make("span", fact.depth ? "depth1" : "", swatch(colourOf(fact)), fact.label), timeFigure(fact),
            percent(fact.fraction)]))];
}

/** @type {Layout} */
function ratios(facts) {
    return [table(["Factor", "", "#"], facts.map(({name, label, depth, fraction}) => {
        const text = make("span", `depth${depth}`, label);
        if (MEANINGS[name]) text.dataset.tip = `${label}\n${MEANINGS[name]}`;
        return [text, bar([{fraction, colour: fraction < 0.8 ? HUES.waiting : HUES.blue}]),
            figure(percent(fraction), fraction)];
    }))];
}

/** @type {Layout} */
function shares(facts, meta) {
    const lookOf = looks(meta);
    const most = Math.max(...facts.map(({fraction}) => fraction));
    return [table(["Name", "", facts[0].form === "time" ? "#Time" : "#Count", "#Share"], facts.map((fact) =>
        [fact.label, bar([{fraction: fact.fraction / most, colour: fact.fn ? lookOf(fact).colour : HUES.blue}]),
            fact.form === "time" ? timeFigure(fact) : figure(count(fact.count), fact.count),
            percent(fact.fraction)]))];
}

/** @type {Layout} */
function findings(facts) {
    return facts.map((fact) => {
        const {call} = fact;
        const item = button("finding", () => call && goTo(call),
            fact.time > 0 && make("span", "share", percent(fact.fraction), make("small", "", timeFigure(fact))),
            make("span", "", make("b", "", kindName(fact.name)), ...(fact.paragraphs ?? []).map((text, i) =>
                make("p", i > 0 ? "advice" : "", text)), fact.path && make("div", "advice", `Path: ${fact.path}`)),
            call && make("span", "go", "Worst instance →"));
        item.disabled = !call;
        return item;
    });
}

/** Words about a thread lead to its last call, and those about a check to its first report. @type {Layout} */
function words(facts, meta) {
    return facts.map(({section, name, label, detail, call}) => {
        const alarms = section === "report" ? meta.alarms.filter(({check}) => check === name) : [];
        const index = meta.alarms.indexOf(alarms.sort((a, b) => a.time - b.time)[0]);
        const content = [label && make("b", "", capitalised(label)), detail];
        if (call) return button("entry", () => goTo(call), ...content);
        return index < 0 ? make("p", "words", ...content)
            : button("entry", () => goToAlarm([meta], 0, index), ...content);
    });
}

/** @type {Record<string, Layout>} */
const BY_FORM = {time: shares, count: shares, ratio: ratios, finding: findings, words, advice: words, heading: words};
/** The cards' ids, in their order. Other sections follow. @type {Record<string, string>} */
const CARDS = {standing: "ending", report: "reports", finding: "findings", time: "split", efficiency: "efficiency",
    iterations: "loop", machine: "hosts", function: "top"};

/** Each run of facts of one form is laid out together. @param {Fact[]} facts @param {Meta} meta */
function layOutSection(facts, meta) {
    /** @type {Fact[][]} */
    const runs = [];
    facts.forEach((fact, i) => fact.form === facts[i - 1]?.form ? runs.at(-1)?.push(fact) : runs.push([fact]));
    return runs.flatMap((run) =>
        (run[0].section === "time" && run[0].form === "time" ? timeSplit : BY_FORM[run[0].form])(run, meta));
}

/** What is known before the replay is done. @param {Meta} meta @param {Loader<Scene>} outline */
function firstLook(meta, outline) {
    const layers = stackOf(outline.value?.bands.get("j0")?.bins?.flat() ?? [], looks(meta), -1)
        .sort((a, b) => b.share - a.share);
    const whole = sum(layers.map(({share}) => share));
    const card = new Card("first-look", "Where time went").describe(outline,
        {kind: "estimated", text: "Efficiencies and findings follow when the trace has been replayed."});
    fill(card.body, table(["Function", "", "#Share"], layers.slice(0, 8).map(({look, share}) =>
        [look.name, bar([{fraction: share / layers[0].share, colour: look.colour}]), percent(share / whole)])));
    return card.root;
}

/** @param {Source} source @returns {Chart} */
export function summaryChart(source) {
    const [meta] = source.metas;
    const root = make("div", "grid");
    /** @type {Loader<Summary>} */
    const loader = new Loader(draw);
    /** @type {Loader<Scene>} */
    const outline = new Loader(draw);

    /** @param {Summary} summary @param {Chart | false} cycle */
    function cardsOf(summary, cycle) {
        /** @type {Map<string, Fact[]>} */
        const sections = new Map(Object.keys(CARDS).map((section) => [section, []]));
        for (const fact of summary.facts) {
            if (fact.name !== "likely deadlock") entry(sections, fact.section, () => []).push(fact);
        }
        return [...sections].filter(([, facts]) => facts.length > 0).map(([section, facts]) => {
            const ends = section === "standing";
            const title = ends && cycle ? `${verdict(meta)}: each rank waits for the next` : facts[0].title;
            const card = new Card(CARDS[section] ?? `section-${section}`, title)
                .describe(loader, ends && capitalised(summary.ending));
            const content = layOutSection(facts, meta);
            fill(card.body, ...ends ? [cycle && cycle.root, make("div", "", ...content)] : content);
            card.root.classList.toggle("alert", ends || section === "report");
            return card.root;
        });
    }

    function draw() {
        const summary = loader.value;
        const ending = summary?.normal && summary.ending !== "normally" && `${capitalised(summary.ending)}.`;
        const notes = new Set([...summary?.remarks?.map(({text}) => text) ?? [], ending, ...meta.notes,
            ...summary?.notes ?? []].filter(Boolean));
        const cycle = !!summary && summary.circle.length > 0 && cycleChart(summary);
        fill(root, notes.size > 0 && make("div", "notes", ...[...notes].map((note) => make("p", "", note))),
            ...divergenceCards(source.metas), ...summary ? cardsOf(summary, cycle) : [firstLook(meta, outline)]);
        if (cycle) cycle.update();
    }
    return {root, update() {
        const asked = query();
        loader.want(asked, () => source.summary(asked));
        if (!loader.value) outline.want(asked, () => source.scene(0, asked, ["j0"], OUTLINE_BINS));
        draw();
    }};
}
