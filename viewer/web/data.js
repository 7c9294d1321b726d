/* Unpacks answers, and sums bands up. */
/** @import {Band, LinkSet, Links, Meta, Part, Piece, RawBand, RawLinkSet, RawLinks, RawScene,
 *           Span, State} from "vt/types.js" */

export const USER_CODE = 1;
export const ROLE = {thread: 0, ranges: 1, gpu: 2, counters: 3, samples: 4};
export const FORM = {call: 0, unfinished: 1, lost: 2, continues: 3, aside: 4, mark: 5, gap: 6};
export const KIND = {message: 0, collective: 1, transfer: 2, step: 3, wait: 4};
const WHOLE_BIN = 10000;

/** What is said of a call that has no end. @param {Meta} meta */
export function outcomeOf(meta) {
    return meta.running ? "has not returned yet" : "never returned";
}

/** @param {Meta} meta @param {number} fn */
export function isMpi(meta, fn) {
    return ["mpi", "io", "setup"].includes(meta.functions[fn][2]);
}

/** @param {number[]} table @param {number} width */
export function rowsOf(table, width) {
    return Array.from({length: table.length / width},
        (_, i) => table.slice(i * width, (i + 1) * width));
}

/** The value for a key, made if it is new.
 * @template K, V @param {Map<K, V>} map @param {K} key @param {() => NoInfer<V>} fresh */
export function entry(map, key, fresh) {
    let value = map.get(key);
    if (value === undefined) map.set(key, value = fresh());
    return value;
}

/** @param {number[]} values */
export function largest(values) {
    return values.reduce((most, value) => Math.max(most, value), 0);
}

/** @param {number[]} values */
export function sum(values) {
    return values.reduce((total, value) => total + value, 0);
}

/** @param {number[]} table @param {State[]} states */
function unpackSpans(table, states) {
    let start = 0;
    return rowsOf(table, 9).map(([gap, length, state, site, level, form, calls, busy, tagged]) => {
        start += gap;
        return {start, end: start + length, state: states[state], site, level, form, calls, busy,
            tagged: tagged > 0};
    });
}

/** See put_pieces() in viewer/answer_scene.c.
 * @param {number[]} table @param {Span[]} spans @param {State[]} states @returns {Piece[]} */
function unpackPieces(table, spans, states) {
    const edges = new Float64Array(2 * spans.length).map((_, i) => spans[i >> 1][i & 1 ? "end" : "start"]).sort();
    const pieces = [];
    for (let at = 0, edge = 0, end = 0; at < table.length; at += 4) {
        const start = end + table[at];
        while (edges[edge] <= start) edge++;
        end = table[at + 2] > 0 ? start + table[at + 2] : edges[edge];
        pieces.push({start, end, state: states[table[at + 1]], share: 1 - table[at + 3] / (end - start)});
    }
    return pieces;
}

/** @param {number[]} table @param {State[]} states */
function unpackBins(table, states) {
    /** @type {Part[][]} */
    const bins = [];
    for (let at = 0; at < table.length;) {
        const parts = [];
        for (let left = table[at++]; left > 0; left--, at += 2) {
            parts.push({state: states[table[at]], share: Math.abs(table[at + 1]) / WHOLE_BIN,
                tagged: table[at + 1] < 0});
        }
        bins.push(parts);
    }
    return bins;
}

/** @param {RawScene} raw @param {State[]} [states] those of other scenes of the same trace
 * @returns {Map<string, Band>} */
export function unpackScene(raw, states = []) {
    for (const [id, parent, fn, colour] of rowsOf(raw.states, 4).reverse()) {
        if (states[id]) continue;
        states[id] = {fn, colour, path: [...(states[parent]?.path ?? [])]};
        states[id].path.push(states[id]);
    }
    /** @param {RawBand} band @returns {Band} */
    const unpack = ({members, spans, pieces, alive, bins}) => {
        const all = spans && unpackSpans(spans, states);
        return {
            members, origin: raw.origin, step: raw.step,
            spans: all?.filter(({form}) => form !== FORM.gap),
            gaps: all?.filter(({form}) => form === FORM.gap),
            pieces: pieces && all && unpackPieces(pieces, all, states),
            bins: bins && unpackBins(bins, states),
            base: alive?.length
                ? {start: alive[0], end: alive[1], state: states[USER_CODE], share: 1} : undefined,
        };
    };
    return new Map(raw.bands.map((band) => [band.key, unpack(band)]));
}

/** @param {RawLinkSet} raw @returns {LinkSet} */
export function unpackLinkSet({total, tagged, estimated, rows}) {
    let start = 0;
    const links = rowsOf(rows, 16).map((row) => {
        const [gap, length, kind, thread, peerThread, rank, peer, fn, comm, tag, bytes, flags, peerFn, site, peerSite,
            posted] = row;
        start += gap;
        return {start, end: start + length, kind, thread, peerThread, rank, peer, fn, comm, tag, bytes, peerFn, site,
            peerSite, posted: start + posted, tagged: (flags & 1) > 0, unreceived: (flags & 2) > 0};
    });
    return {total, tagged, estimated, links};
}

/** @param {RawLinks} raw @returns {Links} */
export function unpackLinks(raw) {
    return {operations: unpackLinkSet(raw.operations), path: unpackLinkSet(raw.path)};
}

/** Tells how the band spends an interval.
 * @param {Band} band @param {number} start @param {number} end
 * @param {(from: number, to: number, state: State, share: number) => void} visit */
export function eachPiece(band, start, end, visit) {
    const {origin, step, bins = []} = band;
    const last = Math.min(bins.length, Math.ceil((end - origin) / step));
    for (let bin = Math.max(0, Math.floor((start - origin) / step)); bin < last; bin++) {
        const from = origin + bin * step;
        for (const {state, share} of bins[bin])
            visit(Math.max(from, start), Math.min(from + step, end), state, share);
    }
    for (const piece of band.pieces ?? []) {
        if (piece.start >= end) break;
        if (piece.end > start)
            visit(Math.max(piece.start, start), Math.min(piece.end, end), piece.state, piece.share);
    }
}

/** The sum of bands, in at most about `most` bins.
 * @param {Band[]} bands @param {number} start @param {number} end @param {number} most
 * @returns {Band} */
export function summed(bands, start, end, most) {
    const step = Math.max(2 ** Math.ceil(Math.log2((end - start) / most)), 1,
        largest(bands.map((band) => band.bins ? band.step : 0)));
    const origin = Math.floor(start / step) * step;
    /** @type {Map<State, number>[]} */
    const sums = Array.from({length: Math.ceil((end - origin) / step)}, () => new Map());
    for (const band of bands) {
        eachPiece(band, origin, origin + sums.length * step, (from, to, state, share) => {
            for (let bin = Math.floor((from - origin) / step); from < to; bin++) {
                const until = Math.min(to, origin + (bin + 1) * step);
                sums[bin].set(state, (sums[bin].get(state) ?? 0) + share * (until - from) / step);
                from = until;
            }
        });
    }
    const bins = sums.map((shares) => [...shares].filter(([, share]) => share > 1e-9)
        .map(([state, share]) => ({state, share, tagged: false})));
    return {members: sum(bands.map((band) => band.members)), origin, step, bins};
}
