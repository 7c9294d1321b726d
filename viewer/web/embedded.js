/* The answers of a report. Those about the whole are stored; those about a part are summed from
 * the stored timelines, and say so where that is not exact. */
import {FORM, ROLE, entry, rowsOf, summed, unpackLinks, unpackScene} from "vt/data.js";
import {partialProfile, partialTraffic} from "vt/estimates.js";
import {duration, parseRanks, rankList} from "vt/format.js";
/** @import {Band, Comparison, Curve, Instance, LinkSet, Listing, Meta, Profile, Query, RawLinks,
 *           RawScene, Samples, Scene, Source, State, Summary, Traffic} from "vt/types.js" */

/**
 * @typedef {object} Stored The second trace has only the first four.
 * @property {Meta} meta
 * @property {RawScene[]} scenes
 * @property {RawLinks} links
 * @property {Listing[]} sources
 * @property {Summary} summary
 * @property {Profile} profile
 * @property {Profile} classProfile
 * @property {Traffic} traffic
 * @property {Traffic[]} slices
 * @property {number} sliceWidth
 * @property {Curve[][]} counters
 * @property {Samples} samples
 * @property {Samples} userSamples
 * @property {Comparison[]} comparisons
 */

const SPANS_PER_BIN = 3;
const WHOLE_ONLY = "Of the whole report, not of the selection; 'veritrace view' can select.";

/** @param {Query} query */
const ranksOf = (query) => parseRanks(query.ranks) ?? (() => true);
/** @param {Query} query */
const isWhole = (query) => query.start === 0 && query.end === Infinity && query.ranks === "";

class StoredTrace {
    /** @param {Stored} stored */
    constructor(stored) {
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

    /** @param {Query} query @param {string[]} keys @param {number} bins @returns {Scene} */
    scene(query, keys, bins) {
        const {start} = query;
        const end = Math.max(Math.min(query.end, this.meta.duration + 1), start + 1);
        const chosen = ranksOf(query);
        let coarsest = 0;
        let missing = false;
        /** @param {string} key @returns {[string, Band]} */
        const answer = (key) => {
            const own = key[0] === "t" || query.ranks === "" ? this.bands.get(key) : undefined;
            const spans = own?.spans?.filter((span) => span.end >= start && span.start < end);
            if (own && spans && spans.length <= bins * SPANS_PER_BIN)
                return [key, {...own, spans, pieces: undefined}];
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
        return {bands, note};
    }

    /** @param {LinkSet} set @param {Query} query @returns {LinkSet} */
    select(set, query) {
        const chosen = ranksOf(query);
        const links = set.links.filter((link) => link.end >= query.start && link.start < query.end &&
            (chosen(link.rank) || (link.kind === 0 && chosen(link.peer))));
        return {links, total: set.total > set.links.length ? Infinity : links.length, estimated: false};
    }

    /** @param {Query} query @param {string} text */
    find(query, text) {
        const chosen = ranksOf(query);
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
    endOf(call) {
        return this.bands.get(`t${call.thread}`)?.spans?.find((span) => span.start === call.start &&
            span.state.fn === call.function && span.form !== FORM.continues)?.end ?? -1;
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
                `${operations.total} messages and collective calls are kept, the longest of each stretch`,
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
    const traces = report.traces.map((trace) => new StoredTrace(trace));
    const cuts = traces.flatMap((trace) => trace.cuts());
    if (report.textCutAt) cuts.push(`texts end after ${report.textCutAt} bytes`);
    if (stored.meta.counters.length > 0 && stored.counters.length === 0)
        cuts.push("counters are left out");
    if (cuts.length > 0) {
        stored.meta.notes.push(`Detail was cut to keep this file under 10 MB: ${cuts.join("; ")}. ` +
            "'veritrace view' has everything.");
    }
    /** @template T @param {T} answer @param {Query} query */
    const ofWhole = async (answer, query) => ({...answer, note: isWhole(query) ? "" : WHOLE_ONLY});
    /** @param {Query} query */
    const within = (query) =>
        ({...query, start: Math.max(query.start, report.start), end: Math.min(query.end, report.end)});
    return {
        metas: traces.map((trace) => trace.meta),
        fixed: {start: report.start, end: report.end, filter: report.filter ?? "",
            ranks: rankList(report.ranks)},
        scene: async (side, query, bands, bins) => traces[side].scene(within(query), bands, bins),
        links: async (side, query) => ({
            operations: traces[side].select(traces[side].links.operations, query),
            path: traces[side].select(traces[side].links.path, query),
        }),
        counter: async (query, counter) => (stored.counters[counter] ?? [])
            .filter(({thread}) => ranksOf(query)(stored.meta.threads[thread].rank))
            .map((curve) => clip(curve, query)),
        summary: (query) => ofWhole(stored.summary, query),
        profile: async (query, classes) => isWhole(query)
            ? stored[classes ? "classProfile" : "profile"]
            : partialProfile(stored.meta, traces[0].bands, within(query), classes),
        traffic: async (query) => isWhole(query) ? stored.traffic
            : partialTraffic(traces[0].links.operations, stored.slices, report.start,
                stored.sliceWidth, within(query)),
        samples: (query, user) => ofWhole(user ? stored.userSamples : stored.samples, query),
        compare: (query, compared) => ofWhole(stored.comparisons[compared], query),
        event: async (side, call) => ({records: [], end: traces[side].endOf(call)}),
        find: async (query, text) => traces[0].find(query, text),
        source: async (side, site) => report.traces[side].sources[site] ??
            {file: "", line: 0, first: 0, lines: [], trouble: "it is not in this report"},
    };
}
