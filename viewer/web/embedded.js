/* The answers of a report. Those about the whole are stored; those about a part are summed from
 * the stored timelines, and say so where that is not exact. */
import {thinned} from "vt/card.js";
import {FORM, ROLE, entry, rowsOf, summed, unpackLinkSet, unpackLinks, unpackScene} from "vt/data.js";
import {partialProfile, partialTraffic, profileOfRanks, trafficOfRanks} from "vt/estimates.js";
import {duration, rankList} from "vt/format.js";
import {parseRanks, parseTime} from "vt/parsing.js";
/** @import {Band, Comparison, Curve, Instance, Iterations, Link, LinkSet, Listing, Machine, Meta, Profile, Query,
 *           RawLinkSet, RawLinks, RawScene, Remark, Samples, Scaling, Scene, Source, State, Summary,
 *           Traffic} from "vt/types.js" */

/**
 * @typedef {object} Stored The second trace has only the first five.
 * @property {Meta} meta
 * @property {RawScene[]} scenes
 * @property {RawLinks} links
 * @property {RawLinkSet} waits
 * @property {(Listing | number)[]} sources by site; a number is that of a site with the same line
 * @property {Summary} summary
 * @property {Profile} profile
 * @property {Profile} classProfile
 * @property {Traffic} traffic
 * @property {Traffic[]} slices
 * @property {number} sliceWidth
 * @property {Curve[][]} counters
 * @property {Samples} samples
 * @property {Samples} userSamples
 * @property {number[]} steps
 * @property {Iterations} iterations
 * @property {Machine} machine
 * @property {Scaling[]} scalings strong, then weak
 * @property {Comparison[]} comparisons
 */

const SPANS_PER_BIN = 3;
/** @type {Remark} */
const WHOLE_ONLY = {kind: "whole", text: "Of the whole report, not of the selection; 'veritrace view' can select."};

/** @param {Query} query */
const isWhole = (query) => query.start === 0 && query.end === Infinity && query.ranks === "";

class StoredTrace {
    /** @param {Stored} stored @param {(text: string) => number[] | undefined} ranksIn */
    constructor(stored, ranksIn) {
        this.ranksIn = ranksIn;
        this.waits = unpackLinkSet(stored.waits);
        /** @type {State[]} */
        const states = [];
        this.meta = stored.meta;
        this.bands = new Map(stored.scenes.flatMap((scene) => [...unpackScene(scene, states)]));
        this.links = unpackLinks(stored.links);
        /** @type {Map<string, number[]>} the threads of each job, node and rank */
        this.members = new Map();
        /** @type {Map<string, number>} */
        const nodes = new Map();
        this.meta.hosts.forEach((host, rank) => entry(nodes, host, () => rank));
        const withThreads = new Set(this.meta.threads.filter(({role}) => role === ROLE.thread).map(({rank}) => rank));
        this.meta.threads.forEach(({rank, role}, thread) => {
            const keys = ["j0", `n${nodes.get(this.meta.hosts[rank])}`, `r${rank}`];
            for (const key of role === (withThreads.has(rank) ? ROLE.thread : ROLE.gpu) ? keys : [])
                entry(this.members, key, () => []).push(thread);
        });
    }

    /** @param {Query} query @returns {(rank: number) => boolean} */
    ranksOf({ranks}) {
        const chosen = ranks !== "" && new Set(this.ranksIn(ranks));
        return (rank) => !chosen || chosen.has(rank);
    }

    /** @param {Query} query @param {string[]} keys @param {number} bins @returns {Scene} */
    scene(query, keys, bins) {
        const {start} = query;
        const end = Math.max(Math.min(query.end, this.meta.duration + 1), start + 1);
        const chosen = this.ranksOf(query);
        let coarsest = 0;
        let missing = false;
        /** @param {string} key @returns {[string, Band]} */
        const answer = (key) => {
            const own = key[0] === "t" || query.ranks === "" ? this.bands.get(key) : undefined;
            const spans = own?.spans?.filter((span) => span.end >= start && span.start < end);
            if (own && spans && spans.length <= bins * SPANS_PER_BIN)
                return [key, {...own, spans}];
            const parts = own ? [own] : (this.members.get(key) ?? [])
                .filter((thread) => chosen(this.meta.threads[thread].rank))
                .flatMap((thread) => this.bands.get(`t${thread}`) ?? []);
            missing ||= parts.length === 0 && key[0] === "t";
            for (const part of parts) coarsest = Math.max(coarsest, part.bins ? part.step : 0);
            return [key, summed(parts, start, end, bins)];
        };
        const bands = new Map(keys.map(answer));
        const note = missing ? "Detail was cut: this report has no room for single ranks."
            : coarsest > 2 * (end - start) / bins
                ? `Detail was cut to ${duration(coarsest)}; 'veritrace view' has every event.` : "";
        return {bands, remarks: note ? [thinned(note)] : []};
    }

    /** @param {LinkSet} set @param {Query} query @returns {LinkSet} */
    select(set, query) {
        const chosen = this.ranksOf(query);
        const links = set.links.filter((link) => link.end >= query.start && link.start < query.end &&
            (chosen(link.rank) || (link.kind === 0 && chosen(link.peer))));
        return {links, total: set.total > set.links.length ? Infinity : links.length, tagged: 0, estimated: false};
    }

    /** @param {Query} query @param {string} text */
    find(query, text) {
        const chosen = this.ranksOf(query);
        const fits = this.meta.functions.map(([name]) => name.toLowerCase().includes(text.toLowerCase()));
        /** @type {Instance[]} */
        const found = [];
        this.meta.threads.forEach(({rank}, thread) => {
            const band = chosen(rank) ? this.bands.get(`t${thread}`) : undefined;
            const span = band?.spans?.find(({start, state}) => start >= query.start && fits[state.fn]);
            if (span) {
                const {start, end, site} = span;
                found.push({thread, function: span.state.fn, site, start, end});
            }
            band?.bins?.some((parts, bin) => {
                const start = band.origin + bin * band.step;
                const state = parts.flatMap((part) => part.state.path).find(({fn}) => fits[fn]);
                return start >= query.start && state &&
                    found.push({thread, function: state.fn, site: -1, start, end: start + band.step});
            });
        });
        return found.sort((a, b) => a.start - b.start)[0] ?? null;
    }

    /** @param {Instance} call */
    event(call) {
        const {unfinished} = this.meta.threads[call.thread];
        const span = unfinished?.start === call.start && unfinished.function === call.function
            ? {end: unfinished.end, form: FORM.unfinished, calls: 1, busy: 0}
            : this.bands.get(`t${call.thread}`)?.spans?.find(({start, state}) =>
                start === call.start && state.fn === call.function);
        const {end, form, calls, busy} = span ?? {end: -1, form: FORM.call, calls: 1, busy: 0};
        return {records: [], more: 0, received: 0, end, form, calls, busy};
    }

    /** What the report leaves out, in words. */
    cuts() {
        const threads = [...this.bands].filter(([key]) => key[0] === "t").map(([, band]) => band);
        const binned = threads.filter((band) => band.bins);
        const {operations, path} = this.links;
        return [
            threads.length === 0 && "the timelines of single ranks are left out",
            binned.length > 0 && `${binned.length} of ${threads.length} timelines have a ` +
                `resolution of ${duration(binned[0].step)}`,
            operations.total > operations.links.length && `${operations.links.length} of ` +
                `${operations.total} messages and collective calls are kept`,
            this.waits.total > this.waits.links.length && "only the longest waits are kept",
            path.total > path.links.length && "the critical path keeps its longest steps",
        ].flatMap((cut) => cut || []);
    }
}

/** @param {string} base64 @returns {Promise<any>} */
function inflate(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(stream).json();
}

/** @param {Curve} curve @param {Query} query */
function clip({thread, points}, query) {
    const pairs = rowsOf(points, 2);
    return {thread, points: pairs.filter((_, i) => (pairs[i + 1]?.[0] ?? Infinity) >= query.start &&
        (pairs[i - 1]?.[0] ?? -Infinity) < query.end).flat()};
}

/** @param {string} base64 @returns {Promise<Source>} */
export async function embeddedSource(base64) {
    /** @type {{start: number, end: number, filter: string | null, ranks: number[],
     *          textCutAt: number, traces: Stored[]}} */
    const report = await inflate(base64);
    const [stored] = report.traces;
    const metas = report.traces.map((trace) => trace.meta);
    const traces = report.traces.map((trace, side) =>
        new StoredTrace(trace, (text) => parseRanks(metas, text).ranks?.[side]));
    const cuts = traces.flatMap((trace) => trace.cuts());
    if (report.textCutAt) cuts.push(`texts end after ${report.textCutAt} bytes`);
    if (stored.meta.counters.length > 0 && stored.counters.length === 0)
        cuts.push("counters are left out");
    if (cuts.length > 0) {
        stored.meta.notes.push(`Detail was cut to keep this file under 10 MB: ${cuts.join("; ")}. ` +
            "'veritrace view' has everything.");
    }
    /** @template T @param {T} answer @param {Query} query */
    const ofWhole = async (answer, query) => ({...answer, remarks: isWhole(query) ? [] : [WHOLE_ONLY]});
    /** @param {Query} query */
    const within = (query) =>
        ({...query, start: Math.max(query.start, report.start), end: Math.min(query.end, report.end)});
    /** @param {string} text */
    const checkRanks = (text) => {
        const verdict = parseRanks(metas, text);
        const held = new Set(report.ranks);
        return held.size === 0 || verdict.error || verdict.ranks?.[0].some((rank) => held.has(rank)) ? verdict
            : {error: `This report holds only ranks ${rankList(report.ranks)}.`};
    };
    /** @param {LinkSet} set @param {(link: Link) => boolean} test */
    const some = (set, test) => {
        const links = set.links.filter(test);
        return {...set, links, total: set.total > set.links.length ? Infinity : links.length};
    };
    return {
        metas,
        fixed: {start: report.start, end: report.end, filter: report.filter ?? "",
            ranks: rankList(report.ranks), members: report.ranks},
        check: async (field, text) => field === "ranks" ? checkRanks(text)
            : field === "tag" ? {error: "A report tags by name only; 'veritrace view' takes expressions."}
                : parseTime(field, text),
        scene: async (side, query, bands, bins) => traces[side].scene(within(query), bands, bins),
        links: async (side, query) => ({
            operations: traces[side].select(traces[side].links.operations, query),
            path: traces[side].select(traces[side].links.path, query),
        }),
        linksFrom: async (side, thread, start) =>
            some(traces[side].links.operations, (link) => link.thread === thread && link.start === start),
        waits: async (side, thread, start, end) =>
            some(traces[side].waits, (wait) => wait.thread === thread && wait.end >= start && wait.start <= end),
        counter: async (query, counter) => {
            const chosen = traces[0].ranksOf(query);
            return (stored.counters[counter] ?? []).filter(({thread}) => chosen(stored.meta.threads[thread].rank))
                .map((curve) => clip(curve, query));
        },
        summary: (query) => ofWhole(stored.summary, query),
        profile: async (query, classes) => {
            const whole = stored[classes ? "classProfile" : "profile"];
            if (isWhole(query)) return whole;
            const chosen = traces[0].ranksOf(query);
            const part = partialProfile(stored.meta, traces[0].bands, within(query), chosen, classes);
            return isWhole({...query, ranks: ""}) && !whole.cut
                ? profileOfRanks(stored.meta, whole, chosen, classes, part) : part;
        },
        traffic: async (query) => {
            if (isWhole(query)) return stored.traffic;
            const chosen = traces[0].ranksOf(query);
            const {messages, collectives} = stored.traffic;
            return isWhole({...query, ranks: ""}) && !messages.byNode && !collectives.byNode
                ? trafficOfRanks([stored.traffic], chosen)
                : partialTraffic(traces[0].links.operations, stored.slices, report.start, stored.sliceWidth,
                    within(query), chosen);
        },
        samples: (query, user) => ofWhole(user ? stored.userSamples : stored.samples, query),
        steps: async () => stored.steps,
        iterations: (query) => ofWhole(stored.iterations, query),
        machine: (query) => ofWhole(stored.machine, query),
        scaling: (query, weak) => ofWhole(stored.scalings[Number(weak)], query),
        compare: (query, compared) => ofWhole(stored.comparisons[compared], query),
        event: async (side, call) => traces[side].event(call),
        find: async (query, text) => traces[0].find(query, text),
        source: async (side, site) => {
            const {sources} = report.traces[side];
            const listing = typeof sources[site] === "number" ? sources[sources[site]] : sources[site];
            return typeof listing === "object" ? listing
                : {file: "", line: 0, first: 0, lines: [], trouble: "it is not in this report"};
        },
    };
}
